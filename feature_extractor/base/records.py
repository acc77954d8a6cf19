"""A columnar batch of connection records."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Self

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import (
    F64,
    I8,
    I16,
    I32,
    I64,
    NONE,
    Array,
    Flag,
    Floats,
    Struct,
)
from flowgauge.feature_extractor.base.schema import FEATURES, NORMAL

BATCH_ROWS = 50_000  # not a power of two, which would put every feature in one cache set

# A long connection is shown while it is OPEN, any number of times, and then once CLOSED.
WHOLE, OPEN, CLOSED = range(3)

# Which direction the feed does not show, so that its silence means nothing.
BOTH_SEEN, RESPONDER_UNSEEN, ORIGINATOR_UNSEEN = range(3)

NO_LOGIN, LOGIN_FAILED, LOGIN_SUCCEEDED = range(3)

# What a connection's payload was recognised as. "" where nobody looked; "other" is any known
# protocol that is not listed. Positions are stored, so add at the end.
APPLICATIONS = (
    "", "unrecognised", "other", "dns", "http", "tls", "quic", "ssh", "ntp", "irc",
    "stratum",  # a miner and its pool
    "shell",  # clear text in which the client sends a shell's banner or prompt
)  # fmt: skip

# Optional columns of `Records.metadata`, all text.
SOURCE_ID = "source_id"  # Zeek's uid, or Suricata's flow_id
NAME = "name"  # the responder's: from TLS, QUIC or HTTP, or else from a recent DNS answer
SIGNATURE = "signature"  # of another detector's alert on this connection

DNS_QUERIES = pa.schema(
    [
        ("row", pa.int32()),  # it became known just before this record; ascending, up to the count
        ("ts", pa.float64()),
        ("src_high", pa.int64()),  # the client
        ("src_low", pa.int64()),
        ("dst_high", pa.int64()),  # the server
        ("dst_low", pa.int64()),
        ("dst_port", pa.int32()),
        ("name", pa.string()),  # in lower case, without a final dot; hostile text
        ("type", pa.int32()),  # 0 if unknown
        ("rcode", pa.int32()),  # NONE if no response was seen
        ("answers", pa.list_(pa.binary(16))),  # addresses, as `packed_addresses` gives them
    ]
)

UNLABELLED = 0
_FIRST_NAME_CODE = 256


class Key(Struct):
    """Which connection a record describes. An address is 128 bits, with IPv4 mapped in."""

    id: I64
    ts: F64
    completed: F64  # when the record became known, on the same clock as `ts`
    src_high: I64
    src_low: I64
    dst_high: I64
    dst_low: I64
    src_mac: I64  # the hardware address, as a 48-bit number; 0 if unknown
    dst_mac: I64
    src_port: I32
    dst_port: I32
    label: I32  # a position in `Records.label_names`
    ip_protocol: I16
    stage: I8
    unseen: I8  # BOTH_SEEN, or the direction that is missing
    login: I8  # by the log's own word
    application: I8  # a position in `APPLICATIONS`
    src_is_local: Flag  # the log says so; unset also where it says nothing
    dst_is_local: Flag


@dataclass(frozen=True)
class Records:
    """Connections, with the DNS queries and events that became known between them."""

    keys: Array
    features: Floats  # one row a feature, one column a record; NaN is missing
    label_names: tuple[str, ...] = ("",)
    category_names: dict[int, str] = field(default_factory=dict)  # those outside the vocabulary
    metadata: pa.Table | None = None  # a row for each record; no model reads it
    dns: pa.Table | None = None  # `DNS_QUERIES`; a batch without records may have some
    events: pa.Table | None = None  # see `events.py`; likewise

    @classmethod
    def blank(cls, count: int) -> Self:
        """Records of which nothing is known yet."""
        keys = Key.zeros(count)
        keys["ts"] = keys["completed"] = np.nan
        keys["src_port"] = keys["dst_port"] = NONE
        for half in ("src_high", "src_low", "dst_high", "dst_low"):
            keys[half] = NO_ADDRESS
        return cls(keys, np.full((len(FEATURES), count), np.nan))

    @classmethod
    def concat(cls, batches: Sequence["Records"]) -> Self:
        """One batch of several, whose label names may differ."""
        if not batches:
            return cls.blank(0)
        keys, names = joined_keys([(batch.keys, batch.label_names) for batch in batches])
        features = np.concatenate([batch.features for batch in batches], axis=1)
        categories = {code: name for b in batches for code, name in b.category_names.items()}
        between = (_all_between(batches, table) for table in ("dns", "events"))
        return cls(keys, features, names, categories, _all_metadata(batches), *between)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice | Array) -> "Records":
        """Runs of rows share out the DNS queries and events. Any other selection has none."""
        if isinstance(rows, slice) and rows.step not in (None, 1):
            rows = np.arange(*rows.indices(len(self)))
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self))
            keys, features = np.ascontiguousarray(self.keys[rows]), self.features[:, rows]
            metadata = None if self.metadata is None else self.metadata[rows]
            dns, events = (self._between(t, start, stop) for t in (self.dns, self.events))
        else:
            rows = np.flatnonzero(rows) if rows.dtype == bool else rows
            keys, features = self.keys.take(rows), self.features.take(rows, axis=1)
            metadata = None if self.metadata is None else self.metadata.take(rows)
            dns = events = None
        return Records(keys, features, self.label_names, self.category_names, metadata, dns, events)

    @property
    def is_empty(self) -> bool:
        """It has no record, query or event."""
        return not (len(self) or self.dns or self.events)

    def text(self, column: str) -> pa.Array:
        """A column of the metadata; null where it is not known."""
        if self.metadata is None or column not in self.metadata.column_names:
            return pa.nulls(len(self), pa.string())
        return self.metadata[column].combine_chunks()

    def with_text(self, column: str, text: pa.Array | None) -> "Records":
        """With this column of the metadata replaced, or removed."""
        known = self.metadata
        columns = {} if known is None else dict(zip(known.column_names, known.columns, strict=True))
        columns = {name: c for name, c in (columns | {column: text}).items() if c is not None}
        return replace(self, metadata=pa.table(columns) if columns else None)

    def _between(self, table: pa.Table | None, start: int, stop: int) -> pa.Table | None:
        if table is None:
            return None
        # Those that follow the last record belong to the last slice.
        first, end = np.searchsorted(table["row"], [start, stop + (stop == len(self))])
        return _shifted(table[first:end], -start) if end > first else None

    @property
    def labels(self) -> Array:
        """Each record's label; empty where it has none."""
        return np.array(self.label_names, dtype=object).take(self.keys["label"])

    @property
    def is_labelled(self) -> Array:
        """Marks the records that have a label."""
        return np.asarray(self.keys["label"] != UNLABELLED)

    @property
    def is_attack(self) -> Array:
        """Marks the records whose label is not normal."""
        return np.take([name not in ("", NORMAL) for name in self.label_names], self.keys["label"])

    def finished(self) -> "Records":
        """Without the interim records of open connections: one record a connection."""
        is_open = self.keys["stage"] == OPEN
        return self[~is_open] if is_open.any() else self

    def relabelled(self, codes: Array | int, names: Sequence[str]) -> "Records":
        """With other labels, given as positions in `names`, whose first is empty."""
        keys = self.keys.view(np.uint8).copy().view(Key.dtype)
        keys["label"] = codes
        return replace(self, keys=keys, label_names=tuple(names))


