"""Routes for incidents, the review queue and suppression."""

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import Field

from flowgauge.service.api.context import (
    CountedPage,
    Limit,
    Offset,
    TheRun,
    TheSensor,
    TheService,
    Who,
)
from flowgauge.service.api.rule_checks import check_rule
from flowgauge.service.api.thresholds import Expiring
from flowgauge.service.detector.suppressing import narrowest_rule
from flowgauge.service.state.documents.incidents import ALERT, NEAR_MISS, QUESTION
from flowgauge.service.state.documents.sensors import Status
from flowgauge.service.state.messages.base import Id
from flowgauge.service.state.messages.tuning import Suppress, Unsuppress
from flowgauge.service.state.suppression import Suppression
from flowgauge.service.store import connections, incidents, suppressions
from flowgauge.service.store.connections import Connection, Reason
from flowgauge.service.store.incidents import (
    FoundIncidents,
    IncidentQuery,
    TakenAction,
    TriagedIncident,
)
from flowgauge.service.store.store import Store
from flowgauge.service.store.suppressions import RulePreview
from flowgauge.service.store.terms import check_period

router = APIRouter(tags=["review"])


class IncidentInFull(TriagedIncident):
    """With its evidence and its triage."""

    actions: list[TakenAction]
    reasons: list[Reason]
    connections: list[Connection]


class NewSuppression(Expiring):
    """A rule, and how long it lasts."""

    rule: Suppression
    confirmed: bool = Field(False, description="Needed if it hides an incident judged an attack")


@router.get("/incidents")
def list_incidents(service: TheService, query: Annotated[IncidentQuery, Query()]) -> FoundIncidents:
    """Of all sensors, unless one is named."""
    check_period(query.since, query.until, may_be_instant=True)
    return incidents.search(service.store, query)


@router.get("/incidents/{incident}")
def get_incident(
    service: TheService, incident: str, limit: Limit = 50, offset: Offset = 0
) -> IncidentInFull:
    """With a page of the connections that were kept, and their commonest reasons."""
    found = incidents.incident_called(service.store, incident)
    kept = connections.of_incident(service.store, incident, limit, offset)
    given = [reason for connection in kept for reason in connection.reasons]
    latest, counts = {r.feature: r for r in given}, Counter(r.feature for r in given)
    reasons = [latest[feature] for feature, _ in counts.most_common(3)]
    actions = incidents.actions_on(service.store, incident)
    return IncidentInFull(**vars(found), actions=actions, reasons=reasons, connections=kept)


@router.get("/incidents/{incident}/suppression")
def offer_suppression(service: TheService, incident: str) -> Suppression:
    """The narrowest rule that would have kept it away. Changes nothing."""
    return narrowest_rule(incidents.incident_called(service.store, incident))


@router.get("/connections/{subject}")
def get_connection(service: TheService, subject: str) -> Connection:
    """One that was kept, whether or not it has a verdict."""
    return connections.connection_called(service.store, subject)


@router.get("/sensors/{sensor}/alerts")
def list_alerts(
    service: TheService, run: TheRun, limit: Limit = 50, offset: Offset = 0
) -> CountedPage[Connection]:
    """Those that were kept: an incident's first 64, and a thinning sample of the rest."""
    return _kept(service.store, run.id, ALERT, limit, offset)


@router.get("/sensors/{sensor}/queue")
def list_questions(
    service: TheService, run: TheRun, limit: Limit = 50, offset: Offset = 0
) -> CountedPage[Connection]:
    """What the learner would like a verdict on. Answer in order: skipping biases the rates."""
    return _kept(service.store, run.id, QUESTION, limit, offset)


@router.get("/sensors/{sensor}/near-misses")
def list_near_misses(
    service: TheService, run: TheRun, limit: Limit = 50, offset: Offset = 0
) -> CountedPage[Connection]:
    """A few a minute of the connections that came at least half-way to the threshold."""
    return _kept(service.store, run.id, NEAR_MISS, limit, offset)


@router.get("/sensors/{sensor}/suppressions/preview")
def preview_suppression(
    service: TheService, sensor: TheSensor, rule: Annotated[Suppression, Query()]
) -> RulePreview:
    """What a rule would have hidden among the stored incidents."""
    check_rule(service, sensor.sensor, rule)
    return suppressions.preview(service.store, sensor, rule)


@router.post("/sensors/{sensor}/suppressions")
def add_suppression(
    service: TheService, sensor: TheSensor, who: Who, body: NewSuppression
) -> Status:
    """It also closes the waiting incidents that it wholly covers."""
    check_rule(service, sensor.sensor, body.rule)
    if not body.confirmed and (
        attacks := suppressions.hidden_attacks(service.store, sensor.sensor, body.rule)
    ):
        hidden = f"incident {attacks[0].id}, which was judged an attack ({attacks[0].summary})"
        raise HTTPException(409, f"it would hide {hidden}; confirm it with --yes, or `confirmed`")
    command = Suppress(
        sensor=sensor.sensor,
        who=who,
        reason=body.reason,
        rule=body.rule,
        expires=body.expires,
        incidents=suppressions.covered_by(service.store, sensor.sensor, body.rule),
    )
    return service.change(command)


@router.delete("/sensors/{sensor}/suppressions/{rule}")
def remove_suppression(service: TheService, sensor: TheSensor, who: Who, rule: Id) -> Status:
    """The incidents that it closed are open again, unless another rule covers them."""
    silenced = suppressions.released_by(service.store, sensor, rule)
    return service.change(Unsuppress(sensor=sensor.sensor, who=who, rule=rule, incidents=silenced))


def _kept(store: Store, run: str, role: int, limit: int, offset: int) -> CountedPage[Connection]:
    with store.frozen():
        items = connections.of_run(store, run, role, limit, offset)
        return CountedPage(items=items, total=connections.count_of_run(store, run, role))
