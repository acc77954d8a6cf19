"""A kept connection as a row of bytes, and back.

Each row points to a stored layout that names its fields, so it keeps its meaning when the
structs or the features change. Its text is JSON beside it, in the column `names`.
"""

import functools
import hashlib
import json
import re
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.columns import rows_from
from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.base.records import Key, Records
from flowgauge.feature_extractor.base.schema import FEATURES, ROW, VOCABULARY
from flowgauge.service.detector.classifier.inputs import INPUTS
from flowgauge.service.detector.classifier.scoring import Score
from flowgauge.service.detector.scored import Scored
from flowgauge.service.state.documents.incidents import Connections

_ROW = np.dtype([("key", Key.dtype), ("score", Score.dtype), ("features", "<f8", len(FEATURES))])
_INPUT_NAMES = [column.name for column in INPUTS]


@dataclass(frozen=True)
class Layout:
    """What the bytes of a row mean."""

    dtype: dict[str, Any]  # as NumPy takes it, with flat names such as `key.ts`
    features: list[str]
    inputs: list[str]  # a score's reasons are positions in these

    @classmethod
    def of(cls, row: np.dtype[Any], features: list[str], inputs: list[str]) -> Self:
        """From the type of a row in memory."""
        names, formats, offsets = map(list, zip(*_flat_fields(row), strict=True))
        dtype = {"names": names, "formats": formats, "offsets": offsets, "itemsize": row.itemsize}
        return cls(dtype, features, inputs)

    @functools.cached_property
    def description(self) -> str:
        """As the table `layouts` has it."""
        return json.dumps(asdict(self))

    @functools.cached_property
    def id(self) -> int:
        """The same for the same layout, in every store."""
        return int.from_bytes(hashlib.sha256(self.description.encode()).digest()[:5])

    def save(self, database: sqlite3.Connection) -> None:
        """Unless it is there already."""
        database.execute("INSERT OR IGNORE INTO layouts VALUES (?, ?)", (self.id, self.description))

    def read(self, bodies: Sequence[bytes]) -> Array:
        """Rows in today's layout. A feature that this one lacks is missing."""
        dtype = self.dtype | {"formats": list(map(_with_shape, self.dtype["formats"]))}
        stored: Array = np.frombuffer(b"".join(bodies), cast(Any, dtype))
        columns = {name: stored[name] for name in self.dtype["names"] if name != "features"}
        rows = rows_from(columns, _ROW, len(stored))
        rows["features"] = np.nan
        rows["features"][:, [ROW[name] for name in self.features]] = stored["features"]
        if self.inputs != _INPUT_NAMES:
            today = np.array([*map(_INPUT_NAMES.index, self.inputs), NONE])  # NONE is the last
            rows["score"]["reasons"] = today[rows["score"]["reasons"]]
        return rows


def _with_shape(spelling: str) -> tuple[str, tuple[int, ...]]:
    """From `(3,)|i1`. NumPy would use `ast`, which in Python 3.11 is not thread-safe."""
    shape, _, base = spelling.rpartition(")")
    return base, tuple(map(int, re.findall(r"\d+", shape)))


def _flat_fields(row: Any, prefix: str = "", start: int = 0) -> Iterator[tuple[str, str, int]]:
    for name, (field, offset) in row.fields.items():
        if field.names:
            yield from _flat_fields(field, f"{prefix}{name}.", start + offset)
        else:
            yield prefix + name, f"{field.shape or ''}{field.base.str}", start + offset


LAYOUT = Layout.of(_ROW, [column.name for column in FEATURES], _INPUT_NAMES)
COLUMNS = "(SELECT description FROM layouts WHERE id = layout), names, body"  # for `scored_of`


def rows_of(kept: Connections) -> tuple[list[str], list[bytes]]:
    """For each connection, its text as JSON, and its bytes in `LAYOUT`."""
    records, rows = kept.records, np.zeros(len(kept.records), _ROW)
    rows["key"], rows["score"], rows["features"] = records.keys, kept.scores, records.features.T

    metadata = {} if records.metadata is None else records.metadata.to_pydict()

    @functools.cache
    def text(activity: int, label: int, codes: tuple[float, ...], *values: str | None) -> str:
        known = records.category_names
        rare = {int(code): known[int(code)] for code in codes if code in known}
        more = {name: value for name, value in zip(metadata, values, strict=True) if value}
        return json.dumps([kept.activities[activity], records.label_names[label], rare, more])

    categories = np.nan_to_num(records.features[[ROW[name] for name in VOCABULARY]]).tolist()
    kinds = kept.scores["activity"].tolist(), records.keys["label"].tolist()
    texts = list(map(text, *kinds, zip(*categories, strict=True), *metadata.values()))
    return texts, rows.view(f"V{rows.itemsize}").tolist()


def scored_of(stored: Sequence[Sequence[Any]]) -> Scored:
    """From rows of the table `connections` that end in `COLUMNS`."""
    parts = [
        Layout(**json.loads(description)).read([row[-1] for row in alike])
        for description, alike in groupby(stored, lambda row: row[-3])
    ]
    rows = np.concatenate([np.zeros(0, _ROW), *parts], dtype=_ROW)
    texts = [json.loads(row[-2]) for row in stored]
    activities, labels, rare = ([text[at] for text in texts] for at in range(3))
    keys, scores = rows["key"].copy(), rows["score"].copy()
    label_names = tuple(dict.fromkeys(["", *labels]))
    keys["label"], scores["activity"] = list(map(label_names.index, labels)), range(len(rows))
    categories = {int(code): name for some in rare for code, name in some.items()}
    metadata = _table([text[3] if text[3:] else {} for text in texts])
    features = np.ascontiguousarray(rows["features"].T)
    records = Records(keys, features, label_names, categories, metadata)
    return Scored(records, scores, tuple(activities))


def _table(rows: list[dict[str, str]]) -> pa.Table | None:
    schema = pa.schema((name, pa.string()) for name in sorted(set().union(*rows)))
    return pa.Table.from_pylist(rows, schema) if schema else None
