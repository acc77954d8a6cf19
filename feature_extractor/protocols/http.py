"""HTTP/1: each request, with its response if that is surely its own."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import NONE, Bytes, inner
from flowgauge.feature_extractor.base.octets import u8
from flowgauge.feature_extractor.base.structs import clear
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.content.prefixes import first_bytes
from flowgauge.feature_extractor.protocols.dialogue import Dialogue
from flowgauge.feature_extractor.protocols.drafts import (
    HTTP,
    NO_EVENT,
    add_byte,
    begin,
    emit,
    extend,
    keep,
)
from flowgauge.feature_extractor.protocols.http_bodies import (
    CR,
    FIRST_BYTES,
    HAS_REFERRER,
    HOST,
    LF,
    METHOD,
    PATH,
    REQUEST_BYTES,
    STATUS,
    UNFRAMED,
    USER_AGENT,
    begin_body,
    end_body,
    lose_place,
    read_body,
)
from flowgauge.feature_extractor.protocols.http_headers import (
    OTHER_LINE,
    SPACE,
    read_headers,
    trim_host,
)
from flowgauge.feature_extractor.protocols.segments import Segment
from flowgauge.feature_extractor.protocols.state import Parsers
from flowgauge.feature_extractor.protocols.stream import (
    CLIENT,
    DONE,
    SERVER,
    START,
    Stream,
    big,
    expect_next,
    in_hand,
    lose,
    next_field,
    restart,
)

_IN_METHOD, _TARGET, _AUTHORITY, _IN_PATH, _IN_QUERY, _VERSION, _STATUS_LINE = range(1, 8)
_HTTP = int.from_bytes(b"HTTP/")
_CONNECT, _HEAD = (
    int.from_bytes(name.ljust(8, b"\xaa"), signed=True) for name in (b"CONNECT", b"HEAD")
)
_LONGEST_METHOD = 20
_NEAR = 1 << 24  # an acknowledgement further ahead is a stray
_LONGEST_WAIT_NS = 30 * SECOND
_SLASH, _STAR = b"/*"
_SWITCHING, _NO_CONTENT, _NOT_MODIFIED = 101, 204, 304
_ENDS_PATH = np.isin(np.arange(256), list(b" \r\n?#;&"))  # after `;` or `&` come session ids


@inner
def _method(dialogue: Dialogue) -> int:
    method = dialogue.draft.texts[METHOD]
    return first_bytes(method.text[:], 0, method.length)


@inner
def end_http(parsers: Parsers, dialogue: Dialogue, segment: Segment) -> None:
    """Emit what is known of the latest request."""
    for side in (CLIENT, SERVER):
        if side == CLIENT or dialogue.http.bodies[side].is_in_draft:
            end_body(parsers, dialogue, side, segment)
        dialogue.http.bodies[side].is_in_draft = False
    emit(parsers.rows, dialogue.draft, segment)


@inner
def end_long_wait(parsers: Parsers, dialogue: Dialogue, record: Segment) -> None:
    """At an interim record. A response that goes on and on must not hide its request."""
    if record.now_ns - dialogue.http.asked_ns > _LONGEST_WAIT_NS:
        emit(parsers.rows, dialogue.draft, record)


@inner
def _begin_request(parsers: Parsers, dialogue: Dialogue, segment: Segment) -> None:
    http, answers = dialogue.http, dialogue.streams[SERVER]
    if answers.step == START and answers.position <= segment.acked < answers.position + _NEAR:
        answers.seen = max(answers.seen, answers.position)  # its last bytes were sent, seen or not
    end_http(parsers, dialogue, segment)
    http.is_pipelined |= http.unanswered > 0 and segment.acked <= http.answer_at
    http.answer_at, http.unanswered = segment.acked, http.unanswered + 1
    http.asked_ns = segment.now_ns
    begin(dialogue.draft, NO_EVENT, segment, True)
    clear(http.bodies[CLIENT])
    http.bodies[CLIENT].is_in_draft = True
    dialogue.streams[CLIENT].step = _IN_METHOD


@inner
def _read_method(dialogue: Dialogue, stream: Stream, byte: int) -> None:
    method = dialogue.draft.texts[METHOD]
    stream.position += 1
    if byte == SPACE and method.length:
        stream.step, stream.value = _TARGET, 0
    elif (ord("A") <= byte <= ord("_") or byte == ord("-")) and method.length < _LONGEST_METHOD:
        add_byte(method, byte)
    else:
        lose(stream)


@inner
def _read_target(dialogue: Dialogue, stream: Stream, data: Bytes) -> None:
    """Of a whole URL, the path starts at the third slash. A password may come before it."""
    start, end = in_hand(stream)
    at, byte, draft = start, u8(data, start), dialogue.draft
    if stream.step == _TARGET:
        is_path = byte in (_SLASH, _STAR) or _method(dialogue) == _CONNECT
        stream.step = _IN_PATH if is_path else _AUTHORITY
    elif stream.step == _AUTHORITY:
        stream.value += byte == _SLASH
        stream.step = _IN_PATH if stream.value == 3 else _IN_QUERY if byte <= SPACE else _AUTHORITY
        at += stream.step == _AUTHORITY
    elif stream.step == _IN_PATH:
        while at < end and not _ENDS_PATH[u8(data, at)]:
            at += 1
        extend(draft.texts[HOST if _method(dialogue) == _CONNECT else PATH], data, start, at)
        stream.step = _IN_QUERY if at < end else _IN_PATH
    else:
        while at < end and u8(data, at) not in (SPACE, LF):
            at += 1
        if at < end:
            stream.step, stream.value, at = _VERSION, 0, at + (u8(data, at) == SPACE)
    stream.position = at - stream.shift


@inner
def _read_version(dialogue: Dialogue, stream: Stream, byte: int) -> None:
    """Only now is it surely HTTP. Until then a space may have been a part of the target."""
    draft = dialogue.draft
    if byte != _HTTP >> 8 * (4 - stream.value) & 0xFF:
        stream.step = _IN_QUERY
        if byte == LF:
            lose(stream)
        return
    stream.position, stream.value = stream.position + 1, stream.value + 1
    if stream.value == 5:
        draft.heading.kind, stream.step = HTTP, OTHER_LINE
        trim_host(draft)
        keep(draft, METHOD)
        keep(draft, HOST if _method(dialogue) == _CONNECT else PATH)


@inner
def _read_status(dialogue: Dialogue, stream: Stream) -> None:
    """A response is the draft's if no other is owed, or if it starts where the request expected."""
    http, body, digits = dialogue.http, dialogue.http.bodies[SERVER], big(stream, 9, 3)
    if big(stream, 0, 5) != _HTTP or digits & 0xF0F0F0 != 0x303030:
        lose(stream)
        return
    http.status = 100 * (digits >> 16 & 0xF) + 10 * (digits >> 8 & 0xF) + (digits & 0xF)
    is_next = http.unanswered == 1 and not dialogue.has_gaps
    is_expected = stream.start == http.answer_at and not http.is_pipelined
    heading = dialogue.draft.heading
    clear(body)
    body.size, stream.step, stream.want = NONE, OTHER_LINE, 0
    if http.status >= 200 or http.status == _SWITCHING:
        http.unanswered -= 1
        is_waiting = heading.kind == HTTP and heading.numbers[STATUS] == NONE
        body.is_in_draft = is_waiting and (is_next or is_expected)
    if body.is_in_draft:
        heading.numbers[STATUS] = http.status


