"""Routes that give, list and withdraw verdicts."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import BaseModel, Field

from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.feature_extractor.text.label_names import given_label
from flowgauge.service.api.context import (
    Limit,
    Offset,
    Page,
    Reasoned,
    Service,
    TheRun,
    TheSensor,
    TheService,
    Who,
)
from flowgauge.service.api.settling import AT_ONCE, settle
from flowgauge.service.state.documents.learning import (
    Effect,
    Usual,
    UsualValues,
    Verdict,
    conflict,
)
from flowgauge.service.state.messages.learning import Judge, Label
from flowgauge.service.store import verdicts
from flowgauge.service.store.explained import explained_by
from flowgauge.service.store.store import Store

router = APIRouter(tags=["review"])

_EXPECTED = "The label that it means to replace, or empty for none. If that has changed: 409."
_NO_PEER = (
    "this finding has no one peer, so every host would be excused all that is like it; "
    "judge it for its own host, or add a suppression rule"
)

Subject = Annotated[
    str, Path(max_length=60, description="An incident's id, or a connection's subject")
]


class NewVerdict(Reasoned):
    """What an incident or connection is."""

    label: str = Field(
        min_length=1, max_length=1000, description="`normal`, `attack`, or `attack:NAME`"
    )
    expected: Label | None = Field(None, description=_EXPECTED)
    everywhere: bool = Field(False, description="With `normal`: it is fine on every host")


class GivenVerdict(BaseModel):
    """A verdict, and what it changed."""

    id: str
    time: float
    who: str
    run: str
    description: str = Field(description="What it is about. It may hold text from the network")
    label: str = Field(description="Empty once withdrawn")
    learned: bool = Field(description="Not until the model thaws, if it is frozen")
    effect: Effect | None = Field(description="As measured when it was given, unless frozen")
    reason: str
    everywhere: bool
    origin: str | None = Field(description="The sensor at which it was given, if that is another")
    explains: int = Field(description="The other incidents that it has resolved")
    reopened: int = Field(0, description="Those that this very request opened again")

    @classmethod
    def of(cls, store: Store, verdict: Verdict) -> "GivenVerdict":
        """With the time at which it was given."""
        explains = len(explained_by(store, verdict.id))
        return cls.model_validate(vars(verdict) | {"time": verdict.given, "explains": explains})


class UsualFeatures(BaseModel):
    """By the name of the feature."""

    features: dict[str, UsualValues]


@router.get("/sensors/{sensor}/verdicts")
def list_verdicts(
    service: TheService, sensor: TheSensor, limit: Limit = 100, offset: Offset = 0
) -> Page[GivenVerdict]:
    """The latest first."""
    found = verdicts.latest_verdicts(service.store, sensor.sensor, limit, offset)
    return Page(items=[GivenVerdict.of(service.store, verdict) for verdict in found])


@router.put("/verdicts/{subject}")
def give_verdict(service: TheService, who: Who, subject: Subject, body: NewVerdict) -> GivenVerdict:
    """It replaces any earlier one on the same subject, and teaches the sensor."""
    command = verdicts.judgement(service.store, subject, "", who)
    try:
        label = given_label(body.label, verdicts.labels_in_use(service.store, command.sensor))
    except ValueError as error:
        raise HTTPException(422, str(error)) from error
    if body.everywhere and label != NORMAL:
        raise HTTPException(422, "only a normal verdict can be given for every host")
    if body.everywhere and command.example and not command.example.peer:
        raise HTTPException(422, _NO_PEER)
    said = {"label": label, "reason": body.reason, "everywhere": body.everywhere}
    return _apply(service, command.model_copy(update=said), body.expected)


@router.delete("/verdicts/{subject}")
def withdraw_verdict(
    service: TheService,
    who: Who,
    subject: Subject,
    expected: Annotated[Label | None, Query(description=_EXPECTED)] = None,
) -> GivenVerdict:
    """The sensor is then as if it had never been given."""
    return _apply(service, verdicts.withdrawal(service.store, subject, who), expected)


@router.get("/sensors/{sensor}/usual")
def get_usual_values(service: TheService, run: TheRun) -> UsualFeatures:
    """Each feature among recent connections that raised no alert, to set a reason beside."""
    usual = service.store.find(Usual, run.sensor, run.id)
    return UsualFeatures(features=usual.features if usual else {})


def _apply(service: Service, command: Judge, expected: str | None) -> GivenVerdict:
    # The sensor checks again, which settles two requests that come at once.
    if refusal := conflict(verdicts.find_verdict(service.store, command.subject), expected):
        raise HTTPException(409, refusal)
    service.apply(command.model_copy(update={"expected": expected}))
    verdict = verdicts.verdict_on(service.store, command.subject)
    reopened = settle(service, verdict, AT_ONCE)
    return GivenVerdict.of(service.store, verdict).model_copy(update={"reopened": reopened})
