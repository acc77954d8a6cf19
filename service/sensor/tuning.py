"""Moves a sensor's thresholds by policy and by expiry, and records each change."""

from typing import Any

from flowgauge.service.sensor.run import Run
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.sensor.threshold_status import recent_sweep
from flowgauge.service.sensor.thresholds import SCOPES
from flowgauge.service.state.documents.thresholds import STEP_PREFIX, Scope
from flowgauge.service.state.outbox import Outbox


def record_change(
    sensor: Sensor, scope: Scope, action: str, before: float, out: Outbox, **facts: Any
) -> None:
    """Add the setting that is now in force to the audit record."""
    sensor.totals.threshold_changes += 1
    setting = sensor.thresholds.in_force(scope).model_dump(exclude={"change", "set_by"})
    sensor.record(
        out, subject="threshold", scope=scope, action=action, before=before, **setting, **facts
    )


def expire_thresholds(sensor: Sensor, out: Outbox) -> None:
    """End the timed settings that are due."""
    for scope in SCOPES:
        before = sensor.thresholds.in_force(scope).threshold
        if sensor.thresholds.expire(scope, sensor.now):
            record_change(sensor, scope, "expiry", before, out)


def follow_policies(sensor: Sensor, run: Run, clock_ms: int, out: Outbox) -> None:
    """Let each policy take one step. Call it between two minutes of traffic."""
    for scope in SCOPES:
        setting = sensor.thresholds.in_force(scope)
        if not (policy := setting.policy):
            continue
        before, sweep = setting.threshold, recent_sweep(run, scope)
        setting.threshold = policy.next_threshold(before, sweep)
        if setting.threshold != before:
            facts = {"who": "policy", "reason": policy.progress(before, sweep)}
            step = f"{STEP_PREFIX}{sensor.changes + 1}"
            record_change(
                sensor, scope, "step", before, out, id=step, clock=clock_ms / 1000, **facts
            )
