"""One reader for each kind of input. Each turns a link into records, and reports on the way."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records, rebatched
from flowgauge.feature_extractor.base.threads import ahead
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.feature_extractor.flows.extractor import ONE_SIDED, Extractor
from flowgauge.feature_extractor.labels.labeller import Labeller
from flowgauge.feature_extractor.names.stage import Names
from flowgauge.feature_extractor.reading.inputs import Input, Inputs, Link, open_log_frame
from flowgauge.feature_extractor.reading.summary import (
    CROWDED_OUT,
    LATE_ROWS,
    ReadingSummary,
    added,
)
from flowgauge.feature_extractor.sources.data_frames import DataFrame
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.flow_tables.opening import open_flow_table
from flowgauge.feature_extractor.sources.logs.files import line_blocks
from flowgauge.feature_extractor.sources.logs.order import by_start
from flowgauge.feature_extractor.sources.logs.parser import LogParser, is_flow_log
from flowgauge.feature_extractor.sources.logs.report import LogReport
from flowgauge.feature_extractor.sources.logs.stream import LogStream
from flowgauge.feature_extractor.sources.merging import merged_frames
from flowgauge.feature_extractor.sources.pacing import Pacer
from flowgauge.feature_extractor.sources.tables import open_table, open_table_frame
from flowgauge.feature_extractor.text.source import HEAD_BYTES, Source

_QUIET_SECONDS, _LONGEST_WAIT_SECONDS = 1, 5  # of a live pipe, before its rows are given


@dataclass
class Reader:
    """What the readers of one reading share."""

    inputs: Inputs
    summary: ReadingSummary
    labeller: Labeller
    pacer: Pacer | None
    names: bool
    live: bool

    def _is_live(self, link: Link) -> bool:
        return self.live and isinstance(last := link.inputs[-1], Source) and last.is_pipe

    def _paced(self, batches: Iterable[Records]) -> Iterable[Records]:
        return self.pacer.records(batches) if self.pacer else batches


class CaptureReader(Reader):
    labelled_packets = 0

    def frames(self, link: Link) -> Iterator[tuple[Frames, float | None]]:
        """The packets with their labels, each lot with the time of any tick that follows it."""
        inputs, quiet_seconds = self.inputs, _QUIET_SECONDS if self._is_live(link) else None
        for frames in merged_frames(
            link.files, inputs.opened, inputs.report_progress, quiet_seconds
        ):
            self.summary.packets += len(frames)
            marked = self.labeller.mark(frames) if len(frames) else frames  # none, in a silence
            yield from self.pacer.frames(marked) if self.pacer else [(marked, None)]

    def records(self, link: Link) -> Iterator[Records]:
        extractor, names = Extractor(names=self.names), Names(self.names)
        before = replace(self.summary)
        for records in self._extracted(link, extractor):
            self.summary.skipped_packets = added(before.skipped_packets, extractor.skipped)
            self.summary.events = added(before.events, extractor.events)
            yield names.apply(records)
        self.labelled_packets += extractor.labelled_packets
        self.summary.warnings += extractor.warnings

    def _extracted(self, link: Link, extractor: Extractor) -> Iterator[Records]:
        is_live, flushed = self._is_live(link), time.monotonic()
        for frames, tick in self.frames(link):
            yield from extractor.feed(frames)
            if self.pacer:
                yield Records.concat(list(extractor.tick(tick) if tick else extractor.flush()))
            elif is_live and time.monotonic() > flushed + _QUIET_SECONDS:
                flushed = time.monotonic()  # a pipe that trickles never fills a batch
                yield from extractor.flush()
        yield from extractor.finish()
        yield Records.blank(0)


class TableReader(Reader):
    def records(self, link: Link) -> Iterator[Records]:
        """The link is one table, since each numbers its own rows."""
        return iter(self._paced(rebatched(self._rows(link.inputs[0]))))

    def _rows(self, table: Input) -> Iterator[Records]:
        labels = self.labeller.input_labels
        if isinstance(table, DataFrame):
            if (batches := open_table_frame(table, labels)) is None:
                raise table.error("its columns have neither Zeek's names nor KDD's")
            yield from batches
            return
        with self.inputs.opened(table) as source:
            for records in open_table(source, labels) or ():
                self.inputs.report_progress(source.stored_bytes_read)
                yield records


class LogReader(Reader):
    def records(self, link: Link) -> Iterator[Records]:
        report, stream, before = LogReport(), LogStream(self.names), replace(self.summary)
        is_live = self._is_live(link)
        chunks = self._chunks(link, report, is_live)
        batches = _as_they_come(chunks, stream) if is_live else _sorted(chunks, stream)
        one_sided = shown = 0
        for records in self._paced(batches):
            shown += len(records)
            one_sided += int((records.keys["unseen"] != 0).sum())
            yield records
        events = {ONE_SIDED: one_sided, LATE_ROWS: stream.late, CROWDED_OUT: stream.crowded_out}
        self.summary.events = added(before.events, events)
        self.summary.rows = added(before.rows, report.read)
        self.summary.skipped_rows = added(before.skipped_rows, report.skipped)
        self.summary.left_out_rows = added(before.left_out_rows, report.left_out)
        self.summary.warnings += report.warnings
        if not shown:
            _explain_no_connections(link, report)

    def _chunks(self, link: Link, report: LogReport, is_live: bool) -> Iterator[LogChunk]:
        labels = self.labeller.input_labels
        for log in link.inputs:
            if isinstance(log, DataFrame):
                yield from open_log_frame(log, labels, report) or ()
            else:
                with self.inputs.opened(log) as source:
                    is_table = not is_flow_log(source.name, source.head)
                    rows = open_flow_table(source, labels, report) if is_table else None
                    for chunk in rows or self._parsed(source, report, is_live):
                        self.inputs.report_progress(source.stored_bytes_read)
                        yield chunk
            labels.settle()

    def _parsed(self, source: Source, report: LogReport, is_live: bool) -> Iterator[LogChunk]:
        labels = self.labeller.input_labels
        parser = LogParser(source.name, labels, report)
        blocks = line_blocks(source, _QUIET_SECONDS if is_live else None)
        is_small = source.is_pipe or len(source.head) < HEAD_BYTES
        cuts = ((bool(block), parser.cut(block)) for block in blocks)
        for has_text, steps in cuts if is_small else ahead(cuts):
            chunk = parser.convert(steps)
            if is_live and labels.is_unsettled:
                labels.settle()  # these rows cannot wait for the rest of the file
            if chunk.rows or not has_text:
                yield chunk


def _sorted(chunks: Iterable[LogChunk], stream: LogStream) -> Iterator[Records]:
    for lot, end in by_start(chunks):
        yield from stream.feed_sorted(lot, end)


def _as_they_come(chunks: Iterable[LogChunk], stream: LogStream) -> Iterator[Records]:
    """An empty chunk tells of a silence."""
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    for chunk in chunks:
        batches = stream.feed(chunk)
        if not chunk.rows or (not batches and time.monotonic() > deadline):
            batches += stream.flush()
        yield from batches
        if batches:
            deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    yield from stream.finish()


def _explain_no_connections(link: Link, report: LogReport) -> None:
    """Logs without a single row are a quiet hour. Any others have failed."""
    first = link.inputs[0]
    name = first if isinstance(first, Path) else first.name
    if report.warnings:
        raise InputError("no connection could be read", report.warnings[0].rpartition(";")[0])
    if report.skipped:
        raise InputError(name, "none of its connections is TCP, UDP or ICMP")
    if streams := ", ".join(report.read + report.left_out):
        raise InputError(
            name,
            f"there are no connections, only rows of {streams:.200}; give Zeek's conn.log or "
            "its folder too, or enable `flow` in Suricata's EVE output",
        )
