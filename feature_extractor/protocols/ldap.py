"""LDAP: binds, and the scope and the kind of object of searches (RFC 4511).

A bind's password and the other values in a filter are passed over.
"""

from flowgauge.feature_extractor.base.compiled import NONE, Bytes, inner
from flowgauge.feature_extractor.base.octets import u8
from flowgauge.feature_extractor.content.names import lower
from flowgauge.feature_extractor.content.prefixes import first_bytes, meaning_of, prefix_table
from flowgauge.feature_extractor.protocols.asn1 import (
    SEQUENCE,
    VALUE,
    begin_walk,
    expect_value,
    go_on,
    read_element,
)
from flowgauge.feature_extractor.protocols.dialogue import Dialogue, Walk
from flowgauge.feature_extractor.protocols.drafts import (
    LDAP,
    NO_EVENT,
    NTLM,
    Draft,
    Rows,
    begin,
    emit,
    extend,
    is_kept,
    keep,
)
from flowgauge.feature_extractor.protocols.ntlm import (
    ACCOUNT,
    IN_TOKEN,
    OPERATION,
    RESULT,
    SERVICE,
    expect_token,
    read_token,
)
from flowgauge.feature_extractor.protocols.segments import Segment
from flowgauge.feature_extractor.protocols.stream import (
    CLIENT,
    START,
    Stream,
    big,
    end_message,
    expect,
    expect_next,
    in_hand,
    lose,
    next_field,
)

LDAP_OPERATIONS = ("base", "one", "subtree", "bind")
# A message's length, in each of its forms, and its id; then a bind or a search.
LDAP_STARTS = "30840000....020. " + " ".join(
    f"30{length}0201..6{tag}" for length in ("..", "81..", "82....") for tag in "03"
)
_STARTS = prefix_table([(LDAP_STARTS + " 30..020 3081..020 3082....020", 0, 1)])
_WRAPPING, _WRAPPED = 10, 11
_BIND_OPERATION, _IN_PROGRESS = 3, 14
_ID, _BIND, _SEARCH, _BIND_RESPONSE = 0x02, 0x60, 0x63, 0x61
_NAME, _PASSWORD, _SICILY, _SASL_STRING, _RESULT_CODE = 0x6004, 0x6080, 0x608B, 0x60A304, 0x610A
_ENUMERATED, _AND, _OR, _EQUALITY_STRING = 0x630A, 0x63A0, 0x63A1, 0x63A304
_ENTERED = (0, _BIND, _SEARCH, _BIND_RESPONSE, 0x60A3, 0x63A3)
_OBJECT = int.from_bytes(b"objectc")  # with which objectClass and objectCategory both start
_KERBEROS_WRAP, _IS_SEALED, _NTLM_WRAP, _WRAP_BYTES = 0x0504, 2, 0x01000000, 16


@inner
def _read_start(walk: Walk, stream: Stream, data: Bytes) -> None:
    """After a SASL bind, messages are wrapped. Those that are signed and not sealed can be read."""
    start, end = in_hand(stream)
    if stream.step == START and u8(data, start) == SEQUENCE:
        begin_walk(walk, stream, stream.position)
    elif stream.step == START and u8(data, start) == 0:
        expect_next(stream, _WRAPPING, 12)
    elif stream.step == START:
        lose(stream)
    elif stream.step == _WRAPPED and meaning_of(_STARTS, first_bytes(data, start, end), 0, 0):
        begin_walk(walk, stream, stream.position)
    elif stream.step == _WRAPPED:
        end_message(stream)
    else:
        inside, stream.limit = stream.start + 4 + _WRAP_BYTES, stream.start + 4 + big(stream, 0, 4)
        if big(stream, 4, 2) == _KERBEROS_WRAP and not big(stream, 6, 1) & _IS_SEALED:
            expect(stream, _WRAPPED, inside + big(stream, 10, 2), 0)
        elif big(stream, 4, 4) == _NTLM_WRAP:
            expect(stream, _WRAPPED, inside, 0)
        elif stream.limit < inside:
            lose(stream)
        else:
            end_message(stream)