def joined_keys(parts: Sequence[tuple[Array, tuple[str, ...]]]) -> tuple[Array, tuple[str, ...]]:
    """Arrays of keys, each with its own label names, as one."""
    names = tuple(dict.fromkeys(name for _, label_names in parts for name in label_names))
    position = {name: code for code, name in enumerate(names)}
    # As plain bytes, since NumPy would copy a structured array field by field.
    joined = np.concatenate([keys.view(np.uint8) for keys, _ in parts]).view(Key.dtype)
    if any(own != names[: len(own)] for _, own in parts):
        codes = [np.take([position[name] for name in own], keys["label"]) for keys, own in parts]
        joined["label"] = np.concatenate(codes)
    return joined, names


def _all_metadata(batches: Sequence[Records]) -> pa.Table | None:
    known = [batch.metadata for batch in batches if batch.metadata is not None]
    if not known:
        return None
    first = known[0].field(0)
    tables = [
        pa.table({first.name: pa.nulls(len(b), first.type)}) if b.metadata is None else b.metadata
        for b in batches
    ]
    return pa.concat_tables(tables, promote_options="permissive")


def _all_between(batches: Sequence[Records], name: str) -> pa.Table | None:
    starts = accumulate(map(len, batches), initial=0)
    parts = zip((getattr(batch, name) for batch in batches), starts, strict=False)
    tables = [_shifted(table, start) for table, start in parts if table is not None]
    return pa.concat_tables(tables, promote_options="default") if tables else None


def _shifted(table: pa.Table, rows: int) -> pa.Table:
    return table.set_column(0, "row", pa.array(table["row"].to_numpy() + np.int32(rows)))


def name_code(name: str) -> int:
    """The code of a category outside the vocabulary: the same everywhere, exact as float32."""
    return _FIRST_NAME_CODE + zlib.crc32(name.encode()) % (2**23 - _FIRST_NAME_CODE)


def rebatched(batches: Iterable[Records], rows: int = BATCH_ROWS) -> Iterator[Records]:
    """Join small batches until each has at least `rows` records."""
    pending: list[Records] = []
    count = 0
    for batch in batches:
        pending.append(batch)
        count += len(batch)
        if count >= rows:
            yield pending[0] if len(pending) == 1 else Records.concat(pending)
            pending, count = [], 0
    if not all(batch.is_empty for batch in pending):
        yield Records.concat(pending)
