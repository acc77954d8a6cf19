"""What a drill must know of a site: its hosts, when they were active, and what its feed shows."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base import schema
from flowgauge.feature_extractor.base.addresses import format_addresses
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.event_table import SHOWN_BY_PACKETS
from flowgauge.feature_extractor.base.events import KINDS
from flowgauge.feature_extractor.base.records import NAME, OPEN, Records
from flowgauge.service.detector.home import NOT_HOSTS, Networks, Sides

ACTIVE_S = 300  # a host that began a connection in such a period was active in it
# Set aside for documentation and benchmarks, so no real server has one.
OUTSIDE = ("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "198.18.0.0/22")
_DNS_PORT = 53
_LINK_LOCAL = Networks(["169.254.0.0/16", "fe80::/10"])
_RESERVED = Networks(OUTSIDE)

# Besides the kinds of event, a feed may show these.
DNS, NAMES, LOGINS, APPLICATIONS = "dns", "names", "logins", "applications"
CONTENT, PACKET_COUNTS, OPEN_ONES, INTERNAL = "content", "packet counts", "open", "internal"
PAYLOAD = "payload"  # by which shells and miners are told
_FROM_PACKETS = {APPLICATIONS, PAYLOAD, CONTENT, PACKET_COUNTS, OPEN_ONES}


@dataclass
class Feed:
    """What the input shows. An attack is planted with no more than this."""

    shows: set[str] = field(default_factory=set)

    @classmethod
    def of_packets(cls) -> "Feed":
        """A capture at a place that sees traffic between home hosts."""
        return cls({*SHOWN_BY_PACKETS, *_FROM_PACKETS, DNS, NAMES, INTERNAL})

    def add(self, records: Records, sides: Sides) -> None:
        """Note what a batch shows."""
        keys, features, names = records.keys, records.features, records.text(NAME)
        is_internal = sides.src_is_home & sides.dst_is_home
        seen = {
            DNS: bool(records.dns),
            NAMES: names.null_count < len(names),
            LOGINS: keys["login"].any(),
            APPLICATIONS: keys["application"].any(),
            CONTENT: not np.isnan(features[schema.FIRST_CONTENT]).all(),
            PACKET_COUNTS: not np.isnan(features[schema.SRC_PACKETS]).all(),
            OPEN_ONES: (keys["stage"] == OPEN).any(),
            INTERNAL: is_internal.any(),
        }
        self.shows |= {name for name, is_seen in seen.items() if is_seen}
        if events := records.events:
            self.shows.update(pc.unique(events["kind"]).to_pylist())

    def for_recordings(self) -> "Feed":
        """A sensor that logs some protocols writes no log of those that it never met."""
        return Feed(self.shows | KINDS.keys()) if self.shows & KINDS.keys() else self

    def note_packets(self, has_names: bool) -> None:
        """Packets would show any protocol, whether or not this input has it."""
        whole = Feed.of_packets()
        self.shows |= whole.shows - {INTERNAL} - (set() if has_names else {DNS, NAMES})


@dataclass
class Survey:
    """Add each batch of the untouched traffic."""

    feed: Feed = field(default_factory=Feed)
    records: int = 0
    outbound: int = 0  # connections, and those of them whose peer has a name
    named: int = 0
    # For each home host, the start of a connection in each period in which it was active.
    activity: dict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    resolvers: Counter[str] = field(default_factory=Counter)
    taken: set[str] = field(default_factory=set)  # addresses that an attack may not borrow

    @property
    def resolver(self) -> str | None:
        """The one that home hosts ask most."""
        return min(self.resolvers, key=lambda a: (-self.resolvers[a], a), default=None)

    @property
    def named_share(self) -> float:
        """Of the connections that leave home."""
        return self.named / max(self.outbound, 1)

    def add(self, records: Records, sides: Sides) -> None:
        """The next batch."""
        self.feed.add(records, sides)
        self.records += len(records)
        keys = records.keys
        leaves = sides.src_is_home & ~sides.dst_is_home & (keys["dst_port"] != _DNS_PORT)
        self.outbound += int(leaves.sum())
        self.named += int((leaves & np.asarray(records.text(NAME).is_valid())).sum())
        high, low, ts = keys["src_high"], keys["src_low"], keys["ts"]
        acts = sides.src_is_home & ~np.isnan(ts)
        acts &= ~NOT_HOSTS.hold(high, low) & ~_LINK_LOCAL.hold(high, low)
        for host, period, first in _first_in_each_period(keys, acts):
            self.activity[host][period] = min(first, self.activity[host].get(period, first))
        self.resolvers.update(address_counts(keys, "dst", acts & (keys["dst_port"] == _DNS_PORT)))
        for end, is_home in zip(("src", "dst"), sides, strict=True):
            rows = is_home | _RESERVED.hold(keys[f"{end}_high"], keys[f"{end}_low"])
            self.taken.update(address_counts(keys, end, rows))


def address_counts(keys: Array, end: str, rows: Array) -> dict[str, int]:
    """How often each address is at this end of these rows."""
    counts = _ends(keys, end, rows).group_by(["high", "low"]).aggregate([([], "count_all")])
    return dict(zip(_addresses(counts), counts["count_all"].to_pylist(), strict=True))


def _first_in_each_period(keys: Array, rows: Array) -> Iterable[tuple[str, int, float]]:
    ts = keys["ts"][rows]
    table = _ends(keys, "src", rows, ts=ts, period=(ts // ACTIVE_S).astype(np.int64))
    firsts = table.group_by(["high", "low", "period"]).aggregate([("ts", "min")])
    periods, times = firsts["period"].to_pylist(), firsts["ts_min"].to_pylist()
    return zip(_addresses(firsts), periods, times, strict=True)


def _ends(keys: Array, end: str, rows: Array, **more: Array) -> pa.Table:
    return pa.table({half: keys[f"{end}_{half}"][rows] for half in ("high", "low")} | more)


def _addresses(table: pa.Table) -> list[str]:
    return list(format_addresses(table["high"].to_numpy(), table["low"].to_numpy()).to_pylist())
