"""Hands a session its bytes once each and in order. Early ones wait briefly in a stash."""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I16, I64, Bytes, Struct, inner
from flowgauge.feature_extractor.content.session import Session, depth, read, skip_to
from flowgauge.feature_extractor.decode.packet import Packet

STASHES = 1024
STASH_BYTES = 8192
_NO_STASH = 0


class Stash(Struct):
    """A ring, indexed by position in the stream."""

    end: I64
    next_free: I16
    data: Annotated[Bytes, STASH_BYTES]
    present: Annotated[Bytes, STASH_BYTES]


class Stashes(Struct):
    used: I64
    free: I64
    overflows: I64  # segments read out of order for want of a stash
    items: Annotated[list[Stash], STASHES + 1]


@inner
def _take_stash(stashes: Stashes) -> int:
    if stashes.free == _NO_STASH and stashes.used < STASHES:
        stashes.used += 1
        stashes.free = stashes.used
    number = stashes.free
    stashes.free = stashes.items[number].next_free
    stashes.items[number].end = 0
    stashes.overflows += number == _NO_STASH
    return number


@inner
def drain(stashes: Stashes, session: Session, direction: int, lost_before: int) -> None:
    """Read what is no longer early, stepping over holes before `lost_before`."""
    reader = session.readers[direction]
    if reader.stash == _NO_STASH:
        return
    stash = stashes.items[reader.stash]
    for position in range(reader.position, stash.end):
        at = position % STASH_BYTES
        if stash.present[at]:
            skip_to(session, direction, position)
            read(session, direction, stash.data[:], at, at + 1)
        elif position >= lost_before:
            return
        stash.present[at], stash.data[at] = 0, 0
    stash.next_free, stashes.free = stashes.free, reader.stash
    reader.stash = _NO_STASH


@inner
def offer(
    stashes: Stashes, session: Session, direction: int, position: int, data: Bytes, packet: Packet
) -> None:
    """Take a segment whose payload starts at this position of its stream."""
    reader, shift = session.readers[direction], packet.at - position
    end = min(packet.end - shift, depth(session))
    if end <= max(position, reader.position):
        return
    session.saw_payload = True
    if end - reader.position > STASH_BYTES:
        drain(stashes, session, direction, end)
    elif position > reader.position and reader.stash == _NO_STASH:
        reader.stash = _take_stash(stashes)
    if reader.stash == _NO_STASH:
        skip_to(session, direction, position)
        read(session, direction, data, reader.position + shift, max(end, reader.position) + shift)
        skip_to(session, direction, min(packet.wire_end - shift, depth(session)))
        return
    stash = stashes.items[reader.stash]
    for early in range(max(position, reader.position), end):
        stash.data[early % STASH_BYTES] = data[early + shift]
        stash.present[early % STASH_BYTES] = 1
    stash.end = max(stash.end, end)
    drain(stashes, session, direction, reader.position)
