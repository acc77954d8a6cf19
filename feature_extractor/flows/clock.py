"""Stream time: it follows the packets' clock, but never runs backwards."""

from flowgauge.feature_extractor.base.compiled import I64, Flag, Struct, inner
from flowgauge.feature_extractor.capture.frames import SECOND

REORDERING_NS = 2 * SECOND  # a packet up to this much late is out of order, not on another clock
_LONGEST_STRIDE_NS = 3600 * SECOND  # past every time-out; longer ones could overflow


class Clock(Struct):
    """Stream time counts from the first packet."""

    now_ns: I64
    offset_ns: I64  # stream time less packet time
    former_offset_ns: I64
    steps_back: I64
    started: Flag


@inner
def advance(clock: Clock, packet_ns: int) -> None:
    """Move stream time on by a timestamp."""
    if not clock.started:
        clock.started, clock.offset_ns, clock.former_offset_ns = True, -packet_ns, -packet_ns
    stride = packet_ns + clock.offset_ns - clock.now_ns
    if abs(stride) > REORDERING_NS:
        # After one stray timestamp, or between two interfaces, the former clock fits again.
        stride_on_former = packet_ns + clock.former_offset_ns - clock.now_ns
        if -REORDERING_NS <= stride_on_former < abs(stride):
            clock.offset_ns, clock.former_offset_ns = clock.former_offset_ns, clock.offset_ns
            stride = stride_on_former
        elif stride < 0:
            clock.former_offset_ns = clock.offset_ns
            clock.offset_ns -= stride
            clock.steps_back += 1
        if stride > _LONGEST_STRIDE_NS:
            clock.offset_ns -= stride - _LONGEST_STRIDE_NS
            clock.former_offset_ns = clock.offset_ns
            stride = _LONGEST_STRIDE_NS
    clock.now_ns += max(stride, 0)
