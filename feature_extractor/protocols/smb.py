"""Where SMB 1 and SMB 2 keep their fields. `shares` says what they mean."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.protocols import shares
from flowgauge.feature_extractor.protocols.dialogue import Dialogue, Message
from flowgauge.feature_extractor.protocols.drafts import emit
from flowgauge.feature_extractor.protocols.ntlm import IN_TOKEN, expect_token, read_token
from flowgauge.feature_extractor.protocols.rpc import CALL_HEADER, read_call
from flowgauge.feature_extractor.protocols.segments import Segment
from flowgauge.feature_extractor.protocols.shares import (
    CLOSE,
    CONNECT,
    DATA,
    IGNORED,
    LOG_ON,
    NAME,
    OPEN,
    READ,
    TRANSACT,
    WRITE,
)
from flowgauge.feature_extractor.protocols.state import Parsers
from flowgauge.feature_extractor.protocols.stream import (
    CLIENT,
    FIELD_BYTES,
    START,
    Stream,
    big,
    end_message,
    expect,
    expect_next,
    little,
    lose,
    next_field,
)

_FRAME, _MAGIC, _HEADER, _BODY = range(1, 5)
_SMB, _VERSION1, _VERSION2 = int.from_bytes(b"SMB"), 0xFF, 0xFE
_FIRST_SESSION_FRAME, _LAST_SESSION_FRAME, _SHORTEST_MESSAGE = 0x81, 0x85, 35
_PENDING, _MORE_PROCESSING = 0x103, 0xC0000016
_PIPE_TRANSCEIVE, _TRANSACT_PIPE = 0x0011C017, 0x26
_OPEN_ANDX_WORDS, _LONG_OFFSET_WORDS, _SECURITY_BLOB_WORDS = 15, 14, 12

_COMMANDS = np.zeros((2, 256), np.int8)  # of version 2, and then of version 1
_COMMANDS[0, [1, 3, 5, 6, 8, 9, 11]] = LOG_ON, CONNECT, OPEN, CLOSE, READ, WRITE, TRANSACT
_COMMANDS[1, [0x73, 0x75, 0xA2, 0x04]] = LOG_ON, CONNECT, OPEN, CLOSE
_COMMANDS[1, [0x2D, 0x2E, 0x2F, 0x25]] = OPEN, READ, WRITE, TRANSACT
# By side and command: the bytes of version 2's body that hold its fields.
_BODY_BYTES = np.array([[0, 24, 8, 56, 24, 32, 32, 32], [0, 0, 0, 80, 0, 8, 0, 0]])


@inner
def _file_id(stream: Stream, at: int) -> int:
    return 31 * little(stream, at, 8) + little(stream, at + 8, 8)


@inner
def _size(stream: Stream, at: int) -> int:
    return little(stream, at, 7)


@inner
def _read_request2(parsers: Parsers, dialogue: Dialogue, stream: Stream, segment: Segment) -> None:
    message, start = dialogue.messages[CLIENT], stream.start
    if message.command == LOG_ON:
        expect_token(stream, start + little(stream, 12, 2))
    elif message.command in (CONNECT, OPEN):
        at = 4 if message.command == CONNECT else 44
        shares.expect_name(stream, start + little(stream, at, 2), little(stream, at + 2, 2))
    elif message.command == WRITE:
        message.offset, message.file = _size(stream, 8), _file_id(stream, 16)
        shares.wrote(parsers, dialogue, little(stream, 4, 4), segment)
        expect(stream, DATA, start + little(stream, 2, 2), 0)
    elif message.command == TRANSACT and little(stream, 4, 4) == _PIPE_TRANSCEIVE:
        message.file = _file_id(stream, 8)
        expect(stream, DATA, start + little(stream, 24, 4), 0)
    else:
        if message.command == READ:
            message.offset, message.file = _size(stream, 8), _file_id(stream, 16)
            shares.asked_to_read(parsers, dialogue, segment)
        elif message.command == CLOSE:
            message.file = _file_id(stream, 8)
            shares.closed(parsers, dialogue, segment)
        end_message(stream)


@inner
def _expect_name1(message: Message, stream: Stream, position: int) -> None:
    """It runs to a zero, and is aligned if it is wide."""
    position += message.is_wide and (position - stream.start) % 2 == 1
    end = min(stream.position + little(stream, stream.want - 2, 2), stream.limit)
    shares.expect_name(stream, position, min(end - position, FIELD_BYTES))


@inner
def _read_request1(parsers: Parsers, dialogue: Dialogue, stream: Stream, segment: Segment) -> None:
    message, start, words = dialogue.messages[CLIENT], stream.start, stream.want // 2 - 1
    if message.command == LOG_ON and words == _SECURITY_BLOB_WORDS:
        expect_token(stream, stream.position)
    elif message.command == CONNECT and words == 4:
        _expect_name1(message, stream, stream.position + little(stream, 6, 2))  # past the password
    elif message.command == OPEN:
        _expect_name1(message, stream, stream.position)
    elif message.command == WRITE and words >= 12:
        high = little(stream, 24, 3) if words == _LONG_OFFSET_WORDS else 0
        message.file, message.offset = little(stream, 4, 2), high << 32 | little(stream, 6, 4)
        shares.wrote(
            parsers, dialogue, little(stream, 18, 2) << 16 | little(stream, 20, 2), segment
        )
        expect(stream, DATA, start + little(stream, 22, 2), 0)
    elif message.command == TRANSACT and words == 16 and little(stream, 28, 2) == _TRANSACT_PIPE:
        message.file = little(stream, 30, 2)
        expect(stream, DATA, start + little(stream, 24, 2), 0)
    else:
        if message.command == READ and words >= 10:
            message.file, message.offset = little(stream, 4, 2), little(stream, 6, 4)
            shares.asked_to_read(parsers, dialogue, segment)
        elif message.command == CLOSE and words:
            message.file = little(stream, 0, 2)
            shares.closed(parsers, dialogue, segment)
        end_message(stream)


@inner
def _read_response(
    parsers: Parsers, dialogue: Dialogue, message: Message, stream: Stream, segment: Segment
) -> None:
    """To a request to open or to read, which succeeded."""
    if stream.want < 8 or not shares.take_request(parsers, dialogue, segment):
        end_message(stream)
        return
    if message.command == READ:
        at = little(stream, 12, 2) if message.is_version1 else little(stream, 2, 1)
        expect(stream, DATA, stream.start + at, 0)
        return
    if not message.is_version1:  # a pipe has no time of creation
        message.file, size, is_pipe = _file_id(stream, 64), _size(stream, 48), not _size(stream, 8)
    elif stream.want // 2 - 1 <= _OPEN_ANDX_WORDS + 4:
        message.file, size = little(stream, 4, 2), little(stream, 12, 4)
        is_pipe = little(stream, 18, 2) != 0
    else:
        message.file, size = little(stream, 5, 2), _size(stream, 55)
        is_pipe = little(stream, 63, 2) != 0
    shares.opened(parsers, dialogue, size, is_pipe, segment)
    end_message(stream)


@inner
def _read_header(message: Message, stream: Stream, side: int) -> tuple[int, int]:
    """Returns the status, and the bytes of the body to read. The field starts after the magic."""
    if message.is_version1:
        message.command, message.tree = _COMMANDS[1, big(stream, 0, 1)], little(stream, 20, 2)
        message.id = little(stream, 22, 2) << 16 | little(stream, 26, 2)
        message.is_wide = little(stream, 6, 2) & 0x8000 != 0
        return little(stream, 1, 4), 2 * big(stream, 28, 1) + 2
    message.command, message.tree = _COMMANDS[0, big(stream, 8, 1)], little(stream, 32, 4)
    message.id, message.is_wide = little(stream, 20, 8), True
    following = little(stream, 16, 4)
    if following:
        stream.limit = min(stream.limit, stream.start + following)
    return little(stream, 4, 4), int(_BODY_BYTES[side, message.command])


@inner
def _take_header(parsers: Parsers, dialogue: Dialogue, side: int, segment: Segment) -> None:
    stream, message = dialogue.streams[side], dialogue.messages[side]
    status, body_bytes = _read_header(message, stream, side)
    command = message.command
    if command != IGNORED and (side == CLIENT or (status == 0 and command in (OPEN, READ))):
        expect_next(stream, _BODY, body_bytes)
        return
    if command != IGNORED and status not in (_PENDING, _MORE_PROCESSING):
        if command == LOG_ON:
            shares.logged_on(parsers, dialogue, status, segment)
        elif command <= READ and shares.take_request(parsers, dialogue, segment) and status == 0:
            shares.connected(parsers, dialogue, segment)
    end_message(stream)


@inner
def _read_framing(message: Message, stream: Stream) -> None:
    kind, rest = big(stream, 0, 1), big(stream, 1, 3)
    if stream.step == START and stream.position >= message.frame_end:
        expect_next(stream, _FRAME, 4)
    elif stream.step == _FRAME and _FIRST_SESSION_FRAME <= kind <= _LAST_SESSION_FRAME:
        stream.limit = stream.position + (rest & 0xFF)
        end_message(stream)
    elif stream.step == START or (stream.step == _FRAME and not kind and rest >= _SHORTEST_MESSAGE):
        if stream.step == _FRAME:
            message.frame_end = stream.position + rest
        stream.start, stream.limit = stream.position, message.frame_end
        expect_next(stream, _MAGIC, 4)
    elif stream.step == _FRAME or rest != _SMB:
        lose(stream)
    elif kind in (_VERSION1, _VERSION2):
        message.is_version1 = kind == _VERSION1
        expect_next(stream, _HEADER, 29 if message.is_version1 else 60)
    else:
        end_message(stream)  # it is encrypted or compressed


@inner
def read_smb(
    parsers: Parsers, dialogue: Dialogue, side: int, data: Bytes, segment: Segment
) -> None:
    """Take a segment."""
    stream, message = dialogue.streams[side], dialogue.messages[side]
    while next_field(stream, data):
        if stream.step < _HEADER:
            _read_framing(message, stream)
        elif stream.step == _HEADER:
            _take_header(parsers, dialogue, side, segment)
        elif stream.step == DATA:
            shares.read_data(parsers, dialogue, side, data, segment)
        elif side != CLIENT:
            _read_response(parsers, dialogue, message, stream, segment)
        elif stream.step == NAME:
            shares.read_name(parsers, dialogue, stream, segment)
        elif stream.step >= IN_TOKEN:
            if read_token(parsers.rows, dialogue, data, segment):
                dialogue.awaited = message.id
                if message.command != LOG_ON:
                    emit(parsers.rows, dialogue.draft, segment)
        elif stream.step >= CALL_HEADER:
            read_call(parsers, dialogue, stream, segment)
        elif message.is_version1:
            _read_request1(parsers, dialogue, stream, segment)
        else:
            _read_request2(parsers, dialogue, stream, segment)
