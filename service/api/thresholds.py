"""Routes that preview and change a threshold."""

import time
from typing import Annotated, Self

import numpy as np
from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, model_validator

from flowgauge.eval.metrics.policies import Policy, Price, Probability
from flowgauge.eval.metrics.rolling import CURVE_POINTS
from flowgauge.eval.metrics.sweep import ATTACKS, CONNECTIONS, GRID, NORMAL, Outlook, Prices
from flowgauge.service.api.context import Reasoned, TheRun, TheSensor, TheService, Who
from flowgauge.service.api.sensors import PeriodName
from flowgauge.service.state.documents.sensors import Status
from flowgauge.service.state.messages.base import Id
from flowgauge.service.state.messages.tuning import SetThreshold, Undo
from flowgauge.service.store.history import Period

router = APIRouter(prefix="/sensors/{sensor}", tags=["threshold"])

_BARS = np.arange(50) / 50


class Expiring(Reasoned):
    for_seconds: Annotated[float, Field(gt=0, le=1e9)] | None = Field(
        None, description="Then it expires"
    )

    @property
    def expires(self) -> float | None:
        return self.for_seconds and time.time() + self.for_seconds


class NewSetting(Expiring):
    threshold: Probability | None = None
    policy: Policy | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.threshold is None and not self.policy:
            raise ValueError("give a threshold or a policy")
        return self


class Undoing(Reasoned):
    change: Id | None = Field(None, description="Refuse unless this is the change in force")


class Preview(BaseModel):
    run: str
    period: str
    current: Outlook
    proposed: Outlook


class Scores(BaseModel):
    """From verdicts, the counts of each class are estimates."""

    bars: list[float] = Field(description="The lower edge of each")
    connections: list[float]
    normal: list[float] | None
    attacks: list[float] | None
    auc: float | None
    curves: dict[str, list[float]] | None


@router.get("/preview")
def preview_threshold(
    service: TheService,
    sensor: TheSensor,
    run: TheRun,
    threshold: Annotated[Probability | None, Query()] = None,
    period: PeriodName = None,
    miss_price: Annotated[Price, Query()] = Prices.miss,
    false_alarm_price: Annotated[Price, Query()] = Prices.false_alarm,
) -> Preview:
    """What the threshold in force, and another, would have done over a period."""
    stretch, prices = Period(service.store, run, period), Prices(miss_price, false_alarm_price)
    sweep, proposed = stretch.sweep(), sensor.threshold if threshold is None else threshold
    return Preview(
        run=run.id,
        period=stretch.name,
        current=sweep.at(sensor.threshold, prices),
        proposed=sweep.at(proposed, prices),
    )


@router.get("/scores")
def get_scores(service: TheService, run: TheRun, period: PeriodName = None) -> Scores:
    """A period's histogram, and its ROC and lift curves."""
    sweep = Period(service.store, run, period).sweep()
    bars, curves = (
        np.add.reduceat(sweep.counts, np.searchsorted(GRID, _BARS), axis=1),
        sweep.curves(),
    )
    return Scores(
        bars=_BARS.tolist(),
        connections=bars[CONNECTIONS].tolist(),
        normal=bars[NORMAL].tolist() if sweep.evidence.knows(sweep.evidence.normal) else None,
        attacks=bars[ATTACKS].tolist() if sweep.evidence.knows(sweep.evidence.attacks) else None,
        auc=sweep.auc(),
        curves=curves.thinned(4 * CURVE_POINTS).lists() if curves else None,
    )


@router.put("/threshold")
def set_threshold(service: TheService, sensor: TheSensor, who: Who, body: NewSetting) -> Status:
    """A threshold alone ends any policy."""
    command = SetThreshold(
        sensor=sensor.sensor,
        who=who,
        reason=body.reason,
        threshold=body.threshold,
        policy=body.policy,
        expires=body.expires,
    )
    return service.change(command)


@router.post("/threshold/undo")
def undo_threshold(service: TheService, sensor: TheSensor, who: Who, body: Undoing) -> Status:
    return service.change(
        Undo(sensor=sensor.sensor, who=who, reason=body.reason, change=body.change)
    )
