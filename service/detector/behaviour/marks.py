"""Marks: the facts about events that the tables count, such as "a POST without a referrer"."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.events import detail

MOST_COUNTED = np.iinfo(np.int8).max  # a channel's count of a mark stops there


class Events:
    """Some events of a batch. Each test is false where the feed does not show the column."""

    def __init__(self, table: pa.Table, rows: Array) -> None:
        self._table, self._rows, self._shown = table, pa.array(rows), set(table.column_names)
        self._columns: dict[str, pa.Array] = {}
        self._encoded: dict[str, pa.DictionaryArray] = {}

    def __getitem__(self, column: str) -> pa.Array:
        """Null where it is not shown. Few columns are read, so each is cut out on demand."""
        if column not in self._columns:
            self._columns[column] = detail(self._table, column).take(self._rows)
        return self._columns[column]

    def every(self) -> Array:
        """Marks them all."""
        return np.ones(len(self._rows), bool)

    def are(self, column: str, *values: object) -> Array:
        """Marks those that have one of these values."""
        if column not in self._shown:
            return ~self.every()
        return _marked(pc.is_in(self[column], _array_of(values, self[column].type)))

    def match(self, column: str, pattern: str) -> Array:
        """Marks those in whose text the regular expression is found, in any case."""
        if column not in self._shown:
            return ~self.every()
        if column not in self._encoded:
            self._encoded[column] = self[column].dictionary_encode()
        texts = self._encoded[column]
        if not len(texts.dictionary):  # compiling the expression is most of the work
            return ~self.every()
        found = pc.match_substring_regex(texts.dictionary, pattern, ignore_case=True)
        return _marked(found.take(texts.indices))

    def numbers(self, column: str) -> Array:
        """NaN where it is not shown."""
        values = self[column].cast(pa.float64(), safe=False)
        return np.asarray(values.to_numpy(zero_copy_only=False))


@dataclass(frozen=True, eq=False)
class Mark:
    """Each channel counts its events that have the mark. Gates and signals read the count."""

    name: str
    kinds: Sequence[str]
    holds: Callable[[Events], Array]
    keeps: Mapping[str, str] = field(default_factory=dict)  # for each kind of artifact, its column
    is_on_pair: bool = False  # counted for the two hosts, whatever the port
    is_notable: bool = False  # counted even with a peer that many hosts use
    is_trait: bool = False  # of the client or the server, so that seeing it again is no news
    # Instead, count the different values of this column that a host shows in a day,
    counts: str | None = None
    succeeds: Callable[[Events], Array] | None = None  # and apart from them, those that succeed


@functools.cache
def _array_of(values: tuple[object, ...], kind: pa.DataType) -> pa.Array:
    return pa.array(values, kind)


def _marked(mask: pa.Array) -> Array:
    known = mask.fill_null(False) if mask.null_count else mask
    return np.asarray(known.to_numpy(zero_copy_only=False))
