"""What an operator's commands, and the passing of time, do to a sensor."""

import numpy as np

from service import messages as m
from service.documents import ActiveRule, Silence, Verdict
from service.sensor.models import opened
from service.sensor.outbox import Outbox, RefusedError
from service.sensor.sensor import Sensor
from service.sensor.traffic import checkpoint, end_abandoned_runs


def pass_time(sensor: Sensor, out: Outbox) -> None:
    before = sensor.thresholds.current.threshold
    if sensor.thresholds.expire(sensor.now):
        sensor.record_threshold(out, "expiry", before)
    for active in sensor.silencer.expire(sensor.now):
        sensor.record(out, subject="suppression", action="expiry", detail=active.description)
    if (due := sensor.models.checkpoint_due) and due <= sensor.now:
        checkpoint(sensor, out)
    end_abandoned_runs(sensor, out)
    sensor.models.restate_if_due(sensor.now, out)


def set_threshold(sensor: Sensor, command: m.SetThreshold, out: Outbox) -> None:
    before = sensor.thresholds.current.threshold
    sensor.thresholds.push(command)
    sensor.record_threshold(out, "policy" if command.policy else "set", before, **_signed(command))


def undo(sensor: Sensor, command: m.Undo, out: Outbox) -> None:
    before = sensor.thresholds.current.threshold
    sensor.thresholds.undo(command.change)
    sensor.record_threshold(out, "undo", before, **_signed(command))


def suppress(sensor: Sensor, command: m.Suppress, out: Outbox) -> None:
    rule = command.rule
    sensor.silencer.add(
        ActiveRule.model_validate(
            vars(command) | {"time": sensor.now, "description": rule.describe()}
        )
    )
    covered = set(command.incidents)
    for run in sensor.runs.values():
        covered.update(i.id for i in run.incidents.open_ones(sensor.now) if i.is_covered_by(rule))
    for incident in sorted(covered):
        out.put(Silence(sensor=sensor.name, id=incident, time=sensor.now, rule=command.id))
        for run in sensor.runs.values():
            run.incidents.close(incident)
    facts = {"detail": rule.describe(), "expires": command.expires, **_signed(command)}
    sensor.record(out, subject="suppression", action="add", **facts)


def unsuppress(sensor: Sensor, command: m.Unsuppress, out: Outbox) -> None:
    detail = sensor.silencer.remove(command.rule).description
    out.put(
        *(Silence(sensor=sensor.name, id=i, time=sensor.now, rule=None) for i in command.incidents)
    )
    sensor.record(out, subject="suppression", action="remove", detail=detail, **_signed(command))


def judge(sensor: Sensor, command: m.Judge, out: Outbox) -> None:
    """Only its own run learns from a verdict: a later replay must start without it."""
    if not len(command.records):
        raise RefusedError("a verdict needs a record")
    run = sensor.runs.get(command.run)
    learned = bool(run and run.judge(command))
    if learned:
        sensor.models.note_learning(sensor.now)
    sensor.totals.verdicts += 1
    sensor.last_label = sensor.now
    moment = float(np.nan_to_num(command.records.keys["completed"].max()))
    facts = {"id": command.subject, "time": sensor.now, "learned": learned, "moment": moment}
    out.put(Verdict.model_validate(vars(command) | facts))


def freeze(sensor: Sensor, command: m.Freeze, out: Outbox) -> None:
    sensor.models.frozen = command.frozen
    for run in sensor.runs.values():
        run.pipeline.frozen = command.frozen
    action = "freeze" if command.frozen else "thaw"
    sensor.record(out, subject="model", action=action, **_signed(command))


def save(sensor: Sensor, command: m.Save, out: Outbox) -> int:
    if command.model is not None:
        model, origin = opened(command.model), "upload"
    elif sensor.run:
        model, origin = sensor.run.pipeline.model(), f"run {sensor.run.id}"
    else:
        return sensor.models.promoted[0]
    origin += f" ({command.reason})" if command.reason else ""
    return sensor.models.keep(model, origin, command.who, sensor.now, out)


def use_model(sensor: Sensor, command: m.UseModel, out: Outbox) -> None:
    model, models = opened(command.model), sensor.models
    if command.action == "shadow":
        _set_candidate(sensor, (command.version, command.model))
        detail = f"version {command.version}"
        sensor.record(out, subject="model", action="shadow", detail=detail, **_signed(command))
        return
    checkpoint(sensor, out)
    models.promote(command.version, command.model)
    if models.candidate and models.candidate[0] == command.version:
        _set_candidate(sensor, None)
    for run in sensor.runs.values():
        if not run.is_over:
            run.pipeline.switch_to(model)
    facts = {"action": command.action, "version": command.version, **_signed(command)}
    sensor.record(out, subject="model", **facts)


def stop_shadow(sensor: Sensor, command: m.StopShadow, out: Outbox) -> None:
    if not sensor.models.candidate:
        raise RefusedError("no model is running in shadow")
    _set_candidate(sensor, None)
    sensor.record(out, subject="model", action="unshadow", **_signed(command))


def _set_candidate(sensor: Sensor, candidate: tuple[int, bytes] | None) -> None:
    sensor.models.candidate = candidate
    for run in sensor.runs.values():
        if not run.is_over:
            run.shadow = sensor.models.new_shadow()


def _signed(command: m.Explained) -> dict[str, str]:
    return {"id": command.id, "who": command.who, "reason": command.reason}
