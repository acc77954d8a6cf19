"""Zeek's logs: connections with Stratosphere's labels, DNS queries, and notes on connections."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np

from flowgauge.feature_extractor.base import services
from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import I8, Array, Flag, Floats, Struct
from flowgauge.feature_extractor.base.records import (
    APPLICATIONS,
    BOTH_SEEN,
    LOGIN_FAILED,
    LOGIN_SUCCEEDED,
    NO_LOGIN,
    OPEN,
    ORIGINATOR_UNSEEN,
    RESPONDER_UNSEEN,
)
from flowgauge.feature_extractor.base.services import FLAGS, TCP, UDP
from flowgauge.feature_extractor.names.cleaning import host_names
from flowgauge.feature_extractor.sources.events import zeek as zeek_events
from flowgauge.feature_extractor.sources.events.rows import ZEEK
from flowgauge.feature_extractor.sources.flow_logs import (
    LEASE,
    LOGIN,
    SERVER_NAME,
    LogChunk,
    Stream,
    application_code,
    begin_chunk,
    required_starts,
)
from flowgauge.feature_extractor.sources.logs.notes import (
    QueryColumns,
    connection_notes,
    note_table,
    query_chunk,
)
from flowgauge.feature_extractor.text.addresses import hardware_address
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.label_names import LabelNames

ENDPOINTS = ZEEK.endpoints
IOT_23_DELIMITER = "   "  # between its last three fields
_IDENTITY = ("ts", "uid")
_CONN_COLUMNS = (
    *_IDENTITY, *ENDPOINTS, "proto", "service", "conn_state", "history", "duration",
    "orig_bytes", "resp_bytes", "orig_pkts", "resp_pkts", "orig_ip_bytes", "resp_ip_bytes",
    "orig_l2_addr", "resp_l2_addr", "local_orig", "local_resp", "label", "detailed_label",
)  # fmt: skip
_MAYBE_DATA, _NO_DATA, _ONLY_RESET = range(3)  # what a side's history shows of its sending
_BAD_CHECKSUMS = (
    "Zeek discarded packets for their checksums, so some connections lack a direction; run it "
    "with -C, or turn off checksum offloading"
)
_UNRECOGNISED = APPLICATIONS.index("unrecognised")
_LOGINS = {"t": LOGIN_SUCCEEDED, "true": LOGIN_SUCCEEDED, "f": LOGIN_FAILED, "false": LOGIN_FAILED}


class History(Struct):
    """What the letters of a connection's `history` show."""

    is_half_open: Flag
    src_sending: I8
    dst_sending: I8
    unseen: I8
    discarded: I8
    state_from_one_side: I8
    has_lost_payload: Flag


def conn_chunk(cells: Cells, labels: LabelNames) -> LogChunk:
    """From columns with Zeek's names, such as `id_orig_h`."""
    cells, chunk = begin_chunk(cells, "ts", ENDPOINTS, "uid")
    keys, flows = chunk.keys, chunk.flows
    states = cells.mapped("conn_state", _state)
    # Zeek leaves out the duration and the bytes of a connection that took no time.
    durations = cells.numbers("duration")
    flows["duration"] = np.nan_to_num(durations) if "duration" in cells else durations
    histories, positions = cells.distinct("history", _history)
    history = np.array(histories, History.dtype).take(positions)
    flows["half_open"] = history["is_half_open"]
    for side, prefix in (("src", "orig"), ("dst", "resp")):
        packets = flows[f"{side}_packets"] = cells.numbers(f"{prefix}_pkts", whole=True)
        sending = history[f"{side}_sending"]
        flows[f"{side}_bytes"] = _payload_bytes(cells, keys, prefix, packets, sending)
        if f"{prefix}_l2_addr" in cells:
            keys[f"{side}_mac"] = cells.mapped(f"{prefix}_l2_addr", hardware_address)
        if f"local_{prefix}" in cells:
            keys[f"{side}_is_local"] = cells.mapped(f"local_{prefix}", _is_true)
    is_tcp, discarded = keys["ip_protocol"] == TCP, history["discarded"]
    unseen = keys["unseen"] = np.where(discarded, discarded, history["unseen"] * is_tcp)
    flows["state"] = np.where(unseen, history["state_from_one_side"], states)
    if "service" in cells:
        applications = cells.mapped("service", _application)
        is_unknown = (applications == _UNRECOGNISED) & is_tcp & history["has_lost_payload"]
        keys["application"] = np.where(is_unknown, 0, applications)
    if cells.raw("label").null_count < len(cells):
        verdicts = labels.read(cells, "label", lambda text: text.split(IOT_23_DELIMITER)[0])
        keys["label"] = labels.read_detailed(cells, verdicts, "detailed_label")
    return replace(chunk, label_names=labels.names)


