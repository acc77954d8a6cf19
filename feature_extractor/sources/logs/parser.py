"""Lines of Zeek's or Suricata's logs in, chunks out. It does no I/O, and can stop and resume."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.sources import zeek
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.logs.headers import (
    Header,
    read_header,
    read_path,
    stream_of,
    tag_of_file,
)
from flowgauge.feature_extractor.sources.logs.headers import is_flow_log as is_flow_log
from flowgauge.feature_extractor.sources.logs.json_rows import Group, JsonRows, OfStream, Unused
from flowgauge.feature_extractor.sources.logs.report import LogReport
from flowgauge.feature_extractor.sources.logs.wrappers import behind_a_prefix
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.label_names import IgnoredLabels, LabelNames
from flowgauge.feature_extractor.text.lines import JSON, ROW, WORDS, Lines, Spans, split_cells
from flowgauge.feature_extractor.text.source import Named
from flowgauge.feature_extractor.text.tables import COMMENT

Step = Callable[[], LogChunk | None]  # converts some rows, or reports on them

AFTER_NULS = rb'(?=\{"(?:ts|timestamp|_path|@\w+)"|\d{10}\.\d+\t)'  # a row begins here
_NULS_BEFORE_A_ROW = re.compile(rb"(?<=[^\n\0])\0++" + AFTER_NULS)
_SECONDS, _COUNTS = ("ts", "duration"), re.compile(r".*(_p$|_port$|pkts|bytes)")


class LogParser:
    """For one file or topic: TSV or JSON, of one stream or many, with headers anywhere.

    A bad row is skipped, and `report` counts and names it. `name` is used in messages, and to
    know a log of open connections whose rows do not say so. Without `labels`, none are read.
    """

    def __init__(
        self, name: str, labels: LabelNames | None = None, report: LogReport | None = None
    ) -> None:
        self.report = report or LogReport()
        self._source, self._labels = Named(name), labels or IgnoredLabels()
        self._header: Header | None = None
        self._tag = tag_of_file(name)
        self._lines_read = 0

    def assume(self, header: bytes) -> None:
        """Read the coming rows as if these lines stood above them."""
        self.feed(header)
        self._lines_read = 0

    def feed(self, text: bytes) -> LogChunk:
        """`text` is whole lines."""
        return self.convert(self.cut(text))

    def cut(self, text: bytes) -> list[Step]:
        """The first half of `feed`, which another thread may run ahead of the second."""
        if b"\0" in text:  # as a crash leaves them, or a writer that went on after a truncation
            self.report.nul_bytes += text.count(0)
            text = _NULS_BEFORE_A_ROW.sub(b"\n", text).replace(b"\0", b"")
        if not text.isascii():
            text = text.replace(codecs.BOM_UTF8, b"").decode(errors="replace").encode()
        lines = Lines.of(text)
        steps = [*self._json(lines), *self._delimited(lines)]
        self._lines_read += len(lines.kinds)
        return steps

    @staticmethod
    def convert(steps: list[Step]) -> LogChunk:
        """The second half of `feed`."""
        chunks = [step() for step in steps]
        return LogChunk.concat([chunk for chunk in chunks if chunk is not None])

    def state(self) -> dict[str, Any]:
        """Plain data. The report is no part of it."""
        return {
            "name": self._source.name,
            "header": self._header and asdict(self._header),
            "tag": self._tag,
            "lines_read": self._lines_read,
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """From a `state`, with a new report."""
        parser = cls(state["name"])
        parser._header = Header(**state["header"]) if state["header"] else None
        parser._tag, parser._lines_read = state["tag"], state["lines_read"]
        return parser

    def _skip(self, rows: Array, cause: str) -> Iterator[Step]:
        if len(rows):
            place = f"{self._source.name}: line {self._lines_read + rows[0] + 1}"
            yield partial(self.report.bad_rows, len(rows), f"{place} {cause}")

    def _read(self, group: OfStream) -> Step:
        name, stream, spans, chosen, lines = group
        table = pa.table({c: _column(spans, c, chosen) for c in stream.columns if c in spans.names})
        decimal_comma = self._header is not None and self._header.delimiter != ","
        cells = Cells(self._source, table, self._lines_read + lines + 1, decimal_comma)
        return partial(self.report.rows_of, cells, name, stream, self._labels)

    def _delimited(self, lines: Lines) -> Iterator[Step]:
        """The rows between one header and the next."""
        is_row, first = lines.kinds == ROW, 0
        has_json, titles = bool((lines.kinds == JSON).any()), []
        for line in np.flatnonzero(lines.kinds == WORDS).tolist():
            text = lines.text(line)
            tag, header = read_path(text), read_header(text)
            if tag or header:
                if self._header:  # what stands above the first header is a title
                    yield from self._rows(lines, first + np.flatnonzero(is_row[first:line]))
                self._tag, self._header, first = tag or self._tag, header or self._header, line
            elif COMMENT.match(text.lstrip(' "')):
                continue
            elif self._header or '{"' in text:
                is_row[line] = True
            else:
                titles.append(line)
        is_row[titles] = not (self._header or has_json)  # or they stand above nothing
        yield from self._rows(lines, first + np.flatnonzero(is_row[first:]))

    def _rows(self, lines: Lines, rows: Array) -> Iterator[Step]:
        header = self._header
        if not len(rows):
            return
        if header is None:
            yield from self._without_a_header(lines, rows)
            return
        if (name := stream_of(self._tag, header.names)) is None:
            yield partial(self.report.leave_out, self._tag, len(rows))
            return
        if header.has_iot_23_delimiter:
            lines = lines.replaced(zeek.IOT_23_DELIMITER, header.delimiter)
        spans, widths = split_cells(lines, rows, header.delimiter, header.names)
        needed = max(at for at, name in enumerate(header.names, start=1) if name)
        is_whole = (widths >= needed) & (widths <= len(header.names))
        yield from self._skip(
            rows[~is_whole], f"has {widths[is_whole.argmin()]} cells, not {needed}"
        )
        whole = np.flatnonzero(is_whole)
        yield self._read(OfStream(name, zeek.STREAMS[name], spans, whole, rows[whole]))

    def _json(self, lines: Lines) -> Iterator[Step]:
        rows = np.flatnonzero(lines.kinds == JSON)
        yield from self._steps(JsonRows(lines, rows, rows).groups(self._tag))

    def _without_a_header(self, lines: Lines, rows: Array) -> Iterator[Step]:
        within, has_row = behind_a_prefix(lines, rows)
        yield from self._steps(JsonRows.all_of(within, rows[has_row]).groups(self._tag))
        yield from self._skip(rows[~has_row], "is no JSON object, and no header stands above it")

    def _steps(self, groups: Iterable[Group]) -> Iterator[Step]:
        for group in groups:
            if isinstance(group, OfStream):
                yield self._read(group)
            elif isinstance(group, Unused):
                yield partial(self.report.leave_out, group.name, len(group.lines))
            else:
                yield from self._skip(group.lines, group.cause)


def _column(spans: Spans, name: str, rows: Array) -> pa.Array:
    if name in _SECONDS or _COUNTS.match(name):
        return spans.numbers(name, rows, whole=name not in _SECONDS)
    return spans.column(name, rows)
