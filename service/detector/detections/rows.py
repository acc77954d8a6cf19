"""A batch's connections, DNS queries or events of one kind, with what is known of their ends."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.base.events import detail
from flowgauge.feature_extractor.base.records import NAME, OPEN, Records
from flowgauge.feature_extractor.base.schema import DST_BYTES, SRC_BYTES
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6
from flowgauge.service.detector.behaviour.names import registered_domain
from flowgauge.service.detector.detections.assets import AssetIndex
from flowgauge.service.detector.detections.columns import Column, text_hashes
from flowgauge.service.detector.detections.novelty import Meeting
from flowgauge.service.detector.home import NOT_HOSTS, Home

DIRECTIONS = ("external", "outbound", "inbound", "internal")
_INBOUND = DIRECTIONS.index("inbound")
_DOMAINS_ARE_PEERS = ("dns", "http", "tls")

Reader = Callable[["Rows"], Column | tuple[Column, ...]]


@dataclass(eq=False)
class Rows:
    """Nothing is worked out until it is asked for, and nothing twice."""

    kind: str  # `conn`, `dns`, or a kind of event
    records: Records
    table: pa.Table | None  # None for connections
    home: Home
    assets: AssetIndex
    readers: Mapping[str, Reader]
    novel: dict[str, Array] = field(default_factory=dict)
    _columns: dict[Reader, tuple[Column, ...]] = field(default_factory=dict)
    _numbers: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.records if self.table is None else self.table)

    def spellings(self, name: str) -> tuple[Column, ...]:
        """A field's column, and then any others by which a test of it may be passed."""
        if (reader := self.readers[name]) not in self._columns:
            read = reader(self)
            self._columns[reader] = read if isinstance(read, tuple) else (read,)
        return self._columns[reader]

    def column(self, name: str) -> Column:
        """By the name that a rule gives it."""
        return self.spellings(name)[0]

    def number(self, name: str) -> Array:
        """A column of the keys or the table, with NONE for what is unknown."""
        if name not in self._numbers:
            if self.table is None:
                numbers = np.ascontiguousarray(self.records.keys[name])
            elif name in self.table.column_names:
                numbers = self.table[name].fill_null(NONE).to_numpy()
            else:
                numbers = np.full(len(self), NONE)
            self._numbers[name] = numbers
        return self._numbers[name]

    def detail(self, name: str) -> pa.Array:
        """A column of the metadata or the table."""
        return self.records.text(name) if self.table is None else detail(self.table, name)

    def end(self, side: str) -> tuple[Array, Array]:
        """The halves of `src` or `dst`."""
        return self.number(f"{side}_high"), self.number(f"{side}_low")

    @cached_property
    def positions(self) -> Array:
        """The record that each is, or came just before."""
        return np.arange(len(self)) if self.table is None else self.number("row")

    @cached_property
    def is_open(self) -> Array:
        """Marks the interim records of long connections."""
        return np.asarray(self.number("stage") == OPEN)

    @cached_property
    def has_ends(self) -> Array:
        """A table without addresses has no host to speak of."""
        return np.asarray((self.number("src_low") != NO_ADDRESS) & ~np.isnan(self.number("ts")))

    @cached_property
    def names(self) -> Column:
        """The responder's, or the one that was asked about."""
        names = self.detail(NAME)
        return Column.of_values(pc.if_else(pc.equal(names, ""), None, names))

    @cached_property
    def domains(self) -> Column | None:
        """If the peers of these rows are domains: that of each, or empty for none."""
        if self.kind not in _DOMAINS_ARE_PEERS:
            return None
        domains = [registered_domain(name) or "" for name in self.names.values.to_pylist()]
        return replace(self.names, values=pa.array(domains, pa.string()))

    def directions(self, chosen: Array | slice = slice(None)) -> Array:
        """Positions in `DIRECTIONS`. What goes to a group or to everyone does not leave home."""
        at_home = []
        for side in ("src", "dst"):
            high, low = (half[chosen] for half in self.end(side))
            is_held = self.home.held_at(high, low, self.positions[chosen])
            at_home.append(is_held | NOT_HOSTS.hold(high, low))
        return np.asarray(at_home[0] + 2 * at_home[1])

    def meetings(self, chosen: Array | slice = slice(None)) -> Array:
        """A `Meeting` for each. The host is the source, unless that is the only end not at home."""
        is_inbound = self.directions(chosen) == _INBOUND
        meetings = Meeting.zeros(len(is_inbound))
        for half, src, dst in zip(("high", "low"), self.end("src"), self.end("dst"), strict=True):
            meetings[f"host_{half}"] = np.where(is_inbound, dst[chosen], src[chosen])
            meetings[f"peer_{half}"] = np.where(is_inbound, src[chosen], dst[chosen])
        if (domains := self.domains) is not None and domains.codes is not None:
            is_named = pc.not_equal(domains.values, "").to_numpy(zero_copy_only=False)
            hashes = np.append(text_hashes(domains.values) * is_named, 0)[domains.codes[chosen]]
            for half in ("peer_high", "peer_low"):
                np.copyto(meetings[half], hashes, where=(hashes != 0) & ~is_inbound)
        protocols, ports = self.number("ip_protocol")[chosen], self.number("dst_port")[chosen]
        has_port = (protocols != ICMP) & (protocols != ICMPV6)
        meetings["service"] = (protocols.astype(np.int64) + 1) << 17 | (ports + 1) * has_port
        meetings["ts"] = np.nan_to_num(self.number("ts")[chosen])
        meetings["is_inbound"], meetings["has_data"] = is_inbound, self.has_ends[chosen]
        if self.table is None:
            sent, received = (self.records.features[row][chosen] for row in (SRC_BYTES, DST_BYTES))
            meetings["has_data"] &= sent + received != 0
        return meetings
