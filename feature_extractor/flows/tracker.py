"""A link's flows, and what the tracker hands on after each chunk."""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import F64, I32, I64, Flag, Struct, inner
from flowgauge.feature_extractor.base.records import Key
from flowgauge.feature_extractor.base.schema import FIRST_WINDOW
from flowgauge.feature_extractor.content.ordering import Stashes
from flowgauge.feature_extractor.flows.table import SLOTS, FlowTable
from flowgauge.feature_extractor.flows.timers import Timers
from flowgauge.feature_extractor.protocols.segments import Segment
from flowgauge.feature_extractor.windows.openings import Opening

SEGMENTS_AT_ONCE = 4096  # few enough for their payloads to be in the processor's cache still

# Sized for the worst chunk. Memory is taken only as far as they fill.
MAX_DEPARTURES = 2 * SLOTS  # an interim record and a last one
_MAX_SEGMENTS = 3 * SLOTS  # word of each departure, and payloads
QUEUE_SLOTS = 2 * SLOTS  # a flow whose start is corrected queues again
VACANT = 0
BEFORE_TIMERS = 1 << 62
NEVER = 2**63 - 1


class Moment(Struct):
    """When something happened. Records and DNS queries are merged in this order."""

    time_ns: I64
    number: I64  # of the flow whose timer fired, or of the packet that caused it less BEFORE_TIMERS


class Totals(Struct):
    """What the link has shown so far."""

    next_id: I64
    one_sided_evidence: I64
    connections: I64
    one_sided_connections: I64


class Departure(Struct):
    """A record that still lacks its window features."""

    moment: Moment
    key: Key
    values: Annotated[list[F64], FIRST_WINDOW]
    packets: Annotated[list[F64], 2]
    slot: I32  # which is not used again before the next chunk


class Tracker(Struct):
    """A flow waits in `queue` until it settles, and among `timers` from then on."""

    table: FlowTable
    totals: Totals
    flow_count: I64
    flow_limit: I64
    evicted: I64
    reads_names: Flag
    queue_start: I64
    queue_end: I64
    opening_count: I64
    departure_count: I64
    next_departure: I64  # to be written
    record_count: I64  # since this process began
    segment_count: I64
    queue: Annotated[list[I32], QUEUE_SLOTS]  # a ring of slots, in order of start
    queued_at: Annotated[list[I32], SLOTS + 1]  # by slot
    timers: Timers
    stashes: Stashes
    openings: Annotated[list[Opening], SLOTS]  # of the flows that settled during the chunk
    settled: Annotated[list[I32], SLOTS]  # their slots
    departures: Annotated[list[Departure], MAX_DEPARTURES]
    segments: Annotated[list[Segment], _MAX_SEGMENTS]


@inner
def comes_before(a: Moment, b: Moment) -> bool:
    """By time, and within one instant by number."""
    return a.time_ns < b.time_ns or (a.time_ns == b.time_ns and a.number < b.number)


@inner
def enqueue(tracker: Tracker, slot: int) -> None:
    """Let the flow settle after all that are waiting."""
    tracker.queued_at[slot] = tracker.queue_end % QUEUE_SLOTS
    tracker.queue[tracker.queued_at[slot]] = slot
    tracker.queue_end += 1


@inner
def first_in_queue(tracker: Tracker) -> int:
    """The slot of the flow that settles next, or VACANT."""
    while tracker.queue_start < tracker.queue_end:
        slot = tracker.queue[tracker.queue_start % QUEUE_SLOTS]
        if slot != VACANT:
            return slot
        tracker.queue_start += 1
    return VACANT
