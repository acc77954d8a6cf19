"""A candidate from the tables, as the patterns read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from flowgauge.feature_extractor.base.addresses import enclosing_network
from flowgauge.feature_extractor.base.services import PROTOCOL_NAMES, TCP, UDP
from flowgauge.service.detector.behaviour import wording
from flowgauge.service.detector.behaviour.finding import Calls, Direction
from flowgauge.service.detector.behaviour.names import registered_domain, text_of
from flowgauge.service.detector.behaviour.tracking.distinct import WORD_BITS, estimate
from flowgauge.service.detector.behaviour.tracking.rows import (
    CALLS_KEPT,
    FANOUT_WORDS,
    INBOUND,
    TICKS_A_SECOND,
    Candidate,
    Channel,
    Ends,
    Fanout,
)

_DIRECTIONS: Sequence[Direction] = ("outbound", "inbound", "internal")
_EXACT_ENOUGH = 30  # values; above it, collisions in the bitmap begin to matter


@dataclass
class Subject:
    """A channel, or a host's fan-out. A pattern of fan-outs completes its key and its ends."""

    candidate: Candidate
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

    def __post_init__(self) -> None:
        self.channel: Channel = self.candidate.channel
        self.fanout: Fanout = self.candidate.fanout

    @property
    def host(self) -> str:
        """The home host whose behaviour this is."""
        return self.dst if self.direction == "inbound" and self.dst else self.src

    @property
    def target(self) -> str:
        """Such as `cdn.example.net (192.0.2.4:443)`."""
        dst = self.dst or ""
        if self.port is None:
            place = f"{dst} by ICMP"
        else:
            place = f"[{dst}]:{self.port}" if ":" in dst else f"{dst}:{self.port}"
        place += " and other addresses" if self.has_other_addresses else ""
        return f"{self.name} ({place})" if self.name else place

    @property
    def lasted(self) -> str:
        """From its first sight to its last."""
        return wording.span(max(self.last_seen - self.first_seen, 1))

    @property
    def distinct(self) -> int:
        """How many different values a fan-out has counted."""
        return min(estimate(self.fanout.bits, FANOUT_WORDS), self.fanout.events)

    def how_many(self, noun: str) -> str:
        """`distinct` in words, no more exact than it is."""
        if self.distinct <= _EXACT_ENOUGH:
            return wording.counted(self.distinct, noun)
        is_full = self.fanout.bits >= WORD_BITS * FANOUT_WORDS - 2
        return f"{'over' if is_full else 'about'} {float(f'{self.distinct:.2g}'):,.0f} {noun}s"

    def name_its_domain(self) -> None:
        """For lookups under one domain. The key is that of a channel by that domain, so that a
        tunnel straight to its server is one finding."""
        name = text_of(self.fanout.name)
        self.peer = registered_domain(name) or name
        self.name = name if self.fanout.is_listed else self.peer
        self.kind, self.key = "channel", f"{self.src} {self.peer} {self.port}/{UDP}"


def channel_subject(candidate: Candidate) -> Subject:
    """Its peer is a registered domain where it has one."""
    channel, ends = candidate.channel, candidate.channel.ends
    src, dst = _addresses(ends)
    name = None if channel.name.is_address else text_of(channel.name) or None
    domain = registered_domain(name) if name and channel.name.domain else None
    return Subject(
        candidate,
        kind="channel",
        key=f"{src} {domain or dst} {ends.port}/{ends.protocol}",
        direction=_DIRECTIONS[ends.direction],
        src=src,
        dst=dst,
        peer=src if ends.direction == INBOUND else domain or dst,
        port=ends.port if ends.protocol in (TCP, UDP) else None,
        protocol=PROTOCOL_NAMES.get(ends.protocol),
        name=name,
        first_seen=channel.activity.first_seen,
        last_seen=channel.activity.last_seen,
        connections=max(channel.connections, channel.queries, 1),
        has_other_addresses=channel.addresses > 1,
        calls=_calls(channel),
    )


def fanout_subject(candidate: Candidate) -> Subject:
    """Its ends are those of the latest thing counted."""
    fanout, ends = candidate.fanout, candidate.fanout.ends
    src, dst = _addresses(ends)
    return Subject(
        candidate,
        kind="host",
        key=src,
        direction=_DIRECTIONS[ends.direction],
        src=src,
        dst=dst,
        peer="",
        port=ends.port if ends.protocol in (TCP, UDP) else None,
        protocol=PROTOCOL_NAMES.get(ends.protocol),
        name=None,
        first_seen=fanout.activity.first_seen,
        last_seen=fanout.activity.last_seen,
        connections=fanout.events,
    )


def _addresses(ends: Ends) -> tuple[str, str]:
    src, dst = (ends.src_high, ends.src_low), (ends.dst_high, ends.dst_low)
    return enclosing_network(src), enclosing_network(dst)


def _calls(channel: Channel) -> Calls:
    count = min(channel.calls, CALLS_KEPT)
    starts = channel.first_start + np.asarray(channel.starts[:count]) / TICKS_A_SECOND
    return Calls(starts.tolist(), np.asarray(channel.sizes[:count]).astype(np.int64).tolist())
