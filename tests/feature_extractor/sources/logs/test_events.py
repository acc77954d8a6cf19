"""What the protocols said, from synthetic rows of Zeek's and Suricata's logs."""

import pyarrow as pa
import pytest

import flowgauge
from flowgauge.feature_extractor.base.event_table import event_table
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.names import caps
from flowgauge.feature_extractor.reading import Reading
from flowgauge.feature_extractor.sources.logs.parser import LogParser
from flowgauge.feature_extractor.sources.logs.stream import LogStream
from flowgauge.service.state.codec import pack, unpack
from tests.logs import CLIENT, SERVER, START, beside, conn, dns, event, json_lines, tsv

CALL = conn(0)
SVCCTL = [{"uuid": "367abb81-9844-35f1-ad32-98f038001003"}]
CERTIFICATE = {
    "ts": START + 0.2, "fingerprint": "ab12", "certificate.serial": "01",
    "certificate.subject": "CN=a", "certificate.issuer": "CN=a",
    "certificate.not_valid_before": 1e9, "certificate.not_valid_after": "3.9e+09",
}  # fmt: skip
REQUEST = {"method": "post", "request_body_len": 3, "response_body_len": 4, "status_code": 200}
HELLO = {"version": "TLSv12", "established": True, "cert_chain_fps": ["ab12", "cd34"]}
FROM_SERVER = {"src_ip": SERVER, "src_port": 88, "dest_ip": CLIENT, "dest_port": 40000}

