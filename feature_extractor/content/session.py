"""Follows one clear-text session, byte by byte, and counts what happens in it."""

from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base.compiled import (
    F64,
    I8,
    I16,
    I32,
    I64,
    Bytes,
    Flag,
    Struct,
    inner,
)
from flowgauge.feature_extractor.base.octets import u8
from flowgauge.feature_extractor.base.records import ORIGINATOR_UNSEEN, RESPONDER_UNSEEN
from flowgauge.feature_extractor.base.schema import CONTENT, FIRST_CONTENT
from flowgauge.feature_extractor.content import patterns as sign
from flowgauge.feature_extractor.content.automaton import (
    MOVES,
    NEWLINE,
    SIGNS,
    STARTS,
    SYMBOLS,
    scan,
)
from flowgauge.feature_extractor.content.patterns import (
    DIALECT_BY_PORT,
    HTTP,
    IMAP,
    POP3,
    RSH,
    TELNET,
)

CLIENT, SERVER = 0, 1
DEPTH, HTTP_DEPTH = 65536, 2048  # bytes read in each direction

COUNTS = len(CONTENT)
(
    HOT, FAILED_LOGINS, LOGGED_IN, COMPROMISED, ROOT_SHELL, SU_ATTEMPTED, AS_ROOT, FILE_CREATIONS,
    SHELLS, ACCESS_FILES, OUTBOUND_COMMANDS, HOST_LOGIN, GUEST_LOGIN,
) = range(COUNTS)  # fmt: skip
_MOST = 32767
_CEILING = (_MOST, 5, 1, _MOST, 1, 2, _MOST, _MOST, 5, _MOST, 0, 1, 1)
_COUNTED_SIGN = (
    sign.HOT, sign.REFUSED, sign.ACCEPTED, sign.COMPROMISED, sign.ROOT_SHELL, sign.SU, 0,
    sign.FILE_CREATED, sign.SHELL_OPENED, sign.ACCESS_FILE, 0, 0, 0,
)  # fmt: skip
# By `Key.unseen`, as bits: the counts that need the direction that is missing.
_FROM_BOTH = (AS_ROOT, HOST_LOGIN, GUEST_LOGIN)
_FROM_SERVER = (FAILED_LOGINS, LOGGED_IN, COMPROMISED, ROOT_SHELL, *_FROM_BOTH)
_FROM_CLIENT = (HOT, SU_ATTEMPTED, FILE_CREATIONS, SHELLS, ACCESS_FILES, *_FROM_BOTH)
_HIDDEN = tuple(sum(1 << count for count in counts) for counts in ((), _FROM_SERVER, _FROM_CLIENT))
_NAMES = sign.PRIVILEGED_NAME | sign.GUEST_NAME
_VERDICTS = sign.ACCEPTED | sign.REFUSED

_DIALECT = np.zeros(max(DIALECT_BY_PORT) + 1, np.int8)
_DIALECT[list(DIALECT_BY_PORT)] = list(DIALECT_BY_PORT.values())

_TEXT, _COMMAND, _OPTION, _SUBNEGOTIATION, _SUBNEGOTIATION_COMMAND = range(5)
_IAC, _WILL, _SUB_BEGIN, _SUB_END = 255, 251, 250, 240
_BACKSPACE, _DELETE = 8, 127


class Reader(Struct):
    """The place reached in one direction."""

    states: I64  # the last four states of the automaton, newest lowest, so backspace can undo
    position: I32  # bytes of the stream read or given up on
    stash: I16  # where early segments wait; 0 if none do
    telnet_mode: I8


class Session(Struct):
    """All that is kept of a clear-text session: counts, and no payload."""

    readers: Annotated[list[Reader], 2]
    counts: Annotated[list[I16], COUNTS]
    account: I16  # the signs of the name that is logging in
    lines_before_name: I8
    dialect: I8
    awaits_verdict: Flag
    mid_line: Flag
    saw_payload: Flag


@inner
def begin(session: Session, port: int) -> None:
    """The responder's port decides what is looked for."""
    session.dialect = _DIALECT[port] if port < len(_DIALECT) else sign.OPAQUE
    for direction in (CLIENT, SERVER):
        session.readers[direction].states = STARTS[session.dialect, direction]
    # Telnet starts with the name; rlogin with the local name before it; rsh with a port too.
    session.lines_before_name = session.dialect - TELNET


@inner
def depth(session: Session) -> int:
    """How many bytes of each direction are read."""
    return HTTP_DEPTH if session.dialect == HTTP else DEPTH


@inner
def _add(session: Session, count: int) -> None:
    session.counts[count] = min(session.counts[count] + 1, _CEILING[count])


