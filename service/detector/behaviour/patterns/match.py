"""What the patterns have in common."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from flowgauge.feature_extractor.base.addresses import enclosing_network
from flowgauge.service.detector.behaviour.finding import Calls, Direction
from flowgauge.service.detector.behaviour.tracking.distinct import estimate
from flowgauge.service.detector.behaviour.tracking.rows import PEER_WORDS, Ends

DIRECTIONS: tuple[Direction, ...] = ("outbound", "inbound", "internal")
_LARGE_NETWORK = 300  # hosts


class Signal(NamedTuple):
    """One input of the learner: how far it holds, from 0 to about 1, and the same in words."""

    name: str
    value: float
    text: str


class Match(NamedTuple):
    """A pattern that a subject shows, with a sentence for its summary."""

    pattern: str
    sentence: str
    signals: list[Signal]


@dataclass
class Subject:
    """A channel or a host, with every pattern that it matches."""

    kind: Literal["channel", "host"]
    key: str
    direction: Direction
    src: str
    dst: str | None
    peer: str  # the far end: a registered domain, or else an address
    port: int | None
    protocol: str | None
    name: str | None
    first_seen: float
    last_seen: float
    connections: int
    targets: int = 1
    has_other_addresses: bool = False  # than `dst`, under the peer's domain
    calls: Calls = field(default_factory=Calls)
    matches: list[Match] = field(default_factory=list)
    rarity: list[Signal] = field(default_factory=list)  # holds for every match

    @property
    def host(self) -> str:
        """The home host whose behaviour this is."""
        return self.dst if self.direction == "inbound" and self.dst else self.src


def addresses_of(ends: Ends) -> tuple[str, str]:
    """The source and the target, as text."""
    src, dst = (ends.src_high, ends.src_low), (ends.dst_high, ends.dst_low)
    return enclosing_network(src), enclosing_network(dst)


def between(value: float, low: float, high: float) -> float:
    """0 at `low` and 1 at `high`, on a logarithmic scale."""
    return min(math.log(max(value, low) / low) / math.log(high / low), 1)


def rarity(peer_bits: int, hosts_watched: int) -> list[Signal]:
    """Being alone with a peer says more, and sharing one says less, the larger the network."""
    hosts = max(estimate(peer_bits, PEER_WORDS), 1)
    if hosts == 1:
        return [
            Signal("rare_peer", between(hosts_watched, 1, _LARGE_NETWORK), "no other host does")
        ]
    others = "1 other host does" if hosts == 2 else f"{hosts - 1} other hosts do"
    return [Signal("shared_peer", between(hosts, 1, hosts_watched + 8), f"{others} too")]
