"""What traffic does to a sensor."""

import contextlib
import hashlib
from copy import copy
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.clock import MINUTE
from flowgauge.service.detector.origins import overlap_warning
from flowgauge.service.detector.pipeline import Settings
from flowgauge.service.sensor.history import spans
from flowgauge.service.sensor.intake import Intake
from flowgauge.service.sensor.recent import Recent
from flowgauge.service.sensor.reconfiguring import with_home
from flowgauge.service.sensor.run import Run
from flowgauge.service.sensor.sensor import ABANDONED_S, STALLED_S, Sensor
from flowgauge.service.sensor.steps import finish_run, flush_quiet_runs, review_run, take_batch
from flowgauge.service.sensor.tuning import follow_policies
from flowgauge.service.state.messages.traffic import Batch, Begin, End, Live, Observed, Packets
from flowgauge.service.state.names import is_drill
from flowgauge.service.state.outbox import Outbox, RefusedError

MOST_RUNS = 4  # at once; one more interrupts the oldest
_JUDGED_BEFORE = "verdicts on this same traffic shaped the result; expect worse on new traffic"


def begin(sensor: Sensor, message: Begin, out: Outbox) -> None:
    """Start a replay, with a copy of the sensor's model."""
    if sensor.is_live:
        raise RefusedError(f"{sensor.name} is a live sensor and takes no replays; name another")
    if sensor.run and is_drill(sensor.run.id) != is_drill(message.id):
        raise RefusedError(f"drills and real traffic cannot share {sensor.name}; name another")
    if message.id in sensor.runs:
        return
    active = [run for run in sensor.runs.values() if not run.is_over]
    for run in active[: 1 - MOST_RUNS]:
        _interrupt(sensor, run, out)
    for run in [run for run in sensor.runs.values() if run.is_over]:
        keep_what_was_learned(sensor, run, out)
        run.report(sensor.now, out)
        sensor.retire(run)
    settings = Settings(
        budget=message.budget,
        label_delay=message.label_delay,
        seed=message.seed,
        explains=True,
        answers=message.answers,
    )
    facts = {"name": message.name, "who": message.who, "intake": Intake.of(message)}
    _start(sensor, message.id, settings, message.home, state="running", **facts)


def replayed(sensor: Sensor, message: Batch | Packets | End, out: Outbox) -> None:
    """The next part of a replay, or its end."""
    run = sensor.runs.get(message.run)
    if not run or run.state == "live":
        raise RefusedError("its run never began here, or has been replaced by later ones")
    if run.is_over:
        return
    run.heard_at, run.state = sensor.now, "running"
    try:
        for records in run.intake.take(message):
            _score(sensor, run, records, out)
    except RefusedError:
        run.intake.lost += 1
        raise
    finally:
        if isinstance(message, End):
            _finish(sensor, run, message, out)


def live(sensor: Sensor, message: Live | Observed, out: Outbox) -> None:
    """Labels in live traffic are counted, but teach nothing: that takes the right to judge."""
    if sensor.run and not sensor.is_live:
        raise RefusedError(f"{sensor.name} is a replay sensor and takes no live traffic")
    run = sensor.run or _start(
        sensor,
        hashlib.sha256(f"{sensor.name}/{sensor.now}".encode()).hexdigest()[:12],
        Settings(budget=sensor.live_budget, explains=True, answers=False),
        message.home if isinstance(message, Live) else [],
        state="live",
        name="live",
        who=message.who,
    )
    run.heard_at = sensor.now
    if isinstance(message, Observed):
        batches = [run.intake.complete(message, sensor.now)]
    else:
        # Only when this sender's changes, so that two which disagree do not take turns.
        if message.home and message.home != run.intake.home_of(message.run):
            run.behaviour = with_home(run.behaviour, message.home, sensor.name)
        batches = run.intake.take(message)
    for records in batches:
        _score(sensor, run, records, out)
    if isinstance(message, Live) and message.asks_for_review:
        review_run(sensor, run, out)


def end_abandoned_runs(sensor: Sensor, out: Outbox) -> None:
    """A silent replay is only marked at first, since its messages may be waiting in the log."""
    for run in sensor.runs.values():
        if run.state == "running" and sensor.now >= run.heard_at + STALLED_S:
            run.state = "stalled"
        if run.state == "stalled" and sensor.now >= run.heard_at + ABANDONED_S:
            _interrupt(sensor, run, out)
    flush_quiet_runs(sensor, out)


def keep_what_was_learned(sensor: Sensor, run: Run, out: Outbox) -> None:
    """Labels teach only their own run, so its model becomes a version that can be promoted."""
    if run.pipeline.learner.has_own_labels and run.pipeline.answers != run.saved_at:
        run.saved_at, origin = run.pipeline.answers, f"run {run.id} ({run.name})"
        sensor.models.keep(run.pipeline.model(), origin, run.who, sensor.now, out)


def _start(sensor: Sensor, run: str, settings: Settings, home: list[str], **facts: Any) -> Run:
    pipeline, shadow = sensor.new_pipeline(settings), sensor.new_shadow(settings)
    sensor.recent, facts["behaviour"] = Recent(), sensor.new_behaviour(home)
    facts["detections"] = sensor.detections.continued()
    sensor.runs[run] = Run.start(
        sensor.name, run, sensor.now, pipeline=pipeline, shadow=shadow, **facts
    )
    sensor.runs[run].intake.configure(sensor.names, sensor.max_flows)
    return sensor.runs[run]


def _interrupt(sensor: Sensor, run: Run, out: Outbox) -> None:
    """As its sender would have, so that the connections still open are scored."""
    sequence = run.intake.next_sequence(run.id)
    with contextlib.suppress(RefusedError):
        replayed(
            sensor, End(sensor=sensor.name, run=run.id, sequence=sequence, interrupted=True), out
        )


def _finish(sensor: Sensor, run: Run, end: End, out: Outbox) -> None:
    finish_run(sensor, run, out)
    run.state, run.intake.extractor = "interrupted" if end.interrupted else "finished", None
    run.warnings, run.label_words = end.warnings, end.label_words
    warnings = [run.warning or overlap_warning(end.origins, run.pipeline), *run.pipeline.warnings]
    run.warning = "; ".join(filter(None, warnings)) or None
    for warning in run.pipeline.warnings:
        sensor.record(out, subject="model", action="guard", detail=warning)
    keep_what_was_learned(sensor, run, out)


def _score(sensor: Sensor, run: Run, records: Records, out: Outbox) -> None:
    if records.is_empty:
        return
    if run.pipeline.settings.budget.per_day and np.isnan(records.keys["ts"]).any():
        raise RefusedError("verdicts a day need an input with times")
    if records.is_labelled.any():
        sensor.last_label = sensor.now
        if not run.warning and sensor.verdicts.are_about(records):
            run.warning = _JUDGED_BEFORE
    if not (sensor.thresholds.has_policy and run is sensor.run and len(records)):
        take_batch(sensor, run, records, out)
        return
    # A policy acts between two minutes of traffic, wherever the batches happen to be cut.
    clock_ms = copy(run.clock).advance(records.keys["completed"]).clock
    for part in spans(clock_ms, MINUTE):
        if run.history.is_new_minute(now_ms := int(clock_ms[part.start])):
            follow_policies(sensor, run, now_ms, out)
        take_batch(sensor, run, records[part], out)
