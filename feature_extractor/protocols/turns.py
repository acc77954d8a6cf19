"""The shape of a connection's exchange: who sent how much, and when. It needs no payload."""

from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base.compiled import F32, I32, I64, Flag, Struct, inner
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.protocols.drafts import EXCHANGE, Draft, Rows, begin, emit_with
from flowgauge.feature_extractor.protocols.segments import Segment

KEPT_TURNS = 32
MANY_TURNS = 12  # a TLS handshake and a few requests take fewer
TURN_COUNT, SERVER_SPOKE_FIRST = range(2)
_PAUSE_NS = SECOND
_LONGEST_STRIDE = 1 << 24  # an acknowledgement further ahead than this is a stray
_MOST_BYTES = 2**31 - 1


class Turn(Struct):
    """A run of payload in one direction."""

    seconds: F32  # after the first payload
    size: I32  # the responder's are negative


class Turns(Struct):
    """The latest are in a ring."""

    count: I64
    last_ns: I64
    reached: Annotated[list[I64], 2]  # the end of each direction's stream
    first_ns: I64
    first_captured_ns: I64
    is_from_start: Flag
    responder_spoke_first: Flag
    latest: Annotated[list[Turn], KEPT_TURNS]


@inner
def _reach(turns: Turns, direction: int, position: int, now_ns: int) -> bool:
    size, sign = position - turns.reached[direction], 1 - 2 * direction
    turn = turns.latest[(turns.count - 1) % KEPT_TURNS]
    is_new = turns.count == 0 or turn.size * sign < 0 or now_ns - turns.last_ns > _PAUSE_NS
    if is_new:
        turn = turns.latest[turns.count % KEPT_TURNS]
        turn.seconds, turn.size = (now_ns - turns.first_ns) / SECOND, 0
        turns.responder_spoke_first |= turns.count == 0 and direction == 1
        turns.count += 1
    turn.size = sign * min(abs(turn.size) + size, _MOST_BYTES)
    turns.reached[direction], turns.last_ns = position, now_ns
    return is_new


@inner
def note_turn(turns: Turns, segment: Segment) -> bool:
    """Whether the segment may start a turn. One that the capture missed shows by its ACK."""
    own, other = segment.direction, 1 - segment.direction
    if turns.count == 0:
        turns.first_ns, turns.first_captured_ns = segment.now_ns, segment.captured_ns
        turns.is_from_start, turns.responder_spoke_first = segment.is_from_start, False
        turns.reached[own] = 0 if segment.is_from_start else segment.position
        turns.reached[other] = 0 if segment.is_from_start else segment.acked
    if 1 < segment.acked - turns.reached[other] < _LONGEST_STRIDE:  # 1 may be a FIN
        _reach(turns, other, segment.acked, segment.now_ns)
    end = segment.position + segment.wire_end - segment.at
    return end <= turns.reached[own] or _reach(turns, own, end, segment.now_ns)


@inner
def emit_exchange(rows: Rows, draft: Draft, turns: Turns, spare: Turns, record: Segment) -> None:
    """Its attachment is the latest turns, oldest first, timed from the connection's start."""
    begin(draft, EXCHANGE, record, True)
    draft.heading.numbers[TURN_COUNT] = turns.count
    if turns.is_from_start:
        draft.heading.numbers[SERVER_SPOKE_FIRST] = turns.responder_spoke_first
    count = min(turns.count, KEPT_TURNS)
    delay = max(turns.first_captured_ns - record.captured_ns, 0) / SECOND
    for number in range(count):
        turn = turns.latest[(turns.count - count + number) % KEPT_TURNS]
        spare.latest[number].seconds, spare.latest[number].size = turn.seconds + delay, turn.size
    emit_with(rows, draft, record, spare.latest[:count].view(np.uint8))  # type: ignore[attr-defined]
