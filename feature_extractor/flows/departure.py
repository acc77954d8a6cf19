"""What time does to flows: they settle, give interim records while open, and leave."""

from flowgauge.feature_extractor.base.chains import remove, unlink
from flowgauge.feature_extractor.base.compiled import NONE, inner
from flowgauge.feature_extractor.base.prefetch import prefetch
from flowgauge.feature_extractor.base.records import CLOSED, OPEN, WHOLE
from flowgauge.feature_extractor.content.ordering import drain
from flowgauge.feature_extractor.content.server_names import FOUND
from flowgauge.feature_extractor.content.session import DEPTH
from flowgauge.feature_extractor.flows.description import describe_opening, describe_record
from flowgauge.feature_extractor.flows.flow import INTERIM_INTERVAL_NS, LINGER_NS
from flowgauge.feature_extractor.flows.shard import (
    BEFORE_TIMERS,
    NEVER,
    QUEUE_SLOTS,
    VACANT,
    Shard,
    first_in_queue,
)
from flowgauge.feature_extractor.flows.timers import (
    drop_first_timer,
    is_before,
    move_timer,
    start_timer,
)

_FLOWS_AHEAD = 6


@inner
def _write(shard: Shard, slot: int, stage: int, time_ns: int, number: int) -> None:
    flow, departure = shard.table.items[slot], shard.departures[shard.departure_count]
    shard.departure_count += 1
    prefetch(shard.departures, shard.departure_count + _FLOWS_AHEAD)
    for direction in range(2):
        drain(shard.stashes, flow.session, direction, DEPTH)
    describe_record(flow, time_ns, departure)
    departure.turn.time_ns, departure.turn.number = time_ns, number
    departure.key.stage, departure.slot = stage, slot
    departure.has_name = flow.name_reader.step == FOUND


@inner
def _settle(shard: Shard, slot: int, time_ns: int, number: int) -> None:
    flow, settlement = shard.table.items[slot], shard.settlements[shard.settlement_count]
    flow.is_settled = True
    shard.settlement_count += 1
    prefetch(shard.settlements, shard.settlement_count + _FLOWS_AHEAD)
    shard.queue_start += 1
    prefetch(shard.table.items, shard.queue[(shard.queue_start + _FLOWS_AHEAD) % QUEUE_SLOTS])
    describe_opening(flow, settlement)
    settlement.turn.time_ns, settlement.turn.number = time_ns, number
    settlement.slot = slot
    settlement.opening.time_ns = time_ns - LINGER_NS  # its start, unless it settles early


@inner
def _next_due(shard: Shard) -> tuple[int, int]:
    """The slot of the flow to look at next, and when."""
    slot, timer = first_in_queue(shard), shard.timers.heap[0]
    if slot == VACANT:
        return timer.slot, timer.time_ns if shard.timers.count else NEVER
    flow = shard.table.items[slot]
    if shard.timers.count and is_before(timer, flow.start_ns + LINGER_NS, flow.number):
        return timer.slot, timer.time_ns
    return slot, flow.start_ns + LINGER_NS


@inner
def _stage_at(shard: Shard, slot: int, due_ns: int, is_early: bool, is_last: bool) -> int:
    """Move the flow's timer on, and return the stage of the record that it gives, or NONE."""
    flow, timers = shard.table.items[slot], shard.timers
    next_ns = flow.deadline_ns if is_last else min(flow.deadline_ns, flow.next_interim_ns)
    if next_ns > due_ns:
        if flow.is_settled:
            move_timer(timers, slot, next_ns)
        else:
            start_timer(timers, slot, flow.number, next_ns)
        return NONE
    if is_early or due_ns == flow.deadline_ns:
        if flow.is_settled:
            drop_first_timer(timers)
        return CLOSED if flow.has_interim_record else WHOLE
    flow.next_interim_ns += INTERIM_INTERVAL_NS
    if not flow.has_changed or flow.deadline_ns <= due_ns + LINGER_NS:
        return NONE
    flow.has_interim_record, flow.has_changed = True, False
    return OPEN


@inner
def forget_departed(shard: Shard) -> None:
    """Free the slots of the flows whose records have been written, and begin the output anew."""
    for number in range(shard.departure_count):
        if shard.departures[number].key.stage != OPEN:
            remove(shard.table, shard.departures[number].slot)
    shard.settlement_count = shard.departure_count = 0
    shard.next_settlement = shard.next_departure = 0


@inner
def pass_time(shard: Shard, now_ns: int, room_for: int, is_last: bool) -> int:
    """Do all that is due before now, and return when the next thing is.

    `room_for` is the number of a packet that needs a new flow, or NEVER. In a full table, it ends
    the flow that is closest to its end.
    """
    while True:
        slot, due_ns = _next_due(shard)
        is_early = due_ns >= now_ns
        if is_early and (room_for == NEVER or shard.flow_count < shard.flow_limit):
            return due_ns
        flow = shard.table.items[slot]
        time_ns, number = (now_ns, room_for - BEFORE_TIMERS) if is_early else (due_ns, flow.number)
        stage = _stage_at(shard, slot, due_ns, is_early, is_last)
        if not flow.is_settled:
            _settle(shard, slot, time_ns, number)
        if stage != NONE:
            _write(shard, slot, stage, time_ns, number)
        if stage in (WHOLE, CLOSED):
            unlink(shard.table, slot)
            shard.flow_count -= 1
            shard.evicted += is_early
