"""What verdicts and commands about models do to a sensor."""

from collections.abc import Sequence

from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.detector.classifier.inputs import encode
from flowgauge.service.detector.classifier.refit import BLIND_REFIT
from flowgauge.service.detector.classifier.verdicts import Taught
from flowgauge.service.sensor.coverage import coverage
from flowgauge.service.sensor.effect import Trial
from flowgauge.service.sensor.lessons import verdict_of
from flowgauge.service.sensor.models import opened
from flowgauge.service.sensor.run import Run
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.sensor.traffic import keep_what_was_learned
from flowgauge.service.sensor.verdicts import MOST_VERDICTS
from flowgauge.service.state.documents.learning import Verdict, conflict
from flowgauge.service.state.messages.learning import Freeze, Judge, Save, StopShadow, UseModel
from flowgauge.service.state.outbox import Outbox, RefusedError

_REMEMBERED_DRAWS = 5000


def judge(sensor: Sensor, command: Judge, out: Outbox) -> None:
    """Give, replace or withdraw a verdict. It teaches the live run and every later replay."""
    verdicts, subject = sensor.verdicts, command.subject
    if verdicts.knows(subject) and (refusal := conflict(verdicts.find(subject), command.expected)):
        raise RefusedError(refusal)
    verdict = _noted(sensor, command)
    if sensor.models.frozen:
        verdicts.freeze()  # format version 1 froze only the model
        with verdicts.as_if_thawed():
            _put_and_measure(sensor, verdict, out)
    else:
        former = sensor.taught()
        _put_and_measure(sensor, verdict, out)
        sensor.totals.labels_learned += bool(verdict.label)
        _follow_verdicts(sensor, former, out)
    out.put(verdict)


def judge_all(sensor: Sensor, commands: Sequence[Judge], out: Outbox) -> None:
    """Many at once, whose effects are not measured one by one."""
    if not commands:
        return
    former, verdicts = sensor.taught(), [_noted(sensor, command) for command in commands]
    if sensor.models.frozen:
        sensor.verdicts.freeze()
    sensor.verdicts.put_all(verdicts)
    _follow_verdicts(sensor, former, out)
    out.put(*verdicts)


def freeze(sensor: Sensor, command: Freeze, out: Outbox) -> None:
    """Verdicts that are given or withdrawn while it is frozen take effect when it thaws."""
    sensor.models.frozen = command.frozen
    for run in sensor.runs.values():
        run.pipeline.frozen = command.frozen
        if run.shadow:
            run.shadow.pipeline.frozen = command.frozen
    action = "freeze" if command.frozen else "thaw"
    sensor.record(out, subject="model", action=action, **command.attribution())
    if command.frozen:
        sensor.verdicts.freeze()
    else:
        former = sensor.taught()
        sensor.verdicts.thaw(sensor.now, out)
        _keep_within_limit(sensor, out)
        _follow_verdicts(sensor, former, out)


def save(sensor: Sensor, command: Save, out: Outbox) -> int:
    """Keep a model as a version, and return its number."""
    run = sensor.run
    if command.model is not None:
        model, origin = opened(command.model), "upload"
    elif run and run.pipeline.learner.has_own_labels:
        model, origin = sensor.verdicts.teach(run.pipeline.model()).model, f"run {run.id}"
    elif run:
        model, origin = sensor.taught().model, f"run {run.id}"
    else:
        return sensor.models.promoted[0]
    origin += f" ({command.reason})" if command.reason else ""
    return sensor.models.keep(model, origin, command.who, sensor.now, out)


def use_model(sensor: Sensor, command: UseModel, out: Outbox) -> None:
    """Promote a version, roll back to it, or run it in shadow. The verdicts stand throughout."""
    models = sensor.models
    opened(command.model)
    if command.action == "shadow":
        _set_candidate(sensor, (command.version, command.model))
        detail = f"version {command.version}"
        sensor.record(out, subject="model", action="shadow", detail=detail, **command.attribution())
        return
    _keep_what_would_be_lost(sensor, command.who, out)
    models.promote(command.version, command.model)
    if models.candidate and models.candidate[0] == command.version:
        _set_candidate(sensor, None)
    for run in sensor.active_runs:
        run.pipeline.start_from(sensor.taught())
    facts = {"action": command.action, "version": command.version, **command.attribution()}
    sensor.record(out, subject="model", **facts)