@inner
def _names_a_kind(stream: Stream) -> bool:
    word = 0
    for at in range(7):
        word = word << 8 | lower(big(stream, at, 1))
    return word == _OBJECT and stream.want in (len("objectClass"), len("objectCategory"))


@inner
def _read_request_value(draft: Draft, walk: Walk, stream: Stream) -> None:
    if walk.path == _NAME:
        extend(draft.texts[ACCOUNT], stream.field[:], 0, stream.want)
    elif walk.path == _ENUMERATED:
        draft.heading.numbers[OPERATION] = min(big(stream, 0, 1), _BIND_OPERATION - 1)
    elif walk.is_sought:
        extend(draft.texts[SERVICE], stream.field[:], 0, stream.want)
        keep(draft, SERVICE)
    else:
        walk.is_sought = _names_a_kind(stream)


@inner
def _wants_of_request(rows: Rows, dialogue: Dialogue, segment: Segment) -> bool:
    """Take an element, and say whether its content is needed."""
    walk, draft = dialogue.walks[CLIENT], dialogue.draft
    if walk.path in (_BIND, _SEARCH) and walk.tag != SEQUENCE:
        emit(rows, draft, segment)
        begin(draft, LDAP if walk.path == _BIND else NO_EVENT, segment, True)
        draft.heading.numbers[OPERATION] = _BIND_OPERATION if walk.path == _BIND else NONE
        dialogue.awaited, walk.is_search = walk.message_id, walk.path == _SEARCH
    elif walk.path == _PASSWORD:
        keep(draft, ACCOUNT)  # only a simple bind names the account
    elif walk.path in (_AND, _OR):
        walk.path = _SEARCH
    elif walk.path == _EQUALITY_STRING:
        is_attribute = walk.end < walk.ends[walk.depth - 1]
        return not is_kept(draft, SERVICE) and is_attribute != walk.is_sought
    is_scope = walk.path == _ENUMERATED and draft.heading.numbers[OPERATION] == NONE
    return is_scope or walk.path == _NAME


@inner
def _read_result(rows: Rows, dialogue: Dialogue, walk: Walk, code: int, segment: Segment) -> None:
    heading = dialogue.draft.heading
    if heading.kind in (LDAP, NTLM) and dialogue.awaited == walk.message_id:
        heading.numbers[RESULT] = NONE if code == _IN_PROGRESS else code
        emit(rows, dialogue.draft, segment)


@inner
def _take_element(rows: Rows, dialogue: Dialogue, side: int, segment: Segment) -> bool:
    """True if the walk is to go on from it, and False if the stream has its next step."""
    walk, stream = dialogue.walks[side], dialogue.streams[side]
    if stream.step == VALUE:
        number = big(stream, 0, min(stream.want, 4))
        if walk.path == _ID:
            walk.message_id, walk.is_search = number, False
        elif side == CLIENT:
            _read_request_value(dialogue.draft, walk, stream)
        else:
            _read_result(rows, dialogue, walk, number, segment)
        return True
    if not read_element(walk, stream):
        return False
    is_token = walk.path == _SASL_STRING and walk.end == walk.ends[walk.depth - 1]
    if side == CLIENT and (is_token or walk.path == _SICILY):
        expect_token(stream, stream.position)
        return False
    wants = _wants_of_request(rows, dialogue, segment) if side == CLIENT else False
    wants |= walk.path == _ID or (side != CLIENT and walk.path == _RESULT_CODE)
    return not (wants and expect_value(walk, stream))


@inner
def read_ldap(rows: Rows, dialogue: Dialogue, side: int, data: Bytes, segment: Segment) -> None:
    """Take a segment. A search does not wait for its result."""
    walk, stream = dialogue.walks[side], dialogue.streams[side]
    while next_field(stream, data):
        if stream.step >= IN_TOKEN:
            read_token(rows, dialogue, data, segment)
        elif stream.step in (START, _WRAPPING, _WRAPPED):
            _read_start(walk, stream, data)
        elif _take_element(rows, dialogue, side, segment):
            has_ended = not go_on(walk, stream, walk.path in _ENTERED)
            if has_ended and walk.is_search:
                dialogue.draft.heading.kind, walk.is_search = LDAP, False
                emit(rows, dialogue.draft, segment)
