"""Gives each segment to the parser of its connection, and ends what a connection leaves open."""

from flowgauge.feature_extractor.base.compiled import CACHE_LINE, Array, Bytes, inner, kernel
from flowgauge.feature_extractor.base.prefetch import prefetch
from flowgauge.feature_extractor.base.services import TCP, UDP
from flowgauge.feature_extractor.base.structs import clear, copy
from flowgauge.feature_extractor.content.applications import SHELL, STRATUM, UNRECOGNISED
from flowgauge.feature_extractor.protocols.announcements import read_announcement
from flowgauge.feature_extractor.protocols.commands import read_command
from flowgauge.feature_extractor.protocols.dialogue import Dialogue
from flowgauge.feature_extractor.protocols.drafts import (
    FILE,
    HTTP,
    KERBEROS,
    LDAP,
    NO_EVENT,
    RPC,
    SERVER_NAME,
    SMB,
    TLS,
    begin,
    emit,
    has_room,
    set_text,
)
from flowgauge.feature_extractor.protocols.files import FILE_BYTES
from flowgauge.feature_extractor.protocols.http import (
    bridge_gap,
    end_http,
    end_long_wait,
    may_start_anew,
    read_http,
)
from flowgauge.feature_extractor.protocols.http_bodies import end_body
from flowgauge.feature_extractor.protocols.kerberos import read_kerberos
from flowgauge.feature_extractor.protocols.ldap import read_ldap
from flowgauge.feature_extractor.protocols.notes import host_hash, mixed
from flowgauge.feature_extractor.protocols.pings import read_ping
from flowgauge.feature_extractor.protocols.recognition import COMMANDS, recognise
from flowgauge.feature_extractor.protocols.rpc import read_rpc
from flowgauge.feature_extractor.protocols.segments import (
    LAST_RECORD,
    NAMING_PORTS,
    PAYLOAD,
    Segment,
)
from flowgauge.feature_extractor.protocols.shares import missed_requests
from flowgauge.feature_extractor.protocols.smb import read_smb
from flowgauge.feature_extractor.protocols.state import (
    NO_DIALOGUE,
    Connection,
    Parsers,
    give_back,
    take_dialogue,
)
from flowgauge.feature_extractor.protocols.stream import CLIENT, DONE, LOST, SERVER, START, restart
from flowgauge.feature_extractor.protocols.tls import end_tls, read_tls
from flowgauge.feature_extractor.protocols.transfers import (
    FIRST_BYTES,
    begin_bare_program,
    begin_ftp_file,
)
from flowgauge.feature_extractor.protocols.turns import MANY_TURNS, emit_exchange, note_turn

NO_PARSER = NO_EVENT
_SEGMENTS_AHEAD = 8


@inner
def _end_dialogue(parsers: Parsers, connection: Connection, segment: Segment) -> None:
    """Emit what is known of any event that was waiting for more."""
    if connection.dialogue == NO_DIALOGUE:
        return
    dialogue = parsers.dialogues.items[connection.dialogue]
    if connection.parser == HTTP:
        end_body(parsers, dialogue, SERVER, segment)
        end_http(parsers, dialogue, segment)
    elif connection.parser == TLS:
        end_tls(parsers, dialogue, segment)
    elif connection.parser == FILE:
        size = connection.turns.reached[dialogue.client_direction]
        dialogue.draft.heading.numbers[FILE_BYTES] = size
    emit(parsers.rows, dialogue.draft, segment)
    give_back(parsers.dialogues, connection.dialogue)
    connection.dialogue = NO_DIALOGUE


