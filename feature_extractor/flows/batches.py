"""Collects records, their names and the DNS queries and events between them into batches."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import Array, Bytes
from flowgauge.feature_extractor.base.records import BATCH_ROWS, DNS_QUERIES, Key, Records
from flowgauge.feature_extractor.base.schema import FEATURES
from flowgauge.feature_extractor.flows.assembly import Batch
from flowgauge.feature_extractor.flows.queries import Lookups, place_lookups
from flowgauge.feature_extractor.flows.tracker import Moment
from flowgauge.feature_extractor.protocols.collector import Collector


class Batches:
    """A batch ends when it has `rows` records, or about as many queries or events."""

    def __init__(self, rows: int, parsers: Array) -> None:
        self.rows = min(rows, BATCH_ROWS)
        self.label_names: tuple[str, ...] = ("",)
        self._lookups, self._collector = Lookups.zeros(1), Collector(parsers)
        self._moments, self._lookups_taken = Moment.zeros(self.rows), 0
        self.current = self._blank()

    def parse(self, segments: Array, data: Bytes, reassembled: Bytes) -> None:
        """Have the tracker's segments parsed, before their payloads are gone."""
        self._collector.parse(segments, data, reassembled)

    @property
    def has_enough_events(self) -> bool:
        """To end the batch, however few records it has."""
        return len(self._collector) >= 2 * self.rows  # a record's name counts as one

    def take_full(self) -> Records:
        """End the batch that `write_records` found to be full."""
        return self._end(with_all=self._written < self.rows)

    def flush(self) -> Iterator[Records]:
        """Yield the batch so far, if there is anything in it."""
        if self._written or len(self._collector) or self._lookups_taken < self._lookups["count"][0]:
            yield self._end(with_all=True)

    @property
    def _written(self) -> int:
        return int(self.current.written[0])

    def _blank(self) -> Batch:
        keys, features = Key.zeros(self.rows), np.empty((len(FEATURES), self.rows))
        return Batch(np.zeros(1, np.int64), keys, features, self._moments, self._lookups)

    def _end(self, with_all: bool) -> Records:
        metadata, events = self._collector.take(self._written, with_all)
        records = Records(
            self.current.keys[: self._written],
            self.current.features[:, : self._written],
            self.label_names,
            metadata=metadata,
            dns=self._dns(with_all),
            events=events,
        )
        self.current = self._blank()
        return records

    def _dns(self, with_all: bool) -> pa.Table | None:
        lookups = self._lookups[0]
        rows = lookups["rows"][self._lookups_taken : lookups["count"] + 1]
        places = np.empty(len(rows) - 1, np.int32)
        if len(places):
            place_lookups(rows[1:], self._moments[: self._written], places)
        if not with_all:  # those after the last record may have later records before them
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


def _text(offsets: Array, text: Array) -> pa.Array:
    """A copy, since the buffers are filled again."""
    content = pa.py_buffer(text[offsets[0] : offsets[-1]].copy())
    starts = pa.py_buffer(offsets - offsets[0])
    return pa.StringArray.from_buffers(len(offsets) - 1, starts, content)


def _addresses(offsets: Array, halves: Array) -> pa.Array:
    packed = halves[2 * offsets[0] : 2 * offsets[-1]].astype(">i8")
    addresses = pa.Array.from_buffers(pa.binary(16), len(packed) // 2, [None, pa.py_buffer(packed)])
    return pa.ListArray.from_arrays(offsets - offsets[0], addresses)
