"""How a sensor's thresholds stand, and what their policies go by."""

from dataclasses import replace
from typing import Any

from flowgauge.eval.metrics.rates import FEWEST_VERDICTS
from flowgauge.eval.metrics.sweep import Sweep
from flowgauge.service.sensor.run import Run
from flowgauge.service.sensor.thresholds import Thresholds
from flowgauge.service.state.documents.thresholds import InForce, Scope


def threshold_status(thresholds: Thresholds, run: Run | None) -> dict[str, Any]:
    """The fields of `Status` that describe the two thresholds."""
    findings = _in_force(thresholds, run, "findings")
    return vars(_in_force(thresholds, run, "connections")) | {"findings": findings}


def recent_sweep(run: Run, scope: Scope) -> Sweep:
    """What each threshold would have given of late."""
    if scope == "connections":
        return run.history.recent(run.sample)
    if not (hosts := run.host_quality()):
        return run.history.recent_findings()
    sweep = run.history.recent_findings(hosts.findings() if hosts.basis == "labels" else None)
    verdicts = sum(one.true + one.false for one in hosts.by_priority.values())
    is_known = hosts.basis == "labels" or verdicts >= FEWEST_VERDICTS
    return replace(sweep, false_a_day=hosts.false_a_day() if is_known else None)


def _in_force(thresholds: Thresholds, run: Run | None, scope: Scope) -> InForce:
    setting = thresholds.in_force(scope)
    state = InForce(
        threshold=setting.threshold,
        policy=setting.policy,
        expires=setting.expires,
        set_by=setting.set_by,
        undoes=thresholds.latest_change(scope),
    )
    if setting.policy and run:
        sweep = recent_sweep(run, scope)
        state.policy_holds = setting.policy.why_it_holds(sweep)
        state.policy_note = setting.policy.progress(setting.threshold, sweep)
    elif setting.policy:
        state.policy_holds = "it needs traffic"
    return state
