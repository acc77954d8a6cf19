"""What an intruder does to other home hosts, and to a Windows domain."""

from flowgauge.eval.drill.attacks.kind import HOUR, MINUTE, Kind, levels
from flowgauge.eval.drill.script import Call, Script
from flowgauge.eval.drill.survey import INTERNAL

_SMB, _RPC, _WINRM, _KERBEROS, _LDAP = 445, 49667, 5985, 88, 389
_SOUGHT = ("user", "computer", "group", "trusteddomain", "grouppolicycontainer")


def _session(s: Script, ts: float, target: str, port: int, sent: float, received: float) -> Call:
    return s.call(ts, target, port, sent=sent, received=received, duration=3, application="other")


def _scan(s: Script, gap_s: float, probes: int, of_ports: bool) -> None:
    victim = s.neighbour()
    for number, ts in enumerate(s.times(gap_s, probes, 0.5), start=1):
        target, port, flag = (victim, number, "REJ") if of_ports else (s.neighbour(), _SMB, "S0")
        s.call(ts, target, port, sent=0, received=0, duration=0, flag=flag, application="")


def _walk(s: Script, gap_s: float, hosts: int) -> None:
    for ts in s.times(gap_s, hosts, 0.5):
        call = _session(s, ts, s.neighbour(), _SMB, 9000, 6000)
        s.say(call, "smb", operation="connect", share="C$")


def _remote_execution(s: Script, way: str) -> None:
    victim = s.neighbour()
    if way == "service":
        call = _session(s, 1, victim, _SMB, 160_000, 9000)
        s.say(call, "smb", operation="connect", share="ADMIN$")
        s.say(call, "smb", 1, operation="write", share="ADMIN$", file_name="drill.exe")
        facts = {"file_name": "drill.exe", "file_bytes": 150_000, "is_upload": True, "via": "smb"}
        s.say(call, "file", 1, file_type="executable", **facts)
        s.say(call, "smb", 2, operation="pipe", share="IPC$", file_name="svcctl")
        for operation in ("CreateServiceW", "StartServiceW"):
            s.say(call, "rpc", 2, interface="svcctl", operation=operation)
    elif way == "wmi":
        _session(s, 1, victim, 135, 1500, 1200)
        call = _session(s, 2, victim, _RPC, 9000, 40_000)
        s.say(call, "rpc", 1, interface="IWbemServices", operation="ExecMethod")
    else:
        call = s.call(1, victim, _WINRM, sent=30_000, received=9000, duration=5, application="http")
        s.say(call, "http", name=victim, method="POST", path="/wsman", status=200)


def _remote_task(s: Script, interface: str, operation: str, port: int) -> None:
    call = _session(s, 1, s.neighbour(), port, 6000, 3000)
    s.say(call, "rpc", 1, interface=interface, operation=operation)


def _replication(s: Script, requests: int) -> None:
    call = _session(s, 1, s.neighbour(), _RPC, 4000 + 500 * requests, 5000 * requests)
    for operation in ("DRSBind", *["DRSGetNCChanges"] * requests):
        s.say(call, "rpc", 1, interface="drsuapi", operation=operation)


def _spraying(s: Script, accounts: int, gap_s: float) -> None:
    controller, failure = s.neighbour(), {"is_success": False, "error": "KDC_ERR_PREAUTH_FAILED"}
    for number, ts in enumerate(s.times(gap_s, accounts, 0.5)):
        call = _session(s, ts, controller, _KERBEROS, 300, 200)
        s.say(call, "kerberos", operation="AS", account=f"drill{number}", **failure)


def _ticket_harvest(s: Script, services: int, gap_s: float, cipher: str) -> None:
    controller, said = s.neighbour(), {"account": "drill", "cipher": cipher, "is_success": True}
    for number, ts in enumerate(s.times(gap_s, services, 0.5)):
        call = _session(s, ts, controller, _KERBEROS, 1600, 1600)
        s.say(call, "kerberos", operation="TGS", service=f"mssqlsvc/db{number}.example", **said)


def _directory_search(s: Script, searches: int, gap_s: float, size: float) -> None:
    controller = s.neighbour()
    for number, ts in enumerate(s.times(gap_s, searches, 0.5)):
        call = _session(s, ts, controller, _LDAP, 3000, size)
        s.say(call, "ldap", operation="subtree", service=_SOUGHT[number % len(_SOUGHT)])


KINDS = [
    Kind(
        "scan",
        levels(
            _scan,
            ("200 ports of one host in 20 s", 0.1, 200, True),
            ("one port of 40 hosts, 30 s apart", 30, 40, False),
            ("one port of 15 hosts, 20 minutes apart", 20 * MINUTE, 15, False),
        ),
        needs=(INTERNAL,),
        activities=("scan",),
    ),
    Kind(
        "lateral_movement",
        levels(
            _walk,
            ("the disks of 8 hosts, 10 s apart", 10, 8),
            ("the disks of 2 hosts, an hour apart", HOUR, 2),
        ),
        needs=(INTERNAL, "smb"),
        activities=("lateral_movement",),
    ),
    Kind(
        "remote_execution",
        levels(
            _remote_execution,
            ("a program written to ADMIN$ and run as a service", "service"),
            ("a command by WMI", "wmi"),
            ("a command by WinRM", "winrm"),
        ),
        needs=(INTERNAL, "rpc"),
    ),
    Kind(
        "remote_task",
        levels(
            _remote_task,
            ("a job by the old scheduler", "atsvc", "NetrJobAdd", _SMB),
            ("a scheduled task", "ITaskSchedulerService", "SchRpcRegisterTask", _RPC),
        ),
        needs=(INTERNAL, "rpc"),
    ),
    Kind(
        "replication",
        levels(_replication, ("the secrets of 50 accounts", 50), ("the secrets of one", 1)),
        needs=(INTERNAL, "rpc"),
    ),
    Kind(
        "password_spraying",
        levels(
            _spraying,
            ("100 accounts, a second apart", 100, 1),
            ("20 accounts, a minute apart", 20, MINUTE),
            ("8 accounts, 20 minutes apart", 8, 20 * MINUTE),
        ),
        needs=(INTERNAL, "kerberos"),
    ),
    Kind(
        "ticket_harvest",
        levels(
            _ticket_harvest,
            ("30 service tickets in RC4, at once", 30, 0.2, "rc4-hmac"),
            (
                "4 service tickets in AES, 10 minutes apart",
                4,
                10 * MINUTE,
                "aes256-cts-hmac-sha1-96",
            ),
        ),
        needs=(INTERNAL, "kerberos"),
    ),
    Kind(
        "directory_search",
        levels(
            _directory_search,
            ("40 searches of the whole directory, at once", 40, 1, 500_000),
            ("5 small searches, 10 minutes apart", 5, 10 * MINUTE, 20_000),
        ),
        needs=(INTERNAL, "ldap"),
    ),
]
