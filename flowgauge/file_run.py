"""Runs the classifier and the behaviour detector over files, and gathers their incidents."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from flowgauge.eval.metrics.dataset import defined
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.threads import behind
from flowgauge.feature_extractor.base.writers import is_stream, replacing, table_writer
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.context.detections import RuleSet
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.behaviour.context import Context
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.claiming import claims_in, spelt_claims
from flowgauge.service.detector.detector import NOTHING_SCORED, Detector, Step
from flowgauge.service.detector.hosts import Host, rank_hosts
from flowgauge.service.detector.identities import Asset, Site
from flowgauge.service.detector.incidents.changes import Alerting
from flowgauge.service.detector.incidents.description import Description, describe, urgency
from flowgauge.service.detector.incidents.lines import Lines
from flowgauge.service.detector.incidents.membership import Membership
from flowgauge.service.detector.intrusions.run_contacts import RunContacts
from flowgauge.service.detector.intrusions.telling import Intrusions
from flowgauge.service.detector.origins import overlap_warning
from flowgauge.service.detector.pipeline import Pipeline
from flowgauge.service.detector.scored import Scored
from flowgauge.service.detector.sightings import HardwareSighting, merged, sightings_in, spelt
from flowgauge.service.detector.spans import Spans
from flowgauge.service.files.provenance import Provenance
from flowgauge.service.outputs.candidates import candidate_writer
from flowgauge.service.outputs.eve import eve_writer
from flowgauge.service.outputs.exports import EXPORTS
from flowgauge.service.outputs.incident_lines import incident_line
from flowgauge.service.outputs.scores import scores_table
from flowgauge.service.state.names import ExportFormat, IncidentFormat

NO_CONNECTIONS = replace(NOTHING_SCORED, incidents=np.zeros(0, np.int64))
_TOP = 10  # intrusions, incidents and hosts in a summary
_MOST_CLAIMS = 200_000
_OF_A_HOST = ("address", "name", "risk", "priority")
_OF_AN_INCIDENT = ("id", "priority", "summary", "activity", "src", "dst", "port")


class Paths(NamedTuple):
    """Where a run's results go."""

    scores: Path | None = None
    alerts: Path | None = None
    incidents: Path | None = None
    model: Path | None = None
    intrusions: Path | None = None
    candidates: Path | None = None


class Formats(NamedTuple):
    """Of the files that have a choice."""

    incidents: IncidentFormat = "flowgauge"
    intrusions: ExportFormat = "json"


@dataclass(frozen=True)
class Result:
    """A finished run."""

    summary: dict[str, Any]
    incidents: list[Description]  # the most urgent first
    hosts: list[Host]  # the riskiest first
    intrusions: Intrusions


class FileRun:
    """What a sensor does with a replay, without a service around it."""

    def __init__(
        self,
        pipeline: Pipeline,
        home: Sequence[str] = (),
        finding_threshold: float = 0.5,
        every_alert: bool = False,
    ) -> None:
        self.pipeline, self.behaviour = pipeline, Behaviour(home)
        self.detector = Detector(pipeline, self.behaviour)
        self._alerting = Alerting(pipeline.threshold, finding_threshold, every_alert)
        self.learner = FindingLearner()
        self._rule_problems: list[str] = []
        self._ended: list[Description] = []
        self._assets: Sequence[Asset] = ()
        self._sightings = HardwareSighting.zeros(0)
        self._membership = Membership()
        self._claims, self._contacts = Spans(_MOST_CLAIMS), RunContacts()

    def set_context(self, context: Context, assets: Sequence[Asset]) -> None:
        """Roles and indicators to judge by, and the assets whose names the hosts take."""
        self.behaviour.set_context(context)
        self._assets = assets

    def set_rules(self, given: RuleSet) -> None:
        """The user's Sigma rules. They read the assets, so call `set_context` first."""
        self.detector.detections.use(given.rules, self._assets)
        self._rule_problems = list(map(str, given.problems))

    def take(self, records: Records) -> Step:
        """The next batch."""
        return self._noted(self.detector.take(records, self._alerting, self.learner))

    def connections(self, step: Step) -> Scored:
        """Those that finished in it, with their incidents. Call it for every step, or for none."""
        return self._membership.connections(step.output.rows, step.incidents)

    def finish(self) -> Step:
        """The input has ended."""
        return self._noted(self.detector.finish(self._alerting, self.learner))

    def result(self, reading: Reading) -> Result:
        """Call `finish` first."""
        site = Site(self._assets, spelt(self._sightings), spelt_claims(self._claims.table()))
        kept = self.detector.incidents
        incidents = sorted([*self._ended, *map(describe, kept.remembered())], key=urgency)
        hosts = rank_hosts(incidents, {"": self.detector.clock.seconds or 0}, {"": site})
        intrusions = Intrusions(incidents, site, self._contacts)
        home, summary = self.behaviour.home, score_summary(reading, self.pipeline)
        summary |= kept.counts.figures() | kept.evaluation(by_host := kept.host_quality())
        if by_host:
            summary["by_host"] = defined(asdict(by_host))
        if (rules := self.detector.detections).rules:
            summary["detections"] = [use.model_dump() for use in rules.uses()]
        summary |= {
            "finding_threshold": self._alerting.finding_threshold,
            "warnings": [
                *summary["warnings"],
                *home.warnings,
                *self._rule_problems,
                *rules.warnings,
            ],
            "home": home.networks,
            "home_assumed": not home.given,
            "events": summary["events"] | self.behaviour.events | rules.caps_reached,
            "intrusions": len(intrusions),
            "top_intrusions": defined(list(map(asdict, islice(intrusions, _TOP)))),
            "top_incidents": [_briefly(incident, _OF_AN_INCIDENT) for incident in incidents[:_TOP]],
            "top_hosts": [_briefly(vars(host), _OF_A_HOST) for host in hosts[:_TOP]],
        }
        return Result(summary, incidents, hosts, intrusions)

    def _noted(self, step: Step) -> Step:
        self._ended += map(describe, step.incidents.ended)
        if len(seen := sightings_in(step.records, step.sides)):
            self._sightings = merged(np.concatenate([self._sightings, seen]))
        if claims := claims_in(step.records, self.behaviour.home):
            self._claims.add(claims)
        self._contacts.add(step.records, step.sides, self.behaviour.home)
        return step