# The stream, a row's own fields, and the details of its event.
ZEEK = [
    ("http", REQUEST | {"host": "Web.example:81", "uri": "http://u:pw@web.example/a;s=1?q=2",
                        "user_agent": None, "referrer": "/",
                        "resp_mime_types": ["text/html", "a/b"]},
     "http", {"name": "web.example", "method": "POST", "path": "/a", "user_agent": "",
              "has_referrer": True, "status": 200, "content_type": "text/html",
              "name_port": 81,
              "request_bytes": 3, "response_bytes": 4}),
    ("ssl", {"version": "TLSv13", "server_name": None, "established": True, "next_protocol": "h2"},
     "tls", {"name": "", "version": "1.3", "alpn": "h2"}),
    ("files", {"fuid": "F", "source": "HTTP", "mime_type": "application/x-dosexec",
               "is_orig": False, "seen_bytes": 5, "total_bytes": 9},
     "file", {"file_type": "executable", "file_bytes": 9, "is_upload": False, "via": "http"}),
    ("smb_mapping", {"path": r"\\files\admin$", "share_type": "DISK"},
     "smb", {"operation": "connect", "share": "ADMIN$"}),
    ("smb_files", {"action": "SMB::PIPE_OPEN", "name": r"\pipe\svcctl", "size": 0},
     "smb", {"operation": "pipe", "file_name": "svcctl"}),
    ("dce_rpc", {"endpoint": "svcctl", "operation": "CreateServiceW"},
     "rpc", {"interface": "svcctl", "operation": "CreateServiceW"}),
    ("kerberos", {"request_type": "TGS", "client": "Ann/SITE", "service": "cifs/Files",
                  "success": True, "cipher": "rc4-hmac"},
     "kerberos", {"operation": "TGS", "account": "ann", "service": "cifs/files",
                  "cipher": "rc4-hmac", "is_success": True}),
    ("ntlm", {"username": "Ann", "hostname": "PC1", "success": False},
     "ntlm", {"account": "ann", "machine": "pc1", "is_success": False}),
    ("ldap", {"message_id": 1, "opcode": "bind simple", "object": "CN=Ann,DC=site",
              "argument": "secret", "result": "invalid credentials"},
     "ldap", {"operation": "bind", "account": "ann", "is_success": False,
              "error": "invalid credentials"}),
    ("ldap_search", {"message_id": 1, "scope": "tree", "filter": "(&(objectClass=User)(cn=a))"},
     "ldap", {"operation": "subtree", "service": "user"}),
    ("dhcp", {"mac": "02:00:00:00:00:01", "msg_types": ["ACK"], "assigned_addr": CLIENT,
              "server_addr": SERVER, "host_name": "PC1.site"},
     "dhcp", {"machine": "pc1", "via": "dhcp"}),
    ("smtp", {"trans_depth": 1, "tls": False, "mailfrom": "ann@site"}, "mail", {}),
    ("ftp", {"command": "STOR", "arg": "ftp://192.0.2.7/./a.zip", "reply_code": 226},
     "ftp", {"method": "STOR", "file_name": "a.zip"}),
    ("notice", {"note": "Intel::Notice", "msg": "/?secret", "actions": ["Notice::ACTION_LOG"]},
     "signature", {"signature_id": "Intel::Notice", "signature": "Intel::Notice", "severity": 2,
                   "category": "Intel"}),
]  # fmt: skip
# Rows of one flow, and the details of the last event.
EVE = [
    ([event(0, "http", http={"hostname": "[2001:db8::1]:81", "url": "/a?b", "http_method": "GET",
                             "status": 101, "length": 0, "http_content_type": "Text/X; a=b"})],
     "http", {"name": "2001:db8::1", "method": "GET", "path": "/a", "user_agent": "",
              "has_referrer": False, "status": 101,
              "content_type": "text/x", "response_bytes": 0}),
    ([event(0, "tls", tls={"sni": "a.b.example", "version": "TLS 1.2", "fingerprint": "ab:12",
                           "subject": "C=X, O=A, Inc., CN=b", "issuerdn": "CN=c",
                           "subjectaltname": ["c", "*.b.example"],
                           "notafter": "1970-01-02T00:00:00"})],
     "tls", {"name": "a.b.example", "version": "1.2", "subject": r"CN=b,O=A\, Inc.,C=X",
             "issuer": "CN=c", "not_after": 86400, "fingerprint": "ab12", "is_self_signed": False,
             "fits_name": True}),
    ([event(0, "fileinfo", **FROM_SERVER, app_proto="http",
            fileinfo={"filename": "/x/a.jpg", "magic": "PE32+ executable", "size": 9})],
     "file", {"file_type": "executable", "file_name": "a.jpg", "file_bytes": 9, "is_upload": False,
              "via": "http"}),
    ([event(0, "smb", smb={"command": "SMB2_COMMAND_TREE_CONNECT", "tree_id": 1,
                           "named_pipe": r"\\a\IPC$"}),
      event(1, "smb", smb={"command": "SMB2_COMMAND_CREATE", "tree_id": 1, "filename": "svcctl"}),
      event(2, "smb", smb={"command": "SMB2_COMMAND_CREATE", "tree_id": 2, "filename": "a.doc"})],
     "smb", {"operation": "pipe", "share": "IPC$", "file_name": "svcctl"}),
    ([event(0, "smb", smb={"status": "STATUS_LOGON_FAILURE", "ntlmssp": {"user": "Ann"}})],
     "ntlm", {"account": "ann", "is_success": False, "error": "LOGON_FAILURE"}),
    ([event(0, "dcerpc", dcerpc={"request": "BIND", "interfaces": SVCCTL}),
      event(1, "dcerpc", dcerpc={"request": "REQUEST", "req": {"opnum": 12}})],
     "rpc", {"interface": "svcctl", "operation": "CreateServiceW"}),
    ([event(0, "dcerpc", dcerpc={"request": "BIND", "interfaces": SVCCTL}),
      event(1, "dcerpc", dcerpc={"request": "ALTER_CONTEXT"}),
      event(2, "dcerpc", dcerpc={"request": "REQUEST", "req": {"opnum": 12}})],
     "rpc", {"operation": "12"}),
    ([event(0, "krb5", krb5={"msg_type": "KRB_AS_REQ", "cname": "Ann"}),
      event(1, "krb5", **FROM_SERVER,
            krb5={"msg_type": "KRB_ERROR", "failed_request": "KRB_AS_REQ", "cname": "<empty>",
                  "error_code": "KDC_ERR_PREAUTH_FAILED"})],
     "kerberos", {"operation": "AS", "account": "ann", "is_success": False,
                  "error": "KDC_ERR_PREAUTH_FAILED"}),
    ([event(0, "ftp", ftp={"command": "STOR", "command_data": "a.zip"}),
      event(1, "ftp", ftp={"command": "PASS", "command_data": "secret"})],
     "ftp", {"method": "STOR", "file_name": "a.zip"}),
    ([event(0, "alert", **FROM_SERVER | {"src_port": 4444}, direction="to_client",
            alert={"signature_id": 7, "signature": "Shell", "severity": 1, "category": "C2"})],
     "signature", {"signature_id": "7", "signature": "Shell", "severity": 1, "category": "C2"}),
    ([event(0, "alert", **FROM_SERVER | {"src_port": 8082}, alert={"signature_id": 7})],
     "signature", {"signature_id": "7"}),
]  # fmt: skip


def events_of(batches):
    rows = event_table(Records.concat(list(batches)).events).to_pylist()
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def said(row):
    """Its kind and details. Its ends must be the client and the server."""
    assert (row["src_ip"], row["dst_ip"]) == (CLIENT, SERVER)
    ends = ("ts", "kind", "src_ip", "dst_ip", "src_port", "dst_port", "ip_protocol")
    return row["kind"], {name: value for name, value in row.items() if name not in ends}


def tagged(stream, *rows):
    return json_lines([{"_path": stream} | row for row in rows])


