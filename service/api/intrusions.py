"""Routes for intrusions: the incidents that belong to one story."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from flowgauge.service.api.context import CountedPage, Limit, Offset, Service, TheService, Who
from flowgauge.service.api.triage import ActionBody, take_action
from flowgauge.service.detector.intrusions.intrusion import Intrusion, IntrusionInFull
from flowgauge.service.detector.intrusions.telling import urgency
from flowgauge.service.outputs.exports import EXPORTS
from flowgauge.service.state.names import ExportFormat, is_drill
from flowgauge.service.store.incidents import TakenAction, actions_on
from flowgauge.service.store.intrusions import Joined, joined_at, joined_with, told_in_full
from flowgauge.service.store.sensors import all_sensors, sensor_called

router = APIRouter(tags=["intrusions"])

IntrusionId = Annotated[str, Path(max_length=100, description="Or that of any of its incidents")]


@dataclass(frozen=True)
class TriagedIntrusion(IntrusionInFull):
    """With what has been done about it."""

    actions: list[TakenAction]  # the oldest first


@router.get("/intrusions")
def list_intrusions(
    service: TheService,
    sensor: str | None = None,
    closed: Annotated[bool, Query(description="The closed ones instead")] = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> CountedPage[Intrusion]:
    """The unresolved intrusions, the most urgent first."""
    with service.store.frozen():
        found = [brief for _, brief in _joined(service, sensor, closed)]
    return CountedPage(items=found[offset : offset + limit], total=len(found))


@router.get("/intrusions/export", response_class=Response)
def export_intrusions(
    service: TheService,
    format: ExportFormat = "markdown",
    sensor: str | None = None,
    id: Annotated[list[str] | None, Query(description="Only these. Repeatable")] = None,
) -> Response:
    """All the unresolved ones as one file, such as a list for a firewall to fetch."""
    store, known = service.store, service.known()
    with store.frozen():
        chosen = [one for one in _joined(service, sensor, False) if not id or one.brief.id in id]
        found = told_in_full(store, known, chosen)
    return _file(found, format, "intrusions")


@router.get("/intrusions/{intrusion}")
def get_intrusion(service: TheService, intrusion: IntrusionId) -> TriagedIntrusion:
    """Its story, its steps, and what to block."""
    with service.store.frozen():
        whole = _in_full(service, intrusion)
        return TriagedIntrusion(**vars(whole), actions=actions_on(service.store, whole.id))


@router.get("/intrusions/{intrusion}/export", response_class=Response)
def export_intrusion(
    service: TheService, intrusion: IntrusionId, format: ExportFormat = "markdown"
) -> Response:
    """As a file: for a ticket, for a firewall, or in STIX 2.1."""
    with service.store.frozen():
        whole = _in_full(service, intrusion)
    return _file([whole], format, f"intrusion-{whole.id}")


@router.post("/intrusions/{intrusion}/triage")
def triage_intrusion(
    service: TheService, who: Who, intrusion: IntrusionId, body: ActionBody
) -> TriagedIntrusion:
    """One action on all its incidents."""
    _, brief = joined_with(service.store, service.known(), intrusion)
    take_action(service, who, body, dict.fromkeys(brief.incidents, brief.sensor))
    return get_intrusion(service, brief.id)


def _joined(service: Service, sensor: str | None, closed: bool) -> list[Joined]:
    store, known = service.store, service.known()
    real = (status for status in all_sensors(store) if not is_drill(status.run))
    sensors = [sensor_called(store, sensor)] if sensor else real
    found = (one for s in sensors for one in joined_at(store, known, s.sensor, closed=closed))
    return sorted(found, key=lambda joined: urgency(joined.brief))


def _in_full(service: Service, intrusion: str) -> IntrusionInFull:
    known = service.known()
    return told_in_full(service.store, known, [joined_with(service.store, known, intrusion)])[0]


def _file(intrusions: list[IntrusionInFull], form: ExportFormat, name: str) -> Response:
    write, media_type, suffix = EXPORTS[form]
    headers = {"content-disposition": f'attachment; filename="{name}{suffix}"'}
    return Response(write(intrusions), 200, headers, media_type)
