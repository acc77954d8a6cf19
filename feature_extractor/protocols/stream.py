"""One direction of a connection, as a parser reads it: a field at a time, however it is cut.

A parser says where its next field lies and what step is to read it. Bytes in between may be lost or
cut off without harm. A step that wants no bytes looks at those in hand, and moves on by itself.
"""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I8, I16, I64, Bytes, Struct, inner
from flowgauge.feature_extractor.base.octets import copy_bytes, u8

CLIENT, SERVER = 0, 1
FIELD_BYTES = 256
FAR = 1 << 60  # a position that no stream reaches

# The steps that all parsers have. A lost stream waits for a segment that starts a message.
DONE, LOST, START = -2, -1, 0


class Stream(Struct):
    """All places are positions in the stream."""

    position: I64  # of the next byte that is wanted
    start: I64  # of the message
    limit: I64  # its end
    mark: I64  # a place in it that the parser will need again
    value: I64  # a number that it will need again
    seen: I64  # the end of the furthest segment
    shift: I64  # from a position to its place in the buffer in hand
    end: I64  # of what was captured of the segment in hand
    want: I16
    have: I16
    faults: I16  # messages given up on, and not yet counted
    step: I8
    field: Annotated[Bytes, FIELD_BYTES]


@inner
def restart(stream: Stream, position: int) -> None:
    """A message starts here."""
    stream.position, stream.start, stream.limit = position, position, FAR
    stream.step, stream.want, stream.have = START, 0, 0


@inner
def lose(stream: Stream) -> None:
    """Give up on a message whose end is not known."""
    stream.step, stream.have = LOST, 0
    stream.faults += 1


@inner
def end_message(stream: Stream) -> None:
    """Pass over the rest of it."""
    if stream.limit == FAR:
        lose(stream)
    else:
        restart(stream, max(stream.limit, stream.position))


@inner
def expect(stream: Stream, step: int, position: int, count: int) -> None:
    """Ask for a field. The message is given up on if that lies behind us or outside it."""
    if stream.position <= position <= stream.limit - count and 0 <= count <= FIELD_BYTES:
        stream.step, stream.position, stream.want = step, position, count
    else:
        stream.faults += stream.limit != FAR
        end_message(stream)


@inner
def expect_next(stream: Stream, step: int, count: int) -> None:
    """Ask for the field that follows."""
    expect(stream, step, stream.position, count)


@inner
def next_field(stream: Stream, data: Bytes) -> bool:
    """Whether the segment in hand completes the field, so that its step can run."""
    if stream.step < START or stream.position >= stream.end:
        return False
    count = min(stream.want - stream.have, stream.end - stream.position)
    copy_bytes(data, stream.position + stream.shift, stream.field[:], stream.have, count)
    stream.position += count
    is_whole = stream.have + count == stream.want
    stream.have = 0 if is_whole else stream.have + count
    return is_whole


@inner
def in_hand(stream: Stream) -> tuple[int, int]:
    """Where the rest of the message lies in the buffer, as far as this segment has it."""
    return stream.position + stream.shift, min(stream.end, stream.limit) + stream.shift


@inner
def big(stream: Stream, at: int, count: int) -> int:
    """A number in the field, in network order."""
    number = 0
    for place in range(at, at + count):
        number = number << 8 | u8(stream.field[:], place)
    return number


@inner
def little(stream: Stream, at: int, count: int) -> int:
    """A number in the field, lowest byte first."""
    number = 0
    for place in range(at + count - 1, at - 1, -1):
        number = number << 8 | u8(stream.field[:], place)
    return number
