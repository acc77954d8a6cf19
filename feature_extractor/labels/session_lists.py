"""Reads label files that list sessions: DARPA's, and labelled flows from other tools."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array, Floats
from flowgauge.feature_extractor.base.records import Key
from flowgauge.feature_extractor.base.services import ICMP, TCP, UDP
from flowgauge.feature_extractor.labels.rules import header_names, parse_protocol
from flowgauge.feature_extractor.text.cells import ENDPOINTS, Cells
from flowgauge.feature_extractor.text.label_names import LabelNames
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import Layout, head_lines, read_delimited
from flowgauge.feature_extractor.text.times import day_orders, parse_clock_duration, parse_time

_DARPA = [
    "id", "date", "time", "duration", "darpa_service", "src_port", "dst_port", "src_ip", "dst_ip",
    "label", "attack_name",
]  # fmt: skip
_UNSW = [
    *ENDPOINTS, "protocol", "state", "duration", *[""] * 21, "time", *[""] * 18, "attack_name",
    "label",
]  # fmt: skip
_ALIASES = {
    **dict.fromkeys(["timestamp", "ts", "stime", "start", "starttime"], "time"),
    **dict.fromkeys(["attack_cat", "attack_category"], "attack_name"),
    **dict.fromkeys(["detailed_label", "detailedlabel"], "attack_name"),
    "dur": "duration",
    "score": "label",
}
_OTHER_ENDPOINTS = {  # Zeek's and Argus's
    "id_orig_h": "src_ip", "id_orig_p": "src_port", "id_resp_h": "dst_ip", "id_resp_p": "dst_port",
    "srcaddr": "src_ip", "dstaddr": "dst_ip",
}  # fmt: skip
_IOT_23_DELIMITER = "   "  # between its last three fields
_TIME_HEADERS = {"timestamp", "ts", "stime", "starttime", "time", "last_time"}
_WANTED = [
    *ENDPOINTS, "protocol", "darpa_service", "date", "time", "last_time", "duration",
    "flow_duration", "label", "attack_name",
]  # fmt: skip
_CLOCK = re.compile(r"[ T](\d\d?):\d\d(:\d\d)?(\.\d+)?$")


@dataclass(frozen=True)
class SessionList:
    """The rows of a list, and what its times leave open."""

    keys: Array  # protocol 0 is any
    durations: Floats  # seconds
    readings: list[Floats]  # start times; more than one if day and month may be swapped
    resolution_seconds: float  # a start may be up to this much later than written
    twelve_hour: bool  # every hour is from 1 to 12, with no AM or PM
    label_names: tuple[str, ...]


def recognise_sessions(cells: list[str]) -> tuple[Sequence[str], bool] | None:
    """A `Recogniser` of a header with both ends and a time, or of a DARPA or UNSW-NB15 row."""
    fields = cells
    if cells[:1] == ["#fields"]:
        fields = [field for cell in cells[1:] for field in cell.split(_IOT_23_DELIMITER)]
    names = [_OTHER_ENDPOINTS.get(name, name) for name in header_names(fields)]
    if set(names) >= set(ENDPOINTS) and set(names) & _TIME_HEADERS:
        if "attack_category" in names:  # UNSW-NB15's list of attacks also has longer names
            names = [name.replace("attack_name", "") for name in names]
        names = [_ALIASES.get(name, name) for name in names]
        return (_DARPA if names[:3] == _DARPA[:3] and names[9:11] == _DARPA[9:] else names), True
    if len(cells) >= len(_DARPA) and all(re.fullmatch(r"\d+:\d\d:\d\d", c) for c in cells[2:4]):
        return _DARPA, False
    if len(cells) == len(_UNSW) and cells[28].isdigit() and cells[48] in ("0", "1"):
        return _UNSW, False
    return None


def read_sessions(source: Source, layout: Layout, names: LabelNames) -> SessionList:
    """The whole list, in memory."""
    if "label" not in layout.names and "attack_name" not in layout.names:
        raise source.error("it lists sessions but has no label column")
    header = head_lines(source)[layout.skipped_lines - 1]
    if header.startswith("#fields") and _IOT_23_DELIMITER in header:
        layout = replace(layout, also_delimiter=_IOT_23_DELIMITER)
    chunks = [_with_dates(cells) for cells in read_delimited(source, layout, _WANTED)]
    if not chunks:
        raise source.error("it lists no sessions")
    texts = [
        text for cells in chunks for text in cells.text("time").drop_null().unique().to_pylist()
    ]
    if not (orders := day_orders(texts)):
        raise source.error("some dates have the day first and others the month")
    clocks = [_CLOCK.search(text) for text in texts]
    is_by_the_minute = all(clock and not clock[2] for clock in clocks)
    return SessionList(
        keys=np.concatenate([_keys(cells, names) for cells in chunks], dtype=Key.dtype),
        durations=np.nan_to_num(np.concatenate([_durations(cells) for cells in chunks])),
        readings=[np.concatenate([_starts(cells, order) for cells in chunks]) for order in orders],
        resolution_seconds=60 if is_by_the_minute else 0 if "." in texts[0][-7:] else 1,
        twelve_hour=all(clock and 1 <= int(clock[1]) <= 12 for clock in clocks),
        label_names=names.names,
    )


def _with_dates(cells: Cells) -> Cells:
    if "date" not in cells:
        return cells
    joined = pc.binary_join_element_wise(cells.text("date"), cells.text("time"), " ")
    return replace(cells, table=cells.table.drop_columns("time").append_column("time", joined))


def _starts(cells: Cells, day_first: bool) -> Floats:
    starts = cells.mapped("time", lambda text: parse_time(text, day_first))
    cells.require(~np.isnan(starts), "time", "is missing")
    return starts


def _durations(cells: Cells) -> Floats:
    if "flow_duration" in cells:  # CICFlowMeter's, in microseconds, and now and then negative
        return cells.mapped("flow_duration", lambda text: max(float(text or 0), 0) / 1e6)
    if "last_time" in cells:
        return (cells.numbers("last_time") - cells.numbers("time")).clip(0)
    return cells.mapped("duration", parse_clock_duration)


def _keys(cells: Cells, names: LabelNames) -> Array:
    keys = Key.zeros(len(cells))
    # UNSW-NB15 has nonsense in the ports of protocols that have none.
    protocols = cells.mapped("protocol", parse_protocol)
    if "darpa_service" in cells:
        suffixes = {"/u": UDP, "/i": ICMP}
        protocols = cells.mapped("darpa_service", lambda text: suffixes.get(text[-2:], 0))
    has_ports = np.isin(protocols, (0, TCP, UDP))
    table = cells.table
    for port in ("src_port", "dst_port"):
        table = table.drop_columns(port).append_column(port, pc.if_else(has_ports, table[port], ""))
    replace(cells, table=table).fill_endpoints(keys, ENDPOINTS)
    # CICFlowMeter writes 0 for the protocol and both ports of ICMP.
    is_portless = (keys["dst_port"] < 0) | (keys["src_port"] == 0) & (keys["dst_port"] == 0)
    keys["ip_protocol"] = np.where((protocols == 0) & is_portless, ICMP, protocols)
    verdicts = names.read(cells, "label" if "label" in cells else "attack_name")
    keys["label"] = names.read_detailed(cells, verdicts, "attack_name")
    return keys
