"""A columnar batch of connection records."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import (
    F64,
    I8,
    I16,
    I32,
    I64,
    NONE,
    Array,
    Floats,
    Struct,
)
from flowgauge.feature_extractor.base.schema import FEATURES, NORMAL

BATCH_ROWS = 50_000  # not a power of two, which would put every feature in one cache set

# A long connection is shown while it is OPEN, any number of times, and then once CLOSED.
WHOLE, OPEN, CLOSED = range(3)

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
    src_port: I32
    dst_port: I32
    label: I32  # a position in `Records.label_names`
    ip_protocol: I16
    stage: I8


@dataclass(frozen=True)
class Records:
    keys: Array
    features: Floats  # one row a feature, one column a record; NaN is missing
    label_names: tuple[str, ...] = ("",)
    category_names: dict[int, str] = field(default_factory=dict)  # those outside the vocabulary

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
        if not batches:
            return cls.blank(0)
        names = tuple(dict.fromkeys(name for batch in batches for name in batch.label_names))
        position = {name: code for code, name in enumerate(names)}
        # As plain bytes, since NumPy would copy a structured array field by field.
        keys = np.concatenate([batch.keys.view(np.uint8) for batch in batches]).view(Key.dtype)
        keys["label"] = np.concatenate(
            [np.take([position[name] for name in b.label_names], b.keys["label"]) for b in batches]
        )
        features = np.concatenate([batch.features for batch in batches], axis=1)
        categories = {code: name for b in batches for code, name in b.category_names.items()}
        return cls(keys, features, names, categories)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice | Array) -> "Records":
        if isinstance(rows, slice):
            keys, features = np.ascontiguousarray(self.keys[rows]), self.features[:, rows]
        else:
            rows = np.flatnonzero(rows) if rows.dtype == bool else rows
            keys, features = self.keys.take(rows), self.features.take(rows, axis=1)
        return Records(keys, features, self.label_names, self.category_names)

    @property
    def labels(self) -> Array:
        """Each record's label; empty where it has none."""
        return np.array(self.label_names, dtype=object).take(self.keys["label"])

    @property
    def is_labelled(self) -> Array:
        return np.asarray(self.keys["label"] != UNLABELLED)

    @property
    def is_attack(self) -> Array:
        return np.take([name not in ("", NORMAL) for name in self.label_names], self.keys["label"])

    def finished(self) -> "Records":
        """Without the glimpses of connections that are still open: one record a connection."""
        is_open = self.keys["stage"] == OPEN
        return self[~is_open] if is_open.any() else self

    def relabelled(self, codes: Array | int, names: Sequence[str]) -> "Records":
        """With other labels, given as positions in `names`, whose first is empty."""
        keys = self.keys.view(np.uint8).copy().view(Key.dtype)
        keys["label"] = codes
        return Records(keys, self.features, tuple(names), self.category_names)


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
    if count:
        yield Records.concat(pending)
