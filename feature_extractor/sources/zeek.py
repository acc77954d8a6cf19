"""Zeek's conn.log, as TSV or JSON, with the labels that Stratosphere adds to it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import Array, Floats
from flowgauge.feature_extractor.base.services import FLAGS, TCP, UDP
from flowgauge.feature_extractor.sources.flow_logs import LogChunk, begin_chunk
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.label_names import LabelNames, label_name
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import (
    column_name,
    find_layout,
    first_json_object,
    head_lines,
    read_delimited,
    read_json_lines,
)

_ENDPOINTS = ("id_orig_h", "id_orig_p", "id_resp_h", "id_resp_p")
_REQUIRED = {"ts", *_ENDPOINTS, "proto", "conn_state"}
_TEXTS = ["id_orig_h", "id_resp_h", "proto", "conn_state", "history", "label", "detailed_label"]
_NUMBERS = [
    "id_orig_p", "id_resp_p", "duration", "orig_bytes", "resp_bytes", "orig_pkts", "resp_pkts",
    "orig_ip_bytes", "resp_ip_bytes",
]  # fmt: skip
_IOT_23_DELIMITER = "   "  # between its last three fields


def open_zeek_log(source: Source, labels: LabelNames) -> Iterator[LogChunk] | None:
    """None if the source is no conn.log."""
    chunks = _json(source) or _delimited(source)
    return None if chunks is None else (_chunk(cells, labels) for cells in chunks)


def _name(field: str) -> str:
    return column_name(field).replace("detailedlabel", "detailed_label")


def _recognise(cells: list[str]) -> tuple[Sequence[str], bool] | None:
    fields = [field for cell in cells for field in cell.split(_IOT_23_DELIMITER)]
    names = [_name(field) for field in fields if field != "#fields"]
    return (names, True) if set(names) >= _REQUIRED else None


def _delimited(source: Source) -> Iterator[Cells] | None:
    if not (layout := find_layout(source, _recognise)):
        return None
    if _IOT_23_DELIMITER in head_lines(source)[layout.skipped_lines - 1]:
        layout = replace(layout, also_delimiter=_IOT_23_DELIMITER)
    return read_delimited(source, layout, ["ts", *_TEXTS, *_NUMBERS])


def _json(source: Source) -> Iterator[Cells] | None:
    first = first_json_object(source)
    spelling = {_name(field): field for field in first}
    if not spelling.keys() >= _REQUIRED:
        return None
    types = {
        "ts": pa.string() if isinstance(first[spelling["ts"]], str) else pa.float64(),
        **dict.fromkeys(_TEXTS, pa.string()),
        **dict.fromkeys(_NUMBERS, pa.float64()),
    }
    schema = pa.schema([(spelling.get(name, name), kind) for name, kind in types.items()])
    chunks = read_json_lines(source, schema)
    return (replace(cells, table=cells.table.rename_columns(list(types))) for cells in chunks)


def _chunk(cells: Cells, labels: LabelNames) -> LogChunk:
    cells, chunk = begin_chunk(cells, "ts", _ENDPOINTS)
    flows = chunk.flows
    flows["state"] = cells.mapped("conn_state", _state)
    flows["half_open"] = cells.mapped("history", lambda seen: "S" in seen and "A" not in seen)
    # Zeek leaves out the duration and the bytes of a connection that took no time.
    durations = cells.numbers("duration")
    flows["duration"] = np.nan_to_num(durations) if "duration" in cells else durations
    for side, prefix, data_mark in (("src", "orig", "D"), ("dst", "resp", "d")):
        flows[f"{side}_packets"] = cells.numbers(f"{prefix}_pkts", whole=True)
        flows[f"{side}_bytes"] = _payload_bytes(cells, chunk.keys, prefix, data_mark)
    verdicts = labels.read(
        cells, "label", lambda text: label_name(text.split(_IOT_23_DELIMITER)[0])
    )
    chunk.keys["label"] = labels.read_detailed(cells, verdicts, "detailed_label")
    return chunk


def _state(text: str) -> int:
    if text.upper() not in FLAGS:
        raise ValueError("it is none of Zeek's states")
    return FLAGS.index(text.upper())


def _payload_bytes(cells: Cells, keys: Array, prefix: str, data_mark: str) -> Floats:
    logged = cells.numbers(f"{prefix}_bytes", whole=True)
    packets, protocol = cells.numbers(f"{prefix}_pkts"), keys["ip_protocol"]
    ip_headers = packets * np.where(keys["src_high"] == 0, 20, 40)
    datagrams = (cells.numbers(f"{prefix}_ip_bytes") - ip_headers - 8 * packets).clip(0)
    datagrams[protocol == TCP] = np.nan
    no_data = cells.mapped("history", lambda seen: bool(seen) and data_mark not in seen)
    derived = np.where(no_data & (protocol == TCP) | (packets == 0), 0, datagrams)
    icmp_headers = np.where(np.isin(protocol, (TCP, UDP)), 0, 8 * np.nan_to_num(packets, nan=1))
    return np.asarray(np.where(np.isnan(logged), derived, logged) + icmp_headers)
