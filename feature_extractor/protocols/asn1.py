"""Walks the elements of an ASN.1 message as it streams past, for Kerberos and LDAP.

A library would need the whole message, so tickets and passwords would wait in stored state for
their last segment. Here an element is known by its path of tags, and only those asked for are read.
"""

from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.feature_extractor.protocols.dialogue import DEEPEST_ELEMENT, Walk
from flowgauge.feature_extractor.protocols.stream import (
    FAR,
    FIELD_BYTES,
    Stream,
    big,
    end_message,
    expect,
    expect_next,
)

TAG, LONG_LENGTH, VALUE = range(1, 4)
SEQUENCE = 0x30
_CONSTRUCTED, _IS_LONG, _LONGEST_LENGTH = 0x20, 0x80, 4


@inner
def begin_walk(walk: Walk, stream: Stream, position: int) -> None:
    """The message's outermost element starts here."""
    walk.depth, walk.is_sought, stream.limit = 0, False, FAR
    expect(stream, TAG, position, 2)


@inner
def read_element(walk: Walk, stream: Stream) -> bool:
    """Take a tag or a length. True once the walk has the element's path and end."""
    if stream.step == LONG_LENGTH:
        length = big(stream, 0, stream.want)
    else:
        walk.tag, length = big(stream, 0, 1), big(stream, 1, 1)
        if length >= _IS_LONG:
            count = length - _IS_LONG
            expect_next(stream, LONG_LENGTH, count if 0 < count <= _LONGEST_LENGTH else -1)
            return False
    walk.end, around = stream.position + length, walk.paths[walk.depth - 1] if walk.depth else 0
    walk.path = around if walk.tag == SEQUENCE else around << 8 | walk.tag
    if not walk.depth:
        stream.limit = walk.end
    elif walk.end > walk.ends[walk.depth - 1]:
        stream.faults += 1
        end_message(stream)
        return False
    return True


@inner
def expect_value(walk: Walk, stream: Stream) -> bool:
    """Ask for the element's content. False if it has none, or too much."""
    length = walk.end - stream.position
    if 0 < length <= FIELD_BYTES:
        expect_next(stream, VALUE, length)
    return 0 < length <= FIELD_BYTES


@inner
def go_on(walk: Walk, stream: Stream, enters: bool) -> bool:
    """Into the element if that is wanted and possible, or else past it. False at the end."""
    position = walk.end
    if enters and walk.tag & _CONSTRUCTED and walk.depth < DEEPEST_ELEMENT:
        walk.ends[walk.depth], walk.paths[walk.depth] = walk.end, walk.path
        walk.depth += 1
        position = stream.position
    while walk.depth and position >= walk.ends[walk.depth - 1]:
        walk.depth -= 1
    if walk.depth:
        expect(stream, TAG, position, 2)
    else:
        end_message(stream)
    return walk.depth > 0
