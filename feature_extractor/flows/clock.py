"""Stream time: it follows the packets' clock, but never runs backwards."""

from flowgauge.feature_extractor.base.compiled import I64, Flag, Struct, inner
from flowgauge.feature_extractor.capture.frames import SECOND

REORDERING = 2 * SECOND  # a packet up to this much late is out of order, not on another clock
_LONGEST_STRIDE = 3600 * SECOND  # past every time-out; longer ones could overflow


class Clock(Struct):
    now: I64
    offset: I64  # stream time less packet time
    former_offset: I64
    steps_back: I64
    started: Flag


@inner
def advance(clock: Clock, packet_time: int) -> None:
    if not clock.started:
        clock.started, clock.offset, clock.former_offset = True, -packet_time, -packet_time
    stride = packet_time + clock.offset - clock.now
    if abs(stride) > REORDERING:
        # After one stray timestamp, or between two interfaces, the former clock fits again.
        stride_on_former = packet_time + clock.former_offset - clock.now
        if -REORDERING <= stride_on_former < abs(stride):
            clock.offset, clock.former_offset = clock.former_offset, clock.offset
            stride = stride_on_former
        elif stride < 0:
            clock.former_offset = clock.offset
            clock.offset -= stride
            clock.steps_back += 1
        if stride > _LONGEST_STRIDE:
            clock.offset -= stride - _LONGEST_STRIDE
            clock.former_offset = clock.offset
            stride = _LONGEST_STRIDE
    clock.now += max(stride, 0)
