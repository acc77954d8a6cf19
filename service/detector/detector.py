"""The one step from records to incidents, for files, sensors and evaluations alike."""

import heapq
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.classifier.scoring import Score
from flowgauge.service.detector.clock import RunClock, Times
from flowgauge.service.detector.detections.detections import Detections
from flowgauge.service.detector.home import Sides
from flowgauge.service.detector.incidents.changes import Alerting, Changes
from flowgauge.service.detector.incidents.incidents import Incidents
from flowgauge.service.detector.pipeline import Pipeline
from flowgauge.service.detector.scored import Output, Scored

NOTHING_SCORED = Scored(Records.blank(0), Score.zeros(0), ())
_WORTH_A_THREAD = 2000  # records


@dataclass(frozen=True)
class Step:
    """All that the detector made of one batch. Outputs and evaluators read nothing else."""

    records: Records  # as they came, with their DNS queries and events
    output: Output  # the classifier's scores and alerts
    sides: Sides
    times: Times
    findings: Sequence[Finding]  # also those below the threshold, and the suppressed
    incidents: Changes


@dataclass(frozen=True)
class Detector:
    """Takes batches through its parts, which hold all the state."""

    pipeline: Pipeline
    behaviour: Behaviour
    incidents: Incidents = field(default_factory=Incidents)
    clock: RunClock = field(default_factory=RunClock)
    detections: Detections = field(default_factory=Detections)

    def take(self, records: Records, alerting: Alerting, learner: FindingLearner) -> Step:
        """The next batch. One without records may still have DNS queries or events."""
        self.pipeline.threshold = alerting.threshold
        times = self.clock.advance(records.keys["completed"])
        if len(records) < _WORTH_A_THREAD:
            output, (findings, sides) = self.pipeline.process(records), self._find(records, learner)
        else:
            with ThreadPoolExecutor(1, "behaviour") as thread:
                found = thread.submit(self._find, records, learner)
                output, (findings, sides) = self.pipeline.process(records), found.result()
        changes = self.incidents.observe(output, sides, findings, times.elapsed, alerting)
        return Step(records, output, sides, times, findings, changes)

    def review(self, alerting: Alerting, learner: FindingLearner) -> Step:
        """At a feed's pause: judge once more with all that is known, and release held lines."""
        lasts = [self.behaviour.finish(learner), self.detections.finish(learner)]
        return self.report(_in_order(lasts), alerting)

    def finish(self, alerting: Alerting, learner: FindingLearner) -> Step:
        """At the input's end: learn the labels that are still awaited, and `review`."""
        self.pipeline.finish()
        return self.review(alerting, learner)

    def report(self, findings: Sequence[Finding], alerting: Alerting) -> Step:
        """Findings that no batch gave, such as those from stored history."""
        none = np.zeros(0, bool)
        return Step(
            NOTHING_SCORED.records,
            Output(NOTHING_SCORED, none),
            Sides(none, none),
            self.clock.advance(np.zeros(0)),
            findings,
            self.incidents.flush(findings, alerting),
        )

    def _find(self, records: Records, learner: FindingLearner) -> tuple[list[Finding], Sides]:
        findings, sides = self.behaviour.observe(records, learner)
        matched = self.detections.observe(records, self.behaviour.home, learner)
        return _in_order([findings, matched]), sides


def _in_order(each_in_order: Iterable[Sequence[Finding]]) -> list[Finding]:
    return list(heapq.merge(*each_in_order, key=attrgetter("row", "time")))
