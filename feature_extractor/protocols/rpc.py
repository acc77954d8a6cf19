"""DCE/RPC, over TCP or an SMB pipe: the interface and the operation of each call."""

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.octets import u8, u16
from flowgauge.feature_extractor.protocols.dialogue import Dialogue
from flowgauge.feature_extractor.protocols.drafts import RPC, begin, emit, extend, set_text
from flowgauge.feature_extractor.protocols.notes import INTERFACE, key_of, new_note, recall
from flowgauge.feature_extractor.protocols.ntlm import IN_TOKEN, expect_token, read_token
from flowgauge.feature_extractor.protocols.segments import Segment
from flowgauge.feature_extractor.protocols.state import Parsers
from flowgauge.feature_extractor.protocols.stream import (
    CLIENT,
    FAR,
    START,
    Stream,
    big,
    end_message,
    expect,
    expect_next,
    little,
    next_field,
)

UUID = 0
OPERATION_NUMBER = 0
CALL_HEADER, _REQUEST, _CONTEXT_COUNT, _CONTEXT = range(50, 54)
HEADER_BYTES = 16
_VERSION_5, _LITTLE_ENDIAN, _FIRST_FRAGMENT = 0x0500, 0x10, 1
_CALL, _BIND, _ALTER_CONTEXT, _AUTH3, _LAST_TYPE = 0, 11, 14, 16, 19
_CONTEXT_BYTES, _SYNTAX_BYTES = 24, 20


@inner
def looks_like_rpc(data: Bytes, start: int, end: int) -> bool:
    """By its version, type and byte order, or by its first byte if a segment ends before those."""
    if start + 5 > end:
        return start < end and u8(data, start) == _VERSION_5 >> 8
    is_version5 = u16(data, start) == _VERSION_5
    return (
        is_version5 and u8(data, start + 2) <= _LAST_TYPE and u8(data, start + 4) == _LITTLE_ENDIAN
    )


@inner
def _interface_key(dialogue: Dialogue, context: int, segment: Segment) -> int:
    pipe = dialogue.messages[CLIENT].file
    return key_of(segment.src, dialogue.scope + context, INTERFACE, pipe)


@inner
def _expect_context_or_token(dialogue: Dialogue, stream: Stream, position: int) -> None:
    call = dialogue.call
    if call.contexts_left:
        call.contexts_left -= 1
        expect(stream, _CONTEXT, position, _CONTEXT_BYTES)
    elif call.token_at:
        expect_token(stream, call.token_at)
    else:
        end_message(stream)


@inner
def _read_header(dialogue: Dialogue, stream: Stream) -> None:
    kind, length, token_bytes = big(stream, 2, 1), little(stream, 8, 2), little(stream, 10, 2)
    end = stream.position - HEADER_BYTES + length
    if not looks_like_rpc(stream.field[:], 0, HEADER_BYTES) or length < HEADER_BYTES:
        end_message(stream)
        return
    if stream.limit == FAR:  # or else it is that of the SMB message
        stream.limit = end
    dialogue.call.token_at, dialogue.call.contexts_left = end - token_bytes if token_bytes else 0, 0
    if kind == _CALL and big(stream, 3, 1) & _FIRST_FRAGMENT:
        expect_next(stream, _REQUEST, 8)
    elif kind in (_BIND, _ALTER_CONTEXT):
        expect_next(stream, _CONTEXT_COUNT, 12)
    elif kind == _AUTH3:
        _expect_context_or_token(dialogue, stream, stream.position)
    else:
        end_message(stream)


@inner
def _emit_call(parsers: Parsers, dialogue: Dialogue, stream: Stream, segment: Segment) -> None:
    """If its bind was not seen, it has only its number."""
    key = _interface_key(dialogue, little(stream, 4, 2), segment)
    interface = recall(parsers.notes, key, segment.now_ns)
    begin(parsers.draft, RPC, segment, True)
    if interface.expires_ns:
        set_text(parsers.draft, UUID, interface.name)
    parsers.draft.heading.numbers[OPERATION_NUMBER] = little(stream, 6, 2)
    emit(parsers.rows, parsers.draft, segment)


@inner
def read_call(parsers: Parsers, dialogue: Dialogue, stream: Stream, segment: Segment) -> None:
    """Take a step in a message of the client's."""
    if stream.step == CALL_HEADER:
        _read_header(dialogue, stream)
    elif stream.step == _REQUEST:
        _emit_call(parsers, dialogue, stream, segment)
        end_message(stream)
    elif stream.step == _CONTEXT_COUNT:
        dialogue.call.contexts_left = big(stream, 8, 1)
        _expect_context_or_token(dialogue, stream, stream.position)
    else:
        key = _interface_key(dialogue, little(stream, 0, 2), segment)
        extend(new_note(parsers.notes, key, segment.now_ns).name, stream.field[:], 4, 20)
        after = stream.position + _SYNTAX_BYTES * big(stream, 2, 1)
        _expect_context_or_token(dialogue, stream, after)


@inner
def read_rpc(parsers: Parsers, dialogue: Dialogue, data: Bytes, segment: Segment) -> None:
    """Take a segment of the client's. The server does not answer a logon, so it has no result."""
    stream = dialogue.streams[CLIENT]
    while next_field(stream, data):
        if stream.step == START:
            expect_next(stream, CALL_HEADER, HEADER_BYTES)
        elif stream.step < IN_TOKEN:
            read_call(parsers, dialogue, stream, segment)
        elif read_token(parsers.rows, dialogue, data, segment):
            emit(parsers.rows, dialogue.draft, segment)
