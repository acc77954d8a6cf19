"""A candidate from the tables, as the patterns read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from flowgauge.feature_extractor.base.addresses import address_text
from flowgauge.feature_extractor.base.records import APPLICATIONS
from flowgauge.feature_extractor.base.services import PROTOCOL_NAMES, TCP, UDP
from flowgauge.service.detector.behaviour.names import registered_domain, text_of
from flowgauge.service.detector.behaviour.ports import ORDINARY_PORTS
from flowgauge.service.detector.behaviour.tracking.distinct import WORD_BITS, estimate
from flowgauge.service.detector.behaviour.tracking.rows import (
    BY_HARDWARE,
    CALLS_KEPT,
    FANOUT_WORDS,
    INBOUND,
    TICKS_A_SECOND,
    Candidate,
    Channel,
    Ends,
    Fanout,
)
from flowgauge.service.state import wording
from flowgauge.service.state.priorities import Direction

_DIRECTIONS: Sequence[Direction] = ("outbound", "inbound", "internal")
_EXACT_ENOUGH = 30  # values; above it, collisions in the bitmap begin to matter


@dataclass
class Subject:
    """A channel, or a host's fan-out. A pattern of fan-outs completes its key and its ends."""

    candidate: Candidate
    machine: str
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
    reached: list[str] = field(default_factory=list)  # home hosts other than `dst`
    marks: Mapping[str, int] = field(default_factory=dict)  # a channel's counts
    artifacts: dict[str, list[str]] = field(default_factory=dict)  # of the event at hand

    def __post_init__(self) -> None:
        if self.candidate.patterns:
            self.channel: Channel = self.candidate.channel
        else:
            self.fanout: Fanout = self.candidate.fanout

    @property
    def host(self) -> str:
        """The home host whose behaviour this is."""
        return self.dst if self.direction == "inbound" and self.dst else self.src

    @property
    def application(self) -> str:
        """The protocol that a channel was recognised as."""
        return APPLICATIONS[self.channel.application]

    @property
    def is_unrecognised(self) -> bool:
        """The sensor saw a channel's payload, and never knew its protocol."""
        channel = self.channel
        is_known = channel.is_recognised or channel.requests or self.marks["tls"]
        return channel.is_unrecognised and not is_known

    @property
    def has_odd_port(self) -> bool:
        """Its port is not one that computers ordinarily call across the Internet."""
        return self.port is not None and self.port not in ORDINARY_PORTS

    @property
    def target(self) -> str:
        """Such as `cdn.example.net (192.0.2.4:443)`."""
        dst = self.dst or ""
        if self.port is None:
            place = dst if self.protocol in ("TCP", "UDP") else f"{dst} by ICMP"
        else:
            place = f"[{dst}]:{self.port}" if ":" in dst else f"{dst}:{self.port}"
        place += " and other addresses" if self.has_other_addresses else ""
        others = " and other names" if self.channel.has_other_names else ""
        return f"{self.name}{others} ({place})" if self.name else place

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
        self.kind, self.key = "channel", f"{self.machine} {self.peer} {self.port}/{UDP}"

    def facts(self) -> dict[str, Any]:
        """The fields of a finding that describe its subject, as plain values."""
        target = [self.dst] if self.direction == "internal" and self.dst else []
        calls = _calls(self.channel) if self.candidate.patterns else [[], []]
        hosts = list(dict.fromkeys([self.host, *target, *self.reached]))
        return {
            "first_seen": self.first_seen,
            "last_seen": self.last_seen,
            "direction": self.direction,
            "src": self.src,
            "dst": self.dst,
            "port": self.port,
            "protocol": self.protocol,
            "name": self.name,
            "connections": self.connections,
            "targets": self.targets,
            "has_other_addresses": self.has_other_addresses,
            "subject": self.kind,
            "hosts": hosts,
            "calls": calls,
        }


def channel_subject(candidate: Candidate, marks: Mapping[str, int]) -> Subject:
    """Its peer is a registered domain where it has one."""
    channel, ends = candidate.channel, candidate.channel.ends
    (src, dst), machine = _addresses(ends), _machine(candidate)
    # An address that went by several domains stands for none of them.
    has_name = not (channel.name.is_address or (channel.has_mixed_names and not channel.queries))
    name = (has_name and not channel.is_pair and text_of(channel.name)) or None
    source = src if ends.direction == INBOUND else machine
    service = "pair" if channel.is_pair else f"{ends.port}/{ends.protocol}"
    domain = registered_domain(name) if name and channel.name.domain else None
    return Subject(
        candidate,
        machine,
        kind="channel",
        key=f"{source} {domain or dst} {service}",
        direction=_DIRECTIONS[ends.direction],
        src=src,
        dst=dst,
        peer=src if ends.direction == INBOUND else domain or dst,
        port=ends.port or None,  # ICMP has none, and some logs of files give none
        protocol=PROTOCOL_NAMES.get(ends.protocol),
        name=name,
        first_seen=channel.activity.first_seen,
        last_seen=channel.activity.last_seen,
        connections=max(channel.connections, channel.queries, channel.requests, 1),
        has_other_addresses=channel.addresses > 1,
        marks=marks,
    )


def fanout_subject(candidate: Candidate) -> Subject:
    """Its ends are those of the latest thing counted."""
    fanout, ends = candidate.fanout, candidate.fanout.ends
    (src, dst), machine = _addresses(ends), _machine(candidate)
    return Subject(
        candidate,
        machine,
        kind="host",
        key=src if ends.direction == INBOUND else machine,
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
    return address_text(ends.src_high, ends.src_low), address_text(ends.dst_high, ends.dst_low)


def _machine(candidate: Candidate) -> str:
    """Its first address or, if that names another machine, its hardware address."""
    if candidate.machine_high == BY_HARDWARE:
        return candidate.machine_low.to_bytes(6).hex(":")
    return address_text(candidate.machine_high, candidate.machine_low)


def _calls(channel: Channel) -> list[list[Any]]:
    count = min(channel.calls, CALLS_KEPT)
    ticks, sizes = np.asarray(channel.starts)[:count], np.asarray(channel.sizes)[:count]
    return [(channel.first_start + ticks / TICKS_A_SECOND).tolist(), sizes.astype(int).tolist()]
