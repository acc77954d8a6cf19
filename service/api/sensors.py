"""Routes that show how sensors and their runs are doing."""

import logging
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from flowgauge.service.api.context import Limit, Name, Page, TheRun, TheSensor, TheService, Who
from flowgauge.service.state.documents.sensors import Breakdown, Change, RunReport, Status
from flowgauge.service.state.messages.base import Remove, Wake
from flowgauge.service.store import sensors
from flowgauge.service.store.history import Period, Point, Summary
from flowgauge.service.store.quality import (
    AttackQuality,
    Quality,
    overall_quality,
    quality_by_attack,
    recent_quality,
)

router = APIRouter(prefix="/sensors", tags=["sensors"])
logger = logging.getLogger(__name__)

PeriodName = Annotated[
    str | None,
    Query(max_length=100, description="`run`, `weekend`, a duration like `1h`, or `FROM..TO`"),
]


class Sensors(Page[Status]):
    """Every sensor, and how the service is doing."""

    trouble: str | None = Field(description="Why the service is not ready")
    damage: list[str] = Field(description="What was lost in a recovery from damaged state")
    default_threshold: float = Field(description="Of a new sensor")
    default_finding_threshold: float


class JudgedRun(BaseModel):
    """A run, with its error rates."""

    run: RunReport
    overall: Quality


class RunQuality(JudgedRun):
    """A run's error rates: overall, lately and for each attack."""

    recent: Quality
    attacks: list[AttackQuality]
    confusion: dict[str, dict[str, int]] = Field(
        description="By label, then by what it was taken for"
    )


@router.get("")
def list_sensors(service: TheService) -> Sensors:
    """By name."""
    return Sensors(
        items=sensors.all_sensors(service.store),
        trouble=service.trouble(),
        damage=service.folder.damage(),
        default_threshold=service.config.threshold,
        default_finding_threshold=service.config.finding_threshold,
    )


@router.get("/{sensor}")
def get_sensor(sensor: TheSensor) -> Status:
    """Its thresholds, rules, model and totals."""
    return sensor


@router.put("/{sensor}")
def create_sensor(service: TheService, sensor: Name, who: Who) -> Status:
    """Only needed to tune a sensor before its first traffic."""
    return service.change(Wake(sensor=sensor, who=who))


@router.delete("/{sensor}")
def remove_sensor(service: TheService, sensor: TheSensor, who: Who) -> Sensors:
    """With all that it has stored. Alerts that were published stay."""
    service.apply(Remove(sensor=sensor.sensor, who=who))
    logger.info("removed a sensor", extra={"sensor": sensor.sensor, "who": who})
    return list_sensors(service)


@router.get("/{sensor}/runs")
def list_runs(service: TheService, sensor: TheSensor, limit: Limit = 20) -> Page[JudgedRun]:
    """The latest first."""
    runs = sensors.latest_runs(service.store, sensor.sensor, limit)
    return Page(items=[JudgedRun(run=r, overall=overall_quality(service.store, r)) for r in runs])


@router.get("/{sensor}/quality")
def get_quality(service: TheService, run: TheRun, period: PeriodName = "run") -> RunQuality:
    """Counted from the run's labels or, without any, estimated from verdicts.

    `period` narrows `attacks` and `confusion`.
    """
    breakdown = service.store.find(Breakdown, run.sensor, run.id)
    if breakdown and period != "run":
        breakdown = Period(service.store, run, period).breakdown()
    return RunQuality(
        run=run,
        overall=overall_quality(service.store, run),
        recent=recent_quality(service.store, run),
        attacks=quality_by_attack(breakdown) if breakdown else [],
        confusion=breakdown.named if breakdown else {},
    )


@router.get("/{sensor}/summary")
def get_summary(service: TheService, run: TheRun, period: PeriodName = None) -> Summary:
    """What happened in a period, at the thresholds that were in force."""
    return Period(service.store, run, period).summary()


@router.get("/{sensor}/timeline")
def get_timeline(service: TheService, run: TheRun, period: PeriodName = None) -> Page[Point]:
    """A point for each minute or hour of the period that had traffic."""
    return Page(items=Period(service.store, run, period).points())


@router.get("/{sensor}/changes")
def list_changes(
    service: TheService,
    sensor: TheSensor,
    subject: Literal["threshold", "suppression", "model"] | None = None,
    limit: Limit = 100,
) -> Page[Change]:
    """The audit record, the latest first."""
    return Page(items=sensors.changes(service.store, sensor.sensor, limit, subject))
