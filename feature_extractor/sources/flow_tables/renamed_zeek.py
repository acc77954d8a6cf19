"""Data sets that are Zeek's conn.log under other column names: UWF-ZeekData and TON_IoT."""

from collections.abc import Iterator, Sequence

import pyarrow.compute as pc

from flowgauge.feature_extractor.sources import zeek
from flowgauge.feature_extractor.sources.data_frames import DataFrame
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.logs.report import LogReport
from flowgauge.feature_extractor.sources.parquet import parquet_columns, read_parquet
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.label_names import LabelNames
from flowgauge.feature_extractor.text.source import Named, Source
from flowgauge.feature_extractor.text.tables import column_name, find_layout, read_delimited

_OTHER_NAMES = {
    "id_orig_h": "src_ip source_ip orig_h", "id_orig_p": "src_port source_port orig_p",
    "id_resp_h": "dst_ip dest_ip destination_ip resp_h",
    "id_resp_p": "dst_port dest_port destination_port resp_p",
    "proto": "protocol", "ts": "timestamp datetime",
    "orig_bytes": "src_bytes", "orig_pkts": "src_pkts", "orig_ip_bytes": "src_ip_bytes",
    "resp_bytes": "dst_bytes", "resp_pkts": "dst_pkts", "resp_ip_bytes": "dst_ip_bytes",
    "detailed_label": "type", "tactic": "mitre_attack_tactics label_tactic",
}  # fmt: skip
_ZEEK_NAMES = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}
_REQUIRED = ("ts", *zeek.ENDPOINTS, "proto")
_WANTED = (*zeek.STREAMS["conn"].columns, "tactic")


def open_renamed_zeek(
    source: Source, labels: LabelNames, report: LogReport
) -> Iterator[LogChunk] | None:
    """None unless it is a CSV or Parquet table with Zeek's `conn_state`."""
    if found := _recognise(parquet_columns(source)):
        names, chunks = found[0], read_parquet(source, lambda _: found[0], _WANTED)
    elif layout := find_layout(source, _recognise):
        names, chunks = layout.names, read_delimited(source, layout, _WANTED)
    else:
        return None
    return _chunks(source, names, chunks, labels, report)


def open_renamed_frame(
    frame: DataFrame, labels: LabelNames, report: LogReport
) -> Iterator[LogChunk] | None:
    """None unless the frame has Zeek's `conn_state`."""
    if not (found := _recognise(frame.columns)):
        return None
    return _chunks(frame, found[0], frame.cells(list(found[0]), _WANTED), labels, report)


def _chunks(
    source: Named,
    names: Sequence[str],
    chunks: Iterator[Cells],
    labels: LabelNames,
    report: LogReport,
) -> Iterator[LogChunk]:
    if missing := [name for name in _REQUIRED if name not in names]:
        raise source.error(
            f"these are Zeek's connections without the column {missing[0]}, which the windows "
            "need; use the data set's full tables, which have times and addresses"
        )
    return (
        report.sound_rows(cells, lambda cells: zeek.conn_chunk(_labelled(cells), labels), "conn")
        for cells in chunks
    )


def _recognise(cells: Sequence[str]) -> tuple[Sequence[str], bool] | None:
    names = [column_name(cell).removesuffix("_zeek") for cell in cells]
    if "conn_state" not in names:
        return None
    for position, name in enumerate(names):
        if (zeek_name := _ZEEK_NAMES.get(name)) and zeek_name not in names:
            names[position] = zeek_name
    return names, True


def _labelled(cells: Cells) -> Cells:
    """UWF-ZeekData's label is an ATT&CK tactic, or `none`."""
    if "tactic" not in cells or "label" in cells:
        return cells
    label = pc.replace_substring_regex(cells.raw("tactic"), "(?i)^none$", "normal")
    return cells.with_columns(label=label)
