"""Rows of logs in, whole records out: with windows, names and notes, in order of completion."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import BATCH_ROWS, OPEN, Records
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.feature_extractor.names.stage import Names
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.logs.copies import Copies
from flowgauge.feature_extractor.sources.logs.features import judge_one_sided, records_of
from flowgauge.feature_extractor.sources.logs.joins import Notes, known_at, paired, with_queries
from flowgauge.feature_extractor.sources.logs.linking import (
    Facts,
    events_known_at,
    lacks_certificate,
)
from flowgauge.feature_extractor.sources.logs.repeats import LongConnections
from flowgauge.feature_extractor.windows.openings import SETTLING_SECONDS, openings_of
from flowgauge.feature_extractor.windows.stage import HISTORY_ROWS, WindowStage
from flowgauge.feature_extractor.windows.values import VALUES

_MOST_UNFINISHED = 500_000  # beyond this, long connections come out before their time


class LogStream(Stored):
    """For one sensor's logs. It reads no clock and does no I/O.

    Rows that come in any order go to `feed`, and wait in a reorder buffer until `flush`, or until
    it is full. Rows that `order` has sorted go to `feed_sorted`, and get exact features.
    """

    _buffer_rows: int
    _unfinished: LogChunk
    _values: Array
    _windows: WindowStage
    _long_connections: LongConnections
    _notes: Notes
    _copies: Copies
    _facts: Facts
    _names: Names
    _next_id: int
    _one_sided_evidence: int
    _newest: float

    def __init__(
        self,
        names: bool = True,
        buffer_rows: int = 2 * BATCH_ROWS,
        history_rows: int = HISTORY_ROWS,
    ) -> None:
        self._buffer_rows = buffer_rows
        self._buffer: list[LogChunk] = []
        self._windows, self._long_connections = WindowStage(history_rows), LongConnections()
        self._notes, self._facts, self._names = Notes(), Facts(), Names(names)
        self._copies = Copies()
        # Connections that have their windows and wait for their end, unanswered queries, and
        # handshakes that wait for their certificates.
        self._unfinished, self._values = LogChunk(), np.empty((0, VALUES), np.int32)
        self._next_id = self._one_sided_evidence = 0
        self._newest = -np.inf

    @property
    def late(self) -> int:
        """Connections that came after some that began later had been given their windows."""
        return self._windows.late

    @property
    def crowded_out(self) -> int:
        """Connections that left the minute window early because it was full."""
        return self._windows.crowded_out

    @property
    def capped(self) -> int:
        """Events that were over their cap."""
        return self._names.capped

    @property
    def copies(self) -> int:
        """Rows that had been logged before."""
        return self._copies.count

    @property
    def held(self) -> int:
        """Rows that a flush would give."""
        return sum(chunk.rows for chunk in self._buffer) + len(self._unfinished)

    def keep_names(self, enabled: bool) -> None:
        """Turning names off forgets those that are known."""
        if enabled != self._names.enabled:
            self._names = Names(enabled)
            self._notes.forget_names()
            self._facts.forget_names()
            self._buffer = [self._allowed(chunk) for chunk in self._buffer]
            self._unfinished = self._allowed(self._unfinished)

    def feed(self, chunk: LogChunk) -> list[Records]:
        """Whenever the buffer is full, its earlier half goes on."""
        chunk, batches = self._allowed(chunk), []
        while chunk.rows > (room := self._buffer_rows - sum(c.rows for c in self._buffer)):
            fits = np.arange(chunk.rows) < room
            last, chunk = chunk.where(fits), chunk.where(~fits)
            middle = np.median(np.concatenate([c.starts() for c in (*self._buffer, last)]))
            batches += self.feed_sorted([last], float(np.nextafter(middle, np.inf)))
        self._buffer += [chunk] * bool(chunk.rows)
        return batches

    def flush(self) -> list[Records]:
        """Give every connection that is held, from what is known now."""
        self._admit(np.inf)
        return self._release(np.inf, self._newest)

    def finish(self) -> list[Records]:
        """End the input: as `flush`, and no query waits for its response any more."""
        return self.feed_sorted([], np.inf)

    def feed_sorted(self, chunks: Iterable[LogChunk], end: float) -> list[Records]:
        """With these, all rows that began before `end` have come. Infinity ends the input."""
        self._buffer += map(self._allowed, chunks)
        self._admit(end)
        return self._release(end, end)

    def _allowed(self, chunk: LogChunk) -> LogChunk:
        return chunk if self._names.enabled else chunk.without_names()

    def _admit(self, end: float) -> None:
        """Take the rows before `end` from the buffer. Connections get their ids and windows."""
        chunk = LogChunk.concat(self._buffer)
        starts = chunk.starts()
        is_due = starts < end
        self._buffer = [chunk.where(~is_due)]
        if is_due.any():  # it may go back, or one row dated far ahead would hold it for good
            self._newest = float(starts[is_due].max())
        new = chunk.connections(
            _start_order(chunk, starts[: len(chunk)])[: is_due[: len(chunk)].sum()]
        )
        new = new.where(~self._copies.among_connections(new))
        is_due[: len(chunk)] = False
        others = chunk.where(is_due)
        keys, flows = new.keys, new.flows
        self._one_sided_evidence = judge_one_sided(keys, flows, self._one_sided_evidence)
        keys["completed"] = keys["ts"] + np.nan_to_num(flows["duration"]) + SETTLING_SECONDS
        repeats, openings = self._long_connections.find_repeats(new), openings_of(keys, flows)
        keys["id"] = self._next_id + repeats.is_first.cumsum() - 1
        self._next_id += int(repeats.is_first.sum())
        if repeats.connections:
            values = np.empty((len(new), VALUES), np.int32)
            values[repeats.is_first] = self._windows.answer(openings[repeats.is_first])
            self._long_connections.share(repeats, keys, values)
            new, values = new.where(repeats.is_kept), values[repeats.is_kept]
        else:
            values = self._windows.answer(openings)
        new = replace(new, notes=others.notes, **self._copies.without(others))
        self._unfinished = LogChunk.concat([self._unfinished, new])
        self._values = np.concatenate([self._values, values])

    def _release(self, end: float, queries_end: float) -> list[Records]:
        """The connections that were complete before `end`, and all else that was known by then."""
        held, values = self._unfinished, self._values
        completed = np.ascontiguousarray(held.keys["completed"])
        order = _sorted_order(completed, lambda tied: [])
        count = max(int((completed < end).sum()), len(held) - _MOST_UNFINISHED)
        ready, rest = order[:count], order[count:]
        queries = paired(held.dns)
        is_known = known_at(queries) <= queries_end
        events, waiting = _split_events(held, end, queries_end)
        self._unfinished = replace(
            held.connections(rest), dns=queries.filter(~is_known), events=waiting
        )
        self._values = values.take(rest, axis=0)
        records = records_of(held, values, ready)
        records = with_queries(self._notes.attach(records, held.notes), queries.filter(is_known))
        records = self._facts.attach(records, events, held.notes, self._newest)
        return [] if records.is_empty else [self._names.apply(records)]

    def state(self) -> Any:
        """All it takes to go on as if never stopped. The buffer is stored as one chunk."""
        return super().state() | {"buffer": LogChunk.concat(self._buffer).state()}

    def restore(self, state: Any) -> None:
        """From a `state`."""
        super().restore(state)
        self._buffer = [LogChunk.restored(state["buffer"])]


def _split_events(held: LogChunk, end: float, clock: float) -> tuple[pa.Table, pa.Table]:
    """Those that are due, and those that wait. At a flush they wait only for a certificate."""
    if not len(events := held.events):
        return events, events
    events = events.combine_chunks()
    known = events_known_at(events)
    waits = known >= end
    if clock < end:
        waits |= (known > clock) & lacks_certificate(events, held.notes)
    return events.filter(~waits), events.filter(waits)


def _sorted_order(times: Array, tie_breakers: Callable[[Array], list[Array]]) -> Array:
    """A stable sort, at a fraction of its cost. The last of the `tie_breakers` counts most."""
    order = np.argsort(times)
    is_tie = np.diff(times[order]) == 0
    places = np.flatnonzero(np.append(is_tie, False) | np.append(False, is_tie))
    tied = order[places]
    order[places] = tied[np.lexsort([tied, *tie_breakers(tied), times[tied]])]
    return order


def _start_order(chunk: LogChunk, starts: Array) -> Array:
    """Ties are broken by content, so that the order of the files does not matter."""

    def content(tied: Array) -> list[Array]:
        keys, flows = chunk.keys.take(tied), chunk.flows.take(tied)
        ends = [keys[name] for name in ("dst_port", "src_port", "dst_low", "src_low")]
        return [keys["stage"] != OPEN, flows["duration"], *ends]

    return _sorted_order(starts, content)
