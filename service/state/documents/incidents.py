"""Documents about incidents and the connections kept with them."""

from typing import Any, Literal

from pydantic import Field, model_validator

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.state.codec import Packable, PackedRecords
from flowgauge.service.state.documents.base import Document
from flowgauge.service.state.documents.incidents_version1 import upgraded_incident
from flowgauge.service.state.priorities import Direction, Priority

ALERT, QUESTION, NEAR_MISS = range(3)  # why a connection is kept
EXPLAINED = "verdict "  # begins a `Silence.rule` that is a verdict's subject


class AddressCount(Packable):
    """One of an incident's commonest sources or targets."""

    address: str
    count: int = Field(description="Its alerts, or a finding's connections if it has no alerts")


class PortCount(Packable):
    """One of an incident's commonest ports."""

    port: int
    count: int


class Evidence(Packable):
    """One reason for an incident's priority, or against it."""

    name: str
    text: str
    weight: float | None = Field(default=None, description="What it added to a finding's log odds")


class Example(Packable):
    """What a verdict on a finding teaches from."""

    host: str
    peer: str
    pattern: str
    inputs: dict[str, float]


class Calls(Packable):
    """A channel's latest connections, for a picture."""

    starts: list[float] = Field(default=[], description="Seconds since 1970, ascending")
    sizes: list[int] = Field(default=[], description="Bytes, both ways")


class LatestFinding(Packable):
    """What the behaviour detector last said about an incident's subject."""

    key: str
    subject: Literal["channel", "host"]
    activity: str
    earlier_activities: list[str] = Field(
        default=[], description="Of the incident's other findings"
    )
    probability: float
    connections: int = Field(
        description="Or requests or DNS queries, if more; of a host, what its pattern counts"
    )
    example: Example
    calls: Calls = Calls()


class Incident(Document):
    """A channel, a host's behaviour, or alerts that belong together."""

    kind = "incident"

    version: Literal[2] = 2
    run: str
    basis: Literal["connections", "finding"] = Field(
        default="connections", description="A finding's incident may hold alerts too"
    )
    priority: Priority = Field(
        default="medium", description="The higher of its alerts' and its finding's"
    )
    summary: str = Field(default="", description="One sentence. It may hold text from the network")
    direction: Direction = Field(
        default="unknown", description="`external` if neither end is at home"
    )
    background: bool = Field(default=False, description="Unrelated alerts, folded together")
    hosts: list[str] = Field(
        default=[], description="The home addresses concerned, the suspect first"
    )
    follows: str | None = Field(default=None, description="A closed incident of the same subject")
    first_seen: float | None
    last_seen: float | None
    alerts: int = Field(description="Connections that reached the threshold")
    probability: float = Field(description="The highest, or its finding's")
    activity: str = Field(description="The commonest, or its finding's")
    family: str
    activities: dict[str, int]
    src: str | None = Field(description="The address, or the smallest network that holds them all")
    dst: str | None
    port: int | None = Field(description="The responder's, if there is only one")
    protocol: str | None
    sources: int = Field(description="Exact up to 2,048, and then an estimate")
    targets: int
    ports: int
    top_sources: list[AddressCount] = []
    top_targets: list[AddressCount] = []
    top_ports: list[PortCount] = []
    unlisted: list[Literal["src", "dst", "port"]] = Field(
        default=[],
        description="Where more took part than were listed, so a search can rule none out",
    )
    names: list[str] = Field(
        default=[], description="Of its peers, or the domains that were asked about"
    )
    source_ids: list[str] = Field(
        default=[], description="Of a few connections, as their log has them"
    )
    technique: str | None = Field(default=None, description="Of MITRE ATT&CK, as in T1071.001")
    artifacts: dict[str, list[str]] = Field(
        default={},
        description="Text from the network, by kind: path, file, certificate, account, "
        "user_agent or signature",
    )
    evidence: list[Evidence] = []
    finding: LatestFinding | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, fields: Any) -> Any:
        is_old = isinstance(fields, dict) and fields.get("version") == 1
        return upgraded_incident(fields) if is_old else fields


class Participants(Document):
    """The addresses and ports that have just joined incidents, for searches.

    Each comes once as a source, a target or a port. `Incident.unlisted` says where a list ended.
    """

    kind = "participants"

    run: str
    addresses: Array  # a row each: the incident's number in the run, the high half, the low half
    ports: Array  # a row each: the incident's number, the port


class Silence(Document):
    """A suppression rule covers an incident, or a verdict explains it. Has the incident's id."""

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


def incident_id(run: str, number: int) -> str:
    """An incident's name everywhere outside its run."""
    return f"{run}-{number}"
