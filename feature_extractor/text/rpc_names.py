"""Names of Windows RPC interfaces and calls, spelled as Zeek does, so that all sources agree.

Only the calls that run something, change an account, or list or copy secrets have a name here.
"""

_INTERFACES = {
    "00000143-0000-0000-c000-000000000046": "IRemUnknown2",
    "000001a0-0000-0000-c000-000000000046": "IRemoteSCMActivator",
    "12345678-1234-abcd-ef00-0123456789ab": "spoolss",
    "12345678-1234-abcd-ef00-01234567cffb": "netlogon",
    "12345778-1234-abcd-ef00-0123456789ab": "lsarpc",
    "12345778-1234-abcd-ef00-0123456789ac": "samr",
    "1ff70682-0a51-30e8-076d-740be8cee98b": "atsvc",
    "338cd001-2244-31f1-aaaa-900038001003": "winreg",
    "367abb81-9844-35f1-ad32-98f038001003": "svcctl",
    "3919286a-b10c-11d0-9ba8-00c04fd92ef5": "dssetup",
    "3dde7c30-165d-11d1-ab8f-00805f14db40": "BackupKey",
    "4b324fc8-1670-01d3-1278-5a47bf6ee188": "srvsvc",
    "4d9f4ab8-7d1c-11cf-861e-0020af6e7c57": "IActivation",
    "4fc742e0-4a10-11cf-8273-00aa004ae673": "netdfs",
    "6bffd098-a112-3610-9833-46c3f87e345a": "wkssvc",
    "76f03f96-cdfd-44fc-a22c-64950a001209": "IRemoteWinspool",
    "82273fdc-e32a-18c3-3f78-827929dc23ea": "eventlog",
    "86d35949-83c9-4044-b424-db363231fd0c": "ITaskSchedulerService",
    "91ae6020-9e3c-11cf-8d7c-00aa00c091be": "ICertPassage",
    "9556dc99-828c-11cf-a37e-00aa003240c7": "IWbemServices",
    "99fcfec4-5260-101b-bbcb-00aa0021347a": "IObjectExporter",
    "afa8bd80-7d8a-11c9-bef4-08002b102989": "mgmt",
    "d4781cd6-e5d3-44df-ad94-930efe48a887": "IWbemLoginClientID",
    "e1af8308-5d1f-11c9-91a4-08002b14a0fa": "epmapper",
    "e3514235-4b06-11d1-ab04-00c04fc2dcd2": "drsuapi",
    "f309ad18-d86a-11d0-a075-00c04fb68820": "IWbemLevel1Login",
}
_OPERATIONS = {
    "atsvc": {0: "NetrJobAdd"},
    "drsuapi": {0: "DRSBind", 1: "DRSUnbind", 3: "DRSGetNCChanges", 5: "DRSReplicaAdd",
                12: "DRSCrackNames", 16: "DRSDomainControllerInfo", 17: "DRSAddEntry"},
    "epmapper": {2: "ept_lookup", 3: "ept_map"},
    "IActivation": {0: "RemoteActivation"},
    "IRemoteSCMActivator": {3: "RemoteGetClassObject", 4: "RemoteCreateInstance"},
    "ITaskSchedulerService": {1: "SchRpcRegisterTask", 12: "SchRpcRun", 13: "SchRpcDelete"},
    "IWbemLevel1Login": {6: "NTLMLogin"},
    "IWbemServices": {6: "GetObject", 8: "PutClass", 14: "PutInstance", 20: "ExecQuery",
                      24: "ExecMethod", 25: "ExecMethodAsync"},
    "netlogon": {4: "NetrServerReqChallenge", 15: "NetrServerAuthenticate2",
                 26: "NetrServerAuthenticate3", 30: "NetrServerPasswordSet2",
                 40: "DsrEnumerateDomainTrusts"},
    "samr": {11: "SamrEnumerateGroupsInDomain", 12: "SamrCreateUserInDomain",
             13: "SamrEnumerateUsersInDomain", 15: "SamrEnumerateAliasesInDomain",
             22: "SamrAddMemberToGroup", 25: "SamrGetMembersInGroup", 31: "SamrAddMemberToAlias",
             33: "SamrGetMembersInAlias", 50: "SamrCreateUser2InDomain"},
    "spoolss": {65: "RpcRemoteFindFirstPrinterChangeNotificationEx", 89: "RpcAddPrinterDriverEx"},
    "srvsvc": {12: "NetrSessionEnum", 15: "NetrShareEnum"},
    "svcctl": {1: "ControlService", 2: "DeleteService", 11: "ChangeServiceConfigW",
               12: "CreateServiceW", 15: "OpenSCManagerW", 16: "OpenServiceW", 19: "StartServiceW",
               23: "ChangeServiceConfigA", 24: "CreateServiceA", 27: "OpenSCManagerA",
               28: "OpenServiceA", 31: "StartServiceA", 44: "CreateServiceWOW64A",
               45: "CreateServiceWOW64W"},
    "winreg": {6: "BaseRegCreateKey", 20: "BaseRegSaveKey", 22: "BaseRegSetValue"},
    "wkssvc": {2: "NetrWkstaUserEnum"},
}  # fmt: skip


def interface_name(uuid: str) -> str:
    """Or else the UUID, in lower case."""
    return _INTERFACES.get(uuid.lower(), uuid.lower())


def operation_name(interface: str, number: int) -> str:
    """Or else the number."""
    return _OPERATIONS.get(interface, {}).get(number, str(number))
