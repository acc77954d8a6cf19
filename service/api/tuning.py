"""Routes that export, check, apply and undo a sensor's tuning as a whole."""

import time
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field, model_validator

from flowgauge.eval.metrics.policies import Probability
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.api.context import (
    Body,
    Limit,
    Page,
    Reasoned,
    Service,
    TheSensor,
    TheService,
    Who,
)
from flowgauge.service.api.rule_checks import check_rule
from flowgauge.service.api.settling import settle_all
from flowgauge.service.files.classifiers import load_classifier
from flowgauge.service.sensor.silencer import active_rule
from flowgauge.service.state.codec import pack, unpack_as
from flowgauge.service.state.documents.learning import conflict
from flowgauge.service.state.documents.sensors import Status
from flowgauge.service.state.documents.thresholds import Scope
from flowgauge.service.state.documents.tuning import AppliedTuning, Difference
from flowgauge.service.state.messages.base import LARGEST_MESSAGE
from flowgauge.service.state.messages.retuning import ApplyTuning, Retuning
from flowgauge.service.state.messages.tuning import SetThreshold, Suppress
from flowgauge.service.state.suppression import Suppression
from flowgauge.service.state.tuning import Tuning
from flowgauge.service.store import suppressions, verdicts
from flowgauge.service.store.store import Store
from flowgauge.service.tuning.changes import Held, retuning
from flowgauge.service.tuning.check import Losses, Others
from flowgauge.service.tuning.export import entry_id, tuning_of
from flowgauge.service.tuning.merging import differences, merged

router = APIRouter(prefix="/sensors/{sensor}/tuning", tags=["tuning"])

_MOST_UNDONE = 100
_OPPOSITES = {"add": "remove", "change": "change", "remove": "add"}


class Applying(Reasoned):
    """A tuning file's content."""

    tuning: Tuning


class Proposal(Body):
    """One rule, threshold or normal verdict."""

    rule: Suppression | None = None
    scope: Scope = "connections"
    threshold: Probability | None = None
    normal: str | None = Field(None, max_length=60, description="The subject of a normal verdict")
    everywhere: bool = False

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.rule or self.normal) and self.threshold is None:
            raise ValueError("give a rule, a threshold or the subject of a normal verdict")
        return self


class Checked(Losses):
    """What applying a file would do."""

    sensor: str
    differences: list[Difference]
    others: Others


class Applied(BaseModel):
    """One change of a sensor's tuning."""

    sensor: str
    id: str | None = Field(description="None if there was nothing to change")
    time: float
    who: str
    reason: str
    differences: list[Difference]
    undoes: str | None = None


class _Plan(NamedTuple):
    change: Retuning
    inverse: Retuning
    differences: list[Difference]


@router.get("", response_model_exclude_none=True)
def export_tuning(service: TheService, sensor: TheSensor) -> Tuning:
    """Its thresholds, suppression rules and standing verdicts."""
    return tuning_of(sensor, verdicts.standing(service.store, sensor.sensor))


@router.post("/check")
def check_tuning(service: TheService, sensor: TheSensor, body: Tuning) -> Checked:
    """Changes nothing."""
    plan, river = (
        _planned(service, sensor, body, ""),
        load_classifier(service.config.classifier),
    )
    return Checked(
        **vars(service.checker.losses(service.store, sensor, plan.change, river)),
        sensor=sensor.sensor,
        differences=plan.differences,
        others=service.checker.others(service.store, sensor, plan.change, river),
    )


@router.post("/losses")
def preview_losses(service: TheService, sensor: TheSensor, body: Proposal) -> Losses:
    """The confirmed attacks that one change would newly lose or lower. Changes nothing."""
    change, name = Retuning(), sensor.sensor
    if body.rule:
        change.added.append(Suppress(sensor=name, rule=body.rule))
    if body.threshold is not None:
        change.thresholds.append(
            SetThreshold(sensor=name, scope=body.scope, threshold=body.threshold)
        )
    if body.normal:
        verdict = verdicts.judgement(service.store, body.normal, NORMAL, "")
        change.verdicts.append(pack(verdict.model_copy(update={"everywhere": body.everywhere})))
    river = load_classifier(service.config.classifier)
    losses = service.checker.losses(service.store, sensor, change, river)
    losses.lost = [one for one in losses.lost if not one.already and one.id != body.normal]
    losses.lowered = [one for one in losses.lowered if one.id != body.normal]
    return losses


