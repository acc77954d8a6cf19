"""Which addresses are ours: the networks that the user names, or else what the traffic suggests."""

import ipaddress
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from flowgauge.feature_extractor.base.addresses import (
    NO_ADDRESS,
    enclosing_network,
    halves,
    parse_network,
)
from flowgauge.feature_extractor.base.compiled import Array, hot, kernel
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.service.detector.home_inference import (
    FIRST_SAMPLE,
    LARGEST_SAMPLE,
    OutwardLinks,
    Strangers,
    common_network,
    is_made_from,
)

PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
_LINK_LOCAL = ("169.254.0.0/16", "fe80::/10")  # never routed, so ours whatever the user names

_MOST_BY_TRAFFIC, _MOST_INFERRED = 16, 256  # networks
_MUCH_FOREIGN = 0.1  # the share of connections with no home end that is worth a warning
_MOST_NAMED = 3  # networks in a warning
_SUBNET = (0, -1)  # the bits in which the addresses of one /64 differ
_ENDS = ("src_high", "src_low", "dst_high", "dst_low")


class Networks:
    """A few networks, to test many addresses against."""

    def __init__(self, networks: Iterable[str]) -> None:
        self._parsed = [parse_network(network) for network in networks]
        words = [(*halves(base), *halves(mask)) for base, mask in self._parsed]
        self._words = np.array(words, np.int64).reshape(-1, 4)

    def __contains__(self, address: str) -> bool:
        """True also of a network that lies within one of these."""
        number, own_mask = parse_network(address)
        return any(number & mask == base and mask <= own_mask for base, mask in self._parsed)

    def hold(self, high: Array, low: Array) -> Array:
        """Marks the addresses that lie in one of them."""
        held = np.zeros(len(low), bool)
        high, low = (np.require(half, requirements=["C", "W"]) for half in (high, low))
        _mark_held(self._words, high, low, held)
        return held


@kernel
def _mark_held(networks: Array, high: Array, low: Array, held: Array) -> None:
    for network in range(len(networks)):
        _mark_network(networks[network], high, low, held)


@hot
def _mark_network(network: Array, high: Array, low: Array, held: Array) -> None:
    base_high, base_low, mask_high, mask_low = network[0], network[1], network[2], network[3]
    for row in range(len(held)):
        held[row] |= (high[row] & mask_high == base_high) & (low[row] & mask_low == base_low)


NOT_HOSTS = Networks(["0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3", "::/127", "ff00::/8"])
_IPV4, _GLOBAL_V6, _PRIVATE_V6 = (Networks([n]) for n in ("0.0.0.0/0", "2000::/3", "fc00::/7"))


class Sides(NamedTuple):
    """For each connection."""

    src_is_home: Array
    dst_is_home: Array


