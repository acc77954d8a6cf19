"""Collects records, their names and the DNS queries between them into batches."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import BATCH_ROWS, DNS_QUERIES, NAME, Key, Records
from flowgauge.feature_extractor.base.schema import FEATURES
from flowgauge.feature_extractor.flows.assembly import Batch, Names
from flowgauge.feature_extractor.flows.queries import Lookups, place_lookups
from flowgauge.feature_extractor.flows.shard import Turn


class Batches:
    """A batch ends when it has `rows` records, or about as many queries."""

    def __init__(self, rows: int) -> None:
        self.rows = min(rows, BATCH_ROWS)
        self.label_names: tuple[str, ...] = ("",)
        self._names, self._lookups = Names.zeros(1), Lookups.zeros(1)
        self._turns, self._lookups_taken = Turn.zeros(self.rows), 0
        self.current = self._blank()

    def take_full(self) -> Records:
        """End the batch that `write_records` found to be full."""
        return self._end(with_all_queries=self._written < self.rows)

    def flush(self) -> Iterator[Records]:
        """Yield the batch so far, if there is anything in it."""
        if self._written or self._lookups_taken < self._lookups["count"][0]:
            yield self._end(with_all_queries=True)

    @property
    def _written(self) -> int:
        return int(self.current.written[0])

    def _blank(self) -> Batch:
        keys, features = Key.zeros(self.rows), np.empty((len(FEATURES), self.rows))
        return Batch(np.zeros(1, np.int64), keys, features, self._turns, self._names, self._lookups)

    def _end(self, with_all_queries: bool) -> Records:
        records = Records(
            self.current.keys[: self._written],
            self.current.features[:, : self._written],
            self.label_names,
            metadata=self._metadata(),
            dns=self._dns(with_all_queries),
        )
        self.current = self._blank()
        return records

    def _metadata(self) -> pa.Table | None:
        offsets = self._names["offsets"][0, : self._written + 1]
        if not offsets[-1]:
            return None
        return pa.table({NAME: _text(offsets, self._names["text"][0], np.diff(offsets) > 0)})

    def _dns(self, with_all_queries: bool) -> pa.Table | None:
        lookups = self._lookups[0]
        rows = lookups["rows"][self._lookups_taken : lookups["count"] + 1]
        places = np.empty(len(rows) - 1, np.int32)
        if len(places):
            place_lookups(rows[1:], self._turns[: self._written], places)
        if not with_all_queries:  # those after the last record may have later records before them
            places = places[places < self._written]
        rows = rows[: 1 + len(places)]
        self._lookups_taken += len(rows) - 1
        if self._lookups_taken == lookups["count"]:
            lookups["count"] = self._lookups_taken = 0
        if len(rows) == 1:
            return None
        own = rows[1:]
        columns = {
            "row": places,
            "src_high": own["client"]["high"],
            "src_low": own["client"]["low"],
            "dst_high": own["server"]["high"],
            "dst_low": own["server"]["low"],
            "dst_port": own["server"]["port"],
            **{name: own[name] for name in ("ts", "type", "rcode")},
        }
        copies = {name: column.copy() for name, column in columns.items()}
        name = _text(rows["name_end"], lookups["text"])
        answers = _addresses(rows["addresses_end"], lookups["addresses"])
        return pa.table(copies | {"name": name, "answers": answers}, DNS_QUERIES)


def _text(offsets: Array, text: Array, is_known: Array | None = None) -> pa.Array:
    """A copy, since the buffers are filled again."""
    content = pa.py_buffer(text[offsets[0] : offsets[-1]].copy())
    known = None if is_known is None else pa.py_buffer(np.packbits(is_known, bitorder="little"))
    starts = pa.py_buffer(offsets - offsets[0])
    return pa.StringArray.from_buffers(len(offsets) - 1, starts, content, known)


def _addresses(offsets: Array, halves: Array) -> pa.Array:
    packed = halves[2 * offsets[0] : 2 * offsets[-1]].astype(">i8")
    addresses = pa.Array.from_buffers(pa.binary(16), len(packed) // 2, [None, pa.py_buffer(packed)])
    return pa.ListArray.from_arrays(offsets - offsets[0], addresses)