@inner
def _end_request_headers(dialogue: Dialogue, segment: Segment) -> None:
    body = dialogue.http.bodies[CLIENT]
    keep(dialogue.draft, HOST)
    keep(dialogue.draft, USER_AGENT)
    numbers = dialogue.draft.heading.numbers
    numbers[HAS_REFERRER] = max(numbers[HAS_REFERRER], 0)
    numbers[REQUEST_BYTES] = NONE if body.is_chunked else body.size
    begin_body(body, dialogue.streams[CLIENT], segment)


@inner
def _end_response_headers(parsers: Parsers, dialogue: Dialogue, segment: Segment) -> None:
    http, body, stream = dialogue.http, dialogue.http.bodies[SERVER], dialogue.streams[SERVER]
    method, status = _method(dialogue) if body.is_in_draft else 0, http.status
    is_tunnel = status == _SWITCHING or (method == _CONNECT and status // 100 == 2)
    if is_tunnel or method == _HEAD or status < 200 or status in (_NO_CONTENT, _NOT_MODIFIED):
        body.size, body.is_chunked = 0, False
    if status < 200 and stream.start == http.answer_at:
        http.answer_at = stream.position
    begin_body(body, stream, segment)
    if is_tunnel:
        end_body(parsers, dialogue, SERVER, segment)
        stream.step = dialogue.streams[CLIENT].step = DONE


@inner
def _start_message(
    parsers: Parsers, dialogue: Dialogue, side: int, byte: int, segment: Segment
) -> None:
    stream = dialogue.streams[side]
    end_body(parsers, dialogue, side, segment)
    if byte in (CR, LF):
        restart(stream, stream.position + 1)
    elif side == CLIENT:
        _begin_request(parsers, dialogue, segment)
    elif byte == ord("H"):
        expect_next(stream, _STATUS_LINE, len("HTTP/1.1 200"))
    else:
        lose(stream)


@inner
def may_start_anew(dialogue: Dialogue, side: int, segment: Segment) -> bool:
    """Whether a message may start here, though the one before has not ended by its own account."""
    stream = dialogue.streams[side]
    is_expected = side == SERVER and segment.position == dialogue.http.answer_at
    is_within = stream.position > segment.position and not dialogue.http.is_pipelined
    return stream.step == UNFRAMED or (is_expected and is_within)


@inner
def bridge_gap(dialogue: Dialogue, side: int) -> None:
    """Within a body, what was missed need not cost the event."""
    if dialogue.streams[side].step >= FIRST_BYTES:
        lose_place(dialogue.http.bodies[side], dialogue.streams[side])


@inner
def read_http(
    parsers: Parsers, dialogue: Dialogue, side: int, data: Bytes, segment: Segment
) -> None:
    """Take a segment."""
    stream = dialogue.streams[side]
    while next_field(stream, data):
        step = stream.step
        if step == _STATUS_LINE:
            _read_status(dialogue, stream)
            continue
        byte = u8(data, stream.position + stream.shift)
        if step == START:
            _start_message(parsers, dialogue, side, byte, segment)
        elif step == _IN_METHOD:
            _read_method(dialogue, stream, byte)
        elif step < _VERSION:
            _read_target(dialogue, stream, data)
        elif step == _VERSION:
            _read_version(dialogue, stream, byte)
        elif step >= FIRST_BYTES:
            read_body(dialogue.http.bodies[side], stream, data)
        elif read_headers(parsers, dialogue, side, data, segment):
            if side == CLIENT:
                _end_request_headers(dialogue, segment)
            else:
                _end_response_headers(parsers, dialogue, segment)
    if stream.step == START and stream.position <= stream.seen:
        end_body(parsers, dialogue, side, segment)
