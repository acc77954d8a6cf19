"""One share of a link's flows, and what it hands on after each chunk."""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import (
    F64,
    I8,
    I32,
    I64,
    Flag,
    Struct,
    inner,
)
from flowgauge.feature_extractor.base.records import Key
from flowgauge.feature_extractor.base.schema import FIRST_WINDOW
from flowgauge.feature_extractor.content.names import Name
from flowgauge.feature_extractor.content.ordering import Stashes
from flowgauge.feature_extractor.flows.table import SHARD_SLOTS, FlowTable
from flowgauge.feature_extractor.flows.timers import Timers
from flowgauge.feature_extractor.windows.openings import Opening

# Sized for the worst chunk. Memory is taken only as far as they fill.
MAX_DEPARTURES = 2 * SHARD_SLOTS  # an interim record and a last one
QUEUE_SLOTS = 2 * SHARD_SLOTS  # a flow whose start is corrected queues again
VACANT = 0
BEFORE_TIMERS = 1 << 62
NEVER = 2**63 - 1


class Turn(Struct):
    """When something happened. All output is merged in this order."""

    time_ns: I64
    number: I64  # of the flow whose timer fired, or of the packet that caused it less BEFORE_TIMERS


class Settlement(Struct):
    """A flow whose outcome is fixed, on its way into the windows."""

    turn: Turn
    opening: Opening
    slot: I32
    row: I32  # among all the shards' openings
    outcome_if_one_sided: I8
    sides_seen: I8  # 1 or 2 if the flow shows how many directions are captured, else 0
    link_is_one_sided: Flag


class Departure(Struct):
    """A record, but for what it learns from its neighbours."""

    turn: Turn
    key: Key
    values: Annotated[list[F64], FIRST_WINDOW]
    packets: Annotated[list[F64], 2]
    slot: I32  # which is not used again before the next chunk
    has_name: Flag
    unseen_if_one_sided: I8
    state_if_one_sided: I8


class Shard(Struct):
    """A flow waits in `queue` until it settles, and among `timers` from then on."""

    table: FlowTable
    flow_count: I64
    flow_limit: I64
    evicted: I64
    reads_names: Flag
    queue_start: I64
    queue_end: I64
    settlement_count: I64
    departure_count: I64
    next_settlement: I64  # to be merged
    next_departure: I64
    next_turn: Turn  # of whichever of those two is being merged
    queue: Annotated[list[I32], QUEUE_SLOTS]  # a ring of slots, in order of start
    queued_at: Annotated[list[I32], SHARD_SLOTS + 1]  # by slot
    timers: Timers
    names: Annotated[list[Name], SHARD_SLOTS + 1]  # by slot
    stashes: Stashes
    settlements: Annotated[list[Settlement], SHARD_SLOTS]
    departures: Annotated[list[Departure], MAX_DEPARTURES]


@inner
def comes_before(a: Turn, b: Turn) -> bool:
    """By time, and within one instant by number."""
    return a.time_ns < b.time_ns or (a.time_ns == b.time_ns and a.number < b.number)


@inner
def enqueue(shard: Shard, slot: int) -> None:
    """Let the flow settle after all that are waiting."""
    shard.queued_at[slot] = shard.queue_end % QUEUE_SLOTS
    shard.queue[shard.queued_at[slot]] = slot
    shard.queue_end += 1


@inner
def first_in_queue(shard: Shard) -> int:
    """The slot of the flow that settles next, or VACANT."""
    while shard.queue_start < shard.queue_end:
        slot = shard.queue[shard.queue_start % QUEUE_SLOTS]
        if slot != VACANT:
            return slot
        shard.queue_start += 1
    return VACANT
