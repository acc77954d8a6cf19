"""SMTP and FTP, whose commands each start a turn: that mail was sent, or a file moved."""

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.octets import u8
from flowgauge.feature_extractor.content.names import Name, lower
from flowgauge.feature_extractor.decode.packet import Endpoint
from flowgauge.feature_extractor.protocols.dialogue import Dialogue
from flowgauge.feature_extractor.protocols.drafts import FTP, MAIL, begin, emit, extend, set_text
from flowgauge.feature_extractor.protocols.files import FILE_NAME
from flowgauge.feature_extractor.protocols.http_headers import line_end
from flowgauge.feature_extractor.protocols.notes import (
    DATA_PORT,
    Note,
    host_hash,
    key_of,
    new_note,
    recall,
)
from flowgauge.feature_extractor.protocols.segments import Segment
from flowgauge.feature_extractor.protocols.state import Parsers
from flowgauge.feature_extractor.protocols.stream import CLIENT

_GREETINGS, _SENDS_MAIL, _STORES, _FETCHES, _ACTIVE, _PASSIVE, _STARTS_TLS = (
    tuple(int.from_bytes(word) for word in words.split(b","))
    for words in (
        b"ehlo ,helo ", b"mail ", b"stor ,appe ,stou ", b"retr ", b"port ,eprt ",
        b"227 e,227 =,229 e", b"start",
    )
)  # fmt: skip
_VERB_BYTES = 5
ACTIVE, PASSIVE = 1, 2  # who listens for the data: the client, or the server


@inner
def data_port_key(client: Endpoint, server: Endpoint, mode: int, port: int) -> int:
    """The announced address is left out, since NAT changes it."""
    return key_of(client, host_hash(server) + mode, DATA_PORT, port)


@inner
def _announced_port(data: Bytes, start: int, end: int) -> int:
    """From `…,4,1)`, or from `|1025|`."""
    before = last = 0
    is_in_number = is_in_halves = False
    for at in range(start, end):
        byte = u8(data, at)
        is_digit = ord("0") <= byte <= ord("9")
        if is_digit and not is_in_number:
            before, last, is_in_halves = last, 0, u8(data, at - 1) == ord(",")
        last, is_in_number = (10 * last + (byte & 0xF)) & 0xFFFFF if is_digit else last, is_digit
    return 256 * before + last if is_in_halves else last


@inner
def _read_file_name(name: Name, data: Bytes, start: int, end: int) -> None:
    name.length = 0
    extend(name, data, start, end - (u8(data, end - 1) == ord("\r")))


@inner
def _read_ftp_command(
    parsers: Parsers, dialogue: Dialogue, verb: int, line: Bytes, segment: Segment
) -> None:
    transfer: Note = recall(parsers.notes, dialogue.awaited, segment.now_ns)
    if transfer.expires_ns:
        _read_file_name(transfer.name, line, _VERB_BYTES, len(line))
    if verb in _STORES:
        name = dialogue.draft.texts[FILE_NAME]
        _read_file_name(name, line, _VERB_BYTES, len(line))
        begin(parsers.draft, FTP, segment, True)
        set_text(parsers.draft, FILE_NAME, name)
        emit(parsers.rows, parsers.draft, segment)


@inner
def read_command(
    parsers: Parsers, dialogue: Dialogue, side: int, data: Bytes, segment: Segment
) -> None:
    """Take a segment that starts a turn. A client that starts TLS is taken to send mail."""
    start, end = segment.at, line_end(data, segment.at, segment.end)
    if end == segment.end or end - start < _VERB_BYTES:
        return
    verb = 0
    for at in range(start, start + _VERB_BYTES):
        verb = verb << 8 | lower(u8(data, at))
    dialogue.is_mail |= side == CLIENT and verb in _GREETINGS
    if dialogue.is_mail:
        if side == CLIENT and (verb in _SENDS_MAIL or verb in _STARTS_TLS):
            begin(parsers.draft, MAIL, segment, True)
            emit(parsers.rows, parsers.draft, segment)
    elif verb in _ACTIVE if side == CLIENT else verb in _PASSIVE:
        port = _announced_port(data, start + _VERB_BYTES, end)
        if side == CLIENT:
            dialogue.awaited = data_port_key(segment.src, segment.dst, ACTIVE, port)
        else:
            dialogue.awaited = data_port_key(segment.dst, segment.src, PASSIVE, port)
        new_note(parsers.notes, dialogue.awaited, segment.now_ns)
    elif side == CLIENT and (verb in _STORES or verb in _FETCHES):
        _read_ftp_command(parsers, dialogue, verb, data[start:end], segment)
