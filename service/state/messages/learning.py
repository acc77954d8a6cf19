"""Commands that teach a sensor, or change its model."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from flowgauge.eval.metrics.policies import Probability
from flowgauge.feature_extractor.text.label_words import spelled
from flowgauge.service.state.codec import Packable, PackedRecords
from flowgauge.service.state.counts import Count, Moment
from flowgauge.service.state.documents.incidents import Example
from flowgauge.service.state.documents.learning import JudgedIncident, Outline
from flowgauge.service.state.messages.base import BaseMessage, Explained, Id

LARGEST_MODEL = 4 << 20
# Its meaning is already settled, so `benign` can only be the name of an attack.
Label = Annotated[str, AfterValidator(spelled)]


class Judge(Explained):
    """A verdict. It carries its records, so it may come days late. No label withdraws it."""

    kind: Literal["judge"] = "judge"
    run: Id
    subject: Annotated[str, Field(max_length=60)]  # an incident's id, or `connection_subject`
    label: Label
    expected: Label | None = None  # the label that it means to replace; empty for none
    description: Annotated[str, Field(max_length=1000)] = ""
    records: PackedRecords  # none for a finding without alerts
    example: Example | None = None  # of a finding
    incident: JudgedIncident | None = None
    outline: Outline | None = None
    everywhere: bool = False
    origin: Annotated[str, Field(max_length=64)] | None = None
    given: Moment | None = None  # if not now, as when it comes from a tuning file
    probability: Probability = 0
    alert: bool = False
    chance: Probability = 0


class Candidate(Packable):
    """A stored incident that verdicts may explain."""

    incident: Id
    connections: Count  # of its kept alerts, which are the next so many of the message's records
    example: Example | None = None
    explained_by: str | None = None  # so far
    rule: Id | None = None  # that covers it, should it no longer be explained


class Review(BaseMessage):
    """Follows a change of verdicts. It carries the incidents, since a sensor forgets them."""

    kind: Literal["review"] = "review"
    subject: Annotated[str, Field(max_length=60)]  # of the verdict that changed; empty for many
    candidates: Annotated[list[Candidate], Field(min_length=1)]
    records: PackedRecords


class Freeze(Explained):
    """Stops or resumes learning."""

    kind: Literal["freeze"] = "freeze"
    frozen: bool


class Save(Explained):
    """Keeps a model as a version: this one, or else the one that is scoring."""

    kind: Literal["save"] = "save"
    model: Annotated[bytes, Field(max_length=LARGEST_MODEL)] | None = None


class UseModel(Explained):
    """Puts a version to work. It carries the version's file, which the sensor has not kept."""

    kind: Literal["use_model"] = "use_model"
    action: Literal["promote", "rollback", "shadow"]
    version: Count
    model: bytes


class StopShadow(Explained):
    """Ends the comparison with a candidate."""

    kind: Literal["stop_shadow"] = "stop_shadow"


ModelCommand = Freeze | Save | UseModel | StopShadow


def connection_subject(run: str, connection: int) -> str:
    """What a verdict on one connection is called."""
    return f"{run}.{connection}"
