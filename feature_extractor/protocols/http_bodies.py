"""HTTP's bodies: where each ends, how long it is, and whether it is a file that matters."""

from flowgauge.feature_extractor.base.compiled import NONE, Bytes, inner
from flowgauge.feature_extractor.base.octets import u8
from flowgauge.feature_extractor.content.names import lower
from flowgauge.feature_extractor.protocols.dialogue import Body, Dialogue
from flowgauge.feature_extractor.protocols.drafts import HTTP, emit, is_kept, set_text
from flowgauge.feature_extractor.protocols.files import (
    ARCHIVE,
    FILE_BYTES,
    FILE_NAME,
    OTHER_FILE,
    begin_file,
    file_type_of,
)
from flowgauge.feature_extractor.protocols.segments import Segment
from flowgauge.feature_extractor.protocols.state import Parsers
from flowgauge.feature_extractor.protocols.stream import (
    CLIENT,
    SERVER,
    START,
    Stream,
    in_hand,
    restart,
)

HOST, METHOD, PATH, USER_AGENT, CONTENT_TYPE = range(5)
REQUEST_BYTES, RESPONSE_BYTES, STATUS, HAS_REFERRER, HOST_PORT = range(5)  # the first two by side
FIRST_BYTES, CHUNK_SIZE, CHUNK_LINE, TRAILER, TRAILER_LINE, UNFRAMED = range(20, 26)
LONGEST_BODY = 1 << 50
CR, LF = b"\r\n"
_AFTER_CHUNK_SIZE = tuple(b"\r\n; ")


@inner
def _emit_file(parsers: Parsers, dialogue: Dialogue, side: int, segment: Segment) -> None:
    body, draft = dialogue.http.bodies[side], parsers.draft
    is_from_client = segment.direction == dialogue.client_direction
    begin_file(draft, segment, is_from_client, body.file_type, side == CLIENT, HTTP)
    draft.heading.numbers[FILE_BYTES] = body.size
    draft.heading.captured_ns = body.captured_ns
    if body.is_in_draft and is_kept(dialogue.draft, PATH):
        set_text(draft, FILE_NAME, dialogue.draft.texts[PATH])
    emit(parsers.rows, draft, segment)


@inner
def end_body(parsers: Parsers, dialogue: Dialogue, side: int, segment: Segment) -> None:
    """Of one whose end was not seen, the size is not known. A response completes the event."""
    body, stream = dialogue.http.bodies[side], dialogue.streams[side]
    if not body.is_open:
        return
    is_whole = stream.step == START and stream.position <= stream.seen
    if stream.step == UNFRAMED and body.size != NONE:
        body.size, is_whole = stream.seen - stream.mark, True
    elif stream.step != START:  # some of its chunks were not seen, or none of it
        body.size = NONE
    if body.is_in_draft and is_whole:
        dialogue.draft.heading.numbers[side] = body.size
    if body.file_type != OTHER_FILE:
        _emit_file(parsers, dialogue, side, segment)
    if body.is_in_draft and side == SERVER:
        emit(parsers.rows, dialogue.draft, segment)
    body.is_open = body.is_in_draft = False


@inner
def _run_to_the_end(stream: Stream) -> None:
    """Its end is that of the connection, or shows only when another message starts a segment."""
    stream.position, stream.step = stream.mark + LONGEST_BODY, UNFRAMED


@inner
def begin_body(body: Body, stream: Stream, segment: Segment) -> None:
    """After the empty line. A response that declares no length has NONE."""
    body.is_open, body.captured_ns = True, segment.captured_ns
    stream.mark, stream.value = stream.position, NONE
    if body.is_chunked:
        body.size, stream.step = 0, CHUNK_SIZE
    elif body.size == 0:
        restart(stream, stream.position)
    else:
        stream.step, stream.value, body.size = FIRST_BYTES, body.size, 0


@inner
def pass_over(body: Body, stream: Stream) -> None:
    """Go past the body or the chunk, whose length is the stream's value."""
    if stream.value == NONE:
        _run_to_the_end(stream)
        return
    body.size += stream.value
    stream.position += stream.value
    stream.step, stream.value = CHUNK_SIZE, NONE
    if not body.is_chunked:
        restart(stream, stream.position)


@inner
def lose_place(body: Body, stream: Stream) -> None:
    """Wanted bytes were not captured. If they were a chunk's size, the body's is not known."""
    if stream.step == FIRST_BYTES:
        pass_over(body, stream)
    elif stream.step != UNFRAMED:
        _run_to_the_end(stream)
        body.size = NONE


@inner
def _read_chunk_size(body: Body, stream: Stream, byte: int) -> None:
    letter = lower(byte)
    is_digit, is_letter = ord("0") <= byte <= ord("9"), ord("a") <= letter <= ord("f")
    if (is_digit or is_letter) and stream.value < LONGEST_BODY >> 16:
        stream.value = 16 * max(stream.value, 0) + (byte & 0xF) + 9 * is_letter
    elif stream.value != NONE and byte in _AFTER_CHUNK_SIZE:
        stream.step = CHUNK_LINE
        return
    elif byte != CR and byte != LF:  # those end the chunk before
        stream.faults += 1
        _run_to_the_end(stream)
        return
    stream.position += 1


@inner
def read_body(body: Body, stream: Stream, data: Bytes) -> None:
    """Take a step within a body."""
    at, end = in_hand(stream)
    byte = u8(data, at)
    if stream.step == FIRST_BYTES:
        found = file_type_of(data, at, end if stream.value == NONE else min(end, at + stream.value))
        body.file_type = OTHER_FILE if found == ARCHIVE and body.is_encoded else found
        pass_over(body, stream)
    elif stream.step == CHUNK_SIZE:
        _read_chunk_size(body, stream, byte)
    else:
        stream.position += 1
        if byte != LF:
            stream.step = TRAILER_LINE if stream.step == TRAILER and byte != CR else stream.step
        elif stream.step == TRAILER:
            restart(stream, stream.position)
        elif stream.step == TRAILER_LINE or stream.value == 0:
            stream.step = TRAILER
        elif body.size == 0:
            stream.step = FIRST_BYTES
        else:
            pass_over(body, stream)
