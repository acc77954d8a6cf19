"""Events from Zeek's protocol logs, by the fields of its base scripts since version 2.6."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.services import UDP
from flowgauge.feature_extractor.names import spelling
from flowgauge.feature_extractor.names.cleaning import clean_text
from flowgauge.feature_extractor.names.spelling import rewritten, translated
from flowgauge.feature_extractor.sources.events import zeek_windows
from flowgauge.feature_extractor.sources.events.rows import (
    ZEEK,
    among,
    counts,
    either,
    facts,
    first_of,
    flags,
    marked,
    or_absent,
    port_of,
    tls_version,
)
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.text.cells import Cells

_FILE_TYPES = {  # Zeek tells these by a file's first bytes
    "executable": r"application/x-(dosexec|executable|sharedlib|mach-o-executable|msi|java-applet)",
    "script": r"text/x-(shellscript|python|perl|ruby|php|awk|lua|tcl|msdos-batch|powershell)",
    "archive": r"application/(zip|java-archive|vnd.ms-cab-compressed"
    r"|x-(gzip|bzip2|xz|tar|rar|rar-compressed|7z-compressed|iso9660-image))",
}
_FTP_DATA_PORT = 20
# Zeek gives a notice no severity. These modules report on hygiene and on Zeek itself.
_ROUTINE_NOTICE = r"^(SSL|Weird|Software|Conn|Traceroute|ProtocolDetector|CaptureLoss)::"
_ESCALATED = r"ACTION_(ALARM|EMAIL|PAGE|DROP)"


def _unescaped(texts: pa.Array) -> pa.Array:
    return rewritten(texts, (r"\\\\", r"\\"))


def _http(cells: Cells) -> LogChunk:
    method = pc.ascii_upper(clean_text(cells.raw("method")))
    target = pc.if_else(among(method, "CONNECT"), cells.raw("uri"), None)
    upgrade = pc.if_else(among(cells.raw("info_code"), "101"), "101", None)
    return ZEEK.rows(cells).events(
        "http",
        method.is_valid(),
        name=or_absent(spelling.host(pc.coalesce(target, cells.raw("host"))), "host" in cells),
        name_port=port_of(pc.coalesce(target, cells.raw("host"))),
        method=method,
        path=spelling.url_path(cells.raw("uri")),
        user_agent=or_absent(clean_text(cells.raw("user_agent")), "user_agent" in cells),
        has_referrer=pc.if_else("referrer" in cells, cells.raw("referrer").is_valid(), None),
        status=counts(pc.coalesce(cells.raw("status_code"), upgrade), digits=3),
        content_type=spelling.media_type(cells.raw("resp_mime_types")),
        request_bytes=counts(cells.raw("request_body_len")),
        response_bytes=counts(cells.raw("response_body_len")),
    )


def _ssl(cells: Cells) -> LogChunk:
    version, name = cells.raw("version"), spelling.host(cells.raw("server_name"))
    # Without a history: the version is the server's, so a row that lacks it is a client's hello.
    saw_hello = pc.coalesce(
        pc.match_substring(cells.raw("ssl_history"), "C"),
        pc.or_kleene(flags(cells.raw("established")), version.is_null()),
    )
    subject, issuer = _unescaped(cells.raw("subject")), _unescaped(cells.raw("issuer"))
    fingerprint = first_of(cells.raw("cert_chain_fps"))
    is_quic = marked(pc.starts_with(cells.raw("ja4"), "q"))
    rows = ZEEK.rows(cells).over(UDP, is_quic | marked(pc.starts_with(version, "DTLS")))
    return rows.events(
        "tls",
        link=pc.coalesce(fingerprint, first_of(cells.raw("cert_chain_fuids"))),
        name=or_absent(name, marked(saw_hello) & ("server_name" in cells)),
        version=tls_version(version),
        alpn=clean_text(cells.raw("next_protocol")),
        ja4=clean_text(cells.raw("ja4")),
        subject=subject,
        issuer=issuer,
        fingerprint=pc.coalesce(fingerprint, clean_text(cells.raw("resp_certificate_sha1"))),
        is_self_signed=pc.equal(subject, issuer),
        fits_name=flags(cells.raw("sni_matches_cert")),
    )


def _x509(cells: Cells) -> LogChunk:
    subject, issuer = (_unescaped(cells.raw(f"certificate_{f}")) for f in ("subject", "issuer"))
    limits = (_seconds(cells.raw(f"certificate_not_valid_{end}")) for end in ("before", "after"))
    parts = (*limits, pc.equal(subject, issuer).cast(pa.string()))
    return facts(
        ZEEK.rows(cells).keys["ts"],
        clean_text(either(cells, "fingerprint", "id")),
        ~marked(pc.invert(flags(cells.raw("host_cert")))),
        subject=subject,
        issuer=issuer,
        validity=pc.binary_join_element_wise(*parts, ",", null_handling="replace"),
    )


def _seconds(times: pa.Array) -> pa.Array:
    """As text. A certificate's dates can be anything, so none makes its row a bad one."""
    is_number = pc.match_substring_regex(times, r"^-?\d{1,18}(\.\d*)?(e\+?\d\d?)?$")
    numbers = pc.if_else(is_number, times, None).cast(pa.float64())
    dates = pc.strptime(pc.utf8_slice_codeunits(times, 0, 19), "%Y-%m-%dT%H:%M:%S", "s", True)
    seconds = pc.if_else(pc.greater(numbers, 3e11), pc.divide(numbers, 1000), numbers)
    return pc.coalesce(seconds, dates.cast(pa.int64()).cast(pa.float64())).cast(pa.string())


