"""Events of a Windows domain from Zeek's logs: SMB, RPC, Kerberos, NTLM and LDAP."""

import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.names import spelling
from flowgauge.feature_extractor.names.cleaning import clean_text
from flowgauge.feature_extractor.names.spelling import rewritten, translated
from flowgauge.feature_extractor.sources.events.rows import (
    ZEEK,
    among,
    either,
    facts,
    flags,
    ldap_outcome,
)
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.text.cells import Cells

_SCOPES = {"base": "base", "single": "one", "tree": "subtree"}


def smb_file(uid: pa.Array, name: pa.Array) -> pa.Array:
    """The link between a file's row and that of its opening."""
    return pc.binary_join_element_wise(uid, name, " ")


def _smb_mapping(cells: Cells) -> LogChunk:
    share = spelling.share(cells.raw("path"))
    return ZEEK.rows(cells).events("smb", share.is_valid(), operation="connect", share=share)


def _smb_files(cells: Cells) -> LogChunk:
    rows, action = ZEEK.rows(cells), rewritten(cells.raw("action"), (".*::", ""))
    share, name = spelling.share(cells.raw("path")), spelling.file_name(cells.raw("name"))
    is_open = among(action, "FILE_OPEN")
    is_pipe = among(action, "PIPE_OPEN") | is_open & among(share, "IPC$")
    is_told = is_pipe | among(action, "FILE_WRITE")
    operation = pc.if_else(is_pipe, "pipe", "write")
    return LogChunk.concat(
        [
            rows.events("smb", is_told, operation=operation, share=share, file_name=name),
            facts(rows.keys["ts"], smb_file(cells.raw("uid"), name), is_open, share=share),
        ]
    )


def _dce_rpc(cells: Cells) -> LogChunk:
    interface, operation = (
        rewritten(cells.raw(name), ("^unknown-", "")) for name in ("endpoint", "operation")
    )
    return ZEEK.rows(cells).events(
        "rpc", operation.is_valid(), interface=interface, operation=operation
    )


def _kerberos(cells: Cells) -> LogChunk:
    operation = clean_text(cells.raw("request_type"))
    return ZEEK.rows(cells).events(
        "kerberos",
        among(operation, "AS", "TGS"),
        operation=operation,
        account=spelling.account(cells.raw("client")),
        service=pc.ascii_lower(clean_text(cells.raw("service"))),
        cipher=clean_text(cells.raw("cipher")),
        is_success=flags(cells.raw("success")),
        error=clean_text(cells.raw("error_msg")),
    )


def _ntlm(cells: Cells) -> LogChunk:
    return ZEEK.rows(cells).events(
        "ntlm",
        either(cells, "username", "hostname", "success").is_valid(),
        account=spelling.account(cells.raw("username")),
        machine=spelling.machine(cells.raw("hostname")),
        is_success=flags(cells.raw("success")),
    )


def _ldap(cells: Cells) -> LogChunk:
    """Its `argument`, which can be a password, is never read."""
    return ZEEK.rows(cells).events(
        "ldap",
        pc.starts_with(cells.raw("opcode"), "bind"),
        operation="bind",
        account=spelling.account(cells.raw("object")),
        **ldap_outcome(cells.raw("result")),
    )


def _ldap_search(cells: Cells) -> LogChunk:
    scope = translated(cells.raw("scope"), _SCOPES.get)
    sought = rewritten(cells.raw("filter"), (r"(?is).*?object(?:class|category)=(\w+).*|.*", r"\1"))
    outcome = ldap_outcome(cells.raw("result"))
    return ZEEK.rows(cells).events(
        "ldap", scope.is_valid(), operation=scope, service=pc.ascii_lower(sought), **outcome
    )


STREAMS = {
    "smb_mapping": ZEEK.stream(_smb_mapping, "smb", "path"),
    "smb_files": ZEEK.stream(_smb_files, "smb", "action path name"),
    "dce_rpc": ZEEK.stream(_dce_rpc, "rpc", "endpoint operation"),
    "kerberos": ZEEK.stream(
        _kerberos, "kerberos", "request_type client service cipher success error_msg"
    ),
    "ntlm": ZEEK.stream(_ntlm, "ntlm", "username hostname success"),
    "ldap": ZEEK.stream(_ldap, "ldap", "opcode object result"),
    "ldap_search": ZEEK.stream(_ldap_search, "ldap", "scope filter result"),
}
