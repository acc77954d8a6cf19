"""Rules that silence alerts and findings. They teach nothing, and change no error rate."""

import ipaddress
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS, halves, parse_network
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.text.label_names import label_name

# What the classifier's probes are called when they all go to one host and port.
RENAMED_PROBES = frozenset({"probe", "repeated_calls"})

_DOMAIN = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")


def _domain(text: str) -> str:
    name = text.strip().removeprefix("*").strip(".").encode("idna").decode().lower()
    if len(name) > 253 or not _DOMAIN.fullmatch(name):
        raise ValueError("give a domain like example.com")
    return name


Network = Annotated[
    str, AfterValidator(lambda text: str(ipaddress.ip_network(text.strip(), False)))
]


class Subject(NamedTuple):
    """A finding, or all of an incident. An end may be a network, and is None if it is unknown."""

    src: str | None
    dst: str | None
    port: int | None
    activities: Collection[str]
    names: Collection[str]


class Suppression(BaseModel):
    """An alert or a finding is silenced if it meets every condition that is given."""

    model_config = ConfigDict(extra="forbid")

    network: Network | None = None
    side: Literal["either", "src", "dst"] = "either"
    peer: Network | None = Field(default=None, description="At the other end from `network`")
    port: Annotated[int, Field(ge=0, le=0xFFFF)] | None = None  # the responder's
    activity: Annotated[str, AfterValidator(label_name)] | None = None
    domain: Annotated[str, AfterValidator(_domain)] | None = Field(
        default=None, description="The peer's name, or the one asked about; with its subdomains"
    )

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if self.peer and not self.network:
            raise ValueError("a peer needs a network, for the other end")
        if not (self.network or self.activity or self.domain) and self.port is None:
            raise ValueError("give a network, a port, an activity or a domain")
        return self

    def matches(self, rows: Array, activities: Array, names: Sequence[str]) -> Array:
        """All but the domain. `activities` are positions in `names`."""
        is_named = np.array([self.activity in (None, name) for name in names], bool)
        return np.asarray(self.matches_ends(rows) & is_named[activities])

    def matches_ends(self, rows: Array) -> Array:
        """For rows with the addresses and the `dst_port` of a record's key."""
        matching = np.ones(len(rows), bool) if self.port is None else rows["dst_port"] == self.port
        if self.network:
            ways = [
                _is_within(rows, side, self.network) & _is_within(rows, other, self.peer)
                for side, other in self._ways()
            ]
            matching &= np.any(ways, axis=0)
        return np.asarray(matching)

    def matches_name(self, name: str | None) -> bool:
        """Whether it is the rule's domain, or under it."""
        return f".{name or ''}".lower().endswith(f".{self.domain}")

    def covers(self, subject: Subject) -> bool:
        """Whether every part of it meets the conditions."""
        if self.network and not any(
            _holds(self.network, getattr(subject, side))
            and _holds(self.peer, getattr(subject, other))
            for side, other in self._ways()
        ):
            return False
        if self.domain and not (subject.names and all(map(self.matches_name, subject.names))):
            return False
        activities = set(subject.activities)
        is_its_activity = self.activity in activities and (
            activities <= {self.activity, *RENAMED_PROBES}
        )
        return self.port in (None, subject.port) and (not self.activity or is_its_activity)

    def describe(self) -> str:
        """The conditions, in a few words."""
        words = {"src": ("from ", " to "), "dst": ("to ", " from ")}.get(self.side, ("", " with "))
        network = self.network and words[0] + self.network + (
            words[1] + self.peer if self.peer else ""
        )
        port = None if self.port is None else f"port {self.port}"
        return ", ".join(filter(None, [network, self.domain, port, self.activity]))

    def _ways(self) -> Iterator[tuple[str, str]]:
        """The network's end, and the peer's."""
        return (way for way in (("src", "dst"), ("dst", "src")) if self.side in ("either", way[0]))


def _is_within(rows: Array, side: str, network: str | None) -> Array:
    if not network:
        return np.ones(len(rows), bool)
    (high, low), (high_mask, low_mask) = map(halves, parse_network(network))
    highs, lows = rows[f"{side}_high"], rows[f"{side}_low"]
    return np.asarray(
        (highs & high_mask == high) & (lows & low_mask == low) & (highs != NO_ADDRESS)
    )


def _holds(network: str | None, span: str | None) -> bool:
    if not network or not span:
        return not network
    (address, mask), (first, own_mask) = parse_network(network), parse_network(span)
    return first & mask == address and own_mask >= mask
