"""Counts a run's scores by minute, by hour and by label, for previews, charts and policies."""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import Field

from flowgauge.eval.metrics.rates import Sample
from flowgauge.eval.metrics.sweep import (
    ATTACKS,
    CONNECTIONS,
    GRID,
    INCIDENTS,
    NORMAL,
    SHAPE,
    Sweep,
    judged_by_step,
    step_of,
    sweep_of_findings,
)
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import OPEN
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.clock import HOUR, MINUTE
from flowgauge.service.detector.detector import Step
from flowgauge.service.detector.incidents.previews import Previews
from flowgauge.service.detector.scored import Scored
from flowgauge.service.sensor.finding_history import FindingHistory
from flowgauge.service.state.codec import ByState, Packable
from flowgauge.service.state.documents.sensors import Breakdown, Slice

_POLICY_MINUTES, _POLICY_HOURS = 60, 24
MOST_LABELS = 64  # further attacks are counted together
OTHERS = "(others)"


def spans(clock_ms: Array, length_ms: int) -> Iterator[slice]:
    """The stretches of rows that fall in one minute, or one hour."""
    bounds = [0, *(np.flatnonzero(np.diff(clock_ms // length_ms)) + 1).tolist(), len(clock_ms)]
    return (slice(*pair) for pair in pairwise(bounds))


class History(Packable):
    """A run's latest slices, and the incidents that other thresholds would have open."""

    sensor: str
    run: str
    minutes: list[Slice] = []  # the latest
    hours: list[Slice] = []
    slices: int = 0  # ever made
    previews: Annotated[Previews, ByState] = Field(default_factory=Previews)
    findings: FindingHistory = FindingHistory()

    def is_new_minute(self, clock_ms: int) -> bool:
        """Whether a record at this time would begin a slice."""
        return bool(self.minutes) and self.minutes[-1].start != clock_ms // MINUTE * 60

    def add(self, step: Step, finding_threshold: float) -> Iterator[Slice]:
        """Count a batch and all of its findings, and yield each slice that changes."""
        rows, times = step.output.rows, step.times
        records, steps = rows.records, step_of(rows.scores["probability"])
        finished, is_attack = records.keys["stage"] != OPEN, records.is_attack
        raised, opened = np.zeros((2, len(steps)), bool)  # alerts, and incidents above low
        if step.incidents.alerts:
            alerts = step.incidents.alerts.rows
            raised[alerts["row"]], opened[alerts["row"]] = True, alerts["leaves_low"]
        openings = self.previews.openings(rows, step.sides, times.elapsed)
        judged = finished & records.is_labelled
        flagged = finished & rows.scores["alert"]
        outcome = 2 * ~rows.scores["alert"] + ~is_attack
        waiting = deque(step.findings)
        for part in spans(times.clock, MINUTE) if len(steps) else ():
            yield from self._add_findings(waiting, part.start, finding_threshold)
            at, counts = steps[part], np.zeros(SHAPE, np.int64)
            counts[CONNECTIONS] = _by_step(at[finished[part]])
            counts[INCIDENTS] = openings.by_step(part)
            counts[NORMAL] = _by_step(at[judged[part] & ~is_attack[part]])
            counts[ATTACKS] = _by_step(at[judged[part] & is_attack[part]])
            for piece in self._slices_at(int(times.clock[part.start])):
                if judged[part].any():
                    break_down(piece, Scored(records[part], rows.scores[part], rows.activities))
                piece.counts += counts
                piece.outcomes += np.bincount(outcome[part][judged[part]], minlength=4)
                piece.seconds += int(times.strides[part].sum()) / 1000
                piece.alerts += int(raised[part].sum())
                piece.flagged += int(flagged[part].sum())
                piece.incidents += int(opened[part].sum())
                yield piece
        yield from self._add_findings(waiting, len(steps), finding_threshold)

    def recent(self, sample: Sample) -> Sweep:
        """The last hour of connections, which their policy judges by."""
        return Sweep.of(*_totals(self.minutes, "counts"), sample)

    def recent_findings(self, labelled: Array | None = None) -> Sweep:
        """The last day of findings, which are too rare to judge by the hour."""
        judged = judged_by_step(self.findings.verdicts.values()) if labelled is None else labelled
        return sweep_of_findings(*_totals(self.hours, "findings"), judged)

    def _add_findings(self, waiting: deque[Finding], row: int, threshold: float) -> Iterator[Slice]:
        """Those made before `row` go in the slices of the record before them."""
        while waiting and waiting[0].row <= row:
            finding = waiting.popleft()
            clock_ms = (self.minutes[-1].start if self.minutes else finding.time) * 1000
            minute, hour = self._slices_at(int(clock_ms))
            self.findings.add(finding, threshold, minute, hour)
            yield from (minute, hour)

    def _slices_at(self, clock_ms: int) -> Iterator[Slice]:
        for latest, length_ms, kept in (
            (self.minutes, MINUTE, _POLICY_MINUTES),
            (self.hours, HOUR, _POLICY_HOURS),
        ):
            start = clock_ms // length_ms * length_ms / 1000
            if not latest or latest[-1].start != start:
                self.slices += 1
                latest.append(self._blank(start, length_ms // 1000))
                del latest[:-kept]
            yield latest[-1]

    def _blank(self, start: float, span: int) -> Slice:
        return Slice(
            sensor=self.sensor,
            id=f"{self.run}-{self.slices}",
            time=0,
            run=self.run,
            span=span,
            start=start,
            counts=np.zeros(SHAPE, np.int64),
            outcomes=np.zeros(4, np.int64),
        )


def break_down(breakdown: Breakdown | Slice, rows: Scored) -> bool:
    """Add the labelled connections among the rows, and say whether there were any."""
    keys = rows.records.keys
    judged = rows.records.is_labelled & (keys["stage"] != OPEN)
    labels, scores = keys["label"][judged], rows.scores[judged]
    codes, first_rows = np.unique(labels, return_index=True)
    for code in codes[np.argsort(first_rows)].tolist():
        name, own = rows.records.label_names[code], scores[labels == code]
        if name not in breakdown.steps and name != "normal" and len(breakdown.steps) >= MOST_LABELS:
            name = OTHERS
        breakdown.steps[name] = breakdown.steps.get(name, 0) + _by_step(step_of(own["probability"]))
        named = breakdown.named.setdefault(name, {})
        for number, count in zip(*np.unique(own["activity"], return_counts=True), strict=True):
            named[rows.activities[number]] = named.get(rows.activities[number], 0) + int(count)
    return bool(len(codes))


def _by_step(steps: Array) -> Array:
    return np.bincount(steps, minlength=len(GRID))


def _totals(slices: list[Slice], field: str) -> tuple[Array, float]:
    """The sum of one table of counts, and the seconds that it covers."""
    tables = (table for piece in slices if (table := getattr(piece, field)) is not None)
    return sum(tables, np.zeros(SHAPE, np.int64)), round(sum(s.seconds for s in slices), 3)
