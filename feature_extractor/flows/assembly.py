"""The third stage: the shards' output is merged by time, and made into records."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from flowgauge.feature_extractor.base import schema
from flowgauge.feature_extractor.base.compiled import (
    I32,
    I64,
    Array,
    Bytes,
    Floats,
    Struct,
    hot,
    inner,
)
from flowgauge.feature_extractor.base.prefetch import (
    prefetch,
    prefetch_columns,
    prefetch_later,
    prefetch_row,
)
from flowgauge.feature_extractor.base.records import BATCH_ROWS, BOTH_SEEN, OPEN, RESPONDER_UNSEEN
from flowgauge.feature_extractor.base.services import REJ, S1
from flowgauge.feature_extractor.base.structs import copy
from flowgauge.feature_extractor.content.names import LONGEST_ESCAPED_NAME, write_escaped
from flowgauge.feature_extractor.flows.flow import ORIGINATOR, RESPONDER, Flow
from flowgauge.feature_extractor.flows.shard import NEVER, Departure, Shard, comes_before
from flowgauge.feature_extractor.windows.values import VALUES, write_windows

# A link is one-sided while over four in five of the connections that can tell say so.
_FOR_ONE_SIDED, _AGAINST_ONE_SIDED, _ENOUGH_EVIDENCE, _MOST_EVIDENCE = 1, 4, 2, 64
_AHEAD = 4  # how early memory is fetched; after a burst, more flows leave than a cache holds


class Totals(Struct):
    """What the merged stream has shown so far."""

    next_id: I64
    one_sided_evidence: I64
    connections: I64
    one_sided_connections: I64


class Names(Struct):
    """The server names of a batch, as Arrow lays out text."""

    offsets: Annotated[list[I32], BATCH_ROWS + 1]
    text: Annotated[Bytes, BATCH_ROWS * LONGEST_ESCAPED_NAME]


class Batch(NamedTuple):
    """Where records are written."""

    written: Array  # how many rows are filled; an array, so that a kernel can change it
    keys: Array
    features: Floats
    turns: Array
    names: Array
    lookups: Array


@hot
def _earliest(shards: Array) -> int:
    """The shard whose `next_turn` comes first."""
    first = 0
    for number in range(1, len(shards)):
        first = number if comes_before(shards[number].next_turn, shards[first].next_turn) else first
    return first


@hot
def _note_next_turn(shard: Shard, events: list[Any], number: int, count: int) -> None:
    prefetch(events, number + _AHEAD)
    if number < count:
        copy(events[number].turn, shard.next_turn)
    else:
        shard.next_turn.time_ns = NEVER


@inner
def _weigh_sides(totals: Totals, sides_seen: int) -> None:
    if sides_seen:
        weight = _FOR_ONE_SIDED if sides_seen == 1 else -_AGAINST_ONE_SIDED
        evidence = totals.one_sided_evidence + weight
        totals.one_sided_evidence = max(-_MOST_EVIDENCE, min(evidence, _MOST_EVIDENCE))


@inner
def merge_openings(shards: Array, totals: Totals, openings: Array) -> int:
    """Put the flows that have settled in order of start. Returns how many they are."""
    count = 0
    for shard in shards:
        count += shard.settlement_count
        _note_next_turn(shard, shard.settlements, 0, shard.settlement_count)
    for row in range(count):
        shard = shards[_earliest(shards)]
        settlement = shard.settlements[shard.next_settlement]
        shard.next_settlement += 1
        _note_next_turn(shard, shard.settlements, shard.next_settlement, shard.settlement_count)
        _weigh_sides(totals, settlement.sides_seen)
        settlement.row = row
        settlement.link_is_one_sided = totals.one_sided_evidence >= _ENOUGH_EVIDENCE
        copy(settlement.opening, openings[row])
        if settlement.link_is_one_sided:
            openings[row].outcome = settlement.outcome_if_one_sided
    return count


@hot
def _give_windows(shard: Shard, first_id: int, values: Array) -> None:
    for number in range(shard.settlement_count):
        prefetch(shard.settlements, number + 2 * _AHEAD)
        coming = shard.settlements[min(number + _AHEAD, shard.settlement_count - 1)]
        prefetch_row(values, coming.row)
        prefetch(shard.table.items, coming.slot)
        settlement = shard.settlements[number]
        flow = shard.table.items[settlement.slot]
        flow.id, flow.link_is_one_sided = first_id + settlement.row, settlement.link_is_one_sided
        for at in range(VALUES):
            flow.windows.values[at] = values[settlement.row, at]


@inner
def give_windows(shards: Array, totals: Totals, values: Array) -> None:
    """Give the flows that have settled their ids, and their rows of window values."""
    for shard in shards:
        _give_windows(shard, totals.next_id, values)
    totals.next_id += len(values)


@inner
def _judge_as_one_sided(departure: Departure) -> None:
    unseen, state = departure.unseen_if_one_sided, departure.state_if_one_sided
    side = RESPONDER if unseen == RESPONDER_UNSEEN else ORIGINATOR
    departure.key.unseen, departure.packets[side] = unseen, np.nan
    departure.values[schema.FLAG] = state
    if state not in (REJ, S1):  # those never got as far as data
        departure.values[schema.SRC_BYTES + side] = np.nan


@hot
def _write_features(departure: Departure, flow: Flow, features: Floats, column: int) -> None:
    prefetch_columns(features, column)
    for row in range(schema.FIRST_WINDOW):
        features[row, column] = departure.values[row]
    write_windows(flow.windows.values, features, column)
    features[schema.SRC_PACKETS, column] = departure.packets[ORIGINATOR]
    features[schema.DST_PACKETS, column] = departure.packets[RESPONDER]


@inner
def _write_name(shard: Shard, departure: Departure, names: Names, row: int) -> None:
    end = names.offsets[row]
    if departure.has_name:
        end = write_escaped(shard.names[departure.slot], names.text[:], end)
    names.offsets[row + 1] = end


@inner
def _write_record(shard: Shard, departure: Departure, totals: Totals, batch: Batch) -> None:
    key, flow, row = departure.key, shard.table.items[departure.slot], batch.written[0]
    if flow.link_is_one_sided and key.unseen == BOTH_SEEN != departure.unseen_if_one_sided:
        _judge_as_one_sided(departure)
    totals.connections += key.stage != OPEN
    totals.one_sided_connections += key.stage != OPEN and key.unseen != BOTH_SEEN
    prefetch_later(batch.keys, row)
    copy(key, batch.keys[row])
    batch.keys[row].id = flow.id
    copy(departure.turn, batch.turns[row])
    _write_features(departure, flow, batch.features, row)
    _write_name(shard, departure, batch.names[0], row)
    batch.written[0] += 1


@inner
def write_records(shards: Array, totals: Totals, batch: Batch) -> bool:
    """Write the shards' departures in order. Returns whether the batch is full."""
    waiting = 0
    for shard in shards:
        waiting += shard.departure_count - shard.next_departure
        _note_next_turn(shard, shard.departures, shard.next_departure, shard.departure_count)
    for _ in range(min(waiting, len(batch.keys) - batch.written[0])):
        shard = shards[_earliest(shards)]
        coming = min(shard.next_departure + _AHEAD // 2, shard.departure_count - 1)
        prefetch(shard.table.items, shard.departures[coming].slot)
        _write_record(shard, shard.departures[shard.next_departure], totals, batch)
        shard.next_departure += 1
        _note_next_turn(shard, shard.departures, shard.next_departure, shard.departure_count)
    return bool(max(batch.written[0], batch.lookups[0].count) >= len(batch.keys))
