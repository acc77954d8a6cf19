"""What every reader of another sensor's logs gives: connections, DNS queries, events and notes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import Array, Floats
from flowgauge.feature_extractor.base.event_table import sound_events
from flowgauge.feature_extractor.base.events import ENDS
from flowgauge.feature_extractor.base.records import (
    APPLICATIONS,
    CLOSED,
    DNS_QUERIES,
    ORIGINATOR_UNSEEN,
    SOURCE_ID,
    Key,
    joined_keys,
)
from flowgauge.feature_extractor.base.services import FLAGS, ICMP, ICMPV6, IP_PROTOCOLS
from flowgauge.feature_extractor.names.cleaning import clean_text
from flowgauge.feature_extractor.names.private import nameless
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.label_names import LabelNames, checked_names
from flowgauge.feature_extractor.text.times import read_starts
from flowgauge.feature_extractor.windows.openings import LoggedFlow as LoggedFlow

# A query and its response that are logged apart share an `exchange`; otherwise it is 0.
# Until it has its place among the records, its `row` serves to know a copy: the client's port in
# the low half, and a digest of the source id in the high one.
LOGGED_QUERIES = DNS_QUERIES.append(pa.field("exchange", pa.int64()))

# An event has no place among the records yet. Its `link`, unless 0, is the key of its `FACTS`.
# Its `origin` and `content` are digests, by which a row that was logged twice is known.
LOGGED_ENDS = pa.schema(
    [*((name, pa.int64()) for name in ("link", "origin", "content")), *ENDS.remove(0)]
)

# What other rows say of a connection, of an address, or of an event.
SERVER_NAME, LOGIN, ALERT, LEASE = range(4)
FACTS = {"subject": 4, "issuer": 5, "validity": 6, "account": 7, "interface": 8, "share": 9}
_NAMELESS_NOTES = (LOGIN, ALERT, LEASE, FACTS["interface"])
NOTES = pa.schema(
    [
        ("ts", pa.float64()),
        ("kind", pa.int8()),
        ("high", pa.int64()),  # a digest of the connection's source id; for a lease, the address
        ("low", pa.int64()),
        ("number", pa.int64()),  # a login's outcome, an alert's severity or a hardware address
        ("text", pa.string()),  # a name, or an alert's message
    ]
)
_PROTOCOL = re.compile(r"\w([\w ./+-]{0,30}[\w+])?", re.ASCII)
_NO_QUERIES, _NO_NOTES = LOGGED_QUERIES.empty_table(), NOTES.empty_table()
_NO_EVENTS = LOGGED_ENDS.empty_table()
_NO_METADATA = pa.schema([(SOURCE_ID, pa.string())]).empty_table()


@dataclass(frozen=True)
class LogChunk:
    """Some rows of any logs. Its length is the number of connections among them."""

    keys: Array = field(default_factory=lambda: Key.zeros(0))
    flows: Array = field(default_factory=lambda: LoggedFlow.zeros(0))
    metadata: pa.Table = field(default_factory=lambda: _NO_METADATA)  # a row for each connection
    dns: pa.Table = field(default_factory=lambda: _NO_QUERIES)
    notes: pa.Table = field(default_factory=lambda: _NO_NOTES)
    label_names: tuple[str, ...] = ("",)
    events: pa.Table = field(default_factory=lambda: _NO_EVENTS)  # `LOGGED_ENDS`, and any details

    @classmethod
    def concat(cls, chunks: Sequence["LogChunk"]) -> "LogChunk":
        """One chunk of several, whose label names may differ."""
        chunks = [chunk for chunk in chunks if chunk.rows]
        if len(chunks) <= 1:
            return chunks[0] if chunks else cls()
        keys, names = joined_keys([(chunk.keys, chunk.label_names) for chunk in chunks])
        flows = np.concatenate([chunk.flows.view(np.uint8) for chunk in chunks])
        metadata = pa.concat_tables([c.metadata for c in chunks], promote_options="permissive")
        dns = pa.concat_tables([chunk.dns for chunk in chunks if len(chunk.dns)] or [_NO_QUERIES])
        notes = pa.concat_tables([c.notes for c in chunks if len(c.notes)] or [_NO_NOTES])
        told = [chunk.events for chunk in chunks if len(chunk.events)]
        events = pa.concat_tables(told, promote_options="default") if told else _NO_EVENTS
        return cls(keys, flows.view(LoggedFlow.dtype), metadata, dns, notes, names, events)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def rows(self) -> int:
        """Connections, queries, notes and events together."""
        return len(self) + len(self.dns) + len(self.notes) + len(self.events)

    def starts(self) -> Floats:
        """A time for each row: connections first, then queries, notes and events."""
        tables = (self.dns, self.notes, self.events)
        return np.concatenate([self.keys["ts"], *(table["ts"] for table in tables if len(table))])

    def written(self) -> Floats:
        """When each row was logged, at the earliest; in ascending order."""
        return np.sort(self._ends())

    def between(self, first: float, end: float) -> "LogChunk":
        """The rows that were logged from `first` until just before `end`."""
        ends = self._ends()
        return self.where((ends >= first) & (ends < end))

    def where(self, keep: Array) -> "LogChunk":
        """`keep` has a flag for each row, in the order of `starts`."""
        if keep.all():
            return self
        cuts = np.cumsum([len(self), len(self.dns), len(self.notes)])
        connections, dns, notes, events = np.split(keep, cuts)
        return replace(
            self.connections(np.flatnonzero(connections)),
            dns=_filtered(self.dns, dns),
            notes=_filtered(self.notes, notes),
            events=_filtered(self.events, events),
        )

    def connections(self, rows: Array) -> "LogChunk":
        """These connections alone, in this order."""
        keys, flows = self.keys.take(rows), self.flows.take(rows)
        return LogChunk(keys, flows, self.metadata.take(rows), label_names=self.label_names)

    def without_names(self) -> "LogChunk":
        """Less its DNS queries and all that names a server, a person or a file."""
        notes = _filtered(self.notes, np.isin(self.notes["kind"], _NAMELESS_NOTES))
        events = nameless(self.events) if len(self.events) else _NO_EVENTS
        return replace(self, dns=_NO_QUERIES, notes=notes, events=events)

    def _ends(self) -> Floats:
        ends = self.starts()
        ends[: len(self)] += np.nan_to_num(self.flows["duration"])
        return ends

    def state(self) -> dict[str, Any]:
        """Its arrays and tables."""
        return dict(vars(self))

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """It may come from another program, and kernels trust what they are given."""
        chunk = replace(cls(**state), label_names=checked_names(state["label_names"]))
        if not (_has_sound_shape(chunk) and _has_sound_values(chunk)):
            raise ValueError("unsound log rows")
        sound_events(chunk.events, LOGGED_ENDS)
        return chunk


@dataclass(frozen=True)
class Stream:
    """One kind of row: the columns that are read of it, and how."""

    columns: Sequence[str]
    read: Callable[[Cells, LabelNames], LogChunk]
    has_connections: bool = False
    shows: Sequence[str] = ()  # the kinds of event that a feed with such rows can show
    advice: Callable[[Cells, LogChunk], str | None] | None = (
        None  # on a sensor that is set up badly
    )

    def __or__(self, other: "Stream") -> "Stream":
        """Reads each row both ways."""
        return Stream(
            tuple(dict.fromkeys([*self.columns, *other.columns])),
            lambda *given: LogChunk.concat([self.read(*given), other.read(*given)]),
            shows=[*self.shows, *other.shows],
        )


def _filtered(table: pa.Table, keep: Array) -> pa.Table:
    return table.filter(keep) if len(table) else table


def _has_sound_shape(chunk: LogChunk) -> bool:
    return (
        (chunk.keys.dtype, chunk.flows.dtype) == (Key.dtype, LoggedFlow.dtype)
        and chunk.keys.shape == chunk.flows.shape == (len(chunk.metadata),)
        and chunk.metadata.column_names.count(SOURCE_ID) == 1
        and len(set(chunk.metadata.column_names)) == chunk.metadata.num_columns
        and set(chunk.metadata.schema.types) == {pa.string()}
        and (chunk.dns.schema, chunk.notes.schema) == (LOGGED_QUERIES, NOTES)
        and not any(column.null_count for column in (*chunk.dns.columns, *chunk.notes.columns))
    )


def _has_sound_values(chunk: LogChunk) -> bool:
    keys, flows = chunk.keys, chunk.flows
    counts = (f"{side}_{unit}" for side in ("src", "dst") for unit in ("bytes", "packets"))
    at_most = [
        (chunk.starts() + 86400, 9e9 + 86400),
        (keys["label"], len(chunk.label_names) - 1),
        (keys["src_port"] | keys["dst_port"], 0xFFFF),
        (keys["stage"], CLOSED),
        (keys["unseen"], ORIGINATOR_UNSEEN),
        (keys["application"], len(APPLICATIONS) - 1),
        (flows["state"], len(FLAGS) - 1),
        (np.nan_to_num(flows["duration"]), 1e10),
        *((np.nan_to_num(flows[name]), 2.0**63) for name in counts),
    ]
    are_within = all(((values >= 0) & (values <= most)).all() for values, most in at_most)
    return are_within and bool(np.isin(keys["ip_protocol"], list(IP_PROTOCOLS.values())).all())


def begin_chunk(
    cells: Cells, start: str, endpoints: Sequence[str], source_id: str = ""
) -> tuple[Cells, LogChunk]:
    """The TCP, UDP and ICMP rows, and a chunk with their keys and with flows to be filled in."""
    protocols = cells.mapped("proto", _ip_protocol)
    cells = cells.where(protocols > 0)
    keys = Key.zeros(len(cells))
    keys["ts"] = required_starts(cells, start)
    cells.fill_endpoints(keys, endpoints)
    cells.require(keys["src_high"] != NO_ADDRESS, endpoints[0], "is missing")
    cells.require(keys["dst_high"] != NO_ADDRESS, endpoints[2], "is missing")
    keys["ip_protocol"] = protocols[protocols > 0]
    keys["ip_protocol"][(keys["ip_protocol"] == ICMP) & (keys["src_high"] != 0)] = ICMPV6
    for port in ("src_port", "dst_port"):
        keys[port] = keys[port].clip(0)
    extra = {name: cells.table[name] for name in cells.extra}
    metadata = pa.table({SOURCE_ID: source_ids(cells, source_id), **extra})
    return cells, LogChunk(keys, LoggedFlow.zeros(len(cells)), metadata)


def _ip_protocol(text: str) -> int:
    """0 for a protocol that we do not follow."""
    if not _PROTOCOL.fullmatch(text):
        raise ValueError("it is no protocol's name or number")
    number = int(text) if text.isdigit() else IP_PROTOCOLS.get(text.lower(), 0)
    return number if number in IP_PROTOCOLS.values() else 0


def required_starts(cells: Cells, name: str) -> Floats:
    """A row without one is a bad row."""
    starts = read_starts(cells, name)
    cells.require(~np.isnan(starts), name, "is missing")
    return starts


def source_ids(cells: Cells, name: str) -> pa.Array:
    """The other sensor's own ids, as printable text."""
    return clean_text(cells.raw(name))


def application_code(names: Sequence[str]) -> int:
    """From all the protocols that another sensor recognised in a connection."""
    known = {"tls" if name == "ssl" else name for name in names if name}
    first = next((name for name in ("quic", "tls", *APPLICATIONS[3:]) if name in known), "other")
    return APPLICATIONS.index(first if known else "unrecognised")
