"""What traffic does to a sensor."""

import contextlib
import hashlib
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.origins import overlap_warning
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.sensor.clock import MINUTE
from flowgauge.service.sensor.history import spans
from flowgauge.service.sensor.intake import Intake
from flowgauge.service.sensor.models import opened
from flowgauge.service.sensor.run import Run
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.sensor.steps import end_run, flush_quiet_runs, take_batch
from flowgauge.service.state.messages.traffic import Batch, Begin, End, Live, Observed, Packets
from flowgauge.service.state.outbox import Outbox, RefusedError

MOST_RUNS = 4  # at once; one more interrupts the oldest
_ABANDONED = 86400  # seconds; by then Kafka has deleted whatever it had not sent


def begin(sensor: Sensor, message: Begin, out: Outbox) -> None:
    if sensor.is_live:
        raise RefusedError(f"{sensor.name} is a live sensor and takes no replays; name another")
    if message.id in sensor.runs:
        return
    active = [run for run in sensor.runs.values() if not run.is_over]
    for run in active[: 1 - MOST_RUNS]:
        _interrupt(sensor, run, out)
    for run in [run for run in sensor.runs.values() if run.is_over]:
        _save_what_it_learned(sensor, run, out)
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
    _start(sensor, message.id, settings, state="running", **facts)


def replayed(sensor: Sensor, message: Batch | Packets | End, out: Outbox) -> None:
    run = sensor.runs.get(message.run)
    if not run or run.state == "live":
        raise RefusedError("its run never began here, or has been replaced by later ones")
    if run.is_over:
        return
    run.heard_at = sensor.now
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
        state="live",
        name="live",
        who=message.who,
    )
    run.heard_at = sensor.now
    if isinstance(message, Observed):
        batches = [run.intake.complete(message, sensor.now)]
    else:
        batches = run.intake.take(message)
    for records in batches:
        _score(sensor, run, records, out)


def end_abandoned_runs(sensor: Sensor, out: Outbox) -> None:
    for run in sensor.runs.values():
        if run.state == "running" and sensor.now - run.heard_at > _ABANDONED:
            _interrupt(sensor, run, out)
    flush_quiet_runs(sensor, out)


def checkpoint(sensor: Sensor, out: Outbox) -> None:
    sensor.models.checkpoint_due = None
    for run in sensor.runs.values():
        _save_what_it_learned(sensor, run, out)


def _start(sensor: Sensor, run: str, settings: Settings, **facts: Any) -> Run:
    pipeline = Pipeline(opened(sensor.models.promoted[1]), settings)
    pipeline.threshold, pipeline.frozen = sensor.thresholds.current.threshold, sensor.models.frozen
    shadow = sensor.models.new_shadow()
    sensor.runs[run] = Run.start(
        sensor.name, run, sensor.now, pipeline=pipeline, shadow=shadow, **facts
    )
    return sensor.runs[run]


def _interrupt(sensor: Sensor, run: Run, out: Outbox) -> None:
    """As its sender would have, so that the connections still open are scored."""
    sequence = run.intake.next_sequence(run.id)
    with contextlib.suppress(RefusedError):
        replayed(
            sensor, End(sensor=sensor.name, run=run.id, sequence=sequence, interrupted=True), out
        )


def _finish(sensor: Sensor, run: Run, end: End, out: Outbox) -> None:
    run.pipeline.finish()
    end_run(sensor, run, out)
    run.state, run.intake.extractor = "interrupted" if end.interrupted else "finished", None
    run.warning = overlap_warning(end.origins, run.pipeline)
    _save_what_it_learned(sensor, run, out)


def _save_what_it_learned(sensor: Sensor, run: Run, out: Outbox) -> None:
    if run.pipeline.answers == run.saved_at:
        return
    run.saved_at, model = run.pipeline.answers, run.pipeline.model()
    origin = "checkpoint" if run.state == "live" else f"run {run.id} ({run.name})"
    version = sensor.models.keep(model, origin, run.who, sensor.now, out)
    if run.state == "live":
        sensor.record(out, subject="model", action="checkpoint", version=version)


def _score(sensor: Sensor, run: Run, records: Records, out: Outbox) -> None:
    if not (len(records) or records.dns):
        return
    if run.pipeline.settings.budget.per_day and np.isnan(records.keys["ts"]).any():
        raise RefusedError("verdicts a day need an input with times")
    if records.is_labelled.any():
        sensor.last_label = sensor.now
    times = run.clock.advance(records.keys["completed"])
    # A policy acts between two minutes of traffic, wherever the batches happen to be cut.
    has_policy = sensor.thresholds.current.policy and run is sensor.run and len(records)
    for part in spans(times.clock, MINUTE) if has_policy else [slice(0, len(records))]:
        if has_policy and run.history.is_new_minute(clock := int(times.clock[part.start])):
            _follow_policy(sensor, run, clock, out)
        take_batch(sensor, run, records[part], times[part], out)


def _follow_policy(sensor: Sensor, run: Run, clock: int, out: Outbox) -> None:
    setting = sensor.thresholds.current
    if policy := setting.policy:
        before = setting.threshold
        setting.threshold = policy.next_threshold(before, run.history.recent(run.sample))
        if setting.threshold != before:
            sensor.record_threshold(out, "step", before, who="policy", clock=clock / 1000)
