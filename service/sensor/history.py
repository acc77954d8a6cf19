"""Counts a run's scores by minute, by hour and by label, for previews, charts and policies."""

from collections.abc import Iterator
from itertools import pairwise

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
    step_of,
)
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import OPEN
from flowgauge.service.detector.incidents.keys import Signatures, slot_of
from flowgauge.service.detector.incidents.openings import find_cover, new_peaks
from flowgauge.service.detector.scored import Scored
from flowgauge.service.sensor.clock import HOUR, MINUTE, Times
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.sensors import Breakdown, Slice

POLICY_MINUTES = 60
MOST_LABELS = 64  # further attacks are counted together
OTHERS = "(others)"


def spans(clock: Array, length: int) -> Iterator[slice]:
    """The stretches of rows that fall in one minute, or one hour."""
    bounds = [0, *(np.flatnonzero(np.diff(clock // length)) + 1).tolist(), len(clock)]
    return (slice(*pair) for pair in pairwise(bounds))


class History(Packable):
    sensor: str
    run: str
    minutes: list[Slice] = []  # the latest
    hours: list[Slice] = []
    slices: int = 0
    peaks: Array = Field(default_factory=new_peaks)

    def is_new_minute(self, clock: int) -> bool:
        return bool(self.minutes) and self.minutes[-1].start != clock // MINUTE * 60

    def add(self, rows: Scored, times: Times, raised: Array, opened: Array) -> Iterator[Slice]:
        """Yields each slice that changes. `raised` and `opened` mark alerts and new incidents."""
        records, steps = rows.records, step_of(rows.scores["probability"])
        finished, is_attack = records.keys["stage"] != OPEN, records.is_attack
        signatures, covered = Signatures.of(records, rows.scores["activity"]), np.empty_like(steps)
        slots = slot_of(times.elapsed)
        find_cover(self.peaks, signatures.source, signatures.host, slots, steps, covered)
        judged, opens = finished & records.is_labelled, covered < steps
        outcome = 2 * ~rows.scores["alert"] + ~is_attack
        for part in spans(times.clock, MINUTE):
            at, counts = steps[part], np.zeros(SHAPE, np.int64)
            counts[CONNECTIONS] = _by_step(at[finished[part]])
            # An opening counts from its own step down, until the step at which it is covered.
            ends = covered[part][opens[part]]
            counts[INCIDENTS] = _by_step(at[opens[part]]) - _by_step(ends[ends >= 0])
            counts[NORMAL] = _by_step(at[judged[part] & ~is_attack[part]])
            counts[ATTACKS] = _by_step(at[judged[part] & is_attack[part]])
            for piece in self._slices_at(int(times.clock[part.start])):
                piece.counts += counts
                piece.outcomes += np.bincount(outcome[part][judged[part]], minlength=4)
                piece.seconds += int(times.strides[part].sum()) / 1000
                piece.alerts += int(raised[part].sum())
                piece.incidents += int(opened[part].sum())
                yield piece

    def recent(self, sample: Sample) -> Sweep:
        """What a policy judges by."""
        counts = sum((piece.counts for piece in self.minutes), np.zeros(SHAPE, np.int64))
        return Sweep.of(counts, round(sum(piece.seconds for piece in self.minutes), 3), sample)

    def _slices_at(self, clock: int) -> Iterator[Slice]:
        for latest, length, kept in ((self.minutes, MINUTE, POLICY_MINUTES), (self.hours, HOUR, 1)):
            start = clock // length * length / 1000
            if not latest or latest[-1].start != start:
                self.slices += 1
                latest.append(self._blank(start, length // 1000))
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


def break_down(breakdown: Breakdown, rows: Scored) -> bool:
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
