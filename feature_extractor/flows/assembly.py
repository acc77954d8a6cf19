"""The third stage: the shards' output is merged by time, and made into records."""

from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base import schema
from flowgauge.feature_extractor.base.compiled import (
    I32,
    I64,
    NONE,
    Array,
    Bytes,
    Floats,
    Struct,
    inner,
    kernel,
)
from flowgauge.feature_extractor.base.prefetch import prefetch
from flowgauge.feature_extractor.base.records import BATCH_ROWS, BOTH_SEEN, OPEN, RESPONDER_UNSEEN
from flowgauge.feature_extractor.base.services import REJ, S1
from flowgauge.feature_extractor.base.structs import copy
from flowgauge.feature_extractor.content.names import LONGEST_ESCAPED_NAME, write_escaped
from flowgauge.feature_extractor.flows.flow import ORIGINATOR, RESPONDER, Flow
from flowgauge.feature_extractor.flows.shard import Departure, Shard, comes_before
from flowgauge.feature_extractor.windows.sliding import write_windows

# A link is one-sided while over four in five of the connections that can tell say so.
_FOR_ONE_SIDED, _AGAINST_ONE_SIDED, _ENOUGH_EVIDENCE, _MOST_EVIDENCE = 1, 4, 2, 64
_AHEAD = 4  # how early memory is fetched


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


@inner
def _next_to_settle(shards: Array) -> int:
    first, best = NONE, shards[0].settlements[0].turn
    for number in range(len(shards)):
        shard = shards[number]
        if shard.next_settlement < shard.settlement_count:
            turn = shard.settlements[shard.next_settlement].turn
            if first == NONE or comes_before(turn, best):
                first, best = number, turn
    return first


@inner
def _next_to_depart(shards: Array) -> int:
    first, best = NONE, shards[0].departures[0].turn
    for number in range(len(shards)):
        shard = shards[number]
        if shard.next_departure < shard.departure_count:
            turn = shard.departures[shard.next_departure].turn
            if first == NONE or comes_before(turn, best):
                first, best = number, turn
    return first


@inner
def _weigh_sides(totals: Totals, sides_seen: int) -> None:
    if sides_seen:
        weight = _FOR_ONE_SIDED if sides_seen == 1 else -_AGAINST_ONE_SIDED
        evidence = totals.one_sided_evidence + weight
        totals.one_sided_evidence = max(-_MOST_EVIDENCE, min(evidence, _MOST_EVIDENCE))


@kernel
def merge_openings(shards: Array, totals: Array, openings: Array) -> int:
    """Put the flows that have settled in order of start. Returns how many they are."""
    count = 0
    for shard in shards:
        count += shard.settlement_count
    for row in range(count):
        shard = shards[_next_to_settle(shards)]
        settlement = shard.settlements[shard.next_settlement]
        shard.next_settlement += 1
        prefetch(shard.settlements, shard.next_settlement + _AHEAD)
        _weigh_sides(totals[0], settlement.sides_seen)
        settlement.row = row
        settlement.link_is_one_sided = totals[0].one_sided_evidence >= _ENOUGH_EVIDENCE
        copy(settlement.opening, openings[row])
        if settlement.link_is_one_sided:
            openings[row].outcome = settlement.outcome_if_one_sided
    return count


@inner
def _give_windows(shard: Shard, first_id: int, values: Array) -> None:
    for number in range(shard.settlement_count):
        prefetch(shard.settlements, number + 2 * _AHEAD)
        coming = shard.settlements[min(number + _AHEAD, shard.settlement_count - 1)]
        prefetch(values, coming.row)
        prefetch(shard.table.items, coming.slot)
        settlement = shard.settlements[number]
        flow = shard.table.items[settlement.slot]
        flow.id, flow.link_is_one_sided = first_id + settlement.row, settlement.link_is_one_sided
        copy(values[settlement.row], flow.windows)


@kernel
def give_windows(shards: Array, totals: Array, values: Array) -> None:
    """Give the flows that have settled their ids, and their rows of `WindowValues`."""
    for shard in shards:
        _give_windows(shard, totals[0].next_id, values)
    totals[0].next_id += len(values)


@inner
def _judge_as_one_sided(departure: Departure) -> None:
    unseen, state = departure.unseen_if_one_sided, departure.state_if_one_sided
    side = RESPONDER if unseen == RESPONDER_UNSEEN else ORIGINATOR
    departure.key.unseen, departure.packets[side] = unseen, np.nan
    departure.values[schema.FLAG] = state
    if state not in (REJ, S1):  # those never got as far as data
        departure.values[schema.SRC_BYTES + side] = np.nan


@inner
def _write_features(departure: Departure, flow: Flow, features: Floats, column: int) -> None:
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
def _look_ahead(shard: Shard) -> None:
    prefetch(shard.departures, shard.next_departure + _AHEAD)
    coming = shard.departures[min(shard.next_departure + _AHEAD // 2, shard.departure_count - 1)]
    prefetch(shard.table.items, coming.slot)


@kernel
def write_records(
    shards: Array,
    totals: Array,
    keys: Array,
    features: Floats,
    turns: Array,
    names: Array,
    row: int,
) -> int:
    """Write departures from this row on, until none is left or the batch is full."""
    while row < len(keys):
        number = _next_to_depart(shards)
        if number == NONE:
            break
        shard = shards[number]
        departure = shard.departures[shard.next_departure]
        shard.next_departure += 1
        _look_ahead(shard)
        key, flow = departure.key, shard.table.items[departure.slot]
        if flow.link_is_one_sided and key.unseen == BOTH_SEEN != departure.unseen_if_one_sided:
            _judge_as_one_sided(departure)
        totals[0].connections += key.stage != OPEN
        totals[0].one_sided_connections += key.stage != OPEN and key.unseen != BOTH_SEEN
        copy(key, keys[row])
        keys[row].id = flow.id
        copy(departure.turn, turns[row])
        _write_features(departure, flow, features, row)
        _write_name(shard, departure, names[0], row)
        row += 1
    return row
