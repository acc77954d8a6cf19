"""What a tuning would make of incidents that have been raised before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, cast

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import NAME, Records
from flowgauge.service.detector.behaviour.finding import Example
from flowgauge.service.detector.classifier.river_model import RiverSource
from flowgauge.service.detector.classifier.scoring import Score
from flowgauge.service.detector.detections.findings import probability_of
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.detector.scored import Scored
from flowgauge.service.detector.suppressing import Subjects, matches, of_findings, of_kept
from flowgauge.service.state.documents.incidents import Incident
from flowgauge.service.state.documents.learning import Outline, Verdict
from flowgauge.service.store.explained import kept_of
from flowgauge.service.store.incidents import incidents_called
from flowgauge.service.store.store import Store
from flowgauge.service.store.verdicts import outline_of
from flowgauge.service.tuning.tuned import Tuned

_CONNECTIONS = 32  # of each incident


class Past(NamedTuple):
    """One incident."""

    id: str
    summary: str
    outline: Outline
    example: Example | None


class Fate(NamedTuple):
    """Of one incident."""

    probability: float  # of its finding; 0 without one
    has_finding: bool  # that is raised and heard
    alerts: int  # among those that were kept
    silenced_by: str | None  # a rule that hides some of it

    @property
    def is_raised(self) -> bool:
        """Whether it would be an incident."""
        return self.has_finding or self.alerts > 0


@dataclass(frozen=True)
class Sample:
    """Incidents, with some of the alerts of each."""

    incidents: list[Past]
    records: Records
    alerts: Subjects  # the same records, as rules see them
    owners: Array  # for each record, the position of its incident

    @classmethod
    def of_incidents(cls, store: Store, incidents: Sequence[Incident]) -> Self:
        """Those that are stored."""
        kept, counts = kept_of(store, [incident.id for incident in incidents], _CONNECTIONS)
        return cls._of(list(map(_past, incidents)), kept, counts)

    @classmethod
    def of_verdicts(cls, store: Store, verdicts: Sequence[Verdict]) -> list[Self]:
        """Their incidents: those that are stored, and those that only the verdict still has."""
        stored = incidents_called(store, [verdict.id for verdict in verdicts])
        whole = cls.of_incidents(store, stored)
        has_alerts = set(whole.owners.tolist())
        is_whole = [at in has_alerts or not i.alerts for at, i in enumerate(stored)]
        if not all(is_whole):
            stored = [incident for incident, it_is in zip(stored, is_whole, strict=True) if it_is]
            whole = cls.of_incidents(store, stored)
        known = {incident.id for incident in stored}
        return [whole, cls._remembered([v for v in verdicts if v.id not in known])]

    def fates(self, tuned: Tuned, model: bytes, river: RiverSource | None) -> list[Fate]:
        """Under a tuning, with the file of the model that its verdicts are taught to."""
        count, silenced_by = len(self.incidents), dict[int, str]()
        alerts = np.zeros(0, bool)
        if len(self.records):
            pipeline = Pipeline.of(tuned.verdicts.taught_to(model), Settings(), river)
            alerts = pipeline.probabilities(self.records) >= tuned.thresholds["connections"]
        learner = tuned.verdicts.finding_learner()
        chances = [probability_of(i.example, learner) if i.example else 0 for i in self.incidents]
        findings = np.array(chances) >= tuned.thresholds["findings"]
        findings &= np.array([bool(incident.example) for incident in self.incidents], bool)
        outlines = of_findings(cast(Any, [incident.outline for incident in self.incidents]))
        for active in tuned.rules.values():
            hidden = alerts & matches(active.rule, self.alerts)
            hidden_findings = findings & matches(active.rule, outlines)
            touched = [*self.owners[hidden].tolist(), *np.flatnonzero(hidden_findings).tolist()]
            silenced_by |= dict.fromkeys(touched, active.description)
            alerts, findings = alerts & ~hidden, findings & ~hidden_findings
        counts = np.bincount(self.owners[alerts], minlength=count).tolist()
        return list(
            map(Fate, chances, findings.tolist(), counts, map(silenced_by.get, range(count)))
        )

    @classmethod
    def _remembered(cls, verdicts: Sequence[Verdict]) -> Self:
        """A verdict's records have no names and no activities, so all take its outline's."""
        incidents = [
            Past(v.id, v.description, v.outline or _guessed_outline(v), _example(v))
            for v in verdicts
        ]
        counts = [len(verdict.records) for verdict in verdicts]
        owners = np.repeat(np.arange(len(counts)), np.array(counts, int))
        names = pa.array([incident.outline.name for incident in incidents], pa.string())
        records = Records.concat([v.records for v in verdicts]).with_text(NAME, names.take(owners))
        scores = Score.zeros(len(owners))
        scores["activity"] = owners
        activities = tuple(incident.outline.activity for incident in incidents)
        return cls._of(incidents, Scored(records, scores, activities), counts)

    @classmethod
    def _of(cls, incidents: list[Past], kept: Scored, counts: list[int]) -> Self:
        owners = np.repeat(np.arange(len(counts)), np.array(counts, int))
        return cls(incidents, replace(kept.records, metadata=None), of_kept(kept), owners)


def _past(incident: Incident) -> Past:
    example = Example(**incident.finding.example.model_dump()) if incident.finding else None
    return Past(incident.id, incident.summary, outline_of(incident), example)


def _example(verdict: Verdict) -> Example | None:
    return Example(**verdict.example.model_dump()) if verdict.example else None


def _guessed_outline(verdict: Verdict) -> Outline:
    """Of a verdict from before they kept one."""
    if not (example := verdict.example):
        return Outline(activity="")
    is_address = ":" in example.peer or example.peer.replace(".", "").isdecimal()
    peer = {"dst" if is_address else "name": example.peer or None}
    return Outline.model_validate({"activity": example.pattern, "src": example.host, **peer})
