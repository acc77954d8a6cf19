"""Tells logs from tables, and says what is wrong with an input that is neither.

The readers of tables are slow to import, so they are loaded only for what is no Zeek or EVE log.
"""

from collections.abc import Iterator
from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.sources import zeek
from flowgauge.feature_extractor.sources.data_frames import DataFrame
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.folders import Kind
from flowgauge.feature_extractor.sources.logs.files import lost_header
from flowgauge.feature_extractor.sources.logs.headers import (
    is_flow_log,
    is_json_document,
    lacks_its_header,
    stream_of,
    unread_stream,
    zeek_name,
)
from flowgauge.feature_extractor.sources.logs.report import LogReport
from flowgauge.feature_extractor.text.label_names import IgnoredLabels, LabelNames
from flowgauge.feature_extractor.text.source import Source


def kind_of_text(source: Source) -> Kind | None:
    """None if it is nothing that we read. Of a pipe, it waits only until it can tell."""
    while not is_flow_log(source.name, source.head.rpartition(b"\n")[0]):
        if lacks_its_header(source.head) or not source.extend_head():
            break
    if is_zeek_or_eve(source):
        return Kind.LOG
    if source.head.startswith(b"#separator") or not source.head:
        return None
    if flow_table(source, IgnoredLabels(), LogReport()):
        return Kind.LOG
    from flowgauge.feature_extractor.sources.tables import open_table

    return Kind.TABLE if open_table(source) else None


def is_zeek_or_eve(source: Source) -> bool:
    """With its own header, or with that of a file that it was rotated to."""
    return is_flow_log(source.name, header_beside(source) + source.head)


def header_beside(source: Source) -> bytes:
    """Empty unless it is a TSV log that has lost its header."""
    return b"" if source.is_pipe else lost_header(Path(source.name), source.head)


def kind_of_frame(frame: DataFrame) -> Kind:
    """A flow log, or else a table of records."""
    return Kind.LOG if open_log_frame(frame, IgnoredLabels(), LogReport()) else Kind.TABLE


def flow_table(source: Source, labels: LabelNames, report: LogReport) -> Iterator[LogChunk] | None:
    """None unless it is Argus's or nfdump's, or Zeek's rows under other names."""
    from flowgauge.feature_extractor.sources.flow_tables.opening import open_flow_table

    return open_flow_table(source, labels, report)


def open_log_frame(
    frame: DataFrame, labels: LabelNames, report: LogReport
) -> Iterator[LogChunk] | None:
    """None unless the frame holds Zeek's rows, under Zeek's names or a data set's."""
    from flowgauge.feature_extractor.sources.flow_tables.renamed_zeek import open_renamed_frame

    names = [zeek_name(column) for column in frame.columns]
    if (name := stream_of("", names)) is None:
        return open_renamed_frame(frame, labels, report)
    stream = zeek.STREAMS[name]
    return (report.rows_of(c, name, stream, labels) for c in frame.cells(names, stream.columns))


def what_to_pass_over(source: Source) -> str | None:
    """A pattern such as `*.log` brings Zeek's other logs and fresh files along."""
    if not source.head and not source.damage:
        return "empty"
    return unread_stream(source.name, source.head)


def refusal(source: Source) -> InputError:
    """Why an input of no known kind cannot be read."""
    if not source.head:
        return source.error(source.damage or "the file is empty")
    if stream := unread_stream(source.name, source.head):
        return source.error(f"Zeek's {stream} log has no connections; give conn.log or its folder")
    if is_json_document(source.head):
        return source.error("JSON must have one object on each line, as `jq -c '.[]'` writes")
    if lacks_its_header(source.head):
        return source.error(
            "these rows of a Zeek log lack the header that names their columns; give the log "
            "itself, or keep its header with `zeek-cut -m` or `tail -n +1`"
        )
    return source.error(
        "not a pcap or pcapng capture, nor a Zeek conn.log, Suricata EVE log, Argus or nfdump "
        "output, or KDD-style table in UTF-8"
    )
