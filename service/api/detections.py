"""The route that says how the user's own Sigma rules are doing."""

from collections import Counter, defaultdict

from fastapi import APIRouter
from pydantic import Field

from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.api.context import Page, TheSensor, TheService
from flowgauge.service.detector.detections.detections import Detections
from flowgauge.service.state.detections import ACTIVITY_PREFIX, RuleUse
from flowgauge.service.state.documents.context import DETECTIONS, ContextInUse
from flowgauge.service.store.sensors import run_of

router = APIRouter(tags=["detections"])

_BY_VERDICT = """SELECT json_extract(brief, '$.activity'),
        (SELECT label FROM verdicts WHERE id = incidents.id) AS label, count(*)
    FROM incidents INDEXED BY incidents_latest
    WHERE sensor = ?1 AND instr(words, ?2) = 1 GROUP BY 1, 2"""


class MeasuredRule(RuleUse):
    """`matches` are of the current run, and the other figures of all stored incidents."""

    incidents: int
    attack: int
    normal: int
    precision: float | None = Field(description="Among the incidents that were judged")


class Rules(Page[MeasuredRule]):
    """Those in use, and what is wrong with the files."""

    problems: list[str]


@router.get("/sensors/{sensor}/detections")
def list_detections(service: TheService, sensor: TheSensor) -> Rules:
    """The Sigma rules that a sensor has, each with its precision."""
    store, name, counts = service.store, sensor.sensor, defaultdict[str, Counter[str]](Counter)
    for activity, label, count in store.rows(_BY_VERDICT, name, ACTIVITY_PREFIX):
        counts[activity][label or ""] += count
    detections, run = Detections(), run_of(store, sensor, None)
    if in_use := store.find(ContextInUse, name, DETECTIONS):
        detections.use_stored(**in_use.context.fields())
    in_run = {use.activity: use for use in run.detections} if run else {}
    # A new sensor's first replay brings its own rules, before the sensor is given any.
    uses = (
        [in_run.get(use.activity, use) for use in detections.uses()] if in_use else in_run.values()
    )
    return Rules(
        items=[_measured(use, counts[use.activity]) for use in uses],
        problems=list(map(str, service.rules().problems)),
    )


def _measured(use: RuleUse, by_label: Counter[str]) -> MeasuredRule:
    normal = by_label[NORMAL]
    attack = by_label.total() - by_label[""] - normal
    return MeasuredRule(
        **vars(use),
        incidents=by_label.total(),
        attack=attack,
        normal=normal,
        precision=attack / (attack + normal) if attack + normal else None,
    )
