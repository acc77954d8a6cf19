"""What the behaviour detector says about a channel or a host.

Nothing changes these once they are made. They are not frozen, since that takes thrice as long.
"""

from dataclasses import dataclass, field
from typing import Literal

from flowgauge.service.state.priorities import Direction, Priority


@dataclass
class Evidence:
    """One term of a finding's log odds, in words."""

    name: str
    text: str
    weight: float  # what it added to the log odds; negative if it suggests no harm


@dataclass
class Example:
    """All that a verdict on a finding teaches from. It is plain data, so a message can carry it."""

    host: str  # whose behaviour was judged
    peer: str  # an address or a registered domain; empty if there are many
    pattern: str  # what the detector saw, such as "beacon"
    inputs: dict[str, float]


@dataclass
class Calls:
    """A channel's latest connections, for a picture."""

    starts: list[float] = field(default_factory=list)  # seconds since 1970, ascending
    sizes: list[int] = field(default_factory=list)  # bytes, both ways


@dataclass
class Finding:
    """A subject as it looks now. A later finding with the same `key` replaces it."""

    key: str  # the same for as long as this subject keeps acting
    subject: Literal["channel", "host"]
    activity: str  # such as "beacon" or "dns_tunnel"
    probability: float
    priority: Priority
    summary: str  # one sentence, with the evidence in it; may hold hostile text
    evidence: list[Evidence]
    example: Example
    row: int  # it was made just before this record of the batch; ascending, up to the count
    time: float  # when it was made, on the traffic's clock
    first_seen: float
    last_seen: float
    quiet_s: float  # after so long without another finding, the subject has stopped
    direction: Direction
    hosts: list[str]  # the home addresses that it concerns, the suspect first, then those reached
    src: str
    dst: str | None  # None if there are many
    port: int | None
    protocol: str | None
    name: str | None  # the peer's, or the registered domain that was asked about
    connections: int  # or DNS queries
    targets: int = 1
    has_other_addresses: bool = False  # the peer is a domain, and `dst` only its latest address
    source_id: str | None = None  # of a recent connection
    calls: Calls = field(default_factory=Calls)
    technique: str | None = None  # of MITRE ATT&CK, such as "T1071.001"
    # What to look for elsewhere, by kind: path, file, certificate, account, user_agent, signature.
    artifacts: dict[str, list[str]] = field(default_factory=dict)
