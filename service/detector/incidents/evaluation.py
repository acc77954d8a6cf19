"""Measures labelled traffic by incident and by host, as an analyst would count."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

import numpy as np

from flowgauge.eval.metrics.dataset import defined
from flowgauge.eval.metrics.hosts import HostQuality, Judged, KnownAttack, host_quality
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.home import Sides
from flowgauge.service.detector.host_days import HostDays
from flowgauge.service.detector.incidents.alerts import INTERNAL, OUTBOUND
from flowgauge.service.detector.incidents.changes import Changes
from flowgauge.service.detector.incidents.escalations import Escalation, escalations
from flowgauge.service.detector.incidents.findings import target_of
from flowgauge.service.detector.incidents.truth import OUTSIDE, Truth, host_ids, subject_id
from flowgauge.service.state.priorities import Priority

_MOST_INCIDENTS = 50_000


@dataclass
class _Reported:
    """An incident, as far as labels bear on it. Times are seconds since 1970."""

    is_above_low: bool = False
    suspect: int = OUTSIDE
    has_normal_alert: bool = False
    alerted: dict[int, float] = field(default_factory=dict)  # when first, by attack
    subjects: dict[int, float] = field(default_factory=dict)  # of its findings, and when first
    last_found: float = -math.inf
    is_high: bool = False
    escalation: Escalation = field(default_factory=Escalation)
    activity: str = ""  # of its latest finding
    probability: float | None = None  # its findings' highest

    @property
    def priority(self) -> Priority:
        return "high" if self.is_high else "medium" if self.is_above_low else "low"

    def add(self, finding: Finding) -> None:
        self.subjects.setdefault(subject_id(finding.src, target_of(finding)), finding.time)
        self.last_found, self.activity = finding.time, finding.activity
        self.probability = max(self.probability or 0, finding.probability)
        if finding.direction != "inbound":
            self.suspect = subject_id(finding.src)


class IncidentEvaluator(Stored):
    """An incident is true if one of its alerts, or its finding's pair of hosts, is an attack."""

    _truth: Truth
    _incidents: dict[int, _Reported]
    _unraised: dict[str, _Reported]  # by key: findings that a lower threshold would have raised
    _raised_keys: dict[str, None]
    _host_days: HostDays

    def __init__(self) -> None:
        self._truth, self._incidents, self._host_days = Truth(), {}, HostDays()
        self._unraised, self._raised_keys = {}, {}

    def add_records(self, records: Records, sides: Sides, elapsed_ms: Array, alerts: Array) -> None:
        """A batch that has labels, and its alerts once they have been grouped."""
        self._host_days.add(records.keys, sides.src_is_home & records.is_labelled, elapsed_ms)
        attacks = self._truth.add(records, sides.src_is_home, elapsed_ms)[alerts["row"]]
        is_normal = (records.is_labelled & ~records.is_attack)[alerts["row"]]
        judged = np.flatnonzero((attacks >= 0) | is_normal)
        distinct = np.unique(alerts["incident"][judged] << 20 | attacks[judged] + 1, True)[1]
        firsts = judged[np.sort(distinct)]
        chosen, times = alerts[firsts], records.keys["completed"][alerts["row"][firsts]].tolist()
        is_home = np.isin(chosen["direction"], (OUTBOUND, INTERNAL))
        suspects = (host_ids(chosen["src_high"], chosen["src_low"]) * is_home).tolist()
        columns = chosen["incident"].tolist(), attacks[firsts].tolist(), times, suspects
        for number, attack, time, suspect in zip(*columns, strict=True):
            if incident := self._incident(number):
                incident.suspect = incident.suspect or suspect
                incident.has_normal_alert |= attack < 0
                if attack >= 0:
                    incident.alerted.setdefault(attack, time)

    def add_incidents(
        self, findings: Sequence[Finding], changes: Changes, completed: Array
    ) -> None:
        """After the batch's records, with all its findings. Their labels may come only later."""
        numbers = {(f.key, f.time): number for f, number, *_ in changes.lines.findings}
        for finding in findings:
            if number := numbers.get((finding.key, finding.time)):
                self._add_raised(finding, number)
            elif finding.key not in self._raised_keys:
                self._add_unraised(finding)
        for number, escalation in escalations(changes, completed):
            if incident := self._incident(number):
                incident.escalation = incident.escalation.joined(escalation)
        for number, changed in changes.changed.items():
            if incident := self._incidents.get(number):
                incident.is_above_low = changed.priority != "low"
                incident.is_high = changed.priority == "high"

    def quality(self, elapsed_ms: int) -> HostQuality | None:
        """None unless some connections had labels, addresses and times."""
        if not self._truth.attacks and not self._truth.subjects:
            return None
        attacks = [KnownAttack(a.label, a.attacker, a.began) for a in self._truth.attacks]
        judged = [
            *(self._judged(one, one.priority) for one in self._incidents.values()),
            *(self._judged(one, None) for one in self._unraised.values()),
        ]
        exposure = self._host_days.exposure(elapsed_ms)
        return host_quality("labels", attacks, list(filter(None, judged)), exposure)

    def figures(self, hosts: HostQuality) -> dict[str, Any]:
        """Beside its `quality`: here incidents of low priority catch attacks too."""
        truth, caught = self._truth, dict[int, float]()
        for incident in self._incidents.values():
            for attack, time in self._detections(incident).items():
                caught[attack] = min(time, caught.get(attack, math.inf))
        delays = [time - truth.attacks[attack].began for attack, time in caught.items()]
        delay = round(max(median(delays), 0), 3) if delays else None
        figures = {
            "attacks": _outcomes(len(caught), len(truth.attacks), delay),
            "hosts": _outcomes(hosts.caught, hosts.compromised, hosts.median_seconds_to_detect)
            | {"false": hosts.accused},
            "true_incidents": sum(one.true for one in hosts.by_priority.values()),
            "false_incidents": sum(one.false for one in hosts.by_priority.values()),
            "false_above_low": hosts.false_incidents,
            "false_above_low_a_day": hosts.false_incidents_a_day,
            "is_whole": truth.is_whole and len(self._incidents) < _MOST_INCIDENTS,
        }
        return dict(defined(figures))

    def _add_raised(self, finding: Finding, number: int) -> None:
        self._unraised.pop(finding.key, None)
        if len(self._raised_keys) < _MOST_INCIDENTS:
            self._raised_keys[finding.key] = None
        if incident := self._incident(number):
            incident.add(finding)

    def _add_unraised(self, finding: Finding) -> None:
        if finding.key in self._unraised or len(self._unraised) < _MOST_INCIDENTS:
            would_be = self._unraised.setdefault(finding.key, _Reported())
            would_be.add(finding)
            would_be.escalation = would_be.escalation.joined(Escalation.by(finding))

    def _incident(self, number: int) -> _Reported | None:
        if number not in self._incidents and len(self._incidents) < _MOST_INCIDENTS:
            self._incidents[number] = _Reported()
        return self._incidents.get(number)

    def _judged(self, one: _Reported, priority: Priority | None) -> Judged | None:
        """None if none of its traffic had a label."""
        catches, (strength, raised_at) = self._detections(one), one.escalation
        if not (
            catches or one.has_normal_alert or any(s in self._truth.subjects for s in one.subjects)
        ):
            return None
        if math.isfinite(raised_at):
            catches = {attack: max(time, raised_at) for attack, time in catches.items()}
        elif one.is_above_low:  # format version 2 did not note why
            strength = 1
        return Judged(
            priority, strength * (priority != "low"), one.probability, one.suspect, catches
        )

    def _detections(self, incident: _Reported) -> dict[int, float]:
        """When it first reported each attack."""
        times, attacks = dict(incident.alerted), self._truth.attacks
        for subject, time in incident.subjects.items():
            begun = [
                n
                for n in self._truth.subjects.get(subject, ())
                if attacks[n].began <= incident.last_found
            ]
            # One host may make several attacks, of which a finding is about one.
            named = [n for n in begun if incident.activity in attacks[n].label]
            for number in named or begun:
                times[number] = min(time, times.get(number, math.inf))
        return times


def _outcomes(caught: int, total: int, delay_s: float | None) -> dict[str, Any]:
    return {"caught": caught, "missed": total - caught, "median_seconds_to_detect": delay_s}
