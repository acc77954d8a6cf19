"""When incidents left `low`, and how high a finding threshold they would have withstood."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.incidents.changes import Changes
from flowgauge.service.detector.incidents.urgency import RANKS


class Escalation(NamedTuple):
    """The default is that of an incident which has stayed low."""

    strength: float = 0  # the highest finding threshold at which it is above low; 1 by its alerts
    time: float = math.inf  # when it first was, in seconds since 1970

    @classmethod
    def by(cls, finding: Finding) -> "Escalation":
        """What this finding does for its incident."""
        return cls() if finding.priority == "low" else cls(finding.probability, finding.time)

    def joined(self, other: "Escalation") -> "Escalation":
        """Of an incident that has had both."""
        return Escalation(max(self.strength, other.strength), min(self.time, other.time))


def escalations(changes: Changes, completed: Array) -> Iterator[tuple[int, Escalation]]:
    """With each incident's number. `completed` has the times of the batch's records."""
    for finding, number, *_ in changes.lines.findings:
        yield number, Escalation.by(finding)
    if changes.alerts:
        alerts = changes.alerts.rows
        urgent = np.flatnonzero(np.take(RANKS, alerts["reason"]))
        numbers, firsts = np.unique(alerts["incident"][urgent], return_index=True)
        times = np.nan_to_num(completed[alerts["row"][urgent[firsts]]])
        for number, time in zip(numbers.tolist(), times.tolist(), strict=True):
            yield number, Escalation(1, time)
