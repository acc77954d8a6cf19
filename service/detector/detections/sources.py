"""Sigma's log sources, each with the fields that it has here, whichever feed it came from."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.dns_codes import QUERY_TYPES, RCODES
from flowgauge.feature_extractor.base.events import detail
from flowgauge.feature_extractor.base.records import SOURCE_ID, Records
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6, TCP, UDP
from flowgauge.service.detector.detections import fields
from flowgauge.service.detector.detections.fields import Field, feature, flag, named, number, text


class Source(NamedTuple):
    """Connections, DNS queries, or some events of one kind."""

    kind: str
    fields: dict[str, Field]
    having: str | None = None  # a detail without which an event is not one of its rows

    def table_in(self, records: Records) -> pa.Table | None:
        """Its rows, unless they are the connections."""
        if self.kind in ("conn", "dns") or (events := records.events) is None:
            return records.dns if self.kind == "dns" else None
        is_own = pc.equal(events["kind"], self.kind)
        if self.having:
            is_own = pc.and_(is_own, detail(events, self.having).is_valid())
        return events.filter(is_own)


def _fields(by_names: dict[str, Field]) -> dict[str, Field]:
    """Each key holds the names of one field."""
    return {name: field for names, field in (_ENDS | by_names).items() for name in names.split()}


_ENDS = {
    "src_ip id.orig_h": fields.address("src"),
    "dst_ip id.resp_h": fields.address("dst"),
    "dst_port id.resp_p": number("dst_port"),
    "ts": number("ts"),
    "direction": fields.DIRECTION,
    "local_orig": fields.at_home("outbound", "internal"),
    "local_resp": fields.at_home("inbound", "internal"),
    "src_role": fields.role("src"),
    "dst_role": fields.role("dst"),
    "src_name": fields.end_name("src"),
    "dst_name": fields.end_name("dst"),
    "new_channel": fields.novel("new_channel", "flag"),
    "new_pair": fields.novel("new_pair", "flag"),
    "new_peer": fields.novel("new_peer", "flag"),
    "peer_hosts": fields.novel("peer_hosts", "number"),
    "days_watched": fields.novel("days_watched", "number"),
}
_SOCKET = {
    "src_port id.orig_p": number("src_port"),
    "proto protocol": named("ip_protocol", {TCP: "tcp", UDP: "udp", ICMP: "icmp", ICMPV6: "icmp"}),
}
_CONN = _SOCKET | {
    "uid": text(SOURCE_ID),
    "service": fields.SERVICE,
    "conn_state": fields.STATE,
    "duration": feature("duration"),
    "orig_bytes src_bytes": feature("src_bytes"),
    "resp_bytes dst_bytes": feature("dst_bytes"),
    "orig_pkts src_packets": feature("src_packets"),
    "resp_pkts dst_packets": feature("dst_packets"),
}
_TYPE_NAMES = {code: name for name, code in QUERY_TYPES.items() if name != "*"}
_DNS = {
    "query": fields.NAME,
    "parent_domain": fields.DOMAIN,
    "qtype": number("type", unknown=0),
    "qtype_name record_type": named("type", _TYPE_NAMES),
    "rcode": number("rcode"),
    "rcode_name": named("rcode", {code: name for name, code in RCODES.items()}),
    "answers answer": fields.ANSWERS,
}
_HTTP = _SOCKET | {
    "c-ip": _ENDS["src_ip id.orig_h"],
    "host cs-host r-dns": fields.NAME,
    "method cs-method": text("method"),
    "uri c-uri-stem cs-uri-stem": fields.PATH,
    "c-uri cs-uri": fields.URI,
    "c-uri-extension": fields.EXTENSION,
    "user_agent c-useragent cs-user-agent": text("user_agent"),
    "status_code sc-status": number("status"),
    "resp_mime_types": text("content_type"),
    "request_body_len cs-bytes": number("request_bytes"),
    "response_body_len sc-bytes": number("response_bytes"),
}
_TLS = _SOCKET | {
    "server_name": fields.NAME,
    "next_protocol": text("alpn"),
    "ja4": text("ja4"),
    "certificate.subject subject": text("subject"),
    "certificate.issuer issuer": text("issuer"),
    "certificate.not_valid_before": number("not_before"),
    "certificate.not_valid_after": number("not_after"),
    "fingerprint": text("fingerprint"),
    "self_signed": flag("is_self_signed"),
    "sni_matches_cert": flag("fits_name"),
}
_SMB_ACTIONS = {"pipe": "SMB::FILE_OPEN", "write": "SMB::FILE_WRITE"}
_SMB = _SOCKET | {
    "name": text("file_name"),
    "path": fields.SHARE_PATH,
    "action": fields.renamed("operation", _SMB_ACTIONS),
}
_RPC = _SOCKET | {"endpoint": text("interface"), "operation": text("operation")}
_ACCOUNT = text("account")._replace(is_lower=True)
_KERBEROS = _SOCKET | {
    "request_type": text("operation")._replace(vocabulary=("AS", "TGS")),
    "client": _ACCOUNT._replace(never=("/", "an account is kept without its realm")),
    "service": text("service"),
    "cipher": text("cipher"),
    "success": flag("is_success"),
    "error_msg": text("error"),
}
_NTLM = _SOCKET | {
    "username": _ACCOUNT,
    "hostname": text("machine"),
    "success": flag("is_success"),
}

# By Zeek's names.
SOURCES = {
    "conn": Source("conn", _fields(_CONN)),
    "dns": Source("dns", _fields(_DNS)),
    "http": Source("http", _fields(_HTTP)),
    "ssl": Source("tls", _fields(_TLS)),
    "x509": Source("tls", _fields(_TLS), having="subject"),
    "smb_files": Source("smb", _fields(_SMB), having="file_name"),
    "dce_rpc": Source("rpc", _fields(_RPC)),
    "kerberos": Source("kerberos", _fields(_KERBEROS)),
    "ntlm": Source("ntlm", _fields(_NTLM)),
}
CATEGORIES = {"firewall": "conn", "dns": "dns", "proxy": "http"}
