"""Reads flow logs: sorted if they are finished, and as they come on a live pipe."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import OPEN, Records
from flowgauge.feature_extractor.base.threads import ahead
from flowgauge.feature_extractor.flows.extractor import ONE_SIDED
from flowgauge.feature_extractor.names.caps import CAPPED
from flowgauge.feature_extractor.reading.inputs import Link
from flowgauge.feature_extractor.reading.kinds import (
    flow_table,
    header_beside,
    is_zeek_or_eve,
    open_log_frame,
)
from flowgauge.feature_extractor.reading.reader import QUIET_SECONDS, Reader
from flowgauge.feature_extractor.reading.summary import (
    CROWDED_OUT,
    LATE_ROWS,
    added,
)
from flowgauge.feature_extractor.sources.data_frames import DataFrame
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.logs.copies import LOGGED_TWICE
from flowgauge.feature_extractor.sources.logs.files import line_blocks
from flowgauge.feature_extractor.sources.logs.order import by_start
from flowgauge.feature_extractor.sources.logs.parser import LogParser
from flowgauge.feature_extractor.sources.logs.report import NUL_BYTES, OTHER_PROTOCOL, LogReport
from flowgauge.feature_extractor.sources.logs.stream import LogStream
from flowgauge.feature_extractor.text.source import HEAD_BYTES, Source

_LONGEST_WAIT_SECONDS = 5  # for the rows of a live pipe that is never quiet
_WHAT_TO_GIVE = "give Zeek's conn.log or its folder too, or enable `flow` in Suricata's EVE output"


class LogReader(Reader):
    """Joins a link's logs of connections, DNS and the rest into records."""

    def records(self, link: Link) -> Iterator[Records]:
        """In order of completion."""
        report, before, is_live = LogReport(), replace(self.summary), self._is_live(link)
        # Once they are sorted, no row is late.
        stream = LogStream(self.names) if is_live else LogStream(self.names, history_rows=0)
        chunks = self._chunks(link, report, is_live)
        batches = _as_they_come(chunks, stream) if is_live else _sorted(chunks, stream)
        one_sided = shown = told = 0
        for records in self._paced(batches):
            shown, told = shown + len(records), told + len(records.events or ())
            self.summary.add_shown(report.shows)
            one_sided += int(
                records.keys["unseen"][records.keys["stage"] != OPEN].astype(bool).sum()
            )
            yield records
        events = {ONE_SIDED: one_sided, LATE_ROWS: stream.late, CROWDED_OUT: stream.crowded_out}
        events |= {CAPPED: stream.capped, NUL_BYTES: report.nul_bytes}
        report.skipped[LOGGED_TWICE] += stream.copies
        self.summary.add_shown(report.shows)
        self.summary.events = added(before.events, events)
        self.summary.rows = added(before.rows, report.read)
        self.summary.skipped_rows = added(before.skipped_rows, report.skipped)
        self.summary.left_out_rows = added(before.left_out_rows, report.left_out)
        self.summary.warnings += report.warnings
        if not shown and told:
            self.summary.warnings.append(f"there are events but no connections; {_WHAT_TO_GIVE}")
        elif not shown:
            _explain_no_connections(link, report)

    def _chunks(self, link: Link, report: LogReport, is_live: bool) -> Iterator[LogChunk]:
        labels = self.labeller.input_labels
        for log in link.inputs:
            if isinstance(log, DataFrame):
                yield from open_log_frame(log, labels, report) or ()
            else:
                with self.inputs.opened(log) as source:
                    is_table = not is_zeek_or_eve(source)
                    rows = flow_table(source, labels, report) if is_table else None
                    for chunk in rows or self._parsed(source, report, is_live):
                        self.inputs.report_progress(source.stored_bytes_read)
                        yield chunk
            labels.settle()

    def _parsed(self, source: Source, report: LogReport, is_live: bool) -> Iterator[LogChunk]:
        labels = self.labeller.input_labels
        parser = LogParser(source.name, labels, report)
        parser.assume(header_beside(source))
        report.nul_bytes += source.hole_bytes
        blocks = line_blocks(source, QUIET_SECONDS if is_live else None)
        is_small = not source.is_pipe and len(source.head) < HEAD_BYTES
        cuts = ((bool(block), parser.cut(block)) for block in blocks)
        for has_text, steps in cuts if is_small or is_live else ahead(cuts):
            chunk = parser.convert(steps)
            if is_live and labels.is_unsettled:
                labels.settle()  # these rows cannot wait for the rest of the file
            if chunk.rows or not has_text:
                yield chunk


def _sorted(chunks: Iterable[LogChunk], stream: LogStream) -> Iterator[Records]:
    for batch, end in by_start(chunks):
        yield from stream.feed_sorted(batch, end)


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
        raise InputError(
            "no connection could be read",
            report.warnings[0].rpartition("; that row")[0] or report.warnings[0],
        )
    if report.skipped[OTHER_PROTOCOL]:
        raise InputError(name, "none of its connections is TCP, UDP or ICMP")
    if skipped := +report.skipped:
        raise InputError(name, f"all its rows were skipped: {', '.join(skipped)}")
    if streams := ", ".join(report.read + report.left_out):
        cause = f"there are no connections, only rows of {streams:.200}"
        raise InputError(name, f"{cause}; {_WHAT_TO_GIVE}")