def _files(cells: Cells) -> LogChunk:
    via = translated(cells.raw("source"), {"HTTP": "http", "FTP_DATA": "ftp", "SMB": "smb"}.get)
    cells = cells.where(marked(via.is_valid()))
    via, is_orig = via.drop_null(), flags(cells.raw("is_orig"))
    # Before version 5.1 a row had its sender and receiver, and no ports.
    sender, receiver = first_of(cells.raw("tx_hosts")), first_of(cells.raw("rx_hosts"))
    cells = cells.with_columns(
        id_orig_h=pc.coalesce(cells.raw("id_orig_h"), pc.if_else(is_orig, sender, receiver)),
        id_resp_h=pc.coalesce(cells.raw("id_resp_h"), pc.if_else(is_orig, receiver, sender)),
    )
    is_active_ftp = among(via, "ftp") & (cells.ports("id_orig_p") == _FTP_DATA_PORT)
    rows, is_upload = ZEEK.rows(cells).turned(is_active_ftp), pc.xor(is_orig, is_active_ftp)
    name = spelling.file_name(rewritten(cells.raw("filename"), (r"\?.*", "")))
    file_type = translated(cells.raw("mime_type"), _file_type)
    size = counts(either(cells, "total_bytes", "seen_bytes"))
    typed = {"file_type": file_type, "file_bytes": size, "is_upload": is_upload, "via": via}
    # By default smb_files.log has no writes, so they are taken from here.
    is_write = among(via, "smb") & marked(is_upload)
    opened = zeek_windows.smb_file(first_of(either(cells, "uid", "conn_uids")), name)
    return LogChunk.concat(
        [
            rows.events("file", file_type.is_valid(), file_name=name, **typed),
            rows.events("smb", is_write, opened, operation="write", file_name=name),
        ]
    )


def _file_type(mime_type: str) -> str | None:
    return next((name for name, types in _FILE_TYPES.items() if re.match(types, mime_type)), None)


def _dhcp(cells: Cells) -> LogChunk:
    cells = cells.with_columns(
        id_orig_h=either(cells, "assigned_addr", "client_addr"),
        id_orig_p=pa.repeat(68, len(cells)),
        id_resp_h=cells.raw("server_addr"),
        id_resp_p=pa.repeat(67, len(cells)),
    )
    name = spelling.machine(either(cells, "host_name", "client_fqdn"))
    is_named = marked(name.is_valid()) & ~among(cells.raw("id_orig_h"), "0.0.0.0")
    return ZEEK.rows(cells).over(UDP).events("dhcp", is_named, machine=name, via="dhcp")


def _smtp(cells: Cells) -> LogChunk:
    """After STARTTLS the sender is hidden, and mail is all that can follow."""
    sends = pc.or_kleene(either(cells, "mailfrom", "rcptto").is_valid(), flags(cells.raw("tls")))
    return ZEEK.rows(cells).events("mail", sends)


def _ftp(cells: Cells) -> LogChunk:
    stores = among(pc.ascii_upper(cells.raw("command")), "STOR", "STOU", "APPE")
    name = rewritten(cells.raw("arg"), (".*/", ""))
    return ZEEK.rows(cells).events("ftp", stores, method="STOR", file_name=name)


def _notice(cells: Cells) -> LogChunk:
    """Its message is left out, since a script may put a URL or a password there."""
    cells = cells.with_columns(
        id_orig_h=either(cells, "id_orig_h", "src"),
        id_resp_h=either(cells, "id_resp_h", "dst"),
        id_resp_p=either(cells, "id_resp_p", "p"),
    )
    note = clean_text(cells.raw("note"))
    is_escalated = marked(pc.match_substring_regex(cells.raw("actions"), _ESCALATED))
    is_routine = marked(pc.match_substring_regex(note, _ROUTINE_NOTICE))
    return ZEEK.rows(cells).events(
        "signature",
        note.is_valid(),
        signature_id=note,
        signature=note,
        severity=pa.array(np.select([is_escalated, is_routine], [1, 3], 2)),
        category=rewritten(note, ("::.*", "")),
    )


STREAMS = zeek_windows.STREAMS | {
    "http": ZEEK.stream(
        _http,
        "http",
        "method host uri user_agent referrer status_code info_code resp_mime_types "
        "request_body_len response_body_len",
    ),
    "ssl": ZEEK.stream(
        _ssl,
        "tls",
        "version server_name next_protocol established ssl_history ja4 subject issuer "
        "cert_chain_fps cert_chain_fuids resp_certificate_sha1 sni_matches_cert",
    ),
    "x509": ZEEK.stream(
        _x509,
        "",
        "id fingerprint host_cert certificate_subject certificate_issuer "
        "certificate_not_valid_before certificate_not_valid_after",
    ),
    "files": ZEEK.stream(
        _files,
        "file",
        "conn_uids tx_hosts rx_hosts source is_orig mime_type filename seen_bytes total_bytes",
    ),
    "dhcp": ZEEK.stream(
        _dhcp, "dhcp", "assigned_addr client_addr server_addr host_name client_fqdn"
    ),
    "smtp": ZEEK.stream(_smtp, "mail", "mailfrom rcptto tls"),
    "ftp": ZEEK.stream(_ftp, "ftp", "command arg"),
    "notice": ZEEK.stream(_notice, "signature", "note actions src dst p"),
}
