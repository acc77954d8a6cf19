"""The first stage: frames become whole packets in stream time, each counted once."""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import (
    I64,
    NONE,
    Array,
    Bytes,
    Flag,
    Struct,
    inlined,
    inner,
)
from flowgauge.feature_extractor.base.prefetch import prefetch
from flowgauge.feature_extractor.capture.frames import Frame
from flowgauge.feature_extractor.content.dns import may_be_dns
from flowgauge.feature_extractor.decode.layers import decode
from flowgauge.feature_extractor.decode.link import first_layer
from flowgauge.feature_extractor.decode.packet import (
    DECODED,
    DUPLICATE,
    FRAGMENT,
    IP_PAYLOAD,
    ORPHAN_FRAGMENT,
    SKIP_REASONS,
    TOO_DEEP,
    TRUNCATED,
    UNTAGGED,
    Packet,
)
from flowgauge.feature_extractor.flows.chunk import CHUNK_PACKETS, REASSEMBLED_BYTES, Chunk
from flowgauge.feature_extractor.flows.clock import Clock, advance
from flowgauge.feature_extractor.flows.copies import Copies, expect_sighting, times_to_count
from flowgauge.feature_extractor.flows.fragments import (
    Fragments,
    add_fragment,
    is_complete,
    overdue,
    place_of,
    release,
)

TICK = -1  # the link type of a frame that only tells the time
END_OF_TIME = 1 << 62
_NESTED_FRAGMENTATION = 4
_FRAMES_AHEAD = 8
_HEADER_BYTES = 64


class Link(Struct):
    """What all the packets of a link share."""

    copies: Copies
    clock: Clock
    ended: Flag
    next_number: I64
    labelled_frames: I64  # those with a label of their own that reached a connection
    skipped: Annotated[list[I64], len(SKIP_REASONS)]
    fragments: Fragments


@inner
def _load(frame: Frame, packet: Packet) -> None:
    packet.at, packet.end = frame.start, frame.start + frame.captured
    packet.wire_end = frame.start + max(frame.wire_length, frame.captured)
    packet.captured_ns, packet.label = frame.time, frame.label
    packet.network, packet.src_mac, packet.dst_mac = UNTAGGED, 0, 0
    packet.frames, packet.wrong_fragments = 1, 0


@inner
def _keep_payload(chunk: Chunk, data: Bytes, packet: Packet) -> None:
    """The datagram's buffer may be used again before the chunk is tracked."""
    shift = chunk.reassembled_bytes - packet.at
    for at in range(packet.at, packet.end):
        chunk.reassembled[at + shift] = data[at]
    chunk.reassembled_bytes += max(packet.end - packet.at, 0)
    packet.at += shift
    packet.end += shift
    packet.wire_end += shift


@inlined
def _take(link: Link, chunk: Chunk, data: Bytes, layer: int, is_overdue: bool) -> None:
    """See the next packet into the chunk, a datagram or the count of the skipped."""
    packet, fragments = chunk.packets[chunk.count], link.fragments
    packet.now_ns, packet.is_reassembled = link.clock.now_ns, is_overdue
    result = TOO_DEEP
    for _ in range(_NESTED_FRAGMENTATION):
        answer = decode(data, packet, layer)
        if answer != FRAGMENT:
            result = ORPHAN_FRAGMENT if is_overdue and answer == TRUNCATED else answer
            break
        place = place_of(fragments, packet)
        if not add_fragment(fragments, place, data, packet):
            result = DUPLICATE
            break
        if not is_complete(fragments.datagrams[place]):
            return
        release(fragments, place, packet)
        data, layer, packet.is_reassembled = fragments.data[:], IP_PAYLOAD, True
    if result != DECODED:
        link.skipped[result] += packet.frames
        return
    if packet.is_reassembled:
        _keep_payload(chunk, data, packet)
    chunk.count += 1
    expect_sighting(link.copies, packet)


@inner
def _number(link: Link, chunk: Chunk, row: int) -> None:
    """Give a packet its number, unless it is a copy."""
    packet = chunk.packets[row]
    packet.times, packet.is_retransmission = times_to_count(link.copies, packet), False
    if packet.times != 1:
        link.skipped[DUPLICATE] += (1 - packet.times) * packet.frames
    if packet.times:
        packet.number = link.next_number
        link.next_number += packet.times
        link.labelled_frames += packet.times * packet.frames if packet.label else 0
        chunk.dns_rows[chunk.dns_count] = row
        chunk.dns_count += may_be_dns(packet)


@inner
def _has_room(chunk: Chunk) -> bool:
    return chunk.count < CHUNK_PACKETS and chunk.reassembled_bytes < REASSEMBLED_BYTES


@inner
def decode_frames(link: Link, chunk: Chunk, data: Bytes, frames: Array) -> int:
    """Fill the chunk anew. Returns how many frames were taken."""
    taken = numbered = chunk.count = chunk.dns_count = chunk.reassembled_bytes = 0
    while taken < len(frames) and _has_room(chunk):
        frame = frames[taken]
        coming = frames[min(taken + _FRAMES_AHEAD, len(frames) - 1)]
        prefetch(data, coming.start)
        prefetch(data, coming.start + _HEADER_BYTES)
        if not link.ended:
            advance(link.clock, frame.time)
        place = overdue(link.fragments, END_OF_TIME if link.ended else link.clock.now_ns)
        if place == NONE:
            taken += 1
            if frame.link_type == TICK:
                continue
            _load(frame, chunk.packets[chunk.count])
            source, layer = data, first_layer(frame.link_type)
        else:
            release(link.fragments, place, chunk.packets[chunk.count])
            source, layer = link.fragments.data[:], IP_PAYLOAD
        _take(link, chunk, source, layer, place != NONE)
        if chunk.count > numbered + _FRAMES_AHEAD:  # by now its place among the copies is fetched
            _number(link, chunk, numbered)
            numbered += 1
    for row in range(numbered, chunk.count):
        _number(link, chunk, row)
    chunk.is_last = link.ended and taken == len(frames)
    chunk.until_ns = END_OF_TIME if chunk.is_last else link.clock.now_ns
    return taken
