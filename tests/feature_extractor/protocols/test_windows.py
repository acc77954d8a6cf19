import base64
import struct
import uuid

import pytest

from tests import protocols as say
from tests.protocols import PROGRAM, Smb1, Smb2, datagram, element, said, sized, talk
from tests.traffic import CLIENT, SERVER, pick

LOGON = {"kind": "ntlm", "account": "ann", "machine": "desk7"}
EACH_VERSION = pytest.mark.parametrize("version", [Smb1, Smb2])


@EACH_VERSION
def test_a_program_is_copied_and_started_as_a_service(version):
    file = {"file_type": "executable", "file_bytes": 400, "is_upload": True, "via": "smb"}
    assert said(talk(*say.remote_service(version()))) == [
        LOGON | {"is_success": True},
        {"kind": "smb", "operation": "connect", "share": "ADMIN$"},
        {"kind": "smb", "operation": "write", "share": "ADMIN$", "file_name": "Temp\\a.exe"},
        {"kind": "file", "file_name": "Temp\\a.exe", **file},
        {"kind": "smb", "operation": "connect", "share": "IPC$"},
        {"kind": "smb", "operation": "pipe", "share": "IPC$", "file_name": "svcctl"},
        {"kind": "rpc", "interface": "svcctl", "operation": "CreateServiceW"},
    ]


@EACH_VERSION
def test_refusals_and_reads(version):
    smb = version()
    turns = [*smb.log_on(0xC000006D), *smb.connect("C$", status=0xC0000022)]
    turns += [*smb.open("b.dll", 3, size=5000), *smb.read(3, PROGRAM)]
    logon, file = said(talk(*turns))
    assert logon == LOGON | {"is_success": False, "error": "LOGON_FAILURE"}
    assert pick([file], "file_name file_bytes is_upload") == [("b.dll", 5000, False)]


def test_messages_that_share_a_frame_are_all_read():
    smb = Smb2()
    (first, granted), (second, also) = smb.connect("A1", 1), smb.connect("B", 2)
    chained = first[4:24] + struct.pack("<I", len(first) - 4) + first[28:] + second[4:]
    assert pick(said(talk(sized(4, chained), granted + also)), "share") == ["A1", "B"]


def test_a_call_is_named_by_the_bind_of_its_context():
    other = uuid.UUID(int=7)
    binds = say.rpc_bind() + say.rpc_bind(other, context=1)
    calls = say.rpc_logon() + say.rpc_call(19) + say.rpc_call(3, 1) + say.rpc_call(4, context=2)
    logon, *events, unbound = said(talk(binds, b"ack", calls))
    assert (logon, unbound) == (LOGON, {"kind": "rpc", "operation": "4"})
    assert pick(events, "interface operation") == [("svcctl", "StartServiceW"), (str(other), "3")]


@pytest.mark.parametrize("header", [b"Authorization: NTLM", b"Proxy-Authorization: Negotiate"])
def test_a_logon_in_an_http_header(header):
    line = b"%b %b\r\n" % (header, base64.b64encode(say.ntlm()))
    assert said(talk(say.request(headers=line)), "ntlm") == [LOGON]


@pytest.mark.parametrize("is_tcp", [True, False])
def test_kerberos_requests_have_their_answers(is_tcp):
    service = b"MSSQLSvc", b"db.site:1433"
    turns = [say.kerberos_request(), say.kerberos_error(24), say.kerberos_request()]
    turns += [say.kerberos_reply(), say.kerberos_request(service, account=None)]
    turns += [say.kerberos_reply(service, 23, 0x6D)]
    ends = [(40000, 8888, CLIENT, SERVER), (8888, 40000, SERVER, CLIENT)]
    datagrams = [(n, datagram(turn, *ends[n % 2])) for n, turn in enumerate(turns)]
    asked = {"kind": "kerberos", "operation": "AS", "account": "ann", "service": "krbtgt/site"}
    ticket = {"operation": "TGS", "service": "mssqlsvc/db.site:1433", "cipher": "rc4-hmac"}
    assert said(talk(*(sized(4, turn) for turn in turns)) if is_tcp else datagrams) == [
        asked | {"machine": "desk7", "is_success": False, "error": "KDC_ERR_PREAUTH_FAILED"},
        asked | {"machine": "desk7", "is_success": True, "cipher": "aes256-cts-hmac-sha1-96"},
        asked | ticket | {"is_success": True},
    ]


def test_ldap_binds_and_searches():
    sasl = element(0xA3, element(4, b"GSS-SPNEGO"), element(4, say.ntlm()))
    signed = sized(4, bytes.fromhex("050404ff000c000c") + bytes(20) + say.ldap_search(4))
    sealed = sized(4, bytes.fromhex("050406ff0000001c") + bytes(36) + say.ldap_search(5))
    turns = [say.ldap_bind(), say.ldap_result(49), say.ldap_search(), b""]
    turns += [say.ldap(3, 0x60, element(2, b"\3"), element(4), sasl), say.ldap_result(0, 3)]
    bind = {"kind": "ldap", "operation": "bind"}
    search = {"kind": "ldap", "operation": "subtree", "service": "computer"}
    assert said(talk(*turns, sealed + signed)) == [
        bind | {"account": "ann", "is_success": False, "error": "invalid credentials"},
        search,
        bind,
        LOGON | {"is_success": True},
        search,
    ]