@pytest.mark.parametrize("form", ["tsv", "tagged", "plain"])
@pytest.mark.parametrize(("stream", "fields", "kind", "details"), ZEEK, ids=[z[0] for z in ZEEK])
def test_zeek(form, stream, fields, kind, details, write):
    row = beside(CALL, **fields)
    text = {"tsv": tsv([row], stream), "tagged": tagged(stream, row), "plain": json_lines([row])}
    reading = Reading([write(text[form], "some.log")])
    assert [said(row) for row in events_of(reading)] == [(kind, details)]
    assert reading.summary.shows == [kind]


@pytest.mark.parametrize(("rows", "kind", "details"), EVE, ids=[e[1] for e in EVE])
def test_suricata(rows, kind, details, write):
    assert said(events_of(Reading([write(json_lines(rows), "eve.json")]))[-1]) == (kind, details)


def test_a_certificate_that_zeek_logs_once_describes_later_handshakes_too(write):
    hellos = tagged("ssl", beside(CALL, **HELLO), beside(conn(7200), **HELLO))
    first, later = events_of(Reading([write(hellos + tagged("x509", CERTIFICATE), "a.log")]))
    for row in (first, later):
        assert (row["is_self_signed"], row["not_before"], row["not_after"]) == (True, 1e9, 3.9e9)
    assert (first["subject"], "subject" in later) == ("CN=a", False)


def test_a_followed_handshake_waits_for_its_certificate_and_an_alert_for_nothing():
    parser, stream = LogParser("a"), LogStream()

    def flushed(text):
        return [row["kind"] for row in events_of(stream.feed(parser.feed(text)) + stream.flush())]

    alert = json_lines(EVE[-1][0])
    assert flushed((tagged("ssl", beside(CALL, **HELLO)) + alert).encode()) == ["signature"]
    stream = LogStream.restored(unpack(pack(stream.state())))
    assert flushed(tagged("x509", CERTIFICATE).encode()) == ["tls"]


def test_a_file_written_over_smb_has_its_share(write):
    opened = beside(CALL, action="SMB::FILE_OPEN", path=r"\\a\C$", name=r"Temp\a.exe")
    sent = beside(CALL, source="SMB", filename=r"Temp\a.exe", is_orig=True)
    log = write(tagged("files", sent) + tagged("smb_files", opened), "a.log")
    written = {"operation": "write", "share": "C$", "file_name": r"Temp\a.exe"}
    assert [said(row) for row in events_of(Reading([log]))] == [("smb", written)]


def test_events_stand_before_the_records_that_ended_later(write):
    calls = [conn(at) for at in (0, 100, 200)]
    log = tagged("conn", *calls) + tagged("http", *(beside(c, **REQUEST) for c in calls))
    assert Records.concat(list(Reading([write(log, "a.log")]))).events["row"].to_pylist() == [
        0,
        1,
        2,
    ]


def test_a_flood_crowds_out_no_other_kind_server_host_or_minute(write):
    flood = [beside(CALL, **REQUEST, trans_depth=n) for n in range(caps.MOST_A_PAIR + 5)]
    others = [conn(1, dst="192.0.2.8"), conn(1, src="10.0.0.6"), conn(60)]
    log = tagged("http", *flood, *(beside(call, **REQUEST) for call in others))
    reading = Reading([write(log + tagged("ssl", beside(conn(1), **HELLO)), "a.log")])
    assert len(events_of(reading)) == caps.MOST_A_PAIR + 4
    assert reading.summary.events == {caps.CAPPED: 5}


def test_without_names_no_event_names_anything(write):
    log = "".join(tagged(stream, beside(CALL, **fields)) for stream, fields, *_ in ZEEK)
    log += tagged("ssl", beside(CALL, **HELLO)) + tagged("x509", CERTIFICATE)
    log += "".join(json_lines(rows) for rows, *_ in EVE)
    events = events_of(Reading([write(log, "a.log")], names=False))
    naming = {"name", "path", "account", "machine", "file_name", "share", "service", "subject"}
    assert not {name for row in events for name in row} & {*naming, "fingerprint", "not_after"}
    assert "CreateServiceW" in [row.get("operation") for row in events]


def test_python_reads_events_from_a_data_frame():
    frame = pa.Table.from_pylist([conn(0)]), pa.Table.from_pylist([beside(CALL, **REQUEST)])
    events = flowgauge.extract_events(*frame)
    assert events.select(["kind", "method"]).to_pylist() == [{"kind": "http", "method": "POST"}]


def test_a_reverse_lookup_is_no_name(write):
    log = tagged("dns", dns(0, "7.2.0.192.in-addr.arpa", ["a.local", SERVER]))
    records = Records.concat(list(Reading([write(log + tagged("conn", conn(9)), "a.log")])))
    assert records.text("name").to_pylist() == [None]
