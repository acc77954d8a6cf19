"""HTTP's header lines. Only three values are copied; a cookie or a password never is."""

from flowgauge.feature_extractor.base.compiled import NONE, Bytes, inner, trailing_zeros
from flowgauge.feature_extractor.base.octets import MASK_BYTES, mask_of, u8
from flowgauge.feature_extractor.content.names import Name, lower
from flowgauge.feature_extractor.protocols.dialogue import Body, Dialogue
from flowgauge.feature_extractor.protocols.drafts import Draft, extend, keep
from flowgauge.feature_extractor.protocols.http_bodies import (
    CONTENT_TYPE,
    CR,
    HAS_REFERRER,
    HOST,
    HOST_PORT,
    LF,
    LONGEST_BODY,
    USER_AGENT,
)
from flowgauge.feature_extractor.protocols.http_logons import read_authorization
from flowgauge.feature_extractor.protocols.segments import Segment
from flowgauge.feature_extractor.protocols.state import Parsers, name_server
from flowgauge.feature_extractor.protocols.stream import CLIENT, Stream, in_hand, lose

OTHER_LINE, _LINE_START, _NAME, _BEFORE_TEXT, _TEXT, _LENGTH, _CREDENTIALS = range(10, 17)
SPACE, _TAB, _COLON, _DOT = b" \t:."
_AFTER_HOST = tuple(b" \t\r/?#]")
_FIRST_LETTERS = tuple(b"achprtu")  # of the headers below
_HASH_MASK = (1 << 48) - 1


def _hashed(name: str) -> int:
    return sum(byte * 131**at for at, byte in enumerate(reversed(name.encode()))) & _HASH_MASK


_HOST, _USER_AGENT, _TYPE, _CONTENT_LENGTH, _CODING, _TRANSFER_CODING, _REFERRER = (
    _hashed(name)
    for name in (
        "host", "user-agent", "content-type", "content-length", "content-encoding",
        "transfer-encoding", "referer",
    )
)  # fmt: skip
_AUTHORIZATIONS = _hashed("authorization"), _hashed("proxy-authorization")


@inner
def line_end(data: Bytes, at: int, end: int) -> int:
    """The place of the next line feed, or else `end`."""
    while at < end and at + MASK_BYTES <= len(data):
        found = mask_of(data, at, LF)
        if found:
            return min(at + int(trailing_zeros(found)), end)
        at += MASK_BYTES
    while at < end and u8(data, at) != LF:
        at += 1
    return min(at, end)


@inner
def _port_of(name: Name) -> int:
    port, scale = 0, 1
    for at in range(name.length - 1, max(name.length - 7, 0), -1):
        byte = u8(name.text[:], at)
        if not ord("0") <= byte <= ord("9"):
            return port if byte == _COLON and 0 < port <= 0xFFFF else NONE
        port, scale = port + scale * (byte & 0xF), 10 * scale
    return NONE


@inner
def trim_host(draft: Draft) -> None:
    """To lower case, without brackets or a final dot. Any port becomes a number of its own."""
    name, numbers = draft.texts[HOST], draft.heading.numbers
    numbers[HOST_PORT] = _port_of(name) if numbers[HOST_PORT] == NONE else numbers[HOST_PORT]
    first, length = 1 if name.length and name.text[0] == ord("[") else 0, 0
    for at in range(first, name.length):
        byte = u8(name.text[:], at)
        if byte in _AFTER_HOST or (byte == _COLON and not first):
            break
        name.text[length] = lower(byte)
        length += 1
    name.length = length - 1 if length and name.text[length - 1] == _DOT else length


@inner
def _choose_step(dialogue: Dialogue, body: Body, stream: Stream, side: int) -> None:
    name, stream.step = stream.value, OTHER_LINE
    is_wanted = name in (_HOST, _USER_AGENT) if side == CLIENT else name == _TYPE
    if is_wanted and body.is_in_draft:
        body.text = HOST if name == _HOST else USER_AGENT if side == CLIENT else CONTENT_TYPE
        dialogue.draft.heading.known &= ~(1 << body.text)
        dialogue.draft.texts[body.text].length, stream.step = 0, _BEFORE_TEXT
    elif name == _REFERRER and side == CLIENT and body.is_in_draft:
        dialogue.draft.heading.numbers[HAS_REFERRER] = 1
    elif name in _AUTHORIZATIONS and side == CLIENT:
        stream.step = _CREDENTIALS
    elif name == _CONTENT_LENGTH:
        body.size, stream.step = 0, _LENGTH
    body.is_chunked |= name == _TRANSFER_CODING
    body.is_encoded |= name == _CODING


@inner
def _read_name(dialogue: Dialogue, stream: Stream, side: int, data: Bytes) -> None:
    start, end = in_hand(stream)
    for at in range(start, end):
        byte = u8(data, at)
        if byte in (_COLON, LF):
            stream.position, stream.step = at + (byte == _COLON) - stream.shift, OTHER_LINE
            if byte == _COLON:
                _choose_step(dialogue, dialogue.http.bodies[side], stream, side)
            return
        stream.value = (stream.value * 131 + lower(byte)) & _HASH_MASK
    stream.position = stream.end


@inner
def _end_text(parsers: Parsers, dialogue: Dialogue, number: int, segment: Segment) -> None:
    text = dialogue.draft.texts[number]
    while text.length and u8(text.text[:], text.length - 1) in (CR, SPACE, _TAB):
        text.length -= 1
    keep(dialogue.draft, number)
    if number == HOST:
        trim_host(dialogue.draft)
        name_server(parsers, segment, text)


@inner
def _read_length(body: Body, stream: Stream, byte: int) -> None:
    if ord("0") <= byte <= ord("9"):
        body.size = min(10 * body.size + (byte & 0xF), LONGEST_BODY)
    elif byte not in (SPACE, _TAB):
        stream.step = OTHER_LINE
        return
    stream.position += 1


@inner
def read_headers(
    parsers: Parsers, dialogue: Dialogue, side: int, data: Bytes, segment: Segment
) -> bool:
    """Read on to the end of the segment. True if the headers end before that."""
    stream, body = dialogue.streams[side], dialogue.http.bodies[side]
    while stream.position < stream.end:
        at, end = in_hand(stream)
        byte, step = u8(data, at), stream.step
        if step in (OTHER_LINE, _TEXT):
            last, is_text = line_end(data, at, end), step == _TEXT and body.is_in_draft
            if is_text:
                extend(dialogue.draft.texts[body.text], data, at, last)
            if is_text and last < end:
                _end_text(parsers, dialogue, body.text, segment)
            stream.position = min(last + 1, end) - stream.shift
            stream.step = _LINE_START if last < end else step
        elif step == _NAME:
            _read_name(dialogue, stream, side, data)
        elif step == _CREDENTIALS:
            read_authorization(
                parsers.rows, parsers.draft, data[at : line_end(data, at, end)], segment
            )
            stream.step = OTHER_LINE
        elif step == _LENGTH:
            _read_length(body, stream, byte)
        elif step == _BEFORE_TEXT:
            stream.position += byte in (SPACE, _TAB)
            stream.step = step if byte in (SPACE, _TAB) else _TEXT
        elif byte in (CR, LF):
            stream.position += 1
            if byte == LF:
                return True
        elif byte < _TAB:
            lose(stream)
            return False
        else:
            stream.value, stream.step = 0, _NAME if lower(byte) in _FIRST_LETTERS else OTHER_LINE
    return False
