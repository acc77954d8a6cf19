"""Documents about verdicts and model versions."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from flowgauge.eval.metrics.policies import Probability
from flowgauge.eval.metrics.rates import Rates
from flowgauge.service.state.codec import Packable, PackedRecords
from flowgauge.service.state.documents.base import Document
from flowgauge.service.state.documents.incidents import Example
from flowgauge.service.state.priorities import Priority
from flowgauge.service.state.suppression import Network

MOST_VERSIONS = 200  # of a sensor's model

Reach = Literal["source", "target", "everyone"]


class Contender(Packable):
    """One side of a comparison."""

    threshold: float
    alerts: int
    rates: Rates


class Comparison(Packable):
    """The candidate's threshold is the lowest that raises no more alerts than were raised."""

    version: int = Field(description="0 for a River classifier")
    name: str | None = Field(default=None, description="A River classifier's import path")
    warning: str | None = Field(default=None, description="Why it may flatter the candidate")
    connections: int
    shared_alerts: int
    current: Contender
    candidate: Contender


class HostEffect(Packable):
    """What a verdict changed for one host, in alerts and findings."""

    address: str
    removed: int
    added: int


class Effect(Packable):
    """What a verdict, or its withdrawal, would have changed in the latest run's recent alerts."""

    text: str
    scope: Reach = Field(description="Whose traffic it holds for; `target` is all to one host")
    covers: str = Field(default="", description="The same in a sentence, unless it was withdrawn")
    removed: int
    added: int
    of: int = Field(description="The recent alerts that there would be without this change")
    findings_removed: int
    findings_added: int
    estimated: bool = Field(description="From a sample, since there were too many to keep")
    hosts: list[HostEffect] = Field(description="The ten that it changes most")


class JudgedIncident(Packable):
    """What error rates need of an incident, as it was when it got its verdict."""

    priority: Priority
    host: Annotated[str, Field(max_length=60)] | None  # the suspect, if it accuses a home host
    probability: Probability | None  # its finding's
    last_seen: float

    @property
    def strength(self) -> float:
        """The highest finding threshold at which it is above low."""
        return 0 if self.priority == "low" else self.probability or 1


class Outline(Packable):
    """What a suppression rule can ask of an incident. Its verdict keeps this, and outlives it."""

    activity: Annotated[str, Field(max_length=100)]
    src: Network | None = None
    dst: Network | None = None
    port: Annotated[int, Field(ge=0, le=0xFFFF)] | None = None
    name: Annotated[str, Field(max_length=300)] | None = None


class Verdict(Document):
    """Has its subject as its id."""

    kind = "verdict"

    run: str
    label: str
    who: str
    given: float  # `time` is later once it has been published again
    description: str = ""
    learned: bool  # not while the model is frozen
    effect: Effect | None = None
    probability: float
    alert: bool
    chance: float
    moment: float  # when its traffic was
    records: PackedRecords
    example: Example | None = None
    outline: Outline | None = None
    reason: str = ""
    everywhere: bool = False  # this software is fine on every host
    origin: str | None = None  # the sensor at which it was given, if that is another
    incident: JudgedIncident | None = None

    @classmethod
    def from_version1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """It was never published again then."""
        return stored | {"given": stored["time"]}


class UsualValues(Packable):
    """Of one feature. A number has its percentiles 5, 50 and 95; a category its commonest value."""

    text: str
    low: float | None = None
    median: float | None = None
    high: float | None = None
    commonest: str | None = None


class Usual(Document):
    """What a run's recent connections that raised no alert are like. Has the run's id."""

    kind = "usual"

    features: dict[str, UsualValues]


class Version(Document):
    """A model that was kept."""

    kind = "version"

    number: int
    kept: float
    origin: str
    who: str
    labels_learned: int


class ModelFile(Document):
    """Has its version's id."""

    kind = "model"

    content: bytes


def conflict(standing: Verdict | None, expected: str | None) -> str | None:
    """Why a verdict that expects to replace this label may not, if it may not."""
    label = standing.label if standing else ""
    if expected in (None, label):
        return None
    if not standing or not label:
        return "its verdict has been withdrawn meanwhile"
    when = datetime.fromtimestamp(standing.given, UTC)
    return f"{standing.who} marked this as {label} at {when:%Y-%m-%d %H:%M:%SZ}"
