"""Lines of Zeek's or Suricata's logs in, chunks out. It does no I/O, and can stop and resume."""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.names.cleaning import clean_text
from flowgauge.feature_extractor.sources import suricata, zeek
from flowgauge.feature_extractor.sources.flow_logs import LogChunk, Stream
from flowgauge.feature_extractor.sources.logs.headers import (
    TAG_FIELDS,
    Header,
    read_header,
    read_path,
    stream_of,
    tag_of_file,
)
from flowgauge.feature_extractor.sources.logs.headers import is_flow_log as is_flow_log
from flowgauge.feature_extractor.sources.logs.report import LogReport
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.json_fields import pick_fields
from flowgauge.feature_extractor.text.label_names import IgnoredLabels, LabelNames
from flowgauge.feature_extractor.text.lines import JSON, ROW, WORDS, Lines, Spans, split_cells
from flowgauge.feature_extractor.text.source import Named
from flowgauge.feature_extractor.text.tables import COMMENT

Step = Callable[[], LogChunk | None]  # converts some rows, or reports on them

_EVENT_TYPE = "event_type"
_SECONDS, _COUNTS = ("ts", "duration"), re.compile(r".*(_p$|_port$|pkts|bytes)")
_MARKS = list(dict.fromkeys(chain(*zeek.MARKS)))
# Each wanted field costs every row some time, so the rows of other streams are read a second time.
_COMMON = [zeek.STREAMS["conn"], zeek.STREAMS["dns"], *map(suricata.STREAMS.get, ("flow", "dns"))]
_COMMON_FIELDS = list(
    dict.fromkeys(chain(TAG_FIELDS, [_EVENT_TYPE, "trans_id"], *(s.columns for s in _COMMON if s)))
)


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

    def feed(self, text: bytes) -> LogChunk:
        """`text` is whole lines."""
        return self.convert(self.cut(text))

    def cut(self, text: bytes) -> list[Step]:
        """The first half of `feed`, which another thread may run ahead of the second."""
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

    def _read(self, name: str, stream: Stream, spans: Spans, chosen: Array, rows: Array) -> Step:
        """`chosen` are positions in `spans`, which was cut from the lines `rows`."""
        table = pa.table({c: _column(spans, c, chosen) for c in stream.columns if c in spans.names})
        lines = self._lines_read + rows[chosen] + 1
        decimal_comma = self._header is not None and self._header.delimiter != ","
        cells = Cells(self._source, table, lines, decimal_comma)
        return partial(self.report.rows_of, cells, name, stream, self._labels)

    def _delimited(self, lines: Lines) -> Iterator[Step]:
        """The rows between one header and the next."""
        is_row, first = lines.kinds == ROW, 0
        for line in np.flatnonzero(lines.kinds == WORDS).tolist():
            text = lines.text(line)
            tag, header = read_path(text), read_header(text)
            if tag or header:
                if self._header:  # what stands above the first header is a title
                    yield from self._rows(lines, first + np.flatnonzero(is_row[first:line]))
                self._tag, self._header, first = tag or self._tag, header or self._header, line
            elif self._header and not COMMENT.match(text.lstrip(' "')):
                is_row[line] = True
        yield from self._rows(lines, first + np.flatnonzero(is_row[first:]))

    def _rows(self, lines: Lines, rows: Array) -> Iterator[Step]:
        header = self._header
        if header is None or not len(rows):
            yield from self._skip(rows, "is no JSON object, and no header stands above it")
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
        yield self._read(name, zeek.STREAMS[name], spans, np.flatnonzero(is_whole), rows)

    def _json(self, lines: Lines) -> Iterator[Step]:
        if not len(rows := np.flatnonzero(lines.kinds == JSON)):
            return
        spans, is_whole = pick_fields(lines, rows, _COMMON_FIELDS)
        yield from self._skip(rows[~is_whole], "is not a whole JSON object")
        is_eve = spans.has(_EVENT_TYPE)

        def read(name: str, stream: Stream, chosen: Array) -> Step:
            if {*stream.columns} <= {*_COMMON_FIELDS}:
                return self._read(name, stream, spans, chosen, rows)
            own, _ = pick_fields(lines, rows[chosen], stream.columns)
            return self._read(name, stream, own, np.arange(len(chosen)), rows[chosen])

        for tag, chosen in _by_tag(spans, [_EVENT_TYPE], np.flatnonzero(is_whole & is_eve)):
            if tag in suricata.STREAMS:
                yield read(tag, suricata.STREAMS[tag], chosen)
            else:
                yield partial(self.report.leave_out, tag, len(chosen))
        for tag, tagged in _by_tag(spans, TAG_FIELDS, np.flatnonzero(is_whole & ~is_eve)):
            for name, chosen in _by_stream(lines, rows, spans, tag or self._tag, tagged):
                if name:
                    yield read(name, zeek.STREAMS[name], chosen)
                else:
                    yield partial(self.report.leave_out, tag, len(chosen))


def _column(spans: Spans, name: str, rows: Array) -> pa.Array:
    if name in _SECONDS or _COUNTS.match(name):
        return spans.numbers(name, rows, whole=name not in _SECONDS)
    return spans.column(name, rows)


def _by_tag(spans: Spans, fields: Sequence[str], rows: Array) -> Iterator[tuple[str, Array]]:
    if not len(rows):
        return
    tags = pc.coalesce(*(spans.column(field, rows) for field in fields))
    encoded = tags.dictionary_encode(null_encoding="encode")
    names = clean_text(encoded.dictionary).fill_null("").to_pylist()
    for code, chosen in _groups(np.asarray(encoded.indices), rows):
        yield names[code].strip().lower()[:40], chosen


def _by_stream(
    lines: Lines, picked: Array, spans: Spans, tag: str, rows: Array
) -> Iterator[tuple[str | None, Array]]:
    """`rows` are positions in `spans`, which was picked from the lines `picked`."""
    if tag in zeek.STREAMS:
        yield tag, rows
        return
    marks = _marks(spans, rows)
    is_other = ~(spans.has("conn_state", rows) | spans.has("trans_id", rows))
    if not tag and is_other.any():
        marks[is_other] = _marks(pick_fields(lines, picked[rows[is_other]], _MARKS)[0], slice(None))
    distinct, positions = np.unique(marks, return_inverse=True)
    streams = [
        stream_of(tag, [field for bit, field in enumerate(_MARKS) if bits >> bit & 1])
        for bits in distinct.tolist()
    ]
    for first, chosen in _groups(np.take([streams.index(s) for s in streams], positions), rows):
        yield streams[first], chosen


def _marks(spans: Spans, rows: Array | slice) -> Array:
    """A bit for each of `_MARKS` that a row has."""
    present = [(bit, field) for bit, field in enumerate(_MARKS) if field in spans.names]
    return np.asarray(sum(spans.has(field, rows) << bit for bit, field in present))


def _groups(codes: Array, rows: Array) -> Iterator[tuple[int, Array]]:
    """Each code, with its rows in their order."""
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    return zip(codes[order[starts]].tolist(), np.split(rows[order], starts[1:]), strict=False)
