"""Moves a sensor's thresholds by policy and by expiry, records each change, and reports them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from flowgauge.eval.metrics.sweep import Sweep
from flowgauge.service.sensor.thresholds import SCOPES
from flowgauge.service.state.documents.thresholds import STEP_PREFIX, InForce, Scope
from flowgauge.service.state.outbox import Outbox

if TYPE_CHECKING:
    from flowgauge.service.sensor.run import Run
    from flowgauge.service.sensor.sensor import Sensor


def record_change(
    sensor: Sensor, scope: Scope, action: str, before: float, out: Outbox, **facts: Any
) -> None:
    """Add the setting that is now in force to the audit record."""
    sensor.totals.threshold_changes += 1
    setting = sensor.thresholds.in_force(scope).model_dump(exclude={"change"})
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
        before, sweep = setting.threshold, _recent(run, scope)
        setting.threshold = policy.next_threshold(before, sweep)
        if setting.threshold != before:
            facts = {"who": "policy", "reason": policy.progress(before, sweep)}
            step = f"{STEP_PREFIX}{sensor.changes + 1}"
            record_change(
                sensor, scope, "step", before, out, id=step, clock=clock_ms / 1000, **facts
            )


def threshold_status(sensor: Sensor) -> dict[str, Any]:
    """The fields of `Status` that describe the two thresholds."""
    return vars(_in_force(sensor, "connections")) | {"findings": _in_force(sensor, "findings")}


def _in_force(sensor: Sensor, scope: Scope) -> InForce:
    setting = sensor.thresholds.in_force(scope)
    state = InForce(
        threshold=setting.threshold,
        policy=setting.policy,
        expires=setting.expires,
        undoes=sensor.thresholds.latest_change(scope),
    )
    if setting.policy and sensor.run:
        sweep = _recent(sensor.run, scope)
        state.policy_holds = setting.policy.why_it_holds(sweep)
        state.policy_note = setting.policy.progress(setting.threshold, sweep)
    elif setting.policy:
        state.policy_holds = "it needs traffic"
    return state


def _recent(run: Run, scope: Scope) -> Sweep:
    return run.history.recent_findings() if scope == "findings" else run.history.recent(run.sample)
