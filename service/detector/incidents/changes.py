"""What `Incidents` is given with a batch, and what it gives back."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.incidents.alerts import Alerts
from flowgauge.service.detector.incidents.lines import AlertLines, Lines
from flowgauge.service.detector.incidents.open_incident import OpenIncident
from flowgauge.service.detector.scored import Scored
from flowgauge.service.state.priorities import PRIORITIES

_KEPT_A_DOUBLING = 32


class Rules(Protocol):
    """What silences alerts and findings."""

    def heard(self, alerts: Alerts) -> Array:
        """Marks the alerts that no rule silences."""

    def heard_findings(self, findings: Sequence[Finding]) -> Array:
        """Marks the findings that no rule silences."""


class Alerting(NamedTuple):
    """The thresholds and rules that are in force for a batch."""

    threshold: float
    finding_threshold: float
    every_alert: bool = False  # a line for each, with no back-off
    rules: Rules | None = None


@dataclass
class Changes:
    """What one batch did to the incidents."""

    lines: Lines = field(default_factory=lambda: Lines(AlertLines()))
    changed: dict[int, OpenIncident] = field(default_factory=dict)
    ended: list[OpenIncident] = field(default_factory=list)
    alerts: Alerts | None = None  # those that were heard

    def samples(self) -> tuple[Scored, Array] | None:
        """Alerts to keep, and their incidents: each one's first 64, and then ever fewer."""
        if not self.alerts:
            return None
        ranks = self.alerts.rows["rank"]
        strides = 2 ** np.log2(np.maximum(ranks // _KEPT_A_DOUBLING, 1)).astype(np.int64)
        if not len(kept := np.flatnonzero(ranks % strides == 0)):
            return None
        return self.alerts.connections(kept), self.alerts.rows["incident"][kept]


@dataclass
class Counts:
    """Over the whole run."""

    alerts: Counter[str] = field(default_factory=Counter)  # by activity
    findings: int = 0
    suppressed_alerts: int = 0
    suppressed_findings: int = 0
    incidents: Counter[str] = field(default_factory=Counter)  # by their latest priority

    def figures(self) -> dict[str, Any]:
        """As a run's summary has them."""
        return {
            "alerts": self.alerts.total(),
            "alerts_by_activity": dict(sorted(self.alerts.items(), key=lambda a: (-a[1], a[0]))),
            "suppressed": self.suppressed_alerts,
            "findings": self.findings,
            "suppressed_findings": self.suppressed_findings,
            "incidents": self.incidents.total(),
            "incidents_by_priority": {name: self.incidents[name] for name in PRIORITIES[::-1]},
        }