def _state(text: str) -> int:
    if text.upper() not in FLAGS:
        raise ValueError("it is none of Zeek's states")
    return FLAGS.index(text.upper())


@lru_cache(1 << 12)
def _history(letters: str) -> tuple[int, ...]:
    """The fields of a `History`."""
    return (
        "S" in letters and "A" not in letters,
        _sending("DFR", letters),
        _sending("dfr", letters),
        _unseen(letters),
        _discarded(letters),
        _state_from_one_side(letters),
        _has_lost_payload(letters),
    )


def _sending(letters: str, history: str) -> int:
    data, fin, reset = (letter in history for letter in letters)
    if data or not history:
        return _MAYBE_DATA
    return _ONLY_RESET if reset and not fin else _NO_DATA


def _unseen(history: str) -> int:
    """One side went on as it only does when it is answered, and yet no answer was seen."""
    if history.isupper() and "S" in history and "A" in history:
        return RESPONDER_UNSEEN
    if history.islower() and "h" in history and {*"adf"} & {*history}:
        return ORIGINATOR_UNSEEN
    return BOTH_SEEN


def _discarded(history: str) -> int:
    """The side whose packets all had bad checksums, as a sensor's own do if its card adds them."""
    if "C" in history and not {*"SHADFR"} & {*history}:
        return ORIGINATOR_UNSEEN
    return RESPONDER_UNSEEN if "c" in history and not {*"shadfr"} & {*history} else BOTH_SEEN


