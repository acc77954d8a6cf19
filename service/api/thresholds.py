"""Routes that preview and change a threshold."""

import time
from typing import Annotated, Self

import numpy as np
from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, model_validator

from flowgauge.eval.metrics.hosts import HostRates
from flowgauge.eval.metrics.policies import Policy, Price, Probability
from flowgauge.eval.metrics.rolling import CURVE_POINTS
from flowgauge.eval.metrics.sweep import ATTACKS, CONNECTIONS, GRID, NORMAL, Outlook, Prices
from flowgauge.service.api.context import Limit, Page, Reasoned, TheRun, TheSensor, TheService, Who
from flowgauge.service.api.sensors import PeriodName
from flowgauge.service.state.documents.sensors import Change, Status
from flowgauge.service.state.documents.thresholds import NearFinding, Scope
from flowgauge.service.state.messages.base import Id
from flowgauge.service.state.messages.tuning import SetThreshold, Undo
from flowgauge.service.store.history import Period, threshold_changes

router = APIRouter(prefix="/sensors/{sensor}", tags=["threshold"])

_BARS = np.arange(50) / 50


class Expiring(Reasoned):
    """A change that may end by itself."""

    for_seconds: Annotated[float, Field(gt=0, le=1e9)] | None = Field(
        None, description="Then it expires"
    )

    @property
    def expires(self) -> float | None:
        """When it ends, in seconds since 1970."""
        return self.for_seconds and time.time() + self.for_seconds


class NewSetting(Expiring):
    """A threshold, a policy, or a policy that starts from a threshold."""

    scope: Scope = "connections"
    threshold: Probability | None = None
    policy: Policy | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.threshold is None and not self.policy:
            raise ValueError("give a threshold or a policy")
        return self


class Scoped(Reasoned):
    """A change to one of the two thresholds."""

    scope: Scope = "connections"


class Undoing(Scoped):
    """Which change to take back."""

    change: Id | None = Field(None, description="Refuse unless this is the change in force")


class HostPreview(BaseModel):
    """Over the whole replay or a live run's last week, whatever the period."""

    basis: str
    current: HostRates
    proposed: HostRates


class Preview(BaseModel):
    """The threshold in force and another, over the same traffic."""

    run: str
    period: str
    scope: Scope
    current: Outlook
    proposed: Outlook
    hosts: HostPreview | None = Field(description="For findings, given labels or verdicts")
    near_findings: list[NearFinding] = Field(
        description="The likeliest findings that stayed under their threshold"
    )


class Scores(BaseModel):
    """From verdicts, the counts of each class are estimates."""

    bars: list[float] = Field(description="The lower edge of each")
    connections: list[float]
    normal: list[float] | None
    attacks: list[float] | None
    auc: float | None
    curves: dict[str, list[float]] | None
    host_curves: dict[str, list[float]] | None = Field(
        description="By host, over the finding threshold, whatever the period and scope"
    )


@router.get("/preview")
def preview_threshold(
    service: TheService,
    sensor: TheSensor,
    run: TheRun,
    threshold: Annotated[Probability | None, Query()] = None,
    period: PeriodName = None,
    scope: Scope = "connections",
    miss_price: Annotated[Price, Query()] = Prices.miss,
    false_alarm_price: Annotated[Price, Query()] = Prices.false_alarm,
) -> Preview:
    """What the threshold in force, and another, would have done over a period."""
    stretch, prices = Period(service.store, run, period), Prices(miss_price, false_alarm_price)
    sweep, in_force = stretch.sweep(scope), sensor.threshold_of(scope)
    proposed, hosts = in_force if threshold is None else threshold, None
    if scope == "findings" and (known := run.by_host):
        hosts = HostPreview(
            basis=known.basis, current=known.at(in_force), proposed=known.at(proposed)
        )
    return Preview(
        run=run.id,
        period=stretch.name,
        scope=scope,
        current=sweep.at(in_force, prices),
        proposed=sweep.at(proposed, prices),
        hosts=hosts,
        near_findings=stretch.near_findings(in_force) if scope == "findings" else [],
    )


@router.get("/scores")
def get_scores(
    service: TheService, run: TheRun, period: PeriodName = None, scope: Scope = "connections"
) -> Scores:
    """A period's histogram, and its ROC and lift curves."""
    sweep = Period(service.store, run, period).sweep(scope)
    bars, curves = (
        np.add.reduceat(sweep.counts, np.searchsorted(GRID, _BARS), axis=1),
        sweep.curves(),
    )
    return Scores(
        bars=_BARS.tolist(),
        connections=bars[CONNECTIONS].clip(0).tolist(),
        normal=bars[NORMAL].tolist() if sweep.evidence.knows(sweep.evidence.normal) else None,
        attacks=bars[ATTACKS].tolist() if sweep.evidence.knows(sweep.evidence.attacks) else None,
        auc=sweep.auc(),
        curves=curves.thinned(4 * CURVE_POINTS).lists() if curves else None,
        host_curves=run.by_host.curves() if run.by_host else None,
    )


@router.put("/threshold")
def set_threshold(service: TheService, sensor: TheSensor, who: Who, body: NewSetting) -> Status:
    """A threshold alone ends any policy."""
    command = SetThreshold(
        sensor=sensor.sensor,
        who=who,
        reason=body.reason,
        scope=body.scope,
        threshold=body.threshold,
        policy=body.policy,
        expires=body.expires,
    )
    return service.change(command)


@router.post("/threshold/undo")
def undo_threshold(service: TheService, sensor: TheSensor, who: Who, body: Undoing) -> Status:
    """Uncovers the setting beneath the one in force."""
    return service.change(Undo(sensor=sensor.sensor, who=who, **vars(body)))


@router.post("/threshold/end-policy")
def end_policy(service: TheService, sensor: TheSensor, who: Who, body: Scoped) -> Status:
    """The threshold stays where the policy has brought it."""
    return service.change(SetThreshold(sensor=sensor.sensor, who=who, **vars(body)))


@router.get("/threshold/changes")
def list_threshold_changes(
    service: TheService, sensor: TheSensor, scope: Scope = "connections", limit: Limit = 100
) -> Page[Change]:
    """The latest first. A policy's steps have a `limit` of their own, and push out no others."""
    return Page(items=threshold_changes(service.store, sensor.sensor, scope, limit))
