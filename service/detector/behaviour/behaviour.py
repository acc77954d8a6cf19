"""The behaviour detector: records in, findings out, however they are cut into batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple, Self

import numpy as np

from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.base.records import SOURCE_ID, Records
from flowgauge.service.detector.behaviour import tables
from flowgauge.service.detector.behaviour.batches import batch_of
from flowgauge.service.detector.behaviour.candidates import candidates, matched
from flowgauge.service.detector.behaviour.context import Context
from flowgauge.service.detector.behaviour.context_index import ContextIndex
from flowgauge.service.detector.behaviour.event_layout import artifacts_of, marks_by_position
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.behaviour.judge import Judge, Occasion
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.behaviour.pattern import Signal
from flowgauge.service.detector.behaviour.tracking.rows import DAY_S, Progress
from flowgauge.service.detector.behaviour.tracking.update import Batch, update
from flowgauge.service.detector.home import Home, Sides

STATE_VERSION = 2
_OF_A_LEAD = ("key", "peer", "time", "log_odds")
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
        self.on_candidate: Callable[[Finding], None] | None = None  # improbable ones too
        self._forget()

    def set_context(self, context: Context) -> None:
        """Judge by these roles and indicators from now on."""
        self._index = ContextIndex(context)

    def observe(self, records: Records, learner: FindingLearner) -> Observation:
        """Take the next batch. `learner` gives the findings their probabilities."""
        self._note_times(records.keys["ts"], records.keys["completed"])
        batch, sides = batch_of(records, self.home, self._index)
        return Observation(list(self._findings(batch, learner, records)), sides)

    def finish(self, learner: FindingLearner) -> list[Finding]:
        """The input has ended: judge each candidate once more, with all that is now known."""
        blank, _ = batch_of(nothing := Records.blank(0), self.home, self._index)
        since = self._progress.now - DAY_S / 2  # what stopped earlier is not judged again
        batch = blank._replace(to_review=tables.worth_a_last_look(self._tables, since))
        return list(self._findings(batch, learner, nothing))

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
        counts = {
            name: int(table.lookup.header["evicted"][0])
            for name, table in tables.named(self._tables)
        }
        return {f"{name} forgotten early by a full table": n for name, n in counts.items() if n}

    @property
    def sizes(self) -> dict[str, int]:
        """The rows in use, by table."""
        return {
            name: int(table.lookup.header["used"][0]) for name, table in tables.named(self._tables)
        }

    def state(self) -> dict[str, Any]:
        """As plain values and arrays, for a snapshot."""
        return {
            "version": STATE_VERSION,
            "limits": self._limits,
            "home": self.home.state(),
            "context": asdict(self._index.context),
            "tables": tables.state_of(self._tables),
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
        state = state if state["version"] == STATE_VERSION else _from_version1(state)
        tables.restore(behaviour._tables, state["tables"])
        behaviour._judge = Judge.restored(state["judge"])
        behaviour._progress.now, behaviour._is_continuing = state["now"], state["is_continuing"]
        behaviour._first_start, behaviour._latest_start = (
            state["first_start"],
            state["latest_start"],
        )
        return behaviour

    def _forget(self) -> None:
        self._tables = tables.new_tables(**self._limits)
        self._progress, self._judge = Progress.within(self._tables.progress), Judge()
        self._first_start: float | None = None
        self._latest_start = 0.0

    def _note_times(self, starts: Array, completions: Array) -> None:
        if not len(starts) or np.isnan(starts[0]):
            return
        if self._is_continuing and self._first_start is not None:
            goes_back = (
                completions[0] < min(self._latest_start, self._progress.now) - _LOGGING_DELAY_S
            )
            if goes_back or starts[0] <= self._first_start:
                self.home = Home(self.home.given)
                self._forget()
        if self._is_continuing or self._first_start is None:
            self._is_continuing, self._first_start = False, float(starts[0])
        self._latest_start = max(self._latest_start, float(np.nanmax(starts)))

    def _findings(
        self, batch: Batch, learner: FindingLearner, records: Records
    ) -> Iterator[Finding]:
        progress, is_done, source_ids = self._progress, False, records.text(SOURCE_ID)
        progress.record = progress.query = progress.event = progress.reviewed = 0
        event_marks, has_ids = marks_by_position(batch.events), source_ids.null_count < len(records)
        while not is_done:
            progress.candidates = 0
            is_done = update(self._tables, batch)
            for candidate in candidates(self._tables):
                subject, matches = matched(candidate)
                if not matches:
                    continue
                if candidate.event != NONE:
                    marks = int(event_marks[candidate.event])
                    subject.artifacts = artifacts_of(records.events, candidate.event, marks)
                has_id = candidate.cause != NONE and has_ids
                source_id = source_ids[candidate.cause].as_py() if has_id else None
                at = Occasion(learner, self._index, candidate.row, candidate.time, source_id)
                yield from self._judge.findings(subject, matches, at, self.on_candidate)


def _from_version1(state: dict[str, Any]) -> dict[str, Any]:
    """Its fan-outs were called spreads, and its judge kept only each subject's strongest match."""
    stored = dict(state["tables"])
    stored["fanouts"] = stored.pop("spreads")
    leads: dict[str, dict[str, Any]] = {}
    for one in state["judge"]:
        signals = [Signal(*signal)._asdict() for signal in one["match"]["signals"]]
        lead = one["match"] | {name: one[name] for name in _OF_A_LEAD} | {"signals": signals}
        leads.setdefault(one["host"], {})[one["key"]] = lead
    return state | {"tables": stored | {"marks": []}, "judge": {"leads": leads}}
