"""Merges planted traffic into the real, in the order in which a sensor would have known both."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base import schema
from flowgauge.feature_extractor.base.compiled import Array, Floats
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.windows.stage import WindowStage

_FIRST_ID, _IDS_A_LAYER = 1 << 39, 1 << 28  # above those of any input
_WINDOWS = slice(schema.FIRST_WINDOW, schema.SRC_PACKETS)


class Layer(NamedTuple):
    """Planted traffic. Its queries and events have no place yet, only times at which they came."""

    records: Records
    dns: pa.Table | None
    asked_at: Floats
    events: pa.Table | None
    said_at: Floats

    @classmethod
    def of(cls, records: Records) -> "Layer":
        """From a whole recording. What stood between two records came with the later one."""
        known = np.append(records.keys["completed"], records.keys["completed"].max())
        asked, said = (
            known[table["row"].to_numpy()] if table else np.empty(0)
            for table in (records.dns, records.events)
        )
        return cls(
            replace(records, dns=None, events=None), records.dns, asked, records.events, said
        )

    @classmethod
    def joined(cls, layers: Sequence["Layer"]) -> "Layer":
        """One of several, in order of time, in which no two connections share an id."""
        records = Records.concat([layer.records for layer in layers])
        offsets = _FIRST_ID + _IDS_A_LAYER * np.arange(len(layers))
        records.keys["id"] += offsets.repeat([len(layer.records) for layer in layers])
        return cls(
            records[np.argsort(records.keys["completed"], kind="stable")],
            *_in_order([(layer.dns, layer.asked_at) for layer in layers]),
            *_in_order([(layer.events, layer.said_at) for layer in layers]),
        )

    def within(self, after: float, until: float) -> "Layer":
        """What came in this period. It must be in order of time."""
        rows, asked, said = (
            slice(*times.searchsorted([after, until], "right"))
            for times in (self.records.keys["completed"], self.asked_at, self.said_at)
        )
        dns, events = self.dns and self.dns[asked], self.events and self.events[said]
        return Layer(self.records[rows], dns, self.asked_at[asked], events, self.said_at[said])


def overlaid(batches: Iterable[Records], layers: Sequence[Layer]) -> Iterator[Records]:
    """The real records are as they were. The planted get their windows from both."""
    if not layers:
        yield from batches
        return
    layer, windows, done = Layer.joined(layers), WindowStage(), -np.inf
    for records in batches:
        until = np.fmax.reduce(records.keys["completed"], initial=done)
        yield _merged(records, layer.within(done, until), done, windows)
        done = until
    if not (rest := _merged(Records.blank(0), layer.within(done, np.inf), done, windows)).is_empty:
        yield rest


def _merged(real: Records, layer: Layer, after: float, windows: WindowStage) -> Records:
    clock = np.fmax.accumulate(np.fmax(real.keys["completed"], after))
    before = clock.searchsorted(layer.records.keys["completed"])
    order = np.insert(np.arange(len(real)), before, len(real) + np.arange(len(before)))
    both = Records.concat([replace(real, dns=None, events=None), layer.records])[order]
    is_real = order < len(real)
    _fill_windows(both, is_real, windows)
    clock, places = (
        np.fmax.accumulate(np.fmax(both.keys["completed"], after)),
        np.flatnonzero(is_real),
    )
    places = np.append(places, len(both))
    return replace(
        both,
        dns=_placed(real.dns, places, layer.dns, clock.searchsorted(layer.asked_at)),
        events=_placed(real.events, places, layer.events, clock.searchsorted(layer.said_at)),
    )


def _fill_windows(both: Records, is_real: Array, windows: WindowStage) -> None:
    """In order of start, which is many times quicker."""
    starts = both.keys["ts"]
    rows = np.argsort(starts, kind="stable")[: np.count_nonzero(~np.isnan(starts))]
    windows.fill(ordered := replace(both, metadata=None)[rows])
    planted = ~is_real[rows]
    both.features[_WINDOWS, rows[planted]] = ordered.features[_WINDOWS, planted]


def _placed(
    real: pa.Table | None, places: Array, planted: pa.Table | None, rows: Array
) -> pa.Table | None:
    """`places` has the new row of each real record, and `rows` those of the planted."""
    moved = places[real["row"].to_numpy()] if real else np.empty(0, int)
    table, rows = _in_order([(planted, rows), (real, moved)])
    return table and table.set_column(0, "row", pa.array(rows, pa.int32()))


def _in_order(parts: Sequence[tuple[pa.Table | None, Array]]) -> tuple[pa.Table | None, Array]:
    """Tables, each with a number for each row, as one that is sorted by those."""
    if not (tables := [table for table, _ in parts if table]):
        return None, np.empty(0)
    numbers = np.concatenate([numbers for table, numbers in parts if table])
    order = np.argsort(numbers, kind="stable")
    return pa.concat_tables(tables, promote_options="default").take(order), numbers[order]
