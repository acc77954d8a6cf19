"""Events from Suricata's EVE log, as versions 5 to 8 write it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.names import spelling
from flowgauge.feature_extractor.names.cleaning import clean_text
from flowgauge.feature_extractor.names.spelling import rewritten, translated
from flowgauge.feature_extractor.sources.events import suricata_windows
from flowgauge.feature_extractor.sources.events.rows import (
    EVE,
    among,
    counts,
    either,
    first_of,
    or_absent,
    port_of,
    tls_version,
)
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.text.cells import Cells

_FILE_TYPES = {  # by libmagic's description of the first bytes
    "script": r".*\b(script|batch file)\b",
    "executable": r"PE32|MS-DOS executable|ELF |Mach-O|compiled Java class|.*MSI Installer",
    "archive": r"(Zip|RAR|7-zip|Java|POSIX tar|Microsoft Cabinet) archive"
    r"|(gzip|bzip2|XZ) compressed|ISO 9660",
}
_NEXT_ATTRIBUTE = re.compile(r", (?=[A-Za-z0-9.]+=)")
_PORT_RANGES, _DHCP_PORT = (1024, 32768), 67  # where registered and then ephemeral ports begin


def _http(cells: Cells) -> LogChunk:
    method = pc.ascii_upper(clean_text(cells.raw("http_http_method")))
    target = pc.if_else(among(method, "CONNECT"), cells.raw("http_url"), None)
    status = counts(cells.raw("http_status"), digits=3)
    return EVE.rows(cells).events(
        "http",
        either(cells, "http_http_method", "http_hostname").is_valid(),
        name=or_absent(spelling.host(pc.coalesce(target, cells.raw("http_hostname"))), True),
        name_port=pc.coalesce(port_of(target), counts(cells.raw("http_http_port"), digits=5)),
        method=method,
        path=spelling.url_path(cells.raw("http_url")),
        user_agent=or_absent(clean_text(cells.raw("http_http_user_agent")), True),
        # Without `extended` there is neither a method nor a referrer.
        has_referrer=pc.if_else(method.is_valid(), cells.raw("http_http_refer").is_valid(), None),
        status=status,
        content_type=spelling.media_type(cells.raw("http_http_content_type")),
        response_bytes=pc.if_else(status.is_valid(), counts(cells.raw("http_length")), None),
    )


def _tls(cells: Cells) -> LogChunk:
    name = spelling.host(cells.raw("tls_sni"))
    subject, issuer = (
        translated(cells.raw(f"tls_{f}"), _rfc_4514) for f in ("subject", "issuerdn")
    )
    # A server name is logged only with `extended`, as the version is.
    is_extended = cells.raw("tls_version").is_valid()
    # Before version 8 the other names are not logged, so a common name can only prove a fit.
    common_name = rewritten(subject, (r"(?:^|.*,)CN=([^,]*).*|.*", r"\1"))
    fits_common_name = pc.if_else(spelling.covers(common_name, name), True, None)
    fits = pc.coalesce(spelling.covers(cells.raw("tls_subjectaltname"), name), fits_common_name)
    return EVE.rows(cells).events(
        "tls",
        name=or_absent(name, is_extended),
        version=tls_version(cells.raw("tls_version")),
        alpn=first_of(either(cells, "tls_server_alpns", "tls_client_alpns")),
        ja4=clean_text(cells.raw("tls_ja4")),
        subject=subject,
        issuer=issuer,
        not_before=_seconds(cells.raw("tls_notbefore")),
        not_after=_seconds(cells.raw("tls_notafter")),
        fingerprint=rewritten(cells.raw("tls_fingerprint"), (":", "")),
        is_self_signed=pc.equal(subject, issuer),
        fits_name=fits,
    )


def _rfc_4514(name: str) -> str:
    return ",".join(part.replace(",", "\\,") for part in reversed(_NEXT_ATTRIBUTE.split(name)))


def _seconds(dates: pa.Array) -> pa.Array:
    return pc.strptime(dates, "%Y-%m-%dT%H:%M:%S", "s", error_is_null=True).cast(pa.int64())


def _fileinfo(cells: Cells) -> LogChunk:
    """Its source is the file's sender. Only with `force-magic` does it say what the file is."""
    via = translated(
        cells.raw("app_proto"),
        {"http": "http", "http2": "http", "smb": "smb", "ftp-data": "ftp"}.get,
    )
    file_type = translated(cells.raw("fileinfo_magic"), _file_type)
    source, destination = cells.ports("src_port"), cells.ports("dest_port")
    server = counts(cells.raw("http_http_port"), digits=5).fill_null(0).to_numpy()
    is_download = (source == server) | (destination != server) & (source < destination)
    name = rewritten(cells.raw("fileinfo_filename"), (r"[?#;&].*", ""), (".*/", ""))
    rows = EVE.rows(cells).turned(is_download)
    return rows.events(
        "file",
        pc.and_(file_type.is_valid(), via.is_valid()),
        file_type=file_type,
        file_name=spelling.file_name(name),
        file_bytes=counts(cells.raw("fileinfo_size")),
        is_upload=pa.array(~is_download),
        via=via,
    )


