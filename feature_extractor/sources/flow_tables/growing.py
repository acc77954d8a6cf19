"""A flow meter's output while it is still being written."""

from typing import Any

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.hashing import hash_of_columns
from flowgauge.feature_extractor.base.records import OPEN, SOURCE_ID
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.flow_tables.opening import open_rows
from flowgauge.feature_extractor.sources.flow_tables.parts import Part, Parts, join, may_go_on
from flowgauge.feature_extractor.sources.logs.report import LogReport
from flowgauge.feature_extractor.text.label_names import IgnoredLabels
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import LONGEST_LINE, TITLE_LINES

_MOST_HELD = 50_000  # parts that wait for their other direction; and connections that go on
_MOST_SEARCHES = 200  # in one block, for the lines that spoil it


def table_header(name: str, text: bytes) -> bytes | None:
    """The line that names a flow table's columns: empty for JSON, and None if it is no such table.

    Raises `InputError` for one that cannot be used.
    """

    def is_table(content: bytes) -> bool:
        return bool(open_rows(Source.holding(name, content), IgnoredLabels(), LogReport()))

    if not is_table(text):
        return None
    if text.lstrip().startswith((b"[", b"{")):
        return b""
    return next(filter(is_table, text.splitlines(keepends=True)[:TITLE_LINES]), None)


class TableParser(Stored):
    """Whole lines in, rows out. It does no I/O."""

    name: str
    _table_header: bytes
    _rest: bytes  # of a JSON object that is spread over lines

    def __init__(self, name: str = "", header: bytes = b"") -> None:
        self.name, self._table_header, self._rest = name, header, b""
        self.report = LogReport()

    def feed(self, text: bytes) -> list[Parts | LogChunk]:
        """A bad line is skipped, and `report` counts it."""
        text = self._rest + text
        if self._table_header:
            above, header, below = text.partition(self._table_header)
            text = below if header and not self.report.read else above + below
        else:
            whole, mark, rest = text.rpartition(b"}")
            self._rest = rest[rest.find(b"{") :][:LONGEST_LINE] if b"{" in rest else b""
            text = whole[whole.find(b"{") :] + mark
        rows, pending, searches = [], [text.splitlines(keepends=True)], 0
        while pending:
            try:
                rows += self._read(b"".join(lines := pending.pop()))
            except InputError as error:
                if len(lines) > 1 and (searches := searches + 1) < _MOST_SEARCHES:
                    pending += [lines[len(lines) // 2 :], lines[: len(lines) // 2]]
                else:
                    self.report.bad_rows(len(lines), str(error))
        return rows

    def _read(self, text: bytes) -> list[Parts | LogChunk]:
        if not text.strip():
            return []
        source = Source.holding(f"{self.name}, in its newest lines", self._table_header + text)
        if (rows := open_rows(source, IgnoredLabels(), self.report)) is None:
            raise source.error("one is not of the same format as the rest")
        return list(rows)


class GrowingFlows(Stored):
    """Joins parts into connections as they come. One that may go on is shown as open meanwhile."""

    _chunk: LogChunk
    _parts: Any

    def __init__(self) -> None:
        self._chunk, self._parts = LogChunk(), Part.zeros(0)

    def __len__(self) -> int:
        return len(self._parts)

    def add(self, batches: list[Parts]) -> LogChunk:
        """The connections of these newest parts wait until the next call for the rest of them."""
        newest = sum(len(batch.parts) for batch in batches)
        done, carried = join([Parts(self._chunk, self._parts), *batches], newest, _MOST_HELD)
        goes_on = may_go_on(done, max(part.parts["end"].max(initial=0) for part in (done, carried)))
        goes_on &= goes_on.cumsum() <= _MOST_HELD
        has_news = ~goes_on | (done.parts["end"] > done.parts["shown_until"])
        done.parts["shown_until"][goes_on] = done.parts["end"][goes_on]
        done.parts["is_oriented"] = True
        self._chunk, self._parts = Parts.concat([done.take(np.flatnonzero(goes_on)), carried])
        done.chunk.keys["stage"] = np.where(goes_on, OPEN, 0)
        return _with_ids(done).where(has_news)

    def finish(self) -> LogChunk:
        """End all that it holds."""
        done, _ = join([Parts(self._chunk, self._parts)], 0, 0)
        self._chunk, self._parts = LogChunk(), Part.zeros(0)
        return _with_ids(done)


def _with_ids(done: Parts) -> LogChunk:
    """For those that were shown as open, so that the sensor knows them again."""
    chunk, was_shown = done.chunk, done.parts["shown_until"] > 0
    ends = (chunk.keys[name] for name in ("src_low", "dst_low", "src_port", "dst_port"))
    ids = hash_of_columns((chunk.keys["ts"] * 1000).astype(np.int64), *ends)
    metadata = pa.table({SOURCE_ID: pa.array(ids, mask=~was_shown).cast(pa.string())})
    return LogChunk(chunk.keys, chunk.flows, metadata)
