"""Recognises a flow table."""

from collections.abc import Iterator

from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.flow_tables.argus import open_argus
from flowgauge.feature_extractor.sources.flow_tables.nfdump import open_nfdump
from flowgauge.feature_extractor.sources.flow_tables.parts import Parts, connections
from flowgauge.feature_extractor.sources.flow_tables.renamed_zeek import open_renamed_zeek
from flowgauge.feature_extractor.sources.logs.report import LogReport
from flowgauge.feature_extractor.text.label_names import LabelNames
from flowgauge.feature_extractor.text.source import Source


def open_flow_table(
    source: Source, labels: LabelNames, report: LogReport
) -> Iterator[LogChunk] | None:
    """None if the source is no such table. Only its head is read until the first chunk is due."""
    if chunks := open_renamed_zeek(source, labels, report):
        return chunks
    parts = open_argus(source, labels, report) or open_nfdump(source, report)
    return connections(parts) if parts else None


def open_rows(
    source: Source, labels: LabelNames, report: LogReport
) -> Iterator[Parts] | Iterator[LogChunk] | None:
    """The same, but a meter's rows are not joined into connections."""
    return (
        open_renamed_zeek(source, labels, report)
        or open_argus(source, labels, report)
        or open_nfdump(source, report)
    )
