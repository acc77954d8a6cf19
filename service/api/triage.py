"""Routes for triage, which records what was done about incidents and teaches nothing."""

from collections import defaultdict
from typing import Annotated, Self

from fastapi import APIRouter
from pydantic import Field, model_validator

from flowgauge.service.api.context import Body, Page, TheService, Who
from flowgauge.service.state.documents.triage import ActionName
from flowgauge.service.state.messages.base import Id
from flowgauge.service.state.messages.triage import Note, Triage
from flowgauge.service.store.incidents import TriagedIncident, incidents_called
from flowgauge.service.store.store import NotFoundError

router = APIRouter(tags=["review"])

MOST_AT_ONCE = 1000


class ActionBody(Body):
    """One step of triage."""

    action: ActionName
    note: Note = ""

    @model_validator(mode="after")
    def _a_note_has_text(self) -> Self:
        if self.action == "note" and not self.note.strip():
            raise ValueError("a note needs some text")
        return self


class NewAction(ActionBody):
    """One action, on incidents of any sensors."""

    incidents: Annotated[list[Id], Field(min_length=1, max_length=MOST_AT_ONCE)]


@router.post("/triage")
def triage(service: TheService, who: Who, body: NewAction) -> Page[TriagedIncident]:
    """Nothing is done unless every one of the incidents is stored."""
    found = incidents_called(service.store, body.incidents)
    if unknown := set(body.incidents) - {incident.id for incident in found}:
        raise NotFoundError(f"there is no incident {min(unknown)!r}")
    by_sensor = defaultdict(list)
    for incident in found:
        by_sensor[incident.sensor].append(incident.id)
    service.apply_all(
        Triage(sensor=sensor, who=who, incidents=own, action=body.action, note=body.note)
        for sensor, own in by_sensor.items()
    )
    return Page(items=incidents_called(service.store, body.incidents))
