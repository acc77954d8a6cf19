"""Kerberos: each request to the KDC with its answer (RFC 4120). No ticket is read."""

from flowgauge.feature_extractor.base.compiled import NONE, Bytes, inner
from flowgauge.feature_extractor.base.services import TCP
from flowgauge.feature_extractor.protocols.asn1 import (
    VALUE,
    begin_walk,
    expect_value,
    go_on,
    read_element,
)
from flowgauge.feature_extractor.protocols.dialogue import Dialogue, Walk
from flowgauge.feature_extractor.protocols.drafts import (
    KERBEROS,
    NO_EVENT,
    Draft,
    Rows,
    add_byte,
    begin,
    emit,
    extend,
    is_kept,
)
from flowgauge.feature_extractor.protocols.ntlm import (
    ACCOUNT,
    CIPHER,
    MACHINE,
    OPERATION,
    RESULT,
    SERVICE,
)
from flowgauge.feature_extractor.protocols.segments import Segment
from flowgauge.feature_extractor.protocols.stream import (
    CLIENT,
    START,
    Stream,
    big,
    end_message,
    lose,
    next_field,
)

KERBEROS_OPERATIONS = ("AS", "TGS")
_AS_REQUEST, _TGS_REPLY, _ERROR = 0x6A, 0x6D, 0x7E
# Paths of tags, without the message's own.
_ASKED_ACCOUNT, _ASKED_SERVICE, _ADDRESS_TYPE, _ADDRESS = (
    0xA4A1A11B,
    0xA4A3A11B,
    0xA4A9A002,
    0xA4A9A104,
)
_GRANTED_ACCOUNT, _GRANTED_SERVICE, _TICKET_CIPHER = 0xA4A11B, 0xA561A2A11B, 0xA561A3A002
_ERROR_CODE, _PREAUTHENTICATION = 0xA602, 0xA3
_NETBIOS_ADDRESS = 20


@inner
def _begin_message(rows: Rows, dialogue: Dialogue, side: int, segment: Segment) -> bool:
    """An answer goes with the request before it, unless that asked for something else."""
    walk, draft = dialogue.walks[side], dialogue.draft
    is_kdc_message = _AS_REQUEST <= walk.tag <= _TGS_REPLY
    if not (is_kdc_message and walk.tag % 2 == side) and (side == CLIENT or walk.tag != _ERROR):
        return False
    operation = (walk.tag - _AS_REQUEST) // 2 if is_kdc_message else NONE
    is_asked = draft.heading.kind == KERBEROS and not dialogue.has_gaps
    if side == CLIENT or not is_asked or operation not in (NONE, draft.heading.numbers[OPERATION]):
        emit(rows, draft, segment)
        begin(draft, NO_EVENT, segment, side == CLIENT)
        draft.heading.numbers[OPERATION], dialogue.has_gaps = operation, False
    walk.message_id, walk.path = walk.tag, 0
    dialogue.streams[side].value = 0  # a bit for each text that this message has begun
    return True


@inner
def _text_at(walk: Walk, side: int) -> int:
    if walk.message_id == _ERROR:
        return NONE
    if walk.path == (_ASKED_ACCOUNT if side == CLIENT else _GRANTED_ACCOUNT):
        return ACCOUNT
    if walk.path == (_ASKED_SERVICE if side == CLIENT else _GRANTED_SERVICE):
        return SERVICE
    return MACHINE if walk.path == _ADDRESS and walk.is_sought else NONE


@inner
def _add_part(draft: Draft, number: int, stream: Stream) -> None:
    """The parts of a name are joined by slashes. What the request named, it keeps."""
    if not is_kept(draft, number):
        if stream.value >> number & 1:
            add_byte(draft.texts[number], ord("/"))
        else:
            draft.texts[number].length = 0
        stream.value |= 1 << number
        extend(draft.texts[number], stream.field[:], 0, stream.want)


@inner
def _read_value(rows: Rows, dialogue: Dialogue, side: int, segment: Segment) -> bool:
    """True if it was the last of an answer that is needed."""
    walk, stream, draft = dialogue.walks[side], dialogue.streams[side], dialogue.draft
    number = big(stream, 0, min(stream.want, 4))
    if walk.path == _ADDRESS_TYPE:
        walk.is_sought = number == _NETBIOS_ADDRESS
    elif walk.path in (_TICKET_CIPHER, _ERROR_CODE):
        draft.heading.numbers[RESULT] = number if walk.path == _ERROR_CODE else 0
        draft.heading.numbers[CIPHER] = NONE if walk.path == _ERROR_CODE else number
        draft.heading.kind, draft.heading.known = KERBEROS, draft.heading.known | stream.value
        emit(rows, draft, segment)
        return True
    else:
        _add_part(draft, _text_at(walk, side), stream)
    return False


@inner
def _is_wanted(walk: Walk, side: int) -> bool:
    last = _ERROR_CODE if walk.message_id == _ERROR else _TICKET_CIPHER
    return walk.path == (_ADDRESS_TYPE if side == CLIENT else last) or _text_at(walk, side) != NONE


@inner
def read_kerberos(rows: Rows, dialogue: Dialogue, side: int, data: Bytes, segment: Segment) -> None:
    """Take a segment or a datagram."""
    walk, stream, heading = dialogue.walks[side], dialogue.streams[side], dialogue.draft.heading
    while next_field(stream, data):
        if stream.step == START:  # over TCP, its length comes first
            begin_walk(walk, stream, stream.position + 4 * (segment.protocol == TCP))
            continue
        if stream.step == VALUE:
            if _read_value(rows, dialogue, side, segment):
                end_message(stream)
                continue
        elif not read_element(walk, stream):
            continue
        elif not walk.depth and not _begin_message(rows, dialogue, side, segment):
            lose(stream)
            return
        elif _is_wanted(walk, side) and expect_value(walk, stream):
            continue
        if not go_on(walk, stream, walk.path != _PREAUTHENTICATION) and side == CLIENT:
            heading.kind, heading.known = KERBEROS, stream.value
