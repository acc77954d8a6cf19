"""The behaviour detector: records in, findings out, however they are cut into batches."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.base.records import SOURCE_ID, Records
from flowgauge.service.detector.behaviour.batches import batch_of
from flowgauge.service.detector.behaviour.context import Context
from flowgauge.service.detector.behaviour.context_index import ContextIndex
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.behaviour.judge import Judge
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.behaviour.patterns import PATTERNS
from flowgauge.service.detector.behaviour.signals.calls import FEWEST_CALLS
from flowgauge.service.detector.behaviour.subjects import channel_subject, fanout_subject
from flowgauge.service.detector.behaviour.tracking import gates, rows
from flowgauge.service.detector.behaviour.tracking.rows import DAY_S, Progress, Tables
from flowgauge.service.detector.behaviour.tracking.table import (
    Table,
    new_table,
    restore_table,
    table_state,
)
from flowgauge.service.detector.behaviour.tracking.update import Batch, update
from flowgauge.service.detector.home import Home, Sides

STATE_VERSION = 1
_CANDIDATES = 256
_BOUNDS = gates.bounds_of([pattern.gates for pattern in PATTERNS.values()])
_FEWEST = np.array(
    [min(p.fanouts[k] for p in PATTERNS.values() if k in p.fanouts) for k in range(5)]
)
_LOGGING_DELAY_S = 900  # by so much may a log's first rows precede the last of the one before


class Observation(NamedTuple):
    """What a batch gave: its findings in order, and which ends of its records are at home."""

    findings: list[Finding]
    sides: Sides


class Behaviour:
    """Tracks what home hosts do, in tables of bounded size, and says what looks like an attack."""

    def __init__(
        self, home: Sequence[str] = (), max_channels: int = 1_000_000, max_hosts: int = 65_536
    ) -> None:
        self.home = Home(home)
        self._limits = {"max_channels": max_channels, "max_hosts": max_hosts}
        self._index = ContextIndex(Context())
        self._is_continuing = False
        self._forget()

    def set_context(self, context: Context) -> None:
        """Judge by these roles and indicators from now on."""
        self._index = ContextIndex(context)

    def observe(self, records: Records, learner: FindingLearner) -> Observation:
        """Take the next batch. `learner` gives the findings their probabilities."""
        self._note_times(records.keys["ts"], records.keys["completed"])
        batch, sides = batch_of(records, self.home, self._index)
        return Observation(list(self._findings(batch, learner, records.text(SOURCE_ID))), sides)

    def finish(self, learner: FindingLearner) -> list[Finding]:
        """The input has ended: judge each candidate once more, with all that is now known."""
        blank, _ = batch_of(nothing := Records.blank(0), self.home, self._index)
        channels, fanouts = _in_use(self._tables.channels), _in_use(self._tables.fanouts)
        since = self._latest_start - DAY_S / 2  # what stopped earlier is not judged again
        is_notable = channels["activity"]["was_candidate"] | (channels["calls"] >= FEWEST_CALLS)
        is_notable &= channels["activity"]["last_seen"] >= since
        is_active = fanouts["activity"]["was_candidate"] & (
            fanouts["activity"]["last_seen"] >= since
        )
        numbers = np.flatnonzero(is_notable), -np.flatnonzero(is_active)
        batch = blank._replace(to_review=np.concatenate(numbers))
        return list(self._findings(batch, learner, nothing.text(SOURCE_ID)))

    def continued(self, home: Sequence[str]) -> "Behaviour":
        """A copy for the next input.

        It starts afresh if that goes back in time, or if a network is no longer at home.
        """
        is_same, wanted = list(home) == self.home.given, Home(home)
        if not (is_same or (self.home.given and all(old in wanted for old in self.home.given))):
            fresh = Behaviour(home, **self._limits)
            fresh._index = self._index
            return fresh
        copy = self.restored(self.state())
        copy.home, copy._is_continuing = copy.home if is_same else wanted, True
        return copy

    @property
    def events(self) -> dict[str, int]:
        """How often a cap was reached."""
        counts = {name: int(table.lookup.header["evicted"][0]) for name, table in self._named()}
        return {f"{name} forgotten early by a full table": n for name, n in counts.items() if n}

    @property
    def sizes(self) -> dict[str, int]:
        """The rows in use, by table."""
        return {name: int(table.lookup.header["used"][0]) for name, table in self._named()}

    def state(self) -> dict[str, Any]:
        """As plain values and arrays, for a snapshot."""
        return {
            "version": STATE_VERSION,
            "limits": self._limits,
            "home": self.home.state(),
            "context": asdict(self._index.context),
            "tables": {name: table_state(table) for name, table in self._named()},
            "judge": self._judge.state(),
            "now": float(self._progress.now),
            "first_start": self._first_start,
            "latest_start": self._latest_start,
            "is_continuing": self._is_continuing,
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """The reverse of `state`."""
        behaviour = cls(**state["limits"])
        behaviour.home = Home.restored(state["home"])
        behaviour.set_context(Context(**state["context"]))
        for name, table in behaviour._named():
            restore_table(table, state["tables"].get(name) or state["tables"]["spreads"])
        behaviour._judge.restore(state["judge"])
        behaviour._progress.now, behaviour._is_continuing = state["now"], state["is_continuing"]
        behaviour._first_start, behaviour._latest_start = (
            state["first_start"],
            state["latest_start"],
        )
        return behaviour

    def _forget(self) -> None:
        channels, hosts = self._limits["max_channels"], self._limits["max_hosts"]
        self._tables = Tables(
            channels=new_table(rows.Channel, channels, 3 * DAY_S),
            peers=new_table(rows.Peer, channels, 14 * DAY_S),
            hosts=new_table(rows.Host, hosts, 14 * DAY_S),
            fanouts=new_table(rows.Fanout, max(channels // 4, 16), 8 * DAY_S),
            progress=Progress.zeros(1),
            candidates=rows.Candidate.zeros(_CANDIDATES),
            bounds=_BOUNDS,
            lowest=gates.lowest_of(_BOUNDS),
            fewest=_FEWEST,
            measures=np.zeros(len(gates.MEASURES)),
        )
        self._progress, self._judge = Progress.within(self._tables.progress), Judge()
        self._first_start: float | None = None
        self._latest_start = 0.0

    def _named(self) -> Iterator[tuple[str, Table]]:
        return ((name, t) for name, t in self._tables._asdict().items() if isinstance(t, Table))

    def _note_times(self, starts: Array, completions: Array) -> None:
        if not len(starts) or np.isnan(starts[0]):
            return
        if self._is_continuing and self._first_start is not None:
            goes_back = completions[0] < self._latest_start - _LOGGING_DELAY_S
            if goes_back or starts[0] <= self._first_start:
                self.home = Home(self.home.given)
                self._forget()
        if self._is_continuing or self._first_start is None:
            self._is_continuing, self._first_start = False, float(starts[0])
        self._latest_start = max(self._latest_start, float(np.nanmax(starts)))

    def _findings(
        self, batch: Batch, learner: FindingLearner, source_ids: pa.Array
    ) -> Iterator[Finding]:
        progress, is_done = self._progress, False
        progress.record = progress.query = progress.reviewed = 0
        while not is_done:
            progress.candidates = 0
            is_done = update(self._tables, batch)
            for candidate in map(
                _CandidateView, self._tables.candidates[: progress.candidates].tolist()
            ):
                subject = (channel_subject if candidate.patterns else fanout_subject)(candidate)
                source_id = None if candidate.cause == NONE else source_ids[candidate.cause].as_py()
                when = {"row": candidate.row, "time": candidate.time, "source_id": source_id}
                matches = {
                    name: match
                    for bit, (name, pattern) in enumerate(PATTERNS.items())
                    if (
                        candidate.patterns >> bit & 1
                        if candidate.patterns
                        else subject.fanout.kind in pattern.fanouts
                    )
                    and (match := pattern.match(subject))
                }
                if matches and (
                    finding := self._judge.finding(subject, matches, learner, self._index, **when)
                ):
                    yield finding


def _in_use(table: Table) -> Array:
    return table.rows[: table.lookup.header["used"][0] + 1]


def _view_type(dtype: np.dtype[Any]) -> Any:
    """Names the fields of what `tolist` makes of a struct: far quicker to read than NumPy's own."""

    def field(at: int, kind: np.dtype[Any]) -> property:
        if not kind.names:
            return property(itemgetter(at))
        nested = _view_type(kind)
        return property(lambda values: nested(values[at]))

    fields = {name: field(at, dtype[name]) for at, name in enumerate(dtype.names or ())}
    return type("View", (tuple,), {"__slots__": (), **fields})


_CandidateView = _view_type(rows.Candidate.dtype)
