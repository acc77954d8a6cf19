"""Argus's two-way flows, as `ra` prints them: the binetflow files of CTU-13 and Stratosphere."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.services import TCP, UDP
from flowgauge.feature_extractor.decode.transport import ACK, RST, SYN
from flowgauge.feature_extractor.sources.flow_logs import begin_chunk
from flowgauge.feature_extractor.sources.flow_tables.parts import (
    Part,
    Parts,
    parse_flags,
    sound_parts,
)
from flowgauge.feature_extractor.sources.logs.report import LogReport
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.label_names import LabelNames
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import column_name, find_layout, read_delimited
from flowgauge.feature_extractor.text.times import refusing_day_numbers

_ENDPOINTS = ("srcaddr", "sport", "dstaddr", "dport")
_REQUIRED = ("starttime", "dur", "proto", *_ENDPOINTS, "state", "totpkts", "totbytes")
_WANTED = (*_REQUIRED, "dir", "srcbytes", "srcpkts", "label")
_ETHERNET_HEADER = 14
_SHARES = {"->": 1.0, "?>": 1.0, "<-": 0.0, "<?": 0.0}  # for TCP, the arrow shows who called
_SLASHED_DATE = r"^(\d{4})/(\d\d)/"
_COMMAND = (
    "ra -n -u -Z b -c , -r FILE -s stime dur proto saddr sport dir daddr dport state pkts bytes "
    "sbytes spkts"
)
# What `ra` prints for TCP without `-Z b`, as the flags that each state most likely stands for.
_STATES = {
    **dict.fromkeys(["REQ", "INT", "TIM"], "S_"),
    **dict.fromkeys(["CON", "EST"], "SPA_SPA"),
    **dict.fromkeys(["FIN", "CLO"], "FSPA_FSPA"),
    "ACC": "S_SA",
    "RST": "SPA_SRPA",
}


def open_argus(source: Source, labels: LabelNames, report: LogReport) -> Iterator[Parts] | None:
    """None if the source is no such table."""
    if not (layout := find_layout(source, _recognise)):
        return None
    if missing := [name for name in _REQUIRED if name not in layout.names]:
        raise source.error(f"these Argus flows lack the column {missing[0]}; use `{_COMMAND}`")
    chunks = refusing_day_numbers(read_delimited(source, layout, _WANTED), "starttime")
    return sound_parts(chunks, lambda cells: _parts(cells, labels), report)


def _recognise(cells: list[str]) -> tuple[Sequence[str], bool] | None:
    names = [column_name(cell).replace("_", "") for cell in cells]
    return (names, True) if {"starttime", "srcaddr", "dstaddr"} <= set(names) else None


def _parts(cells: Cells, labels: LabelNames) -> Parts:
    cells = cells.with_columns(
        starttime=pc.replace_substring_regex(cells.text("starttime"), _SLASHED_DATE, r"\1-\2-"),
        proto=pc.replace_substring(cells.text("proto"), "ipv6-icmp", "icmp"),
    )
    cells, chunk = begin_chunk(cells, "starttime", _ENDPOINTS)
    keys, parts = chunk.keys, Part.zeros(len(cells))
    is_icmp = ~np.isin(keys["ip_protocol"], (TCP, UDP))
    keys["dst_port"][is_icmp], keys["src_port"][is_icmp] = np.divmod(keys["src_port"][is_icmp], 256)
    parts["end"] = keys["ts"] + np.nan_to_num(cells.numbers("dur"))
    shares = _source_shares(cells, keys["ip_protocol"] == TCP)
    sent = cells.numbers("srcbytes", whole=True)
    parts["has_only_totals"] = np.isnan(sent) & (shares % 1 != 0)
    sent = np.where(np.isnan(sent), shares * cells.numbers("totbytes", whole=True), sent)
    frame_bytes = _by_side(cells, "totbytes", sent)
    parts["packets"] = _by_side(cells, "totpkts", _source_packets(cells, frame_bytes))
    parts["ip_bytes"] = (frame_bytes - _ETHERNET_HEADER * parts["packets"]).clip(0)
    parts["flags"] = _flags(cells, parts["packets"]) * (keys["ip_protocol"] == TCP)[:, None]
    parts["is_oriented"] = cells.mapped("dir", lambda arrow: "?" not in arrow)
    keys["label"] = labels.read(cells, "label")
    return Parts(replace(chunk, label_names=labels.names), parts)


def _source_shares(cells: Cells, is_tcp: Array) -> Array:
    """For files without `SrcBytes`: 1 if only the source sent, 0 if it sent nothing, else half."""
    by_arrow = cells.mapped("dir", lambda arrow: _SHARES.get(arrow, 0.5))
    by_flags = cells.mapped("state", _share_by_flags)
    return np.where(is_tcp, by_flags, by_arrow)


def _share_by_flags(state: str) -> float:
    state = _STATES.get(state.upper(), state)
    return 1.0 if state.endswith("_") else 0.0 if state.startswith("_") else 0.5


def _by_side(cells: Cells, total: str, sent: Array) -> Array:
    both = np.stack([sent, cells.numbers(total, whole=True) - sent], axis=1)
    return np.asarray(np.nan_to_num(both).clip(0))


def _source_packets(cells: Cells, frame_bytes: Array) -> Array:
    """CTU-13 has only the total, of which each side that sent anything is given half."""
    if "srcpkts" in cells:
        return cells.numbers("srcpkts", whole=True)
    total, has_sent = cells.numbers("totpkts", whole=True), frame_bytes > 0
    return np.asarray(np.where(has_sent[:, 1], np.ceil(total / 2), total) * has_sent[:, 0])


def _flags(cells: Cells, packets: Array) -> Array:
    def of_state(state: str) -> tuple[int, int]:
        sent, has_both, received = _STATES.get(state.upper(), state).partition("_")
        return (parse_flags(sent), parse_flags(received)) if has_both else (0, 0)

    flags = cells.mapped("state", of_state).reshape(-1, 2).astype(np.int16)
    is_reset = cells.mapped("state", lambda state: state.upper() == "RST")
    flags[is_reset & (packets[:, 1] == 1) & (packets[:, 0] == 1)] = SYN, RST | ACK
    return np.asarray(flags * (packets > 0))
