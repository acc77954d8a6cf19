"""What SMB's messages mean, in either version: shares, pipes, and files written or read."""

from flowgauge.feature_extractor.base.compiled import NONE, Bytes, inner
from flowgauge.feature_extractor.base.structs import copy
from flowgauge.feature_extractor.content.names import Name
from flowgauge.feature_extractor.content.prefixes import first_bytes
from flowgauge.feature_extractor.protocols.dialogue import Dialogue
from flowgauge.feature_extractor.protocols.drafts import (
    FILE,
    NTLM,
    SMB,
    begin,
    emit,
    read_windows_text,
    set_text,
)
from flowgauge.feature_extractor.protocols.files import (
    FILE_BYTES,
    FILE_NAME,
    OTHER_FILE,
    begin_file,
    file_type_of,
)
from flowgauge.feature_extractor.protocols.notes import (
    OPEN_FILE,
    REQUEST,
    SHARE,
    Note,
    key_of,
    new_note,
    recall,
)
from flowgauge.feature_extractor.protocols.ntlm import RESULT
from flowgauge.feature_extractor.protocols.rpc import CALL_HEADER, HEADER_BYTES, looks_like_rpc
from flowgauge.feature_extractor.protocols.segments import Segment
from flowgauge.feature_extractor.protocols.state import Parsers
from flowgauge.feature_extractor.protocols.stream import (
    CLIENT,
    FIELD_BYTES,
    SERVER,
    Stream,
    end_message,
    expect,
    expect_next,
    in_hand,
)

SHARE_NAME = 1  # beside FILE_NAME
SMB_OPERATION = 0
SMB_OPERATIONS = ("connect", "pipe", "write")
_CONNECTED, _OPENED_PIPE, _WROTE = range(3)
IGNORED, LOG_ON, CONNECT, OPEN, CLOSE, READ, WRITE, TRANSACT = range(8)  # what commands come to
NAME, DATA = 40, 41
_PIPE_SHARE, _IN_LOWER_CASE = int.from_bytes(b"ipc$"), 0x20202000


@inner
def _key(dialogue: Dialogue, topic: int, number: int, segment: Segment) -> int:
    client = segment.src if segment.direction == dialogue.client_direction else segment.dst
    return key_of(client, dialogue.scope, topic, number)


@inner
def _noted(parsers: Parsers, dialogue: Dialogue, topic: int, number: int, segment: Segment) -> Note:
    return recall(parsers.notes, _key(dialogue, topic, number, segment), segment.now_ns)


@inner
def _note_request(parsers: Parsers, dialogue: Dialogue, segment: Segment) -> Note:
    message = dialogue.messages[CLIENT]
    note = new_note(parsers.notes, _key(dialogue, REQUEST, message.id, segment), segment.now_ns)
    note.code, note.tree = message.command, message.tree
    return note


@inner
def take_request(parsers: Parsers, dialogue: Dialogue, segment: Segment) -> bool:
    """Move the note of what a response answers to `parsers.request`. False if there is none."""
    message = dialogue.messages[SERVER]
    note = _noted(parsers, dialogue, REQUEST, message.id, segment)
    copy(note, parsers.request)
    note.expires_ns = 0
    return parsers.request.code == message.command


@inner
def _emit(parsers: Parsers, operation: int, share: Note, file: Note, segment: Segment) -> None:
    draft = parsers.draft
    begin(draft, SMB, segment, operation == _WROTE)  # the others come with the response
    draft.heading.numbers[SMB_OPERATION] = operation
    set_text(draft, SHARE_NAME, share.name)
    if operation != _CONNECTED:
        set_text(draft, FILE_NAME, file.name)
    emit(parsers.rows, draft, segment)


@inner
def expect_name(stream: Stream, position: int, length: int) -> None:
    """Of a long one, the end says most."""
    if length <= 0:
        end_message(stream)
    else:
        expect(stream, NAME, position + max(length - FIELD_BYTES, 0), min(length, FIELD_BYTES))


@inner
def read_name(parsers: Parsers, dialogue: Dialogue, stream: Stream, segment: Segment) -> None:
    """Of the share or the file that the client asks for."""
    name = _note_request(parsers, dialogue, segment).name
    read_windows_text(name, stream.field[:], stream.want, dialogue.messages[CLIENT].is_wide)
    end_message(stream)


@inner
def _is_for_pipes(name: Name) -> bool:
    ending = first_bytes(name.text[:], max(name.length - 4, 0), name.length) >> 32
    return ending | _IN_LOWER_CASE == _PIPE_SHARE


@inner
def connected(parsers: Parsers, dialogue: Dialogue, segment: Segment) -> None:
    """The server has granted the share."""
    key = _key(dialogue, SHARE, dialogue.messages[SERVER].tree, segment)
    share = new_note(parsers.notes, key, segment.now_ns)
    copy(parsers.request.name, share.name)
    share.is_pipe = _is_for_pipes(share.name)
    _emit(parsers, _CONNECTED, share, share, segment)


