"""The loop over frames."""

from flowgauge.feature_extractor.base.compiled import NONE, Array, Bytes, Floats, inner, kernel
from flowgauge.feature_extractor.capture.frames import Frame
from flowgauge.feature_extractor.decode.layers import decode
from flowgauge.feature_extractor.decode.link import first_layer
from flowgauge.feature_extractor.decode.packet import (
    DECODED,
    DUPLICATE,
    FRAGMENT,
    IP_PAYLOAD,
    ORPHAN_FRAGMENT,
    TOO_DEEP,
    TRUNCATED,
    Packet,
)
from flowgauge.feature_extractor.flows.arrival import add_packet
from flowgauge.feature_extractor.flows.clock import advance
from flowgauge.feature_extractor.flows.departure import depart
from flowgauge.feature_extractor.flows.fragments import (
    add_fragment,
    is_complete,
    overdue,
    place_of,
    release,
)
from flowgauge.feature_extractor.flows.state import Link

TICK = -1  # the link type of a frame that only tells the time
END_OF_TIME = 1 << 62
_NESTED_FRAGMENTATION = 4


@inner
def _load(frame: Frame, packet: Packet) -> None:
    packet.at, packet.end = frame.start, frame.start + frame.captured
    packet.wire_end = frame.start + max(frame.wire_length, frame.captured)
    packet.time, packet.label, packet.to_group = frame.time, frame.label, False
    packet.frames, packet.wrong_fragments = 1, 0


@inner
def _take(link: Link, data: Bytes, layer: int, reassembled: bool) -> None:
    """See the packet in hand into a flow, a datagram or the count of the skipped."""
    packet, fragments, now = link.packet, link.fragments, link.clock.now
    result = TOO_DEEP
    for _ in range(_NESTED_FRAGMENTATION):
        answer = decode(data, packet, layer)
        if answer != FRAGMENT:
            result = add_packet(link, data, packet) if answer == DECODED else answer
            break
        place = place_of(fragments, packet, now)
        if not add_fragment(fragments, place, data, packet, now):
            result = DUPLICATE
            break
        if not is_complete(fragments.datagrams[place]):
            return
        release(fragments, place, packet)
        data, layer = fragments.data[:], IP_PAYLOAD
    if result != DECODED:
        link.skipped[ORPHAN_FRAGMENT if reassembled and result == TRUNCATED else result] += (
            packet.frames
        )


@kernel
def track(state: Array, data: Bytes, frames: Array, keys: Array, features: Floats) -> int:
    """Take frames until the batch of records is full. Returns how many were taken."""
    link: Link = state[0]
    taken = 0
    while taken < len(frames):
        frame = frames[taken]
        if not link.ended:
            advance(link.clock, frame.time)
        if not depart(link, keys, features):
            break
        place = overdue(link.fragments, END_OF_TIME if link.ended else link.clock.now)
        if place == NONE and frame.link_type == TICK:
            taken += not (link.ended and link.timers.count)
            link.clock.now = END_OF_TIME if link.ended else link.clock.now
            continue
        if place == NONE:
            _load(frame, link.packet)
            source, layer = data, first_layer(frame.link_type)
            taken += 1
        else:
            release(link.fragments, place, link.packet)
            source, layer = link.fragments.data[:], IP_PAYLOAD
        _take(link, source, layer, place != NONE)
    return taken
