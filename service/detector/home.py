"""Which addresses are ours: the networks that the user names, or else what the traffic suggests."""

import ipaddress
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from flowgauge.feature_extractor.base.addresses import (
    NO_ADDRESS,
    enclosing_network,
    halves,
    parse_network,
)
from flowgauge.feature_extractor.base.compiled import Array, hot, kernel

PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
_LINK_LOCAL = ("169.254.0.0/16", "fe80::/10")  # never routed, so ours whatever the user names

_FIRST_SAMPLE, _LARGEST_SAMPLE, _LONGEST_WAIT = 16, 512, 65_536  # connections
_MOST_INFERRED = 16
_MUCH_FOREIGN = 0.1  # the share of connections with no home end that is worth a warning
_LEAST_SHARE = 0.4  # of the connections that have no home end
_LEAST_PEER_NETWORKS = 3  # a scanner also has many peers, but all in one network
_HOST_BITS_V4, _HOST_BITS_V6 = (0, 8, 16), (64, 80)  # the sizes of network to try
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


class Sides(NamedTuple):
    """For each connection."""

    src_is_home: Array
    dst_is_home: Array


class Home:
    """With no `networks`: the private ranges, and public ones that most other traffic touches."""

    def __init__(self, networks: Sequence[str] = ()) -> None:
        self.given = list(networks)
        self.inferred: list[str] = []
        self._sample = np.empty((0, len(_ENDS)), np.int64)  # connections with no home end
        self._waited, self._wait = 0, _FIRST_SAMPLE
        self._networks = self._all_networks()
        self._connections = self._foreign = 0  # all, and those with no home end; only if given
        self._likely_home: tuple[int, str | None] = 0, None  # the sample's size, and its network
        self._known_from: dict[str, int] = {}  # networks inferred in the last batch, and their rows

    def __contains__(self, address: str) -> bool:
        return address in self._networks

    @property
    def networks(self) -> list[str]:
        """Those given, or else those assumed so far."""
        return self.given or [*PRIVATE, *self.inferred]

    @property
    def warnings(self) -> list[str]:
        """One if the networks that the user named leave much of the traffic out."""
        if self._foreign < max(_FIRST_SAMPLE, _MUCH_FOREIGN * self._connections):
            return []
        if self._likely_home[0] != len(self._sample):
            self._likely_home = len(self._sample), _common_network(self._sample)
        network = self._likely_home[1]
        return [
            f"{self._foreign / self._connections:.0%} of the connections have neither end in home "
            f"({', '.join(self.given)}), so their hosts are not watched"
            + (f"; if {network} is yours, add it" if network else "")
        ]

    def hold(self, high: Array, low: Array) -> Array:
        """Marks the addresses that are at home."""
        return self._networks.hold(high, low)

    def held_at(self, high: Array, low: Array, rows: Array) -> Array:
        """As `hold` stood just before these rows of the batch that was last observed."""
        held = self.hold(high, low)
        for network, row in self._known_from.items():
            held &= (rows >= row) | ~Networks([network]).hold(high, low)
        return held

    def observe(self, keys: Array) -> Sides:
        """An inferred network counts from the connection after the one that settled it."""
        ends = np.stack([keys[name] for name in _ENDS])
        sides, start = Sides(self.hold(*ends[:2]), self.hold(*ends[2:])), 0
        self._known_from = {}
        if self.given:
            self._count_foreign(ends, sides)
        while not self.given and len(self.inferred) < _MOST_INFERRED:
            foreign = start + np.flatnonzero(~(sides.src_is_home | sides.dst_is_home)[start:])
            foreign = foreign[_are_hosts(ends.take(foreign, axis=1))]
            if (settled := self._infer(ends.take(foreign, axis=1).T)) is None:
                break
            start = self._known_from[self.inferred[-1]] = int(foreign[settled]) + 1
            sides.src_is_home[start:] = self.hold(*ends[:2, start:])
            sides.dst_is_home[start:] = self.hold(*ends[2:, start:])
        return sides

    def state(self) -> dict[str, Any]:
        """As plain values and arrays, for a snapshot."""
        return {
            "given": self.given,
            "inferred": self.inferred,
            "sample": self._sample,
            "waited": self._waited,
            "wait": self._wait,
            "connections": self._connections,
            "foreign": self._foreign,
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """The reverse of `state`."""
        home = cls(state["given"])
        home.inferred, home._sample = list(state["inferred"]), state["sample"]
        home._waited, home._wait = state["waited"], state["wait"]
        home._connections, home._foreign = state["connections"], state["foreign"]
        home._networks = home._all_networks()
        return home

    def _all_networks(self) -> Networks:
        return Networks([*self.networks, *_LINK_LOCAL])

    def _count_foreign(self, ends: Array, sides: Sides) -> None:
        self._connections += ends.shape[1]
        if len(rows := np.flatnonzero(~(sides.src_is_home | sides.dst_is_home))):
            rows = rows[_are_hosts(ends.take(rows, axis=1))]
            self._foreign += len(rows)
            if len(first := rows[: _LARGEST_SAMPLE - len(self._sample)]):
                self._sample = np.concatenate([self._sample, ends.take(first, axis=1).T])

    def _infer(self, foreign: Array) -> int | None:
        """The position of the connection with which a network was inferred, if one was."""
        at = 0
        while len(more := foreign[at : at + self._wait - self._waited]):
            self._sample = np.concatenate([self._sample, more])[-_LARGEST_SAMPLE:]
            at, self._waited = at + len(more), self._waited + len(more)
            if self._waited < self._wait:
                break
            self._waited, self._wait = 0, min(2 * self._wait, _LONGEST_WAIT)
            if network := _common_network(self._sample):
                self.inferred.append(network)
                self._networks = self._all_networks()
                self._sample, self._wait = self._sample[:0], _FIRST_SAMPLE
                return at - 1
        return None


def checked_networks(text: str | Sequence[str]) -> list[str]:
    """Networks as the user typed them, in one spelling. Raises `ValueError` for anything else."""
    words = (text if isinstance(text, str) else ",".join(text)).replace(",", " ").split()
    return [str(ipaddress.ip_network(word, strict=False)) for word in words]


def _are_hosts(ends: Array) -> Array:
    is_missing = (ends[0] == NO_ADDRESS) | (ends[2] == NO_ADDRESS)
    return np.asarray(~(is_missing | NOT_HOSTS.hold(*ends[:2]) | NOT_HOSTS.hold(*ends[2:])))


def _common_network(sample: Array) -> str | None:
    """The smallest network at one end of most connections, with peers all over, or at both."""
    connections: Counter[tuple[int, int]] = Counter()
    peer_networks = defaultdict(set)
    for src_high, src_low, dst_high, dst_low in sample.astype(np.uint64).tolist():
        src, dst = src_high << 64 | src_low, dst_high << 64 | dst_low
        for end, peer in ((src, dst), (dst, src)):
            sizes = _HOST_BITS_V4 if end >> 32 == 0xFFFF else _HOST_BITS_V6
            for bits in sizes:
                connections[bits, end >> bits] += 1
                peer_networks[bits, end >> bits].add(peer >> sizes[-1])
    shares = {
        candidate: min(count / len(sample), 1)
        for candidate, count in connections.items()
        if len(peer_networks[candidate]) >= _LEAST_PEER_NETWORKS or count > 1.5 * len(sample)
    }
    if (best := max(shares.values(), default=0)) < _LEAST_SHARE:
        return None
    bits, prefix = min(candidate for candidate, share in shares.items() if share >= 0.9 * best)
    return enclosing_network(halves(prefix << bits), halves(2**bits - 1))