def _file_type(magic: str) -> str | None:
    return next((name for name, words in _FILE_TYPES.items() if re.match(words, magic)), None)


def _dhcp(cells: Cells) -> LogChunk:
    fields = ("dhcp_assigned_ip", "dhcp_client_ip", "dhcp_requested_ip")
    address = pc.coalesce(*(rewritten(cells.raw(f), (r"^0\.0\.0\.0$", "")) for f in fields))
    is_reply = cells.ports("src_port") == _DHCP_PORT
    cells = cells.with_columns(
        src_ip=address,
        src_port=pa.repeat(_DHCP_PORT + 1, len(cells)),
        dest_ip=pc.if_else(is_reply, cells.raw("src_ip"), cells.raw("dest_ip")),
        dest_port=pa.repeat(_DHCP_PORT, len(cells)),
    )
    name = spelling.machine(cells.raw("dhcp_hostname"))
    return EVE.rows(cells).events("dhcp", name.is_valid(), machine=name, via="dhcp")


def _smtp(cells: Cells) -> LogChunk:
    return EVE.rows(cells).events(
        "mail", either(cells, "smtp_mail_from", "smtp_rcpt_to").is_valid()
    )


def _ftp(cells: Cells) -> LogChunk:
    """The data of other commands, such as PASS, goes no further."""
    stores = among(pc.ascii_upper(cells.raw("ftp_command")), "STOR", "STOU", "APPE")
    name = rewritten(cells.raw("ftp_command_data"), (".*/", ""))
    return EVE.rows(cells).events("ftp", stores, method="STOR", file_name=name)


def _alert(cells: Cells) -> LogChunk:
    rows = EVE.rows(cells).turned(_is_reply(cells))
    return rows.events(
        "signature",
        either(cells, "alert_signature_id", "alert_signature").is_valid(),
        signature_id=clean_text(cells.raw("alert_signature_id")),
        signature=clean_text(cells.raw("alert_signature")),
        severity=counts(cells.raw("alert_severity"), digits=3),
        category=clean_text(cells.raw("alert_category")),
    )


def _is_reply(cells: Cells) -> Array:
    """An alert has its packet's addresses. Before version 7 only the ports hint at the client."""
    source, destination = cells.ports("src_port"), cells.ports("dest_port")
    is_lower = np.digitize(source, _PORT_RANGES) < np.digitize(destination, _PORT_RANGES)
    by_ports = (source >= 0) & is_lower
    by_flow = pc.not_equal(cells.raw("flow_src_ip"), cells.raw("src_ip"))
    by_direction = pc.equal(cells.raw("direction"), "to_client")
    return np.asarray(pc.coalesce(by_flow, by_direction, pa.array(by_ports)))


STREAMS = suricata_windows.STREAMS | {
    "http": EVE.stream(
        _http,
        "http",
        "http_hostname http_http_port http_http_method http_url http_http_user_agent http_status "
        "http_http_refer http_http_content_type http_length",
    ),
    "tls": EVE.stream(
        _tls,
        "tls",
        "tls_sni tls_version tls_server_alpns tls_client_alpns tls_ja4 tls_subject "
        "tls_issuerdn tls_subjectaltname tls_notbefore tls_notafter tls_fingerprint",
    ),
    "fileinfo": EVE.stream(
        _fileinfo, "", "app_proto http_http_port fileinfo_magic fileinfo_filename fileinfo_size"
    ),
    "dhcp": EVE.stream(
        _dhcp, "", "dhcp_hostname dhcp_assigned_ip dhcp_client_ip dhcp_requested_ip"
    ),
    "smtp": EVE.stream(_smtp, "mail", "smtp_mail_from smtp_rcpt_to"),
    "ftp": EVE.stream(_ftp, "ftp", "ftp_command ftp_command_data"),
    "alert": EVE.stream(
        _alert,
        "signature",
        "direction flow_src_ip alert_signature_id alert_signature alert_severity alert_category",
    ),
}
