"""What time does to flows: they settle, give interim records while open, and leave."""

from flowgauge.feature_extractor.base.chains import remove, unlink
from flowgauge.feature_extractor.base.compiled import NONE, inner
from flowgauge.feature_extractor.base.prefetch import prefetch
from flowgauge.feature_extractor.base.records import BOTH_SEEN, CLOSED, OPEN, WHOLE
from flowgauge.feature_extractor.content.ordering import drain
from flowgauge.feature_extractor.content.session import DEPTH
from flowgauge.feature_extractor.flows.description import (
    describe_opening,
    describe_record,
    sides_seen,
)
from flowgauge.feature_extractor.flows.flow import INTERIM_INTERVAL_NS, LINGER_NS
from flowgauge.feature_extractor.flows.payload import announce_record
from flowgauge.feature_extractor.flows.timers import (
    drop_first_timer,
    is_before,
    move_timer,
    start_timer,
)
from flowgauge.feature_extractor.flows.tracker import (
    BEFORE_TIMERS,
    NEVER,
    QUEUE_SLOTS,
    VACANT,
    Totals,
    Tracker,
    first_in_queue,
)

_FLOWS_AHEAD = 6
# A link is one-sided while over four in five of the connections that can tell say so.
_FOR_ONE_SIDED, _AGAINST_ONE_SIDED, _ENOUGH_EVIDENCE, _MOST_EVIDENCE = 1, 4, 2, 64


@inner
def _write(tracker: Tracker, slot: int, stage: int, time_ns: int, number: int) -> None:
    flow, departure = tracker.table.items[slot], tracker.departures[tracker.departure_count]
    tracker.departure_count += 1
    prefetch(tracker.departures, tracker.departure_count + _FLOWS_AHEAD)
    for direction in range(2):
        drain(tracker.stashes, flow.session, direction, DEPTH)
    describe_record(flow, time_ns, departure)
    departure.moment.time_ns, departure.moment.number = time_ns, number
    departure.key.stage, departure.slot = stage, slot
    tracker.totals.connections += stage != OPEN
    tracker.totals.one_sided_connections += stage != OPEN and departure.key.unseen != BOTH_SEEN
    if flow.is_parsed:
        announce_record(tracker, slot, stage, time_ns)
    tracker.record_count += 1


@inner
def _weigh_sides(totals: Totals, sides: int) -> None:
    if sides:
        weight = _FOR_ONE_SIDED if sides == 1 else -_AGAINST_ONE_SIDED
        evidence = totals.one_sided_evidence + weight
        totals.one_sided_evidence = max(-_MOST_EVIDENCE, min(evidence, _MOST_EVIDENCE))


@inner
def _expect_settling(tracker: Tracker) -> None:
    """Fetch a later flow, and the bucket of a nearer one, which in a flood leaves at once."""
    table, queue, start = tracker.table, tracker.queue, tracker.queue_start
    prefetch(table.items, queue[(start + 2 * _FLOWS_AHEAD) % QUEUE_SLOTS])
    prefetch(table.buckets, table.items[queue[(start + _FLOWS_AHEAD) % QUEUE_SLOTS]].bucket)


@inner
def _settle(tracker: Tracker, slot: int, time_ns: int) -> None:
    flow, totals, row = tracker.table.items[slot], tracker.totals, tracker.opening_count
    tracker.opening_count += 1
    prefetch(tracker.openings, row + _FLOWS_AHEAD)
    tracker.queue_start += 1
    _expect_settling(tracker)
    _weigh_sides(totals, sides_seen(flow))
    flow.link_is_one_sided = totals.one_sided_evidence >= _ENOUGH_EVIDENCE
    flow.is_settled, flow.id = True, totals.next_id
    totals.next_id += 1
    describe_opening(flow, tracker.openings[row])
    tracker.openings[row].time_ns = time_ns - LINGER_NS  # its start, unless it settles early
    tracker.settled[row] = slot


@inner
def _next_due(tracker: Tracker) -> tuple[int, int]:
    """The slot of the flow to look at next, and when."""
    slot, timer = first_in_queue(tracker), tracker.timers.heap[0]
    if slot == VACANT:
        return timer.slot, timer.time_ns if tracker.timers.count else NEVER
    flow = tracker.table.items[slot]
    if tracker.timers.count and is_before(timer, flow.start_ns + LINGER_NS, flow.number):
        return timer.slot, timer.time_ns
    return slot, flow.start_ns + LINGER_NS


@inner
def _stage_at(tracker: Tracker, slot: int, due_ns: int, is_early: bool, is_last: bool) -> int:
    """Move the flow's timer on, and return the stage of the record that it gives, or NONE."""
    flow, timers = tracker.table.items[slot], tracker.timers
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
def forget_departed(tracker: Tracker) -> None:
    """Free the slots of the flows whose records have been written, and begin the output anew."""
    for number in range(tracker.departure_count):
        if tracker.departures[number].key.stage != OPEN:
            remove(tracker.table, tracker.departures[number].slot)
    tracker.opening_count = tracker.departure_count = tracker.next_departure = 0


@inner
def pass_time(tracker: Tracker, now_ns: int, room_for: int, is_last: bool) -> int:
    """Do all that is due before now, and return when the next thing is.

    `room_for` is the number of a packet that needs a new flow, or NEVER. In a full table, it ends
    the flow that is closest to its end.
    """
    while True:
        slot, due_ns = _next_due(tracker)
        is_early = due_ns >= now_ns
        if is_early and (room_for == NEVER or tracker.flow_count < tracker.flow_limit):
            return due_ns
        flow = tracker.table.items[slot]
        time_ns, number = (now_ns, room_for - BEFORE_TIMERS) if is_early else (due_ns, flow.number)
        stage = _stage_at(tracker, slot, due_ns, is_early, is_last)
        if flow.is_settled:
            prefetch(tracker.table.items, tracker.timers.heap[0].slot)
        else:
            _settle(tracker, slot, time_ns)
        if stage != NONE:
            _write(tracker, slot, stage, time_ns, number)
        if stage in (WHOLE, CLOSED):
            unlink(tracker.table, slot)
            tracker.flow_count -= 1
            tracker.evicted += is_early
