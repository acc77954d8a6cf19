"""Events: what a protocol or another detector said, alike from packets, Zeek and Suricata.

A table of events has the columns of `ENDS`, and only those of `DETAILS` that its rows use. Null
means that the feed did not show it. The client is the source. All text comes from the network.
"""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

ENDS = pa.schema(
    [
        ("row", pa.int32()),  # it became known just before this record; ascending, up to the count
        ("ts", pa.float64()),
        ("kind", pa.string()),
        ("src_high", pa.int64()),
        ("src_low", pa.int64()),
        ("dst_high", pa.int64()),
        ("dst_low", pa.int64()),
        ("src_port", pa.int32()),  # with the addresses and the protocol, these name its connection
        ("dst_port", pa.int32()),
        ("ip_protocol", pa.int16()),
    ]
)

DETAILS = pa.schema(
    [
        ("name", pa.string()),  # HTTP's host or TLS's server: lower case, no port; "" if absent
        ("name_port", pa.int32()),  # if the Host header or CONNECT's target names one
        ("method", pa.string()),  # in capitals: POST, CONNECT; STOR for FTP
        ("path", pa.string()),  # without its query
        ("user_agent", pa.string()),  # "" if absent
        ("has_referrer", pa.bool_()),
        ("status", pa.int32()),  # 101 for an upgrade
        ("content_type", pa.string()),  # of the response: lower case, no parameters
        ("request_bytes", pa.int64()),  # of the body; of a ping's payload
        ("response_bytes", pa.int64()),
        ("version", pa.string()),  # of TLS: "1.2"
        ("alpn", pa.string()),
        ("ja4", pa.string()),
        ("subject", pa.string()),  # of the server's certificate, as RFC 4514 writes it
        ("issuer", pa.string()),
        ("not_before", pa.float64()),
        ("not_after", pa.float64()),
        ("fingerprint", pa.string()),  # in lower-case hex: SHA-1, or what the log gives
        ("is_self_signed", pa.bool_()),
        ("fits_name", pa.bool_()),  # the certificate covers the server name; null without one
        ("file_type", pa.string()),  # executable, script or archive
        ("file_name", pa.string()),  # for SMB also a pipe's, without any "\pipe\"
        ("file_bytes", pa.int64()),
        ("is_upload", pa.bool_()),  # the client sent the file
        ("via", pa.string()),  # a file's http, ftp or smb; a machine name's dhcp, netbios or mdns
        ("share", pa.string()),  # in capitals, without the server: "ADMIN$"
        ("interface", pa.string()),  # of RPC, by Zeek's name: "svcctl"; or else its UUID
        # RPC: Zeek's name, "CreateServiceW", or else the number. SMB: connect, pipe or write.
        # Kerberos: AS or TGS. LDAP: bind, or a search's scope: base, one or subtree.
        ("operation", pa.string()),
        ("account", pa.string()),  # in lower case, without its domain; a machine's ends in "$"
        ("machine", pa.string()),  # the client's own name, in lower case, without its domain
        ("service", pa.string()),  # Kerberos: "cifs/files.example"; LDAP: the kind of object sought
        ("cipher", pa.string()),  # of a Kerberos ticket, by Zeek's name: "rc4-hmac"
        ("is_success", pa.bool_()),
        ("error", pa.string()),  # by Zeek's name: "KDC_ERR_PREAUTH_FAILED"
        ("signature_id", pa.string()),  # Suricata's number, or the type of a Zeek notice
        ("signature", pa.string()),
        ("severity", pa.int32()),  # 1 is the worst, as in Suricata
        ("category", pa.string()),
        ("server_spoke_first", pa.bool_()),
        ("turns", pa.int32()),  # runs of payload in one direction, or after a pause, so far
        ("turn_times", pa.list_(pa.float32())),  # of the latest 32, in seconds after `ts`
        ("turn_bytes", pa.list_(pa.int32())),  # the server's are negative
    ]
)

_LOGON = "account machine is_success error"
KINDS = {
    kind: tuple(columns.split())
    for kind, columns in {
        "http": "name name_port method path user_agent has_referrer status content_type "
        "request_bytes response_bytes",
        "tls": "name version alpn ja4 subject issuer not_before not_after fingerprint "
        "is_self_signed fits_name",
        "file": "file_type file_name file_bytes is_upload via",
        "smb": "operation share file_name",
        "rpc": "interface operation",
        "kerberos": f"operation service cipher {_LOGON}",
        "ntlm": _LOGON,
        "ldap": "operation service account is_success error",
        "dhcp": "machine via",
        "netbios": "machine via",
        "mdns": "machine via",
        "mail": "",
        "ftp": "method file_name",
        "icmp": "request_bytes",  # a ping whose size or payload is no operating system's
        "signature": "signature_id signature severity category",
        "exchange": "server_spoke_first turns turn_times turn_bytes",  # `ts` is the first packet's
    }.items()
}

EVENTS = pa.unify_schemas([ENDS, DETAILS])


def events_from(columns: Mapping[str, Any]) -> pa.Table:
    """A table of events, from all the columns of `ENDS` and any of `DETAILS`."""
    return pa.table(dict(columns), pa.schema(field for field in EVENTS if field.name in columns))


def detail(events: pa.Table, name: str) -> pa.Array:
    """A column, which is all null if no row uses it."""
    if events.schema.get_field_index(name) >= 0:
        return events[name].combine_chunks()
    return pa.nulls(len(events), EVENTS.field(name).type)
