"""Signs that a network is ours although the user did not name it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from flowgauge.feature_extractor.base.addresses import enclosing_network, halves
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.hashing import hash_of_columns

FIRST_SAMPLE, LARGEST_SAMPLE, _LONGEST_WAIT = 16, 512, 65_536  # connections
_LEAST_SHARE = 0.4  # of the connections that have no home end
_LEAST_PEER_NETWORKS = 3  # a scanner also has many peers, but all in one network
_HOST_BITS_V4, _HOST_BITS_V6 = (0, 8, 16), (64, 80)  # the sizes of network to try
_MOST_LINKS = 65_536
_NEVER = np.iinfo(np.int64).max


@dataclass
class Strangers:
    """The latest connections that have no home end. Each is a row of its addresses' four halves."""

    sample: Array = field(default_factory=lambda: np.empty((0, 4), np.int64))
    waited: int = 0
    wait: int = FIRST_SAMPLE  # doubled whenever they show nothing

    def add(self, ends: Array) -> tuple[int, str] | None:
        """Until a common network shows. Returns the position at which it did, and the network."""
        at = 0
        while len(more := ends[at : at + self.wait - self.waited]):
            self.sample = np.concatenate([self.sample, more])[-LARGEST_SAMPLE:]
            at, self.waited = at + len(more), self.waited + len(more)
            if self.waited < self.wait:
                break
            self.waited, self.wait = 0, min(2 * self.wait, _LONGEST_WAIT)
            if network := common_network(self.sample):
                self.sample, self.wait = self.sample[:0], FIRST_SAMPLE
                return at - 1, network
        return None


@dataclass
class OutwardLinks:
    """Pairs of hardware addresses over which home calls the outside, as IPv4 shows them.

    What travels the same way over IPv6 also comes from home. One hardware address alone would not
    tell, since a router lends its own to home hosts and to the whole Internet alike.
    """

    known: list[int] = field(default_factory=list)
    called: dict[int, int] = field(default_factory=dict)  # the one /16 that each other link called

    def observe(self, keys: Array, outbound: Array, asked: Array) -> tuple[Array, Array]:
        """Learn from the rows `outbound`. Mark which rows `asked` go out, and which come in."""
        since = dict.fromkeys(self.known, -1)
        src, dst = keys["src_mac"], keys["dst_mac"]
        rows = outbound[(src[outbound] != 0) & (src[outbound] != dst[outbound])]
        links = _links(src[rows], dst[rows])
        is_new = ~np.isin(links, self.known)
        rows, links = rows[is_new], links[is_new]
        networks = keys["dst_low"][rows] >> 16
        firsts = np.sort(np.unique(hash_of_columns(links, networks), return_index=True)[1])
        for link, network, row in np.column_stack([links, networks, rows])[firsts].tolist():
            has_room = link in self.called or len(self.called) + len(self.known) < _MOST_LINKS
            # A neighbour whose network the user left out is no way to the outside.
            if has_room and link not in since and self.called.setdefault(link, network) != network:
                del self.called[link]
                self.known.append(link)
                since[link] = row

        def is_known(links: Array) -> Array:
            distinct, positions = np.unique(links, return_inverse=True)
            rows = np.array([since.get(link, _NEVER) for link in distinct.tolist()], np.int64)
            return np.asarray(rows[positions] < asked)

        out, back = (is_known(_links(a[asked], b[asked])) for a, b in ((src, dst), (dst, src)))
        return out & ~back, back & ~out


def _links(senders: Array, receivers: Array) -> Array:
    return hash_of_columns(senders, receivers).view(np.int64)


def is_made_from(low: Array, mac: Array) -> Array:
    """Marks the IPv6 addresses whose low half is the EUI-64 of the hardware address (RFC 4291)."""
    made = (mac >> 24 ^ 0x020000) << 40 | 0xFFFE << 24 | mac & 0xFFFFFF
    return np.asarray((low == made) & (mac != 0))


def common_network(sample: Array) -> str | None:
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
