"""Hands a session its bytes once each and in order. Early ones wait briefly in a stash.

A byte is early if it follows a hole in its own direction, or answers bytes of the other direction
that have not come yet, as when the two directions' clocks differ.
"""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I16, I32, I64, Bytes, Struct, inner
from flowgauge.feature_extractor.content.session import Session, depth, read, skip_to
from flowgauge.feature_extractor.decode.packet import Packet

STASHES = 2048
STASH_BYTES = 8192
NO_STASH = 0


class Stash(Struct):
    """A ring, indexed by position in the stream."""

    end: I64
    next_free: I16
    data: Annotated[Bytes, STASH_BYTES]
    # 0 for a hole. Else 1 more than the position that the other direction must have reached.
    turn: Annotated[list[I32], STASH_BYTES]


class Stashes(Struct):
    """A pool that all sessions share."""

    used: I64
    free: I64
    overflows: I64  # segments read out of order for want of a stash
    items: Annotated[list[Stash], STASHES + 1]


@inner
def _take_stash(stashes: Stashes) -> int:
    if stashes.free == NO_STASH and stashes.used < STASHES:
        stashes.used += 1
        stashes.free = stashes.used
    number = stashes.free
    stashes.free = stashes.items[number].next_free
    stashes.items[number].end = 0
    stashes.overflows += number == NO_STASH
    return number


@inner
def _drain_stash(stashes: Stashes, session: Session, direction: int, lost_before: int) -> None:
    reader, other = session.readers[direction], session.readers[1 - direction]
    stash = stashes.items[reader.stash]
    for position in range(reader.position, stash.end):
        at = position % STASH_BYTES
        if position >= lost_before and not 0 < stash.turn[at] <= other.position + 1:
            return
        if stash.turn[at]:
            skip_to(session, direction, position)
            read(session, direction, stash.data[:], at, at + 1)
        stash.turn[at], stash.data[at] = 0, 0
    stash.next_free, stashes.free = stashes.free, reader.stash
    reader.stash = NO_STASH


@inner
def drain(stashes: Stashes, session: Session, direction: int, lost_before: int) -> None:
    """Read what is no longer early. Before `lost_before`, wait for nothing."""
    if session.readers[direction].stash != NO_STASH:
        _drain_stash(stashes, session, direction, lost_before)


@inner
def offer(
    stashes: Stashes,
    session: Session,
    direction: int,
    position: int,
    answers: int,
    data: Bytes,
    packet: Packet,
) -> None:
    """Take a segment at this position, which answers so many bytes of the other direction."""
    reader, shift = session.readers[direction], packet.at - position
    end, answers = min(packet.end - shift, depth(session)), min(answers, depth(session))
    if end <= max(position, reader.position):
        return
    session.saw_payload = True
    is_early = position > reader.position or answers > session.readers[1 - direction].position
    if end - reader.position > STASH_BYTES:
        drain(stashes, session, direction, end)
    elif is_early and reader.stash == NO_STASH:
        reader.stash = _take_stash(stashes)
    if reader.stash == NO_STASH:
        skip_to(session, direction, position)
        read(session, direction, data, reader.position + shift, max(end, reader.position) + shift)
        skip_to(session, direction, min(packet.wire_end - shift, depth(session)))
    else:
        stash = stashes.items[reader.stash]
        for early in range(max(position, reader.position), end):
            stash.data[early % STASH_BYTES] = data[early + shift]
            stash.turn[early % STASH_BYTES] = answers + 1
        stash.end = max(stash.end, end)
        drain(stashes, session, direction, reader.position)
    drain(stashes, session, 1 - direction, 0)
