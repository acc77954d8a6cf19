"""Keeps a run's incidents. It is pure: however the input is cut, it gives the same."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, Self

import numpy as np

from flowgauge.eval.metrics.hosts import HostQuality
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import NAME, SOURCE_ID
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.home import Sides
from flowgauge.service.detector.incidents.alerts import Alerts
from flowgauge.service.detector.incidents.changes import Alerting, Changes, Counts, Rules
from flowgauge.service.detector.incidents.evaluation import IncidentEvaluator
from flowgauge.service.detector.incidents.findings import FindingPlaces
from flowgauge.service.detector.incidents.grouping import assign
from flowgauge.service.detector.incidents.held import HeldAlerts, lines_of
from flowgauge.service.detector.incidents.lines import AlertLines, FindingLine, Lines
from flowgauge.service.detector.incidents.open_incident import OpenIncident
from flowgauge.service.detector.incidents.tables import MINUTE_MS, Tables, new_tables
from flowgauge.service.detector.scored import Output

_FIRST_FOR_CONTEXT = 20  # alerts whose names and source ids an incident may show
_REMEMBERED_CLOSINGS = 1000


class Incidents(Stored):
    """Give it every batch, with the classifier's output and the behaviour detector's findings."""

    counts: Counts
    _tables: Tables
    _open: dict[int, OpenIncident]
    _findings: FindingPlaces
    _closed: dict[str, int]
    _evaluator: IncidentEvaluator | None
    _now_ms: int

    def __init__(self) -> None:
        self.counts = Counts()
        self._tables, self._held = new_tables(), HeldAlerts()
        self._open = {}
        self._findings = FindingPlaces()
        self._closed = {}  # by subject
        self._evaluator = None  # from the first label on
        self._now_ms = 0

    @property
    def is_holding(self) -> bool:
        """Whether some alerts have yet to be counted in a line."""
        return bool(len(self._held.lines))

    @property
    def last_number(self) -> int:
        """That of the latest incident to be opened."""
        return int(self._tables.counters[0])

    def observe(
        self,
        output: Output,
        sides: Sides,
        findings: Sequence[Finding],
        elapsed_ms: Array,
        alerting: Alerting,
    ) -> Changes:
        """`elapsed_ms` is each row's time on a clock that never steps back."""
        before_ms, changes = self._now_ms, Changes()
        alerts = self._unsuppressed(
            Alerts.of(output.rows, output.raises, sides, elapsed_ms), alerting.rules
        )
        placed, done = [], 0
        for finding in self._raised_findings(findings, alerting):
            until = int(np.searchsorted(alerts.rows["row"], finding.row))
            self._assign(alerts.rows[done:until])
            at_ms, done = int(elapsed_ms[finding.row - 1]) if finding.row else before_ms, until
            placed += self._place(finding, at_ms, alerting, changes)
        self._assign(alerts.rows[done:])
        lines = self._count(alerts, alerting, changes) if len(alerts.rows) else AlertLines()
        self._now_ms = int(elapsed_ms[-1]) if len(elapsed_ms) else before_ms
        overdue = self._held.release(self._open, math.inf if alerting.every_alert else self._now_ms)
        changes.lines = Lines(AlertLines.concat([overdue, lines]), placed)
        if output.rows.records.is_labelled.any():
            self._evaluator = self._evaluator or IncidentEvaluator()
            self._evaluator.add_records(output.rows.records, sides, elapsed_ms, alerts.rows)
        self._evaluate(findings, changes, output.rows.records.keys["completed"])
        if self._now_ms // MINUTE_MS > before_ms // MINUTE_MS:
            changes.ended = self._forget_ended()
        return changes

    def flush(self, findings: Sequence[Finding], alerting: Alerting) -> Changes:
        """At the input's end or a pause: take any last findings, and release what is held."""
        changes, heard = Changes(), self._raised_findings(findings, alerting)
        lasts = (replace(finding, row=0) for finding in heard)
        placed = [line for f in lasts for line in self._place(f, self._now_ms, alerting, changes)]
        changes.lines = Lines(self._held.release(self._open, math.inf), placed)
        self._evaluate(findings, changes, np.empty(0))
        return changes

    def host_quality(self) -> HostQuality | None:
        """What labels say of the incidents; None without any."""
        return self._evaluator.quality(self._now_ms) if self._evaluator else None

    def evaluation(self, hosts: HostQuality | None) -> dict[str, Any]:
        """As a member of a run's figures, given its `host_quality`; empty without labels."""
        if not (self._evaluator and hosts and hosts.basis == "labels"):
            return {}
        return {"by_incident": self._evaluator.figures(hosts)}

    def close(self, number: int) -> None:
        """If its subject acts again, that is a new incident, which says that it follows this."""
        if number in self._open_numbers():
            incidents = self._tables.incidents
            incidents["ends_ms"][incidents["number"] == number] = 0
            self._closed[self._open[number].subject] = number
            self._closed = dict(list(self._closed.items())[-_REMEMBERED_CLOSINGS:])

    def open_ones(self) -> list[OpenIncident]:
        """Those that a further alert or finding could still join."""
        return [self._open[number] for number in sorted(self._open_numbers())]

    def remembered(self) -> list[OpenIncident]:
        """All that have not been given as ended."""
        return list(self._open.values())

    def state(self) -> Any:
        """As plain values and arrays, for a snapshot."""
        return super().state() | {"held": self._held.lines.state() if self.is_holding else None}

    def restore(self, state: Any) -> None:
        """From a `state`."""
        super().restore(state)
        self._held = HeldAlerts(state["held"] and AlertLines.restored(state["held"]))

    @classmethod
    def from_version2(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """An incident was a case or a group, and the reason for its priority a ground."""
        for incident in stored["cases"]:
            incident["reason"] = incident.pop("ground")
        stored["tables"]["incidents"] = stored["tables"].pop("groups")
        return stored | {"open": {incident["number"]: incident for incident in stored["cases"]}}

    @classmethod
    def continuing(cls, counts: Counts, last_number: int) -> Self:
        """With nothing open, after incidents that were kept some other way."""
        incidents = cls()
        incidents.counts, incidents._tables.counters[0] = counts, last_number
        return incidents

    def _unsuppressed(self, alerts: Alerts, rules: Rules | None) -> Alerts:
        if not rules or not len(alerts.rows) or (heard := rules.heard(alerts)).all():
            return alerts
        self.counts.suppressed_alerts += int(np.count_nonzero(~heard))
        return replace(alerts, rows=alerts.rows[heard])

    def _raised_findings(self, findings: Sequence[Finding], alerting: Alerting) -> list[Finding]:
        likely = [
            finding for finding in findings if finding.probability >= alerting.finding_threshold
        ]
        if not alerting.rules or not likely:
            return likely
        heard = list(compress(likely, alerting.rules.heard_findings(likely)))
        self.counts.suppressed_findings += len(likely) - len(heard)
        return heard

    def _assign(self, rows: Array) -> None:
        if len(rows):
            assign(self._tables, rows, bool(self._findings.latest))

    def _place(
        self, finding: Finding, at_ms: int, alerting: Alerting, changes: Changes
    ) -> list[FindingLine]:
        if not (placed := self._findings.place(self._tables, finding, at_ms)):
            return []
        number, is_fold = placed
        incident = self._about_to_change(number, changes)
        incident.is_fold = is_fold
        incident.add_finding(finding)
        self._has_changed(incident)
        self.counts.findings += 1
        return [FindingLine(finding, number, alerting.finding_threshold, at_ms)]

    def _count(self, alerts: Alerts, alerting: Alerting, changes: Changes) -> AlertLines:
        changes.alerts, rows, positions = alerts, alerts.rows, alerts.by_incident()
        for number, own in positions.items():
            incident, part = self._about_to_change(number, changes), alerts.of_incident(own)
            incident.add_alerts(part, alerts.activities)
            self._has_changed(incident)
            if part.base is None:
                rows["is_news"][own] = part["is_news"]
        for code, count in enumerate(np.bincount(rows["activity"]).tolist()):
            if count:
                self.counts.alerts[alerts.activities[code]] += count
        self._add_context(alerts)
        if alerting.every_alert:
            return lines_of(alerts, np.arange(len(rows)), alerting.threshold)
        return self._held.back_off(alerts, positions, self._open, alerting.threshold)

    def _add_context(self, alerts: Alerts) -> None:
        early, records = alerts.rows[alerts.rows["rank"] < _FIRST_FOR_CONTEXT], alerts.batch.records
        if len(early) and records.metadata is not None:
            texts = (
                records.text(name).take(early["row"]).to_pylist() for name in (NAME, SOURCE_ID)
            )
            for number, name, source_id in zip(early["incident"].tolist(), *texts, strict=True):
                self._open[number].add_context(name, source_id)

    def _evaluate(self, findings: Sequence[Finding], changes: Changes, completed: Array) -> None:
        if self._evaluator:
            self._evaluator.add_incidents(findings, changes, completed)

    def _about_to_change(self, number: int, changes: Changes) -> OpenIncident:
        if incident := self._open.get(number):
            self.counts.incidents[incident.priority] -= 1
        else:
            incident = self._open[number] = OpenIncident(number)
        changes.changed[number] = incident
        return incident

    def _has_changed(self, incident: OpenIncident) -> None:
        self.counts.incidents[incident.priority] += 1
        if self._closed and self._closed.get(incident.subject, incident.number) < incident.number:
            incident.follows = self._closed.pop(incident.subject)

    def _open_numbers(self) -> set[int]:
        incidents = self._tables.incidents
        return set(incidents["number"][incidents["ends_ms"] > self._now_ms].tolist())

    def _forget_ended(self) -> list[OpenIncident]:
        over = sorted(self._open.keys() - self._open_numbers())
        return [self._open.pop(n) for n in over if not self._open[n].backoff.waiting]
