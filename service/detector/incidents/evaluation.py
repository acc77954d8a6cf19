"""Measures labelled traffic by incident and by host, as an analyst would count."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.service.detector.home import Sides
from flowgauge.service.detector.incidents.alerts import INTERNAL, OUTBOUND
from flowgauge.service.detector.incidents.findings import target_of
from flowgauge.service.detector.incidents.lines import FindingLine
from flowgauge.service.detector.incidents.open_incident import OpenIncident
from flowgauge.service.detector.incidents.tables import DAY_MS
from flowgauge.service.detector.incidents.truth import OUTSIDE, Truth, host_ids, subject_id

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


class IncidentEvaluator(Stored):
    """An incident is true if one of its alerts, or its finding's pair of hosts, is an attack."""

    _truth: Truth
    _incidents: dict[int, _Reported]

    def __init__(self) -> None:
        self._truth, self._incidents = Truth(), {}

    def add_records(self, records: Records, sides: Sides, elapsed_ms: Array, alerts: Array) -> None:
        """A batch that has labels, and its alerts once they have been grouped."""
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
        self, findings: Sequence[FindingLine], changed: Iterable[OpenIncident]
    ) -> None:
        """After the batch's records. A finding's labels may come only with later ones."""
        for finding, number, *_ in findings:
            if incident := self._incident(number):
                incident.subjects.setdefault(
                    subject_id(finding.src, target_of(finding)), finding.time
                )
                incident.last_found = finding.time
                if finding.direction != "inbound":
                    incident.suspect = subject_id(finding.src)
        for one in changed:
            if one.number in self._incidents:
                self._incidents[one.number].is_above_low = one.priority != "low"

    def figures(self, elapsed_ms: int) -> dict[str, Any] | None:
        """None unless some connections had labels, addresses and times."""
        truth = self._truth
        if not truth.attacks and not truth.subjects:
            return None
        caught: dict[int, float] = {}
        raised: dict[int, float] = {}  # as `caught`, by incidents above low
        true, false = 0, []
        for incident in self._incidents.values():
            detections = list(self._detections(incident))
            for attack, time in detections:
                for times in (caught, raised) if incident.is_above_low else (caught,):
                    times[attack] = min(time, times.get(attack, math.inf))
            true += bool(detections)
            if not detections and self._is_normal(incident):
                false.append(incident)
        loud = [incident for incident in false if incident.is_above_low]
        delays = [time - truth.attacks[attack].began for attack, time in caught.items()]
        return {
            "attacks": _outcomes(len(truth.attacks), delays),
            "hosts": self._of_hosts(raised, loud),
            "true_incidents": true,
            "false_incidents": len(false),
            "false_above_low": len(loud),
            **({"false_above_low_a_day": len(loud) * DAY_MS / elapsed_ms} if elapsed_ms else {}),
            "is_whole": truth.is_whole and len(self._incidents) < _MOST_INCIDENTS,
        }

    def _incident(self, number: int) -> _Reported | None:
        if number not in self._incidents and len(self._incidents) < _MOST_INCIDENTS:
            self._incidents[number] = _Reported()
        return self._incidents.get(number)

    def _detections(self, incident: _Reported) -> Iterator[tuple[int, float]]:
        yield from incident.alerted.items()
        for subject, time in incident.subjects.items():
            for attack in self._truth.subjects.get(subject, ()):
                if self._truth.attacks[attack].began <= incident.last_found:
                    yield attack, time

    def _is_normal(self, incident: _Reported) -> bool:
        return incident.has_normal_alert or any(
            s in self._truth.subjects for s in incident.subjects
        )

    def _of_hosts(self, raised: dict[int, float], false: list[_Reported]) -> dict[str, Any]:
        began: dict[int, float] = {}
        found: dict[int, float] = {}
        for number, attack in enumerate(self._truth.attacks):
            if (host := attack.attacker) != OUTSIDE:
                began[host] = min(attack.began, began.get(host, math.inf))
                if number in raised:
                    found[host] = min(raised[number], found.get(host, math.inf))
        accused = {incident.suspect for incident in false} - {OUTSIDE, *began}
        delays = [time - began[host] for host, time in found.items()]
        return _outcomes(len(began), delays) | {"false": len(accused)}


def _outcomes(total: int, delays_s: list[float]) -> dict[str, Any]:
    counts = {"caught": len(delays_s), "missed": total - len(delays_s)}
    if not delays_s:
        return counts
    return counts | {"median_seconds_to_detect": round(max(median(delays_s), 0), 3)}
