"""One timer for each settled flow, in a heap ordered by time and then by the flow's number.

A packet that only postpones a time-out leaves the heap alone. The timer is set again when it
turns out to have fired early, so most packets cost nothing here.
"""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I32, I64, Struct, hot
from flowgauge.feature_extractor.flows.table import SLOTS

_CHILDREN = 4


class Timer(Struct):
    """When a flow is next looked at."""

    time_ns: I64
    number: I64
    slot: I64


class Timers(Struct):
    """The first is `heap[0]`."""

    count: I64
    place: Annotated[list[I32], SLOTS + 1]  # by slot
    heap: Annotated[list[Timer], SLOTS]


@hot
def is_before(timer: Timer, time_ns: int, number: int) -> bool:
    """Whether the timer fires before one of this time and number."""
    return timer.time_ns < time_ns or (timer.time_ns == time_ns and timer.number < number)


@hot
def _put(timers: Timers, place: int, time_ns: int, number: int, slot: int) -> None:
    timer = timers.heap[place]
    timer.time_ns, timer.number, timer.slot = time_ns, number, slot
    timers.place[slot] = place


@hot
def _sift(timers: Timers, place: int, time_ns: int, number: int, slot: int) -> None:
    """Put a timer where it belongs, starting from a vacant place."""
    while place > 0 and not is_before(timers.heap[(place - 1) // _CHILDREN], time_ns, number):
        parent = timers.heap[(place - 1) // _CHILDREN]
        _put(timers, place, parent.time_ns, parent.number, parent.slot)
        place = (place - 1) // _CHILDREN
    while _CHILDREN * place + 1 < timers.count:
        below = _CHILDREN * place + 1
        for other in range(below + 1, min(below + _CHILDREN, timers.count)):
            if is_before(timers.heap[other], timers.heap[below].time_ns, timers.heap[below].number):
                below = other
        child = timers.heap[below]
        if not is_before(child, time_ns, number):
            break
        _put(timers, place, child.time_ns, child.number, child.slot)
        place = below
    _put(timers, place, time_ns, number, slot)


@hot
def start_timer(timers: Timers, slot: int, number: int, time_ns: int) -> None:
    """For a flow that has none."""
    timers.count += 1
    _sift(timers, timers.count - 1, time_ns, number, slot)


@hot
def timer_of(timers: Timers, slot: int) -> Timer:
    """The timer of the flow in this slot."""
    return timers.heap[timers.place[slot]]


@hot
def move_timer(timers: Timers, slot: int, time_ns: int) -> None:
    """To an earlier or a later time."""
    _sift(timers, timers.place[slot], time_ns, timer_of(timers, slot).number, slot)


@hot
def drop_first_timer(timers: Timers) -> None:
    """Remove the one that is due first."""
    timers.count -= 1
    last = timers.heap[timers.count]
    _sift(timers, 0, last.time_ns, last.number, last.slot)