class Home(Stored):
    """With no `networks`: the private ranges, and public ones that most other traffic touches.

    Few people know their IPv6 networks, so those are inferred whenever none is named.
    """

    given: list[str]
    inferred: list[str]
    _strangers: dict[int, Strangers]
    _links: OutwardLinks
    _connections: int
    _foreign: int
    _sample: Array
    _marked: list[str]

    def __init__(self, networks: Sequence[str] = ()) -> None:
        self.given = list(networks)
        self.inferred = []
        self._strangers = {4: Strangers(), 6: Strangers()}  # by IP version
        self._links = OutwardLinks()
        self._networks = self._all_networks()
        self._known_from: dict[str, int] = {}  # networks inferred in the last batch, and their rows
        # What the given networks leave out: connections with no home end, and marked networks.
        self._connections = self._foreign = 0
        self._sample = np.empty((0, len(_ENDS)), np.int64)
        self._marked = []
        self._likely_home: tuple[int, str | None] = 0, None  # the sample's size, and its network

    def __contains__(self, address: str) -> bool:
        return address in self._networks

    @property
    def networks(self) -> list[str]:
        """Those given or else assumed, and those inferred so far."""
        return [*(self.given or PRIVATE), *self.inferred]

    @property
    def warnings(self) -> list[str]:
        """Where the networks that the user named do not fit the traffic."""
        warnings = []
        if self.given and self.inferred:
            warnings.append(
                f"home names no IPv6 network, so the traffic's own were added: "
                f"{_some_of(self.inferred)}; name yours if that is wrong"
            )
        if self._marked:
            warnings.append(
                f"the log marks {_some_of(self._marked)} as local, but home leaves that out, so "
                "its hosts are not watched; add it if it is yours"
            )
        if self._foreign >= max(FIRST_SAMPLE, _MUCH_FOREIGN * self._connections):
            if self._likely_home[0] != len(self._sample):
                self._likely_home = len(self._sample), common_network(self._sample)
            network = self._likely_home[1]
            warnings.append(
                f"{self._foreign / self._connections:.0%} of the connections have neither end in "
                f"home ({', '.join(self.given)}), so their hosts are not watched"
                + (f"; if {network} is yours, add it" if network and network not in self else "")
            )
        return warnings

    def hold(self, high: Array, low: Array) -> Array:
        """Marks the addresses that are at home."""
        return self._networks.hold(high, low)

    def held_at(self, high: Array, low: Array, rows: Array) -> Array:
        """As `hold` stood just before these rows of the batch that was last observed."""
        if not self._known_from:
            return self.hold(high, low)
        earlier = [network for network in self.networks if network not in self._known_from]
        held = Networks([*earlier, *_LINK_LOCAL]).hold(high, low)
        for network, row in self._known_from.items():  # one may enclose an earlier one
            held |= (rows >= row) & Networks([network]).hold(high, low)
        return held

    def observe(self, keys: Array) -> Sides:
        """An inferred network counts from the connection after the one that settled it."""
        ends = np.stack([keys[name] for name in _ENDS])
        sides = Sides(self.hold(*ends[:2]), self.hold(*ends[2:]))
        self._known_from = {}
        is_v4 = _IPV4.hold(*ends[:2])
        if not self.given:
            self._infer(4, ends, sides, is_v4, np.zeros((2, len(keys)), bool))
        if any(":" in network for network in self.given):
            self._note_marks(keys, ends, sides)
        else:
            self._infer(6, ends, sides, ~is_v4, self._signs(keys, ends, sides, is_v4))
        if self.given:
            self._count_foreign(ends, sides)
        return sides

    def restore(self, state: Any) -> None:
        """Format version 2 had one sample, for warning or else for inferring."""
        super().restore(state)
        self._networks = self._all_networks()
        if "wait" in state and not self.given:
            self._strangers[4] = Strangers(state["sample"], state["waited"], state["wait"])

    def _all_networks(self) -> Networks:
        return Networks([*self.networks, *_LINK_LOCAL])

    def _signs(self, keys: Array, ends: Array, sides: Sides, is_v4: Array) -> Array:
        """For sources and then targets: which IPv6 addresses are surely on our side."""
        signs, rows = np.zeros((2, len(keys)), bool), np.flatnonzero(~is_v4)
        if keys["src_mac"].any():
            is_outbound = is_v4 & sides.src_is_home & ~sides.dst_is_home & _are_hosts(ends)
            signs[:, rows] = self._links.observe(keys, np.flatnonzero(is_outbound), rows)
        own, addresses = keys.take(rows), ends.take(rows, axis=1).reshape(2, 2, -1)
        for sign, end, (high, low) in zip(signs, ("src", "dst"), addresses, strict=True):
            is_ours = sign[rows] | own[f"{end}_is_local"] | is_made_from(low, own[f"{end}_mac"])
            sign[rows] = is_ours & _GLOBAL_V6.hold(high, low) | _PRIVATE_V6.hold(high, low)
        return signs

    def _infer(self, version: int, ends: Array, sides: Sides, is_own: Array, signs: Array) -> None:
        """From the rows that `is_own` marks, until a sign or the traffic has shown no more."""
        rows = np.flatnonzero(is_own)
        while len(rows) and len(self.inferred) < _MOST_INFERRED:
            is_away = ~np.stack([side[rows] for side in sides])
            signed = np.argwhere((signs[:, rows] & is_away).T)[:1].tolist()
            before = signed[0][0] if signed else len(rows)
            foreign = rows[:before][(is_away[0] & is_away[1])[:before]]
            foreign = foreign[_are_hosts(ends.take(foreign, axis=1))]
            has_room = sum((":" in n) == (version == 6) for n in self.inferred) < _MOST_BY_TRAFFIC
            if has_room and (found := self._strangers[version].add(ends.take(foreign, axis=1).T)):
                row, network = int(foreign[found[0]]), found[1]
            elif signed:
                row, end = int(rows[before]), signed[0][1]
                network = enclosing_network(ends[2 * end : 2 * end + 2, row].tolist(), _SUBNET)
            else:
                return
            self._adopt(network, row + 1, ends, sides)
            rows = rows[rows > row]

    def _adopt(self, network: str, start: int, ends: Array, sides: Sides) -> None:
        self.inferred.append(network)
        self._networks, self._known_from[network] = self._all_networks(), start
        new = Networks([network])
        sides.src_is_home[start:] |= new.hold(*ends[:2, start:])
        sides.dst_is_home[start:] |= new.hold(*ends[2:, start:])

    def _note_marks(self, keys: Array, ends: Array, sides: Sides) -> None:
        """Zeek marks private ranges as local unless told otherwise, so only public ones tell."""
        is_left_out = keys["src_is_local"] & ~sides.src_is_home & _GLOBAL_V6.hold(*ends[:2])
        for high in dict.fromkeys(ends[0, is_left_out].tolist()):
            network = enclosing_network((high, 0), _SUBNET)
            if network not in self._marked and len(self._marked) < _MOST_NAMED:
                self._marked.append(network)

    def _count_foreign(self, ends: Array, sides: Sides) -> None:
        self._connections += ends.shape[1]
        if len(rows := np.flatnonzero(~(sides.src_is_home | sides.dst_is_home))):
            rows = rows[_are_hosts(ends.take(rows, axis=1))]
            self._foreign += len(rows)
            if len(first := rows[: LARGEST_SAMPLE - len(self._sample)]):
                self._sample = np.concatenate([self._sample, ends.take(first, axis=1).T])


def checked_networks(text: str | Sequence[str]) -> list[str]:
    """Networks as the user typed them, in one spelling. Raises `ValueError` for anything else."""
    words = (text if isinstance(text, str) else ",".join(text)).replace(",", " ").split()
    return [str(ipaddress.ip_network(word, strict=False)) for word in words]


def _are_hosts(ends: Array) -> Array:
    is_missing = (ends[0] == NO_ADDRESS) | (ends[2] == NO_ADDRESS)
    return np.asarray(~(is_missing | NOT_HOSTS.hold(*ends[:2]) | NOT_HOSTS.hold(*ends[2:])))


def _some_of(networks: Sequence[str]) -> str:
    others = len(networks) - _MOST_NAMED
    return ", ".join(networks[:_MOST_NAMED]) + (f" and {others} more" if others > 0 else "")