def stop_shadow(sensor: Sensor, command: StopShadow, out: Outbox) -> None:
    """End the comparison with a version."""
    if not sensor.models.candidate:
        raise RefusedError("no model is running in shadow")
    _set_candidate(sensor, None)
    sensor.record(out, subject="model", action="unshadow", **command.attribution())


def _noted(sensor: Sensor, command: Judge) -> Verdict:
    """Its document, once the runs and the totals have counted it."""
    if run := sensor.runs.get(command.run):
        _note_in_run(run, command)
    if command.example and sensor.run and command.probability:
        findings = sensor.run.history.findings
        findings.note_verdict(command.subject, command.probability, command.label)
    sensor.totals.verdicts += 1
    sensor.last_label = sensor.now
    return verdict_of(command, sensor.now, not sensor.models.frozen)


def _note_in_run(run: Run, verdict: Judge) -> None:
    run.judged.note(verdict)
    run.drawn.pop(verdict.subject, None)
    if verdict.chance and verdict.label:
        is_attack = verdict.label != NORMAL
        run.drawn[verdict.subject] = verdict.probability, verdict.alert, is_attack, verdict.chance
        run.drawn = dict(list(run.drawn.items())[-_REMEMBERED_DRAWS:])
        if run.shadow:
            run.shadow.note(verdict)
    if verdict.label == NORMAL:
        run.incidents.close(verdict.subject)  # so that what follows is looked at afresh
    for inputs in encode(verdict.records):
        run.pipeline.learner.note_answer(inputs)


def _put_and_measure(sensor: Sensor, verdict: Verdict, out: Outbox) -> None:
    former, trial = sensor.verdicts.lesson(verdict.id), Trial(sensor, verdict)
    before = coverage(former, sensor.taught(), sensor.findings)[0] if former else "source"
    sensor.verdicts.put(verdict)
    _keep_within_limit(sensor, out)
    # A withdrawal reaches as far as the verdict did.
    lesson = sensor.verdicts.lesson(verdict.id)
    scope, covers = coverage(lesson, sensor.taught(), sensor.findings) if lesson else (before, "")
    verdict.effect = trial.effect(scope, covers)
    sensor.verdicts.note_effect(verdict)


def _keep_within_limit(sensor: Sensor, out: Outbox) -> None:
    while oldest := sensor.verdicts.excess():
        lapsed = oldest.model_copy(update={"label": "", "time": sensor.now, "effect": None})
        sensor.verdicts.put(lapsed)
        out.put(lapsed)
        detail = f"the verdict on {oldest.id} has lapsed, since {MOST_VERDICTS:,} stand"
        sensor.record(out, subject="model", action="lapse", detail=detail)


def _follow_verdicts(sensor: Sensor, former: Taught, out: Outbox) -> None:
    """A run that has learned labels of its own keeps its model, and takes only the exemptions."""
    taught = sensor.taught()
    if taught.refit_was_refused and not former.refit_was_refused:
        sensor.record(out, subject="model", action="guard", detail=BLIND_REFIT)
    for run in sensor.active_runs:
        learning = [run.pipeline]
        if run.shadow:
            run.shadow.pipeline.learner.exemptions = taught.exemptions
            learning += [run.shadow.pipeline] if run.shadow.pipeline.river else []
        for pipeline in learning:
            pipeline.learner.exemptions = taught.exemptions
            if taught.lessons is not former.lessons and not pipeline.learner.has_own_labels:
                pipeline.start_from(taught)


def _keep_what_would_be_lost(sensor: Sensor, who: str, out: Outbox) -> None:
    for run in sensor.runs.values():
        keep_what_was_learned(sensor, run, out)
    if inherited := sensor.models.inherited:
        version = sensor.models.keep(opened(inherited), "checkpoint", who, sensor.now, out)
        sensor.record(out, subject="model", action="checkpoint", version=version)


def _set_candidate(sensor: Sensor, candidate: tuple[int, bytes] | None) -> None:
    sensor.models.candidate = candidate
    for run in sensor.active_runs:
        run.shadow = sensor.new_shadow(run.pipeline.settings)
