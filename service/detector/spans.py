"""Tables that say when each distinct thing was first and last seen."""

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.hashing import hash_of_columns

_TIMES = ("first_seen", "last_seen")
_MERGED_AT = 50_000  # rows


def merged_spans(table: pa.Table) -> pa.Table:
    """One row for each distinct value of the other columns, in order of first mention."""
    keys = (table[name].combine_chunks() for name in table.column_names if name not in _TIMES)
    numbers = (
        key.dictionary_encode(null_encoding="encode").indices if key.type == pa.string() else key
        for key in keys
    )
    encoded = pa.array(hash_of_columns(*(key.to_numpy() for key in numbers))).dictionary_encode()
    groups, examples = encoded.indices.to_numpy(), np.zeros(len(encoded.dictionary), np.int64)
    examples[groups] = np.arange(len(groups))
    spans = table.drop_columns(list(_TIMES)).take(examples)
    for name, merge in zip(_TIMES, (np.minimum, np.maximum), strict=True):
        times = table[name].to_numpy()
        merge.at(ends := times[examples], groups, times)
        spans = spans.append_column(name, pa.array(ends))
    return spans


class Spans:
    """Gathers them over a run. It keeps the first `most` that it is given."""

    def __init__(self, most: int) -> None:
        self._most, self._parts = most, list[pa.Table]()
        self._merged = self._waiting = 0  # rows

    def add(self, table: pa.Table) -> None:
        if len(table):
            self._parts.append(merged_spans(table))
            self._waiting += len(self._parts[-1])
        if self._waiting > max(self._merged, _MERGED_AT):
            self.table()

    def table(self) -> pa.Table | None:
        """None if there are none."""
        if self._waiting:
            self._parts = [merged_spans(pa.concat_tables(self._parts))[: self._most]]
            self._merged, self._waiting = len(self._parts[0]), 0
        return self._parts[0] if self._parts else None
