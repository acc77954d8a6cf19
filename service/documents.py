"""What sensors tell the world. A document replaces any earlier one of its kind and key."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from eval.policies import Policy
from eval.rates import Rates
from feature_extractor.compiled import Array
from service.messages import Counts
from service.packing import Packable, PackedRecords
from service.suppression import Suppression

ALERT, QUESTION, NEAR_MISS = range(3)  # why a connection is kept
MOST_VERSIONS = 200  # of a sensor's model


class Document(Packable):
    kind: ClassVar[str]

    sensor: str
    id: str
    time: float = Field(description="When it last changed, by the service's clock")


class ActiveRule(Packable):
    id: str
    rule: Suppression
    description: str
    who: str
    reason: str
    time: float
    expires: float | None
    silenced: int = 0


class Totals(Packable):
    """Over all of a sensor's runs. They only grow."""

    counts: Counts = Counts()
    connections: int = 0
    alerts: int = 0
    suppressed: int = 0
    incidents: int = 0
    verdicts: int = 0
    labels_learned: int = 0
    refits: int = 0
    threshold_changes: int = 0
    refused: int = 0
    lost: int = 0  # messages that never came, or expired


class Status(Document):
    kind = "status"

    live: bool
    active: bool = Field(description="It is live, or a replay has not ended")
    threshold: float
    policy: Policy | None
    policy_holds: str | None = Field(description="Why the policy is holding still")
    expires: float | None
    undoes: str | None = Field(description="The change that an undo would take back")
    suppressions: list[ActiveRule]
    promoted: int
    shadow: int | None
    frozen: bool
    run: str | None
    last_traffic: float | None
    last_label: float | None
    totals: Totals


class Contender(Packable):
    threshold: float
    alerts: int
    rates: Rates


class Comparison(Packable):
    """The candidate's threshold is the lowest that raises no more alerts than were raised."""

    version: int
    connections: int
    shared_alerts: int
    current: Contender
    candidate: Contender


class RunReport(Document):
    kind = "run"

    name: str
    who: str
    state: Literal["live", "running", "finished", "interrupted"]
    began: float
    clock: float | None = Field(description="The traffic's latest time, if it has times")
    counts: Counts
    lost: int
    connections: int
    threshold: float
    alerts: int
    alerts_by_activity: dict[str, int]
    suppressed: int
    incidents: int
    labels_asked: int
    labels_learned: int
    refits_adopted: int
    refits_refused: int
    drift: float | None
    figures: dict[str, Any] | None = Field(description="As `score --json`, if it has labels")
    warning: str | None = Field(None, description="Why those figures may flatter the model")
    shadow: Comparison | None


class Breakdown(Document):
    """A run's labelled connections, by their label."""

    kind = "breakdown"

    steps: dict[str, Array] = {}  # counts on the grid of thresholds
    named: dict[str, dict[str, int]] = {}  # what they were taken for


class Slice(Document):
    """A minute or an hour of a run's traffic."""

    kind = "slice"

    run: str
    span: int
    start: float
    seconds: float = 0
    counts: Array  # as `eval.sweep` lays them out
    outcomes: Array  # tp, fp, fn, tn
    alerts: int = 0
    incidents: int = 0
    refits: int = 0
    threshold: float = 0
    drift: float | None = None


class Incident(Document):
    """Alerts from one source, or to one target."""

    kind = "incident"

    version: Literal[1] = 1
    run: str
    first_seen: float | None
    last_seen: float | None
    alerts: int
    probability: float = Field(description="The highest")
    activity: str = Field(description="The commonest")
    family: str
    activities: dict[str, int]
    src: str | None = Field(description="The address, or the smallest network that holds them all")
    dst: str | None
    port: int | None = Field(description="The responder's, if there is only one")
    protocol: str | None
    sources: int = Field(description="Exact up to 2,048, and then an estimate")
    targets: int
    ports: int

    def is_covered_by(self, rule: Suppression) -> bool:
        return rule.covers({"src": self.src, "dst": self.dst}, self.port, self.activities)


class Silence(Document):
    """Has its incident's id."""

    kind = "silence"

    rule: str | None


class Connections(Document):
    """Some that an analyst may want to see."""

    kind = "connections"

    run: str
    role: int
    records: PackedRecords
    scores: Array
    activities: list[str]
    incidents: Array  # each one's number in the run


class Verdict(Document):
    """Has its subject as its id."""

    kind = "verdict"

    run: str
    label: str
    who: str
    learned: bool
    probability: float
    alert: bool
    chance: float
    moment: float  # when its traffic was
    records: PackedRecords


class Change(Document):
    """The audit record."""

    kind = "change"

    subject: Literal["threshold", "suppression", "model"]
    action: str
    who: str
    reason: str = ""
    detail: str = ""
    run: str | None = None
    clock: float | None = Field(None, description="The traffic's time")
    before: float | None = None
    threshold: float | None = None
    policy: Policy | None = None
    expires: float | None = None
    version: int | None = Field(None, description="The model in force from then on")


class Version(Document):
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


class Removal(Document):
    """Takes back all that its sensor has published so far."""

    kind = "removal"

    who: str


class Outcome(Document):
    """The answer to the message with this id."""

    kind = "outcome"

    refusal: str | None = None
    version: int | None = None


KINDS = {kind.kind: kind for kind in Document.__subclasses__()}


def incident_id(run: str, number: int) -> str:
    return f"{run}-{number}"