@inner
def opened(
    parsers: Parsers, dialogue: Dialogue, size: int, seems_a_pipe: bool, segment: Segment
) -> None:
    """The server has opened the file. Its share, if that is known, tells whether it is a pipe."""
    key = _key(dialogue, OPEN_FILE, dialogue.messages[SERVER].file, segment)
    file = new_note(parsers.notes, key, segment.now_ns)
    share = _noted(parsers, dialogue, SHARE, parsers.request.tree, segment)
    copy(parsers.request.name, file.name)
    file.size, file.tree = size, parsers.request.tree
    file.is_pipe = share.is_pipe if share.expires_ns else seems_a_pipe
    if file.is_pipe:
        _emit(parsers, _OPENED_PIPE, share, file, segment)


@inner
def _is_being_written(dialogue: Dialogue) -> bool:
    is_same = dialogue.awaited == dialogue.messages[CLIENT].file
    return is_same and dialogue.draft.heading.kind == FILE


@inner
def closed(parsers: Parsers, dialogue: Dialogue, segment: Segment) -> None:
    """Only now is the size of a written file known."""
    _noted(parsers, dialogue, OPEN_FILE, dialogue.messages[CLIENT].file, segment).expires_ns = 0
    if _is_being_written(dialogue):
        emit(parsers.rows, dialogue.draft, segment)


@inner
def asked_to_read(parsers: Parsers, dialogue: Dialogue, segment: Segment) -> None:
    """Only a file's first bytes are of interest."""
    message = dialogue.messages[CLIENT]
    if message.offset == 0:
        request = _note_request(parsers, dialogue, segment)
        file = _noted(parsers, dialogue, OPEN_FILE, message.file, segment)
        copy(file.name, request.name)
        request.size, request.code = file.size, IGNORED if file.is_pipe else READ


@inner
def wrote(parsers: Parsers, dialogue: Dialogue, length: int, segment: Segment) -> None:
    """The first write to a file is an event."""
    message, numbers = dialogue.messages[CLIENT], dialogue.draft.heading.numbers
    file = _noted(parsers, dialogue, OPEN_FILE, message.file, segment)
    dialogue.streams[CLIENT].value = length
    if file.expires_ns and not file.is_pipe and not file.was_written:
        file.was_written = True
        _emit(parsers, _WROTE, _noted(parsers, dialogue, SHARE, file.tree, segment), file, segment)
    if _is_being_written(dialogue) and numbers[FILE_BYTES] != NONE:
        numbers[FILE_BYTES] = max(numbers[FILE_BYTES], message.offset + length)


@inner
def missed_requests(dialogue: Dialogue) -> None:
    """They may have been writes, so the size of a file in progress is no longer known."""
    if dialogue.draft.heading.kind == FILE:
        dialogue.draft.heading.numbers[FILE_BYTES] = NONE


@inner
def _found_file(
    parsers: Parsers, dialogue: Dialogue, side: int, file_type: int, segment: Segment
) -> None:
    message, is_upload = dialogue.messages[side], side == CLIENT
    draft, file = parsers.draft, parsers.request
    if is_upload:
        draft, file = dialogue.draft, _noted(parsers, dialogue, OPEN_FILE, message.file, segment)
    if file.is_pipe or (is_upload and _is_being_written(dialogue)):
        return
    emit(parsers.rows, draft, segment)
    begin_file(draft, segment, is_upload, file_type, is_upload, SMB)
    set_text(draft, FILE_NAME, file.name)
    if is_upload:
        dialogue.awaited = message.file
        draft.heading.numbers[FILE_BYTES] = dialogue.streams[CLIENT].value
    else:
        draft.heading.numbers[FILE_BYTES] = file.size or NONE
        emit(parsers.rows, draft, segment)


@inner
def read_data(
    parsers: Parsers, dialogue: Dialogue, side: int, data: Bytes, segment: Segment
) -> None:
    """What is written or read may be a call, or the start of a file."""
    stream, message = dialogue.streams[side], dialogue.messages[side]
    start, end = in_hand(stream)
    if side == CLIENT and looks_like_rpc(data, start, end):
        expect_next(stream, CALL_HEADER, HEADER_BYTES)
        return
    if message.command != TRANSACT and message.offset == 0:
        file_type = file_type_of(data, start, end)
        if file_type != OTHER_FILE:
            _found_file(parsers, dialogue, side, file_type, segment)
    end_message(stream)


@inner
def logged_on(parsers: Parsers, dialogue: Dialogue, status: int, segment: Segment) -> None:
    """Or was refused."""
    if dialogue.draft.heading.kind == NTLM and dialogue.awaited == dialogue.messages[SERVER].id:
        dialogue.draft.heading.numbers[RESULT] = status
        emit(parsers.rows, dialogue.draft, segment)