def _advice(cells: Cells, chunk: LogChunk) -> str | None:
    """A few such rows are only other people's broken packets."""
    if np.count_nonzero(chunk.keys["unseen"]) <= (few := max(len(cells) // 20, 2)):
        return None
    return _BAD_CHECKSUMS if np.count_nonzero(cells.mapped("history", _discarded)) > few else None


def _state_from_one_side(history: str) -> int:
    if "f" in history.lower():
        return services.SF
    return services.RSTO if "R" in history else services.RSTR if "r" in history else services.S1


def _is_true(text: str) -> bool:
    return text.lower() in ("t", "true")


def _has_lost_payload(history: str) -> bool:
    """Zeek recognises no protocol after a gap, a bad checksum or a disordered handshake."""
    before, first_data, _ = history.partition("D")
    is_in_order = re.match("S+h+[AD]", history)
    return bool(history) and not (first_data and is_in_order and set(before).isdisjoint("gGcC"))


def _application(service: str) -> int:
    # An analyser that gave up is listed with a minus.
    return application_code([name for name in service.lower().split(",") if name[:1] != "-"])


def _payload_bytes(
    cells: Cells, keys: Array, prefix: str, packets: Floats, sending: Array
) -> Floats:
    logged, protocol = cells.numbers(f"{prefix}_bytes", whole=True), keys["ip_protocol"]
    is_tcp = protocol == TCP
    # Zeek counts bytes by sequence numbers, and that of a stray reset can be anything.
    is_stray = (sending == _ONLY_RESET) & (logged > 0)
    if (missing := np.isnan(logged)).any():
        headers = packets * np.where(keys["src_high"] == 0, 28, 48)
        datagrams = (cells.numbers(f"{prefix}_ip_bytes", whole=True) - headers).clip(0)
        datagrams[is_tcp] = np.nan
        logged = np.where(
            missing,
            np.where((sending != _MAYBE_DATA) & is_tcp | (packets == 0), 0, datagrams),
            logged,
        )
    logged[is_stray] = np.nan
    is_icmp = ~is_tcp & (protocol != UDP)
    logged[is_icmp] += 8 * np.nan_to_num(packets[is_icmp], nan=1)
    return logged


def _open_conn(cells: Cells, labels: LabelNames) -> LogChunk:
    cells.require(np.asarray(cells.raw("uid").is_valid()), "uid", "is missing")
    chunk = conn_chunk(cells, labels)
    chunk.keys["stage"] = OPEN
    return chunk


def _dns(cells: Cells, _: LabelNames) -> LogChunk:
    qtype, rcode = (name if name in cells else f"{name}_name" for name in ("qtype", "rcode"))
    return query_chunk(
        cells, QueryColumns("ts", "uid", ENDPOINTS, "query", qtype, rcode, "answers")
    )


def _names_in(column: str) -> Stream:
    def read(cells: Cells, _: LabelNames) -> LogChunk:
        return connection_notes(cells, SERVER_NAME, _IDENTITY, text=host_names(cells.raw(column)))

    return Stream((*_IDENTITY, column), read)


def _ssh(cells: Cells, _: LabelNames) -> LogChunk:
    logins = cells.mapped("auth_success", lambda text: _LOGINS.get(text.lower(), NO_LOGIN))
    return connection_notes(cells, LOGIN, _IDENTITY, logins)


def _dhcp(cells: Cells, _: LabelNames) -> LogChunk:
    assigned, in_use = cells.addresses("assigned_addr"), cells.addresses("client_addr")
    high, low = np.where(assigned[0] == NO_ADDRESS, in_use, assigned)
    macs = cells.mapped("mac", hardware_address)
    leases = note_table(required_starts(cells, "ts"), LEASE, (high, low), macs, None)
    return LogChunk(notes=leases.filter((high != NO_ADDRESS) & (low % 2**32 != 0) & (macs != 0)))


_EVENTS = zeek_events.STREAMS
STREAMS = _EVENTS | {
    "conn": Stream(_CONN_COLUMNS, conn_chunk, has_connections=True, advice=_advice),
    "open_conn": Stream(_CONN_COLUMNS, _open_conn, has_connections=True),
    "conn_long": Stream(_CONN_COLUMNS, _open_conn, has_connections=True),
    "dns": Stream(
        (*_IDENTITY, *ENDPOINTS, "query", "qtype", "qtype_name", "rcode", "rcode_name", "answers"),
        _dns,
    ),
    "ssl": _names_in("server_name") | _EVENTS["ssl"],
    "quic": _names_in("server_name"),
    "http": _names_in("host") | _EVENTS["http"],
    "ssh": Stream((*_IDENTITY, "auth_success"), _ssh),
    "dhcp": Stream(("ts", "mac", "assigned_addr", "client_addr"), _dhcp) | _EVENTS["dhcp"],
}
# How to tell rows that do not name their stream: by the first of these that they have all of.
MARKS = {
    ("id_orig_h", "conn_state"): "conn",
    ("id_orig_h", "trans_id"): "dns",
    ("id_orig_h", "query", "qtype_name"): "dns",  # Corelight's reduced log
    ("uid", "client_initial_dcid"): "quic",
    ("uid", "established"): "ssl",
    ("uid", "call_id"): None,  # sip.log, which looks like http.log
    ("uid", "request_body_len"): "http",
    ("uid", "auth_attempts"): "ssh",
    ("mac", "msg_types"): "dhcp",
    ("fuid", "seen_bytes"): "files",
    ("certificate_serial",): "x509",
    ("uid", "share_type"): "smb_mapping",
    ("uid", "action", "size"): "smb_files",
    ("uid", "endpoint", "operation"): "dce_rpc",
    ("uid", "request_type"): "kerberos",
    ("uid", "server_nb_computer_name"): "ntlm",
    ("uid", "hostname", "username"): "ntlm",
    ("uid", "message_id", "opcode"): "ldap",
    ("uid", "message_id", "scope"): "ldap_search",
    ("uid", "trans_depth", "tls"): "smtp",
    ("uid", "command", "reply_code"): "ftp",
    ("note", "actions"): "notice",
}
