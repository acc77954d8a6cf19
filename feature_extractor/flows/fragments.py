"""Puts fragmented datagrams together again, and counts the fragments that are wrong."""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I32, I64, NONE, Bytes, Flag, Struct, inner
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.decode.packet import (
    UNTAGGED,
    Endpoint,
    Packet,
    copy_endpoint,
    may_be_in,
    same_host,
)

MAX_DATAGRAMS = 512
TIMEOUT_NS = 5 * SECOND
_COPY_NS = SECOND // 500  # for this long, a finished datagram takes in copies of its pieces
MAX_PIECES = 128  # remembered, to tell overlaps by
_LARGEST_PAYLOAD = 65535 - 20
DATAGRAM_BYTES = 65536


class Piece(Struct):
    """Where a fragment lies in its datagram."""

    start: I32
    end: I32
    captured_end: I32


class Datagram(Struct):
    """One whose fragments are being collected."""

    src: Endpoint
    dst: Endpoint
    protocol: I64
    ip_id: I64
    captured_ns: I64
    first_seen_ns: I64
    last_seen_ns: I64
    length: I64  # NONE until the last fragment has come
    received: I64
    piece_count: I64
    src_mac: I64
    dst_mac: I64
    network: I32
    frames: I32
    wrong: I32
    label: I32
    hop_limit: I32
    released: Flag


class Fragments(Struct):
    """A ring of datagrams, oldest first."""

    oldest: I64
    added: I64
    crowded_out: I64
    datagrams: Annotated[list[Datagram], MAX_DATAGRAMS]
    pieces: Annotated[list[Piece], MAX_DATAGRAMS * MAX_PIECES]
    data: Annotated[Bytes, MAX_DATAGRAMS * DATAGRAM_BYTES]


@inner
def _belongs(packet: Packet, datagram: Datagram) -> bool:
    same_id = datagram.ip_id == packet.ip_id and datagram.protocol == packet.protocol
    same_id &= may_be_in(datagram.network, packet)
    return same_id and same_host(datagram.src, packet.src) and same_host(datagram.dst, packet.dst)


@inner
def _begin(datagram: Datagram, packet: Packet) -> None:
    copy_endpoint(packet.src, datagram.src)
    copy_endpoint(packet.dst, datagram.dst)
    datagram.protocol, datagram.ip_id = packet.protocol, packet.ip_id
    datagram.captured_ns, datagram.first_seen_ns = packet.captured_ns, packet.now_ns
    datagram.src_mac, datagram.dst_mac = packet.src_mac, packet.dst_mac
    datagram.network, datagram.hop_limit = packet.network, packet.hop_limit
    datagram.length, datagram.released = NONE, False
    datagram.received = datagram.piece_count = 0
    datagram.frames = datagram.wrong = datagram.label = 0


@inner
def place_of(fragments: Fragments, packet: Packet) -> int:
    """Where the datagram of this fragment is, which may be a new one."""
    for number in range(fragments.added - 1, fragments.oldest - 1, -1):
        datagram = fragments.datagrams[number % MAX_DATAGRAMS]
        if _belongs(packet, datagram):
            if not datagram.released or packet.now_ns - datagram.last_seen_ns < _COPY_NS:
                return number % MAX_DATAGRAMS
            break
    place = fragments.added % MAX_DATAGRAMS
    fragments.added += 1
    _begin(fragments.datagrams[place], packet)
    return place


@inner
def _overlap(fragments: Fragments, place: int, start: int, end: int) -> int:
    """How many of these bytes have come already, or NONE if this very piece has."""
    overlap = 0
    for number in range(min(fragments.datagrams[place].piece_count, MAX_PIECES)):
        piece = fragments.pieces[place * MAX_PIECES + number]
        if piece.start == start and piece.end == end:
            return NONE
        overlap += max(0, min(end, piece.end) - max(start, piece.start))
    return min(overlap, end - start)


@inner
def add_fragment(fragments: Fragments, place: int, data: Bytes, packet: Packet) -> bool:
    """False if it is a copy of one that has come."""
    datagram, start = fragments.datagrams[place], packet.fragment_offset
    end = start + max(packet.wire_end - packet.at, 0)
    overlap = _overlap(fragments, place, start, end)
    if overlap == NONE or datagram.released:
        return False
    piece = fragments.pieces[place * MAX_PIECES + min(datagram.piece_count, MAX_PIECES - 1)]
    piece.start, piece.end = start, end
    piece.captured_end = min(start + max(packet.end - packet.at, 0), DATAGRAM_BYTES)
    for at in range(start, piece.captured_end):
        fragments.data[place * DATAGRAM_BYTES + at] = data[packet.at + at - start]
    misaligned = packet.more_fragments and end % 8 != 0
    datagram.wrong += packet.wrong_fragments + (overlap > 0 or misaligned or end > _LARGEST_PAYLOAD)
    datagram.piece_count += 1
    datagram.frames += packet.frames
    datagram.received += end - start - overlap
    datagram.label = max(datagram.label, packet.label)
    datagram.last_seen_ns = packet.now_ns
    if not packet.more_fragments:
        datagram.length = end
    return True


@inner
def is_complete(datagram: Datagram) -> bool:
    """Whether the last fragment has come, and all before it."""
    return datagram.length != NONE and datagram.received >= datagram.length


@inner
def _captured_prefix(fragments: Fragments, place: int) -> int:
    prefix, before = 0, NONE
    while prefix > before:
        before = prefix
        for number in range(min(fragments.datagrams[place].piece_count, MAX_PIECES)):
            piece = fragments.pieces[place * MAX_PIECES + number]
            if piece.start <= prefix:
                prefix = max(prefix, piece.captured_end)
    return prefix


@inner
def release(fragments: Fragments, place: int, packet: Packet) -> None:
    """Make the packet the IP payload of a datagram, whole or not, within `fragments.data`."""
    datagram = fragments.datagrams[place]
    datagram.released = True
    copy_endpoint(datagram.src, packet.src)
    copy_endpoint(datagram.dst, packet.dst)
    packet.protocol, packet.ip_id = datagram.protocol, datagram.ip_id
    packet.captured_ns, packet.label = datagram.captured_ns, datagram.label
    packet.src_mac, packet.dst_mac = datagram.src_mac, datagram.dst_mac
    packet.network, packet.hop_limit = max(datagram.network, UNTAGGED), datagram.hop_limit
    packet.frames, packet.wrong_fragments = datagram.frames, datagram.wrong
    packet.at = place * DATAGRAM_BYTES
    packet.end = packet.at + _captured_prefix(fragments, place)
    packet.wire_end = max(packet.end, packet.at + datagram.received)


@inner
def overdue(fragments: Fragments, now_ns: int) -> int:
    """The place of a datagram that can wait no longer, or NONE."""
    while fragments.oldest < fragments.added:
        place = fragments.oldest % MAX_DATAGRAMS
        in_time = now_ns < fragments.datagrams[place].first_seen_ns + TIMEOUT_NS
        if in_time and fragments.added - fragments.oldest < MAX_DATAGRAMS // 2:
            break
        if not fragments.datagrams[place].released:
            fragments.crowded_out += in_time
            return place
        fragments.oldest += 1
    return NONE