@inner
def _note(session: Session, signs: int) -> None:
    if session.dialect in (POP3, IMAP) and not session.awaits_verdict:
        signs &= ~_VERDICTS  # their OK and NO answer every command, not only a login
    if session.counts[LOGGED_IN]:
        signs &= ~_NAMES
    elif signs & _NAMES and (session.dialect > RSH or session.lines_before_name == 0):
        session.account = signs & _NAMES
    for count in range(COUNTS):
        if signs & _COUNTED_SIGN[count]:
            _add(session, count)
    if signs & sign.ACCEPTED:
        session.counts[HOST_LOGIN] = session.account & sign.PRIVILEGED_NAME != 0
        session.counts[GUEST_LOGIN] = session.account & sign.GUEST_NAME != 0
    if signs & sign.REFUSED and not session.counts[LOGGED_IN]:
        session.account = session.lines_before_name = 0
    if signs & (_VERDICTS | sign.REQUEST):
        session.awaits_verdict = signs & sign.REQUEST != 0


@inner
def _note_prompt(session: Session) -> bool:
    """A prompt is what the server rests on, not any `# ` in its output. True if it is root's."""
    resting = SIGNS[session.readers[SERVER].states & 0xFFFF]
    if resting & sign.ROOT_PROMPT:
        _note(session, sign.ACCEPTED | sign.ROOT_SHELL)
    elif resting & sign.PROMPT:
        _note(session, sign.ACCEPTED)
    return bool(resting & sign.ROOT_PROMPT)


@inner
def _is_telnet_control(reader: Reader, byte: int) -> bool:
    mode = reader.telnet_mode
    if mode == _TEXT:
        reader.telnet_mode = _COMMAND if byte == _IAC else _TEXT
    elif mode == _COMMAND and byte == _SUB_BEGIN:
        reader.telnet_mode = _SUBNEGOTIATION
    elif mode == _COMMAND:
        reader.telnet_mode = _OPTION if _WILL <= byte < _IAC else _TEXT
    elif mode == _OPTION or (mode == _SUBNEGOTIATION_COMMAND and byte == _SUB_END):
        reader.telnet_mode = _TEXT
    else:
        reader.telnet_mode = _SUBNEGOTIATION_COMMAND if byte == _IAC else _SUBNEGOTIATION
    return mode != _TEXT or byte == _IAC


@inner
def _read_terminal(session: Session, direction: int, byte: int) -> None:
    reader, typed, symbol = session.readers[direction], direction == CLIENT, SYMBOLS[byte]
    if session.dialect == TELNET and _is_telnet_control(reader, byte):
        return
    if typed and byte in (_BACKSPACE, _DELETE):
        reader.states = (reader.states >> 16) & 0xFFFFFFFFFFFF or STARTS[session.dialect, CLIENT]
        return
    if typed and not session.mid_line and symbol != NEWLINE and _note_prompt(session):
        _add(session, AS_ROOT)
    state = MOVES[reader.states & 0xFFFF, symbol]
    reader.states = reader.states << 16 | state
    if SIGNS[state]:
        _note(session, int(np.int64(SIGNS[state])))
    if typed:
        if symbol == NEWLINE and session.mid_line:
            session.lines_before_name = max(session.lines_before_name - 1, -1)
        session.mid_line = symbol != NEWLINE


@inner
def read(session: Session, direction: int, data: Bytes, start: int, end: int) -> None:
    """Read the next bytes of one direction."""
    reader = session.readers[direction]
    reader.position += end - start
    if session.dialect <= RSH:
        for at in range(start, end):
            _read_terminal(session, direction, u8(data, at))
        return
    if session.dialect == HTTP and direction == SERVER and session.awaits_verdict:
        _note(session, sign.ACCEPTED)
    while start < end:
        reader.states, start = scan(reader.states, data, start, end)
        if SIGNS[reader.states]:
            _note(session, int(np.int64(SIGNS[reader.states])))


@inner
def skip_to(session: Session, direction: int, position: int) -> None:
    """Give up on bytes that were not captured. What follows most likely starts a line."""
    reader = session.readers[direction]
    if position > reader.position:
        reader.position = position
        reader.states = MOVES[STARTS[session.dialect, direction], 0]
        reader.states = MOVES[reader.states, NEWLINE]


@inner
def _infer_answer(session: Session, unseen: int, responder_bytes: int) -> None:
    """For an answer to HTTP that was not captured, or was captured before its request."""
    asked = session.awaits_verdict or unseen == ORIGINATOR_UNSEEN
    spoke = session.readers[SERVER].position > 0 or unseen == RESPONDER_UNSEEN
    if session.dialect == HTTP and asked and spoke and responder_bytes:
        _note(session, sign.ACCEPTED)


@inner
def write_content(
    session: Session, unseen: int, src_bytes: int, dst_bytes: int, values: list[F64]
) -> None:
    """Fill in the content features. Those that the capture cannot show are missing."""
    if not session.mid_line:
        _note_prompt(session)
    _infer_answer(session, unseen, dst_bytes)
    is_readable = session.dialect != sign.OPAQUE and src_bytes + dst_bytes > 0
    for count in range(COUNTS):
        is_hidden = not session.counts[count] and _HIDDEN[unseen] >> count & 1
        is_missing = is_readable and (is_hidden or not session.saw_payload)
        values[FIRST_CONTENT + count] = np.nan if is_missing else session.counts[count]
