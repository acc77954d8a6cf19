"""What verdicts and commands about models do to a sensor."""

import hashlib

import numpy as np

from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.detector.classifier.inputs import encode
from flowgauge.service.detector.classifier.memory import LASTING_VERDICT
from flowgauge.service.sensor.models import opened
from flowgauge.service.sensor.run import Run
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.sensor.traffic import checkpoint
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.state.messages.learning import Freeze, Judge, Save, StopShadow, UseModel
from flowgauge.service.state.outbox import Outbox, RefusedError


def judge(sensor: Sensor, command: Judge, out: Outbox) -> None:
    """Only its own run learns from a verdict: a later replay must start without it."""
    if not len(command.records):
        raise RefusedError("a verdict needs a record")
    run = sensor.runs.get(command.run)
    learned = bool(run and _judge(run, command))
    if learned:
        sensor.models.note_learning(sensor.now)
    sensor.totals.verdicts += 1
    sensor.last_label = sensor.now
    moment = float(np.nan_to_num(command.records.keys["completed"].max()))
    facts = {"id": command.subject, "time": sensor.now, "learned": learned, "moment": moment}
    out.put(Verdict.model_validate(vars(command) | facts))


def _judge(run: Run, verdict: Judge) -> bool:
    """Whether the learner took it. However many records it covers, it counts as one label."""
    run.drawn.pop(verdict.subject, None)
    if verdict.chance and verdict.label:
        is_attack = verdict.label != NORMAL
        run.drawn[verdict.subject] = (
            verdict.probability,
            verdict.alert,
            is_attack,
            verdict.chance,
        )
        run.drawn = dict(list(run.drawn.items())[-5000:])
        if run.shadow:
            run.shadow.note(verdict)
    if verdict.label == NORMAL:
        run.incidents.close(verdict.subject)  # so that what follows is looked at afresh
    if run.pipeline.frozen:
        return False
    digest = hashlib.sha256(verdict.subject.encode()).digest()
    number = LASTING_VERDICT + int.from_bytes(digest[:7])
    if verdict.label:
        run.pipeline.teach(number, encode(verdict.records), verdict.label)
    else:
        run.pipeline.learner.withdraw(number)
        run.saved_at = -1
    return True


def freeze(sensor: Sensor, command: Freeze, out: Outbox) -> None:
    sensor.models.frozen = command.frozen
    for run in sensor.runs.values():
        run.pipeline.frozen = command.frozen
    action = "freeze" if command.frozen else "thaw"
    sensor.record(out, subject="model", action=action, **command.attribution())


def save(sensor: Sensor, command: Save, out: Outbox) -> int:
    if command.model is not None:
        model, origin = opened(command.model), "upload"
    elif sensor.run:
        model, origin = sensor.run.pipeline.model(), f"run {sensor.run.id}"
    else:
        return sensor.models.promoted[0]
    origin += f" ({command.reason})" if command.reason else ""
    return sensor.models.keep(model, origin, command.who, sensor.now, out)


def use_model(sensor: Sensor, command: UseModel, out: Outbox) -> None:
    model, models = opened(command.model), sensor.models
    if command.action == "shadow":
        _set_candidate(sensor, (command.version, command.model))
        detail = f"version {command.version}"
        sensor.record(out, subject="model", action="shadow", detail=detail, **command.attribution())
        return
    checkpoint(sensor, out)
    models.promote(command.version, command.model)
    if models.candidate and models.candidate[0] == command.version:
        _set_candidate(sensor, None)
    for run in sensor.runs.values():
        if not run.is_over:
            run.pipeline.switch_to(model)
    facts = {"action": command.action, "version": command.version, **command.attribution()}
    sensor.record(out, subject="model", **facts)


def stop_shadow(sensor: Sensor, command: StopShadow, out: Outbox) -> None:
    if not sensor.models.candidate:
        raise RefusedError("no model is running in shadow")
    _set_candidate(sensor, None)
    sensor.record(out, subject="model", action="unshadow", **command.attribution())


def _set_candidate(sensor: Sensor, candidate: tuple[int, bytes] | None) -> None:
    sensor.models.candidate = candidate
    for run in sensor.runs.values():
        if not run.is_over:
            run.shadow = sensor.models.new_shadow()
