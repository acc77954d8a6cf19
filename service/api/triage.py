"""Routes for triage, which records what was done about incidents and teaches nothing."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Annotated, Any, Self

from fastapi import APIRouter, HTTPException
from pydantic import Field, model_validator

from flowgauge.service.api.context import Body, Page, Service, TheService, Who
from flowgauge.service.state.documents.triage import ActionName
from flowgauge.service.state.messages.base import Id
from flowgauge.service.state.messages.triage import Note, Triage
from flowgauge.service.state.wording import when
from flowgauge.service.store.incidents import TriagedIncident, incidents_called, last_steps
from flowgauge.service.store.store import NotFoundError

router = APIRouter(tags=["review"])

MOST_AT_ONCE = 1000

# An action leaves alone the incidents whose last step was one of these.
_NOT_AFTER: dict[ActionName, tuple[ActionName | None, ...]] = {
    "acknowledge": ("close",),
    "close": ("close",),
    "reopen": (None, "reopen"),
    "note": (),
}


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


class Triaged(Page[TriagedIncident]):
    """The incidents as they now stand."""

    changed: list[str] = Field(description="Those that the action applied to")


@router.post("/triage")
def triage(service: TheService, who: Who, body: NewAction) -> Triaged:
    """Nothing is done unless every one of the incidents is stored.

    Only `reopen` opens a closed one. To acknowledge none but closed ones is answered with 409.
    """
    found = incidents_called(service.store, body.incidents)
    if unknown := set(body.incidents) - {incident.id for incident in found}:
        raise NotFoundError(f"there is no incident {min(unknown)!r}")
    changed = take_action(service, who, body, {one.id: one.sensor for one in found})
    return Triaged(items=incidents_called(service.store, body.incidents), changed=changed)


def take_action(
    service: Service, who: str, body: ActionBody, sensors: Mapping[str, str]
) -> list[str]:
    """`sensors` is by incident. Returns those that it applied to; the others get only its note."""
    steps, changed = last_steps(service.store, list(sensors)), []
    groups: dict[tuple[str, ActionName], list[str]] = defaultdict(list)
    for incident, sensor in sensors.items():
        last = steps[incident].action if incident in steps else None
        if last not in _NOT_AFTER[body.action]:
            changed.append(incident)
            groups[sensor, body.action].append(incident)
        elif body.note.strip():
            groups[sensor, "note"].append(incident)
    is_acknowledging = body.action == "acknowledge"
    if changed or not is_acknowledging:
        said: dict[str, Any] = {"who": who, "note": body.note, "unless_closed": is_acknowledging}
        service.apply_all(
            Triage(sensor=sensor, incidents=own, action=action, **said)
            for (sensor, action), own in groups.items()
        )
    return _still_open(service, list(sensors), changed) if is_acknowledging else changed


def _still_open(service: Service, incidents: list[str], acknowledged: list[str]) -> list[str]:
    """A closing may have reached the log first. If none is left, that is answered with 409."""
    steps = last_steps(service.store, incidents)
    closings = {incident: step for incident, step in steps.items() if step.action == "close"}
    if len(closings) == len(incidents):
        closing = max(closings.values(), key=lambda step: step.time)
        what = "it was" if len(incidents) == 1 else "they were"
        raise HTTPException(409, f"{what} closed by {closing.who} at {when(closing.time)}")
    return [incident for incident in acknowledged if incident not in closings]