@router.put("")
def apply_tuning(service: TheService, sensor: TheSensor, who: Who, body: Applying) -> Applied:
    """As one change. A second time, it changes nothing."""
    plan = _planned(service, sensor, body.tuning, who)
    command = ApplyTuning(
        sensor=sensor.sensor,
        who=who,
        reason=body.reason,
        change=plan.change,
        differences=plan.differences,
        inverse=pack(plan.inverse),
    )
    return _apply(service, sensor, command)


@router.post("/undo")
def undo_tuning(service: TheService, sensor: TheSensor, who: Who, body: Reasoned) -> Applied:
    """Takes back the latest file that was applied, except what has been changed since."""
    history = service.store.latest(AppliedTuning, sensor.sensor, _MOST_UNDONE)
    undone = {each.undoes for each in history}
    if not (last := next((e for e in history if not e.undoes and e.id not in undone), None)):
        raise HTTPException(409, "there is no applied tuning to undo")
    change = _still_possible(service.store, sensor, unpack_as(Retuning, last.inverse))
    for undo in change.taken_back:
        undo.who, undo.reason = who, body.reason
    opposites = [_opposite(difference) for difference in last.differences]
    facts: dict[str, Any] = {
        "sensor": sensor.sensor,
        "who": who,
        "reason": body.reason,
        "undoes": last.id,
    }
    return _apply(service, sensor, ApplyTuning(**facts, change=change, differences=opposites))


@router.get("/changes")
def list_tuning_changes(service: TheService, sensor: TheSensor, limit: Limit = 20) -> Page[Applied]:
    """The files that were applied and undone, the latest first."""
    found = service.store.latest(AppliedTuning, sensor.sensor, limit)
    return Page(items=[Applied.model_validate(vars(each)) for each in found])


def _planned(service: Service, sensor: Status, file: Tuning, who: str) -> _Plan:
    store = service.store
    standing, name = verdicts.standing(store, sensor.sensor), sensor.sensor
    before = tuning_of(sensor, standing)
    after = merged(before, file, datetime.now(UTC))
    held = Held(
        sensor.suppressions,
        {entry_id(verdict): verdict for verdict in standing},
        lambda subject: verdicts.is_of_another(store, name, subject),
    )
    change, inverse = retuning(before, after, held, who)
    for added in change.added:
        check_rule(service, name, added.rule)
    return _Plan(change, inverse, differences(before, after))


def _still_possible(store: Store, sensor: Status, inverse: Retuning) -> Retuning:
    in_force = {active.id: active.rule for active in sensor.suppressions}
    inverse.removed = [each for each in inverse.removed if in_force.pop(each.rule, None)]
    lasting = (each for each in inverse.added if not each.expires or each.expires > time.time())
    inverse.added = [each for each in lasting if each.rule not in in_force.values()]
    inverse.verdicts = [
        packed
        for packed, verdict in zip(inverse.verdicts, inverse.judgements(), strict=True)
        if not conflict(verdicts.find_verdict(store, verdict.subject), verdict.expected)
    ]
    return inverse


def _opposite(difference: Difference) -> Difference:
    is_change = difference.action == "change"
    text = f"as before ({difference.text})" if is_change else difference.text
    return difference.model_copy(update={"action": _OPPOSITES[difference.action], "text": text})


def _apply(service: Service, sensor: Status, command: ApplyTuning) -> Applied:
    if not command.differences:
        return Applied.model_validate(vars(command) | {"id": None, "time": time.time()})
    store, change = service.store, command.change
    removed = {removal.rule for removal in change.removed}
    staying = [active for active in sensor.suppressions if active.id not in removed]
    staying += [active_rule(addition, 0) for addition in change.added]
    for removal in change.removed:
        own = [active for active in sensor.suppressions if active.id == removal.rule]
        with_it = sensor.model_copy(update={"suppressions": [*staying, *own]})
        removal.incidents = suppressions.released_by(store, with_it, removal.rule)
    for addition in change.added:
        addition.incidents = suppressions.covered_by(store, sensor.sensor, addition.rule)
    if len(pack(command)) > LARGEST_MESSAGE:
        raise HTTPException(413, "it changes too many verdicts at once; apply it in parts")
    outcome = service.apply(command)
    if change.verdicts:
        settle_all(service, sensor.sensor)
    return Applied.model_validate(vars(command) | {"time": outcome.time})
