"""Events of a Windows domain from Suricata's EVE log: SMB, RPC, Kerberos, NTLM and LDAP."""

import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.names import spelling
from flowgauge.feature_extractor.names.cleaning import clean_text
from flowgauge.feature_extractor.names.spelling import rewritten, translated
from flowgauge.feature_extractor.sources.events.rows import (
    EVE,
    EventRows,
    among,
    either,
    facts,
    first_of,
    ldap_outcome,
    marked,
)
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.rpc_names import interface_name

_SCOPES = {"0": "base", "1": "one", "2": "subtree"}
_UNKNOWN = " "  # a fact that takes back the one before it
_KERBEROS_PORT = 88


def _within_flow(cells: Cells, *names: str) -> pa.Array:
    return pc.binary_join_element_wise(*map(cells.raw, ("flow_id", *names)), " ")


def _smb(cells: Cells) -> LogChunk:
    rows, command = (
        EVE.rows(cells),
        rewritten(cells.raw("smb_command"), ("^SMB._COMMAND_|_ANDX", "")),
    )
    share = spelling.share(either(cells, "smb_share", "smb_named_pipe"))
    name, tree = spelling.file_name(cells.raw("smb_filename")), _within_flow(cells, "smb_tree_id")
    is_granted = among(cells.raw("smb_status").fill_null("STATUS_SUCCESS"), "STATUS_SUCCESS")
    connects = is_granted & among(command, "TREE_CONNECT") & marked(share.is_valid())
    writes = among(command, "WRITE") & marked(name.is_valid())
    opens = is_granted & among(command, "CREATE", "NT_CREATE") & marked(name.is_valid())
    operation = pc.if_else(connects, "connect", pc.if_else(writes, "write", "open"))
    told = {"operation": operation, "share": share, "file_name": name}
    return LogChunk.concat(
        [
            rows.events("smb", connects | writes | opens, tree, **told),
            facts(rows.keys["ts"], tree, connects, share=share),
            _ntlm(cells, rows),
            _calls(cells, rows, "smb_dcerpc", cells.raw("smb_dcerpc_opnum")),
        ]
    )


def _ntlm(cells: Cells, rows: EventRows) -> LogChunk:
    status = rewritten(cells.raw("smb_status"), ("^STATUS_|MORE_PROCESSING_REQUIRED", ""))
    is_success = pc.equal(status, "SUCCESS")
    return rows.events(
        "ntlm",
        either(cells, "smb_ntlmssp_user", "smb_ntlmssp_host").is_valid(),
        account=spelling.account(cells.raw("smb_ntlmssp_user")),
        machine=spelling.machine(cells.raw("smb_ntlmssp_host")),
        is_success=is_success,
        error=pc.if_else(is_success, None, status),
    )


def _dcerpc(cells: Cells) -> LogChunk:
    return _calls(cells, EVE.rows(cells), "dcerpc", cells.raw("dcerpc_req_opnum"))


def _calls(cells: Cells, rows: EventRows, prefix: str, numbers: pa.Array) -> LogChunk:
    """Before version 8 only a bind names the interface, and a change of context does not."""
    request, flow = cells.raw(f"{prefix}_request"), cells.raw("flow_id")
    interface = translated(first_of(cells.raw(f"{prefix}_interfaces_uuid")), interface_name)
    binds, operation = among(request, "BIND", "ALTER_CONTEXT"), clean_text(numbers)
    return LogChunk.concat(
        [
            rows.events("rpc", numbers.is_valid(), flow, interface=interface, operation=operation),
            facts(rows.keys["ts"], flow, binds, interface=interface.fill_null(_UNKNOWN)),
        ]
    )


def _krb5(cells: Cells) -> LogChunk:
    """An error does not name the account, but its request does."""
    rows = EVE.rows(cells).turned(cells.ports("src_port") == _KERBEROS_PORT)
    message, flow = cells.raw("krb5_msg_type"), cells.raw("flow_id")
    asked = pc.coalesce(cells.raw("krb5_failed_request"), message)
    operation = rewritten(asked, (r"^KRB_(AS|TGS)_RE[PQ]$|.*", r"\1"))
    is_request = among(message, "KRB_AS_REQ", "KRB_TGS_REQ")
    error = clean_text(cells.raw("krb5_error_code"))
    account, service = (rewritten(cells.raw(f"krb5_{n}name"), ("^<empty>$", "")) for n in "cs")
    account = spelling.account(account)
    replies = rows.events(
        "kerberos",
        ~is_request | marked(error.is_valid()),
        flow,
        operation=operation,
        account=account,
        service=pc.ascii_lower(service),
        cipher=clean_text(cells.raw("krb5_ticket_encryption")),
        is_success=pa.array(
            among(message, "KRB_AS_REP", "KRB_TGS_REP") & ~marked(error.is_valid())
        ),
        error=error,
    )
    return LogChunk.concat([replies, facts(rows.keys["ts"], flow, is_request, account=account)])


def _ldap(cells: Cells) -> LogChunk:
    binds = among(cells.raw("ldap_request_operation"), "bind_request")
    scope = translated(cells.raw("ldap_request_search_request_scope"), _SCOPES.get)
    operation = pc.if_else(binds, "bind", scope)
    results = (f"ldap_responses_{r}_result_code" for r in ("bind_response", "search_result_done"))
    return EVE.rows(cells).events(
        "ldap",
        operation.is_valid(),
        operation=operation,
        account=spelling.account(cells.raw("ldap_request_bind_request_name")),
        **ldap_outcome(either(cells, *results)),
    )


STREAMS = {
    "smb": EVE.stream(
        _smb,
        "smb rpc ntlm",
        "smb_command smb_status smb_tree_id smb_share smb_named_pipe smb_filename "
        "smb_ntlmssp_user smb_ntlmssp_host smb_dcerpc_request smb_dcerpc_opnum "
        "smb_dcerpc_interfaces_uuid",
    ),
    "dcerpc": EVE.stream(_dcerpc, "rpc", "dcerpc_request dcerpc_req_opnum dcerpc_interfaces_uuid"),
    "krb5": EVE.stream(
        _krb5,
        "kerberos",
        "krb5_msg_type krb5_failed_request krb5_error_code krb5_cname krb5_sname "
        "krb5_ticket_encryption",
    ),
    "ldap": EVE.stream(
        _ldap,
        "ldap",
        "ldap_request_operation ldap_request_search_request_scope ldap_request_bind_request_name "
        "ldap_responses_bind_response_result_code ldap_responses_search_result_done_result_code",
    ),
}