@contextmanager
def scored_files(
    reading: Reading,
    run: FileRun,
    paths: Paths = Paths(),  # noqa: B008
    on_scored: Callable[[Scored], None] | None = None,
    formats: Formats = Formats(),  # noqa: B008
) -> Iterator[Result]:
    """The files appear only if the run and the caller's block succeed."""
    provenance = Provenance()
    with ExitStack() as outputs:
        write_scores = paths.scores and outputs.enter_context(
            table_writer(paths.scores, scores_table(NO_CONNECTIONS))
        )
        alert_file, incident_file, model_file, intrusion_file, candidate_file = (
            path and outputs.enter_context(replacing(path)) for path in paths[1:]
        )

        if candidate_file:
            run.behaviour.on_candidate = candidate_writer(candidate_file)
        is_watched = bool(paths.alerts and is_stream(paths.alerts))
        write_alerts = alert_file and outputs.enter_context(eve_writer(alert_file, is_watched))

        def write(batch: tuple[Scored | None, Lines]) -> None:
            connections, lines = batch
            if write_scores and connections:
                write_scores(scores_table(connections))
            if write_alerts:
                write_alerts(lines)

        with behind(write) as write_later:
            for records in provenance.watching(reading.read_ahead()):
                step = run.take(records)
                connections = run.connections(step) if write_scores or on_scored else None
                write_later((connections, step.incidents.lines))
                if on_scored and connections:
                    on_scored(connections)
            write_later((None, run.finish().incidents.lines))
        result = run.result(reading)
        if incident_file:
            lines = (incident_line(incident, formats.incidents) for incident in result.incidents)
            incident_file.writelines(f"{line}\n".encode() for line in lines)
        if intrusion_file:
            exported = EXPORTS[formats.intrusions].write(list(result.intrusions))
            intrusion_file.write(exported.encode())
        if model_file:
            run.pipeline.model().save(model_file)
        note_overlap(result.summary, run.pipeline, provenance)
        yield result


def _briefly(fields: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """In a summary, what is unknown is absent."""
    return {name: fields[name] for name in names if fields[name] is not None}


def note_overlap(summary: dict[str, Any], pipeline: Pipeline, provenance: Provenance) -> None:
    """Add to the summary how much of a labelled input the model was trained on."""
    if pipeline.evaluator.run.confusion.total:
        if warning := overlap_warning(provenance.shares(), pipeline):
            summary["warnings"].append(warning)
        if (share := provenance.share_in(pipeline.model().info.trained_on)) is not None:
            summary["overlap"] = {"share": share, "estimated": True}


def score_summary(reading: Reading, pipeline: Pipeline) -> dict[str, Any]:
    """What was read, and what the classifier made of it."""
    learner, evaluator = pipeline.learner, pipeline.evaluator
    summary: dict[str, Any] = asdict(reading.summary) | {
        "warnings": [*reading.summary.warnings, *pipeline.warnings],
        "threshold": pipeline.threshold,
        "alerts": pipeline.alerts.total(),
        "alerts_by_activity": dict(pipeline.alerts.most_common()),
        "labels_asked": pipeline.questions,
        "labels_learned": pipeline.answers,
        "refits_adopted": learner.refits_adopted,
        "refits_refused": learner.refits_refused,
        "drift": learner.drift(),
    }
    if evaluator.run.confusion.total:
        summary |= evaluator.run.figures() | {"window": evaluator.window.figures()}
    return summary
