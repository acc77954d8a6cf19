"""NTLM, inside SMB, RPC or LDAP: who logs on from which machine. The responses are passed over."""

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.octets import u8
from flowgauge.feature_extractor.protocols.dialogue import Call, Dialogue
from flowgauge.feature_extractor.protocols.drafts import (
    NO_EVENT,
    NTLM,
    Rows,
    begin,
    emit,
    keep,
    read_windows_text,
)
from flowgauge.feature_extractor.protocols.segments import Segment
from flowgauge.feature_extractor.protocols.stream import (
    CLIENT,
    FIELD_BYTES,
    Stream,
    end_message,
    expect,
    expect_next,
    in_hand,
    little,
)

ACCOUNT, MACHINE, SERVICE = range(3)  # the texts of every kind of logon
RESULT, OPERATION, CIPHER = range(3)  # and its numbers; a result of 0 is success
IN_TOKEN, _TYPE, _LAYOUT, _NAME = range(60, 64)
_SIGNATURE = tuple(b"NTLMSSP\0")
_LONGEST_WRAPPING = 96  # of SPNEGO
_AUTHENTICATE, _LAYOUT_BYTES, _UNICODE = 3, 52, 1


@inner
def expect_token(stream: Stream, position: int) -> None:
    """A security token starts there. If it is not NTLM's, the message is passed over."""
    stream.value, stream.mark = 0, min(position + _LONGEST_WRAPPING, stream.limit)
    expect(stream, IN_TOKEN, position, 0)


@inner
def _search(call: Call, stream: Stream, data: Bytes) -> None:
    start, end = in_hand(stream)
    for at in range(start, min(end, stream.mark + stream.shift)):
        byte, matched = u8(data, at), stream.value
        stream.value = matched + 1 if byte == _SIGNATURE[matched] else byte == _SIGNATURE[0]
        stream.position += 1
        if stream.value == len(_SIGNATURE):
            call.ntlm_at = stream.position - len(_SIGNATURE)
            expect_next(stream, _TYPE, 4)
            return
    if stream.position >= stream.mark:
        end_message(stream)


@inner
def _expect_name(call: Call, stream: Stream) -> bool:
    """Whichever lies first of those that are left. False if none is."""
    is_first = call.name_at[ACCOUNT] < call.name_at[MACHINE] or not call.name_bytes[MACHINE]
    name = stream.value = ACCOUNT if call.name_bytes[ACCOUNT] and is_first else MACHINE
    length, call.name_bytes[name] = call.name_bytes[name], 0
    if length:
        expect(stream, _NAME, call.ntlm_at + call.name_at[name], min(length, FIELD_BYTES))
    return length > 0


@inner
def read_token(rows: Rows, dialogue: Dialogue, data: Bytes, segment: Segment) -> bool:
    """Take a step. True when the dialogue's draft has become a logon that lacks only its result."""
    stream, call, draft = dialogue.streams[CLIENT], dialogue.call, dialogue.draft
    if stream.step == IN_TOKEN:
        _search(call, stream, data)
        return False
    if stream.step == _TYPE:
        if little(stream, 0, 4) == _AUTHENTICATE:
            expect_next(stream, _LAYOUT, _LAYOUT_BYTES)
        else:
            end_message(stream)
        return False
    if stream.step == _LAYOUT:
        emit(rows, draft, segment)
        begin(draft, NO_EVENT, segment, True)
        call.is_wide = little(stream, 48, 1) & _UNICODE != 0
        for name in (ACCOUNT, MACHINE):
            call.name_bytes[name] = little(stream, 24 + 8 * name, 2)
            call.name_at[name] = little(stream, 28 + 8 * name, 4)
    else:
        read_windows_text(draft.texts[stream.value], stream.field[:], stream.want, call.is_wide)
        keep(draft, stream.value)
    if _expect_name(call, stream):
        return False
    draft.heading.kind = NTLM
    end_message(stream)
    return True
