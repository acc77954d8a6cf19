"""The third stage: flows are given their window features, and made into records."""

from typing import NamedTuple

from flowgauge.feature_extractor.base import schema
from flowgauge.feature_extractor.base.compiled import Array, Floats, hot, inner
from flowgauge.feature_extractor.base.prefetch import prefetch, prefetch_columns, prefetch_later
from flowgauge.feature_extractor.base.structs import copy
from flowgauge.feature_extractor.flows.flow import ORIGINATOR, RESPONDER, Flow
from flowgauge.feature_extractor.flows.tracker import Departure, Tracker
from flowgauge.feature_extractor.windows.values import VALUES, write_windows

_AHEAD = 4  # how early memory is fetched; after a burst, more flows leave than a cache holds


class Batch(NamedTuple):
    """Where records are written."""

    written: Array  # how many rows are filled; an array, so that a kernel can change it
    keys: Array
    features: Floats
    moments: Array
    lookups: Array


@hot
def give_windows(tracker: Tracker, values: Array) -> None:
    """Give each flow that has just settled its row of window values."""
    for row in range(tracker.opening_count):
        prefetch(tracker.table.items, tracker.settled[min(row + _AHEAD, tracker.opening_count - 1)])
        flow = tracker.table.items[tracker.settled[row]]
        for at in range(VALUES):
            flow.windows.values[at] = values[row, at]


@hot
def _write_features(departure: Departure, flow: Flow, features: Floats, column: int) -> None:
    prefetch_columns(features, column)
    for row in range(schema.FIRST_WINDOW):
        features[row, column] = departure.values[row]
    write_windows(flow.windows.values, features, column)
    features[schema.SRC_PACKETS, column] = departure.packets[ORIGINATOR]
    features[schema.DST_PACKETS, column] = departure.packets[RESPONDER]


@inner
def write_records(tracker: Tracker, batch: Batch) -> bool:
    """Write the departures that wait. Returns whether the batch is full."""
    first, waiting = batch.written[0], tracker.departure_count - tracker.next_departure
    for row in range(first, min(first + waiting, len(batch.keys))):
        departure = tracker.departures[tracker.next_departure]
        coming = min(tracker.next_departure + _AHEAD, tracker.departure_count - 1)
        prefetch(tracker.departures, coming + _AHEAD)
        prefetch(tracker.table.items, tracker.departures[coming].slot)
        prefetch_later(batch.keys, row)
        copy(departure.key, batch.keys[row])
        copy(departure.moment, batch.moments[row])
        _write_features(departure, tracker.table.items[departure.slot], batch.features, row)
        tracker.next_departure += 1
        batch.written[0] += 1
    return bool(max(batch.written[0], batch.lookups[0].count) >= len(batch.keys))
