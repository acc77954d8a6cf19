"""One timer a flow, in a heap ordered by time and then id.

A packet that only postpones a time-out leaves the heap alone. The timer is set again when it
turns out to have rung early, so most packets cost nothing here.
"""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I32, I64, Struct, hot
from flowgauge.feature_extractor.flows.table import MAX_FLOWS

_CHILDREN = 4


class Timer(Struct):
    time: I64
    id: I64
    slot: I64


class Timers(Struct):
    count: I64
    place: Annotated[list[I32], MAX_FLOWS + 1]  # by slot
    heap: Annotated[list[Timer], MAX_FLOWS]


@hot
def _rings_before(timer: Timer, time: int, flow_id: int) -> bool:
    return timer.time < time or (timer.time == time and timer.id < flow_id)


@hot
def _put(timers: Timers, place: int, time: int, flow_id: int, slot: int) -> None:
    timer = timers.heap[place]
    timer.time, timer.id, timer.slot = time, flow_id, slot
    timers.place[slot] = place


@hot
def _sift(timers: Timers, place: int, time: int, flow_id: int, slot: int) -> None:
    """Put a timer where it belongs, starting from a vacant place."""
    while place > 0 and not _rings_before(timers.heap[(place - 1) // _CHILDREN], time, flow_id):
        parent = timers.heap[(place - 1) // _CHILDREN]
        _put(timers, place, parent.time, parent.id, parent.slot)
        place = (place - 1) // _CHILDREN
    while _CHILDREN * place + 1 < timers.count:
        below = _CHILDREN * place + 1
        for other in range(below + 1, min(below + _CHILDREN, timers.count)):
            if _rings_before(timers.heap[other], timers.heap[below].time, timers.heap[below].id):
                below = other
        child = timers.heap[below]
        if not _rings_before(child, time, flow_id):
            break
        _put(timers, place, child.time, child.id, child.slot)
        place = below
    _put(timers, place, time, flow_id, slot)


@hot
def start_timer(timers: Timers, slot: int, flow_id: int, time: int) -> None:
    timers.count += 1
    _sift(timers, timers.count - 1, time, flow_id, slot)


@hot
def timer_of(timers: Timers, slot: int) -> Timer:
    return timers.heap[timers.place[slot]]


@hot
def move_timer(timers: Timers, slot: int, time: int) -> None:
    _sift(timers, timers.place[slot], time, timer_of(timers, slot).id, slot)


@hot
def drop_first_timer(timers: Timers) -> None:
    timers.count -= 1
    last = timers.heap[timers.count]
    _sift(timers, 0, last.time, last.id, last.slot)
