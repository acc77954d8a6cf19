"""An intrusion, as the API and `score` give it. Any of its text may come from the network."""

from dataclasses import dataclass
from typing import Literal

from flowgauge.service.detector.claims import Claim
from flowgauge.service.state.priorities import Priority

IntrusionStatus = Literal["open", "acknowledged", "attack", "closed"]
ObservableKind = Literal["address", "domain", "certificate", "file", "path"]


@dataclass(frozen=True)
class Victim:
    """A home host in an intrusion."""

    key: str
    address: str
    name: str | None
    roles: list[str]  # from the asset file, and by what it serves
    users: list[Claim]  # those seen on it at the time, the latest first
    state: Literal["affected", "reached"]  # one that was only reached has shown nothing itself
    since: float | None
    reached_from: str | None  # that host's key

    @property
    def called(self) -> str:
        return f"{self.name} ({self.address})" if self.name else self.address


@dataclass(frozen=True)
class Intrusion:
    """The incidents that belong to one story."""

    id: str  # of its first incident; the id of any other finds it too
    sensor: str
    priority: Priority
    status: IntrusionStatus
    stage: str | None  # the worst that it has come to
    summary: str  # one sentence, with no user, file or path in it
    first_seen: float | None
    last_seen: float | None
    hosts: list[Victim]  # in the order in which they were affected, then those only reached
    incidents: list[str]  # its steps', then the related ones


@dataclass(frozen=True)
class IntrusionStep:
    """One of its incidents."""

    incident: str
    priority: Priority
    status: str
    first_seen: float | None
    last_seen: float | None
    host: str  # its key
    peer: str | None  # a name or an address outside
    reached: list[str]  # keys of home hosts
    activity: str
    stage: str | None
    technique: str | None
    technique_name: str | None
    summary: str
    evidence: list[str]
    artifacts: dict[str, list[str]]


@dataclass(frozen=True)
class Bystander:
    """A host that talked to a peer, and has no step in the intrusion."""

    address: str
    name: str | None
    first_seen: float
    last_seen: float


@dataclass(frozen=True)
class Observable:
    """Something to block, or to look for on other machines."""

    kind: ObservableKind
    value: str
    incidents: list[str]
    first_seen: float | None
    last_seen: float | None
    others: list[Bystander]  # the earliest few
    others_total: int
    who_else: str  # those two in words; empty for what is no peer


@dataclass(frozen=True)
class Lane:
    """A row of the picture."""

    label: str
    kind: Literal["affected", "reached", "peer"]


@dataclass(frozen=True)
class Mark:
    """A step in the picture. Times run from 0 to 1."""

    step: int  # from 1
    priority: Priority
    start: float
    end: float
    lane: int  # of whoever opened the connections
    to_lanes: list[int]


@dataclass(frozen=True)
class Picture:
    """Hosts and peers over time."""

    lanes: list[Lane]
    marks: list[Mark]


@dataclass(frozen=True)
class IntrusionInFull(Intrusion):
    """With its story, and what to do about it."""

    story: str  # a paragraph for a reader who is no analyst
    steps: list[IntrusionStep]  # in order of time
    related: list[IntrusionStep]  # other `medium` incidents of its hosts, which may be chance
    observables: list[Observable]
    left_out: list[Observable]  # peers that the rest of the network uses, or that are popular
    picture: Picture