@inner
def _begin_dialogue(
    parsers: Parsers, connection: Connection, parser: int, side: int, segment: Segment
) -> Dialogue:
    """The other side is lost until it starts a message, unless it has yet to say anything."""
    _end_dialogue(parsers, connection, segment)
    client, server = (segment.src, segment.dst) if side == CLIENT else (segment.dst, segment.src)
    connection.parser = parser
    connection.dialogue = take_dialogue(parsers.dialogues, host_hash(client))
    dialogue = parsers.dialogues.items[connection.dialogue]
    dialogue.client_direction = segment.direction ^ side
    dialogue.scope = mixed(host_hash(server), client.port << 16 | server.port)
    dialogue.has_gaps = not segment.is_from_start or segment.position > 0 or side == SERVER
    begin(dialogue.draft, NO_EVENT, segment, side == CLIENT)
    restart(dialogue.streams[side], segment.position)
    restart(dialogue.streams[1 - side], 0)
    if connection.turns.reached[1 - segment.direction] or not segment.is_from_start:
        dialogue.streams[1 - side].step = LOST
    return dialogue


@inner
def _look_for_file(parsers: Parsers, connection: Connection, data: Bytes, segment: Segment) -> None:
    is_first, draft = connection.turns.count == 1 and segment.position == 0, parsers.draft
    draft.heading.kind = NO_EVENT
    if is_first and begin_ftp_file(parsers.notes, draft, data, segment):
        connection.parser = FILE
        if draft.heading.kind == FILE:  # the sender stands for the client, until the size is known
            copy(draft, _begin_dialogue(parsers, connection, FILE, CLIENT, segment).draft)
    elif segment.application <= UNRECOGNISED and begin_bare_program(draft, data, segment):
        connection.has_program = True
        emit(parsers.rows, draft, segment)


@inner
def _choose_parser(parsers: Parsers, connection: Connection, data: Bytes, segment: Segment) -> None:
    """A connection keeps its parser, but may go on in TLS."""
    parser, side = recognise(data, segment)
    if parser != NO_PARSER and (connection.parser == NO_PARSER or (parser, side) == (TLS, CLIENT)):
        _begin_dialogue(parsers, connection, parser, side, segment)


@inner
def _start_anew(
    parsers: Parsers, dialogue: Dialogue, side: int, is_http: bool, segment: Segment
) -> None:
    stream = dialogue.streams[side]
    stream.faults += stream.step != LOST and segment.position > stream.position
    if is_http:
        stream.seen = segment.position if stream.step == START else stream.seen
        end_body(parsers, dialogue, side, segment)
    restart(stream, segment.position)
    dialogue.has_gaps, dialogue.messages[side].frame_end = True, 0


@inner
def _find_place(
    parsers: Parsers, connection: Connection, side: int, data: Bytes, segment: Segment
) -> bool:
    """Whether the segment can be read. After a gap, only one that starts a message can."""
    dialogue = parsers.dialogues.items[connection.dialogue]
    stream, is_http = dialogue.streams[side], connection.parser == HTTP
    if stream.step == DONE:
        return False
    is_astray = stream.step == LOST or segment.position > stream.position
    if is_astray and side == CLIENT:
        missed_requests(dialogue)
    may_restart = is_astray or (is_http and may_start_anew(dialogue, side, segment))
    if may_restart and segment.position >= stream.seen:
        is_start = recognise(data, segment) == (connection.parser, side)
        if is_start and not (connection.parser == TLS and stream.seen):
            _start_anew(parsers, dialogue, side, is_http, segment)
        elif is_http and segment.position > stream.position:
            bridge_gap(dialogue, side)
    stream.seen = max(stream.seen, segment.position + segment.wire_end - segment.at)
    stream.shift = segment.at - segment.position
    stream.end = segment.end - stream.shift
    return segment.position <= stream.position


