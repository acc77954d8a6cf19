"""An event while a parser fills it in, and the rows that finished ones become.

Every kind has the same few texts and numbers. Its parser names those that it uses, and `columns`
says what they mean.
"""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import (
    I8,
    I16,
    I32,
    I64,
    NONE,
    Bytes,
    Struct,
    inner,
)
from flowgauge.feature_extractor.base.octets import copy_bytes, u8
from flowgauge.feature_extractor.base.structs import copy
from flowgauge.feature_extractor.content.names import LONGEST_NAME, Name, write_escaped
from flowgauge.feature_extractor.decode.packet import Endpoint
from flowgauge.feature_extractor.protocols.segments import Segment

# Positions are stored, so add at the end. A server name is no event: it goes on the next record.
KIND_NAMES = (
    "", "server name", "exchange", "http", "tls", "file", "smb", "rpc", "kerberos", "ntlm", "ldap",
    "dhcp", "netbios", "mdns", "mail", "ftp", "icmp",
)  # fmt: skip
(
    NO_EVENT, SERVER_NAME, EXCHANGE, HTTP, TLS, FILE, SMB, RPC, KERBEROS, NTLM, LDAP,
    DHCP, NETBIOS, MDNS, MAIL, FTP, ICMP,
) = range(len(KIND_NAMES))  # fmt: skip

TEXTS, NUMBERS = 6, 5
ATTACHMENT = TEXTS  # a row's last text, which may be long: a certificate, or a list of turns
ROW_TEXTS = TEXTS + 1
LONGEST_ATTACHMENT = 16384
EVENTS_A_SEGMENT = 256
_ROWS, _TEXT_BYTES = 1 << 16, 1 << 26
_LONGEST_ROW = TEXTS * LONGEST_NAME + LONGEST_ATTACHMENT


class Heading(Struct):
    """All of an event but its texts. A number that is not known is NONE."""

    records_before: I64
    captured_ns: I64
    client: Endpoint
    server: Endpoint
    numbers: Annotated[list[I64], NUMBERS]
    protocol: I16
    kind: I8
    known: I8  # a bit for each text that is whole


class Draft(Struct):
    """Without a kind, it is not worth an event yet."""

    heading: Heading
    texts: Annotated[list[Name], TEXTS]


class Rows(Struct):
    """Finished events. Their texts lie as Arrow lays out one column, `ROW_TEXTS` for each."""

    count: I64
    count_before_segment: I64
    crowded_out: I64
    headings: Annotated[list[Heading], _ROWS]
    offsets: Annotated[list[I32], _ROWS * ROW_TEXTS + 1]
    text: Annotated[Bytes, _TEXT_BYTES]


@inner
def has_room(rows: Rows) -> bool:
    """For all that one segment can give."""
    text_left = _TEXT_BYTES - rows.offsets[rows.count * ROW_TEXTS]
    return rows.count + EVENTS_A_SEGMENT <= _ROWS and text_left >= EVENTS_A_SEGMENT * _LONGEST_ROW


@inner
def begin(draft: Draft, kind: int, segment: Segment, is_from_client: bool) -> None:
    """Start afresh, with the time and the ends of this segment."""
    heading = draft.heading
    heading.kind, heading.known = kind, 0
    heading.captured_ns, heading.protocol = segment.captured_ns, segment.protocol
    copy(segment.src if is_from_client else segment.dst, heading.client)
    copy(segment.dst if is_from_client else segment.src, heading.server)
    for number in range(NUMBERS):
        heading.numbers[number] = NONE
    for number in range(TEXTS):
        draft.texts[number].length = 0


@inner
def keep(draft: Draft, number: int) -> None:
    """This text is whole. One that is never kept is null."""
    draft.heading.known |= 1 << number


@inner
def is_kept(draft: Draft, number: int) -> bool:
    """Whether this text is whole."""
    return draft.heading.known >> number & 1 == 1


@inner
def set_text(draft: Draft, number: int, text: Name) -> None:
    """Keep a copy of it."""
    copy(text, draft.texts[number])
    keep(draft, number)


@inner
def extend(text: Name, data: Bytes, start: int, end: int) -> None:
    """Add as much as fits."""
    count = max(min(end - start, LONGEST_NAME - text.length), 0)
    copy_bytes(data, start, text.text[:], text.length, count)
    text.length += count


@inner
def add_byte(text: Name, byte: int) -> None:
    """If it fits."""
    if text.length < LONGEST_NAME:
        text.text[text.length] = byte
        text.length += 1


@inner
def read_windows_text(text: Name, data: Bytes, end: int, is_wide: bool) -> None:
    """Up to a zero. A letter beyond ASCII becomes a question mark."""
    text.length, width = 0, 2 if is_wide else 1
    for at in range(0, end - width + 1, width):
        code = u8(data, at) | (u8(data, at + 1) << 8 if is_wide else 0)
        if code == 0:
            return
        add_byte(text, code if code < 0x80 else ord("?"))


@inner
def emit_with(rows: Rows, draft: Draft, segment: Segment, attachment: Bytes) -> None:
    """Make a row of the draft, if it has a kind, and leave it without one."""
    heading = draft.heading
    if heading.kind == NO_EVENT:
        return
    if rows.count - rows.count_before_segment >= EVENTS_A_SEGMENT:
        heading.kind = NO_EVENT
        rows.crowded_out += 1
        return
    heading.records_before = segment.records_before
    heading.known |= (len(attachment) > 0) << ATTACHMENT
    copy(heading, rows.headings[rows.count])
    first = rows.count * ROW_TEXTS
    at = rows.offsets[first]
    for number in range(TEXTS):
        text = draft.texts[number]
        if is_kept(draft, number) and heading.kind == SERVER_NAME:
            at = write_escaped(text, rows.text[:], at)
        elif is_kept(draft, number):
            copy_bytes(text.text[:], 0, rows.text[:], at, text.length)
            at += text.length
        rows.offsets[first + number + 1] = at
    copy_bytes(attachment, 0, rows.text[:], at, len(attachment))
    rows.offsets[first + ROW_TEXTS] = at + len(attachment)
    rows.count += 1
    heading.kind = NO_EVENT


@inner
def emit(rows: Rows, draft: Draft, segment: Segment) -> None:
    """As `emit_with`, without an attachment."""
    emit_with(rows, draft, segment, rows.text[:0])
