"""One rule at work: its counts, its subjects, and the findings that they are due."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.hashing import hash_of_columns
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.detections.counting import Counts
from flowgauge.service.detector.detections.findings import Match, finding_of
from flowgauge.service.detector.detections.rows import Rows
from flowgauge.service.detector.detections.sources import SOURCES
from flowgauge.service.detector.detections.subjects import Subjects
from flowgauge.service.state.detections import Detection


class Watch:
    """Made at a rule's first match, since most rules never have one."""

    def __init__(self, rule: Detection) -> None:
        self.rule, self.matches, self.subjects = rule, 0, Subjects()
        self.counts = Counts(rule.correlation) if rule.correlation else None
        self._told: dict[int, Match] = {}  # by the number of its subject

    def add(
        self, rows: Rows, chosen: Array, learner: FindingLearner
    ) -> Iterator[tuple[int, Finding]]:
        """Take the rows that meet its condition. Each finding comes after its row's position."""
        chosen = chosen[~rows.is_open[chosen]] if self._needs_the_end else chosen
        chosen, totals = self._correlated(rows, chosen)
        if not len(chosen):
            return
        is_counted = ~rows.is_open[chosen]
        self.matches += int(is_counted.sum())
        meetings = rows.meetings(chosen)
        due, subjects = self.subjects.add(meetings, is_counted, totals, self._has_peers)
        times = rows.number("completed" if rows.table is None else "ts")
        directions = rows.directions(chosen[due])
        for at, direction, subject in zip(chosen[due].tolist(), directions, subjects, strict=True):
            match = self._told[int(subject["number"])] = Match.of(rows, at, direction)
            when = {"row": int(rows.positions[at]), "time": float(times[at])}
            yield at, finding_of(self.rule, match, subject, learner, **when)

    def finish(self, learner: FindingLearner) -> Iterator[Finding]:
        """Bring the counts of its findings up to date."""
        for subject in self.subjects.untold():
            match, time = self._told[int(subject["number"])], float(subject["last_seen"])
            yield finding_of(self.rule, match, subject, learner, row=0, time=time)

    def state(self) -> dict[str, Any]:
        """As plain values and arrays, for a snapshot."""
        return {
            "matches": self.matches,
            "subjects": self.subjects.state(),
            "counts": self.counts and self.counts.state(),
            "told": {number: match._asdict() for number, match in self._told.items()},
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Take back what `state` gave."""
        self.matches = state["matches"]
        self.subjects.restore(state["subjects"])
        if self.counts:
            self.counts.restore(state["counts"])
        self._told = {number: Match(**match) for number, match in state["told"].items()}

    @cached_property
    def _needs_the_end(self) -> bool:
        """A connection that is still open has no final size or state, and must count only once."""
        fields = SOURCES[self.rule.source].fields
        return bool(self.counts) or any(fields[name].is_final for name in self.rule.fields())

    @cached_property
    def _has_peers(self) -> bool:
        """A correlation is about one peer only if it groups by both ends."""
        if not self.rule.correlation:
            return True
        fields = SOURCES[self.rule.source].fields
        groups = [fields[name] for name in self.rule.correlation.group_by]
        return all(fields[name] in groups for name in ("src_ip", "dst_ip", "dst_port"))

    def _correlated(self, rows: Rows, chosen: Array) -> tuple[Array, Array]:
        """Those whose group has reached the count, and that count."""
        if not self.counts:
            return chosen, np.zeros(len(chosen), int)
        correlation, values = self.counts.correlation, None
        if correlation.distinct:
            column = rows.column(correlation.distinct)
            chosen = chosen[column.is_present()[chosen]]
            values = column.hashes[chosen]
        keys = [rows.column(name).hashes[chosen] for name in correlation.group_by]
        groups = hash_of_columns(np.zeros(len(chosen), int), *keys).view(np.int64)
        totals = self.counts.add(rows.number("ts")[chosen], groups, values)
        return chosen[totals >= correlation.least], totals[totals >= correlation.least]
