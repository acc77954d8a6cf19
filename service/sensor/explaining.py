"""Resolves the incidents that verdicts on others explain, and opens them again if that ends."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.detector.behaviour.finding import Example
from flowgauge.service.detector.detections.findings import probability_of
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.state.documents.incidents import EXPLAINED, Silence
from flowgauge.service.state.messages.learning import Candidate, Review
from flowgauge.service.state.outbox import Outbox


def review(sensor: Sensor, command: Review, out: Outbox) -> None:
    """An incident is explained if none of it would be raised now, and that is due to verdicts."""

    def is_normal(subject: str | None) -> bool:
        verdict = sensor.verdicts.find(subject or "")
        return bool(verdict and verdict.label == NORMAL)

    cause = command.subject if is_normal(command.subject) else ""
    for one, is_explained in zip(command.candidates, _explained(sensor, command), strict=True):
        key = {"sensor": sensor.name, "id": one.incident, "time": sensor.now}
        if is_explained and not is_normal(one.explained_by):
            out.put(Silence.model_validate(key | {"rule": EXPLAINED + cause}))
            for run in sensor.runs.values():
                run.incidents.close(one.incident)
        elif not is_explained and one.explained_by is not None:
            rule = one.rule if one.rule in sensor.silencer.rules else None
            out.put(Silence.model_validate(key | {"rule": rule}))


def _explained(sensor: Sensor, command: Review) -> Array:
    counts = [one.connections for one in command.candidates]
    owners = np.repeat(np.arange(len(counts)), counts)

    def alerts_by(pipeline: Pipeline) -> Array:
        raised = pipeline.probabilities(command.records) >= sensor.thresholds.current.threshold
        return np.bincount(owners[raised], minlength=len(counts)) > 0

    is_raised, is_taught = np.transpose([_finding(sensor, one) for one in command.candidates])
    if len(owners):
        is_raised |= alerts_by(sensor.new_pipeline(Settings()))
        if not is_raised.all():
            is_taught |= alerts_by(sensor.untaught_pipeline())
    return np.asarray(is_taught & ~is_raised)


def _finding(sensor: Sensor, candidate: Candidate) -> tuple[bool, bool]:
    """Whether it would be raised, and whether a verdict on its host or peer lowers it."""
    if not candidate.example:
        return False, False
    example, learner = Example(**candidate.example.model_dump()), sensor.findings
    threshold = sensor.thresholds.in_force("findings").threshold
    return probability_of(example, learner) >= threshold, learner.verdict_shift(example) < 0