@inner
def _parse(parsers: Parsers, connection: Connection, data: Bytes, segment: Segment) -> None:
    dialogue, parser = parsers.dialogues.items[connection.dialogue], connection.parser
    side = segment.direction ^ dialogue.client_direction
    stream = dialogue.streams[side]
    if segment.protocol == UDP:
        restart(stream, segment.position)
    if _find_place(parsers, connection, side, data, segment):
        if parser == HTTP:
            read_http(parsers, dialogue, side, data, segment)
        elif parser == TLS:
            read_tls(parsers, dialogue, side, data, segment)
        elif parser == SMB:
            read_smb(parsers, dialogue, side, data, segment)
        elif parser == KERBEROS:
            read_kerberos(parsers.rows, dialogue, side, data, segment)
        elif parser == LDAP:
            read_ldap(parsers.rows, dialogue, side, data, segment)
        elif parser == RPC and side == CLIENT:
            read_rpc(parsers, dialogue, data, segment)
    parsers.faults[parser] += stream.faults
    stream.faults = 0
    if dialogue.streams[CLIENT].step == DONE and dialogue.streams[SERVER].step == DONE:
        _end_dialogue(parsers, connection, segment)
        connection.parser = NO_PARSER if parser == HTTP else parser  # a tunnel may hold anything


@inner
def _take_payload(parsers: Parsers, connection: Connection, data: Bytes, segment: Segment) -> None:
    is_tcp, reached = segment.protocol == TCP, connection.turns.reached[segment.direction]
    starts_turn = not is_tcp or note_turn(connection.turns, segment)
    is_open = connection.parser == NO_PARSER and segment.position < FIRST_BYTES
    if is_open and is_tcp and not connection.has_program:
        _look_for_file(parsers, connection, data, segment)
    if (starts_turn or is_open) and connection.parser not in (TLS, FILE):
        _choose_parser(parsers, connection, data, segment)
    if connection.dialogue == NO_DIALOGUE or connection.parser == FILE:
        return
    dialogue = parsers.dialogues.items[connection.dialogue]
    if connection.parser != COMMANDS:
        _parse(parsers, connection, data, segment)
    elif starts_turn and segment.position >= reached:
        side = segment.direction ^ dialogue.client_direction
        read_command(parsers, dialogue, side, data, segment)


@inner
def _take_record(parsers: Parsers, connection: Connection, record: Segment) -> None:
    """A handshake that is not over by the first record never will be."""
    draft, turns = parsers.draft, connection.turns
    if record.purpose == LAST_RECORD or connection.parser == TLS:
        _end_dialogue(parsers, connection, record)
    elif connection.parser == HTTP and connection.dialogue != NO_DIALOGUE:
        end_long_wait(parsers, parsers.dialogues.items[connection.dialogue], record)
    is_odd = record.application <= UNRECOGNISED or record.application in (STRATUM, SHELL)
    if turns.count >= (1 if is_odd and connection.parser == NO_PARSER else MANY_TURNS):
        emit_exchange(parsers.rows, draft, turns, parsers.spare_turns, record)
    if connection.has_name:
        begin(draft, SERVER_NAME, record, True)
        set_text(draft, 0, parsers.names[record.slot])
        emit(parsers.rows, draft, record)
    if record.purpose == LAST_RECORD:
        clear(connection)


@kernel
def parse_segments(link: Array, segments: Array, frames: Bytes, reassembled: Bytes) -> int:
    """Returns how many it took, which is fewer than all if the rows must be taken away first."""
    parsers = link[0]
    for number in range(len(segments)):
        if not has_room(parsers.rows):
            return number
        parsers.rows.count_before_segment = parsers.rows.count
        segment = segments[number]
        coming = segments[min(number + _SEGMENTS_AHEAD, len(segments) - 1)]
        prefetch(parsers.connections, coming.slot)
        prefetch(frames, coming.at)
        prefetch(frames, coming.at + CACHE_LINE)
        connection = parsers.connections[segment.slot]
        data = reassembled if segment.is_reassembled else frames
        if segment.purpose != PAYLOAD:
            _take_record(parsers, connection, segment)
        elif segment.protocol not in (TCP, UDP):
            read_ping(parsers.rows, parsers.draft, data, segment)
        elif segment.protocol == UDP and segment.dst.port in NAMING_PORTS:
            read_announcement(parsers, data, segment)
        else:
            _take_payload(parsers, connection, data, segment)
    return len(segments)
