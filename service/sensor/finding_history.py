"""Counts behaviour findings by probability, for their threshold's preview and policy.

A subject is reported again and again while it acts. At each threshold it counts once: when its
probability first reaches that threshold.
"""

from typing import NamedTuple

import numpy as np

from flowgauge.eval.metrics.sweep import CONNECTIONS, INCIDENTS, SHAPE, step_of
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.sensors import Slice
from flowgauge.service.state.documents.thresholds import MOST_NEAR_FINDINGS, NearFinding

_MOST_SUBJECTS = 20_000  # one that is forgotten counts anew
_MOST_VERDICTS = 5000


class Reached(NamedTuple):
    """The highest steps of the grid that a subject has reached; -1 for none."""

    any_priority: int = -1
    above_low: int = -1
    until: float = 0  # seconds since 1970; a later finding begins a new incident


class FindingHistory(Packable):
    """What a run remembers of its findings."""

    subjects: dict[str, Reached] = {}  # by key, the longest silent first
    verdicts: dict[str, tuple[float, bool]] = {}  # probability and is_attack, by incident

    def add(self, finding: Finding, threshold: float, minute: Slice, hour: Slice) -> None:
        """Count a finding, whether or not it reached the threshold."""
        before = self.subjects.pop(finding.key, Reached())
        if finding.time > before.until:
            before = Reached()
        step = int(step_of(np.array(finding.probability)))
        after = self.subjects[finding.key] = Reached(
            max(before.any_priority, step),
            before.above_low if finding.priority == "low" else max(before.above_low, step),
            finding.time + finding.quiet_s,
        )
        if len(self.subjects) > _MOST_SUBJECTS:
            del self.subjects[next(iter(self.subjects))]
        for piece in (minute, hour):
            _count(piece, CONNECTIONS, before.any_priority, after.any_priority)
            _count(piece, INCIDENTS, before.above_low, after.above_low)
        # One that has just risen is noted too, so that it replaces what earlier hours say of it.
        has_risen = 0 <= before.any_priority < step_of(np.array(threshold))
        is_noise = finding.direction == "inbound" and finding.activity == "scan"
        if (finding.probability < threshold or has_risen) and not is_noise:
            _note(hour.near_findings, finding)

    def note_verdict(self, incident: str, probability: float, label: str) -> None:
        """Remember a verdict on a finding's incident. An empty label withdraws it."""
        self.verdicts.pop(incident, None)
        if label:
            self.verdicts[incident] = probability, label != NORMAL
        if len(self.verdicts) > _MOST_VERDICTS:
            del self.verdicts[next(iter(self.verdicts))]


def _count(piece: Slice, row: int, before: int, after: int) -> None:
    """Totals are summed from a step up, so this adds one at the steps that are newly reached."""
    if after == before:
        return
    if piece.findings is None:
        piece.findings = np.zeros(SHAPE, np.int64)
    piece.findings[row, after] += 1
    if before >= 0:
        piece.findings[row, before] -= 1


def _note(near: dict[str, NearFinding], finding: Finding) -> None:
    near[finding.key] = NearFinding(
        probability=finding.probability,
        priority=finding.priority,
        activity=finding.activity,
        host=finding.example.host,
        summary=finding.summary,
    )
    if len(near) > MOST_NEAR_FINDINGS:
        del near[min(near, key=lambda key: near[key].probability)]
