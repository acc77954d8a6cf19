"""Hands a packet's payload to the reader of content features, and to the protocol parsers."""

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.records import OPEN
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.content.applications import (
    SHELL,
    STRATUM,
    UNKNOWN,
    UNRECOGNISED,
    recognise,
)
from flowgauge.feature_extractor.content.hints import is_mining, is_shell
from flowgauge.feature_extractor.content.ordering import drain, offer
from flowgauge.feature_extractor.content.patterns import HTTP, OPAQUE
from flowgauge.feature_extractor.decode.packet import Packet, copy_endpoint
from flowgauge.feature_extractor.decode.transport import ACK
from flowgauge.feature_extractor.flows.flow import MAX_SKEW_NS, ORIGINATOR, Flow
from flowgauge.feature_extractor.flows.sequence import position_of
from flowgauge.feature_extractor.flows.tracker import Tracker
from flowgauge.feature_extractor.protocols.segments import (
    INTERIM_RECORD,
    LAST_RECORD,
    PAYLOAD,
    Segment,
)

_REORDERING_NS = SECOND // 2
_HINT_DEPTH = 2048  # bytes of the client's stream


@inner
def note_application(flow: Flow, is_start: bool, data: Bytes, packet: Packet) -> None:
    """From a side's first payload. Only the start of a stream can be called unrecognised."""
    if flow.application <= UNRECOGNISED:
        application = recognise(data, packet)
        is_unsure = application == UNRECOGNISED and not is_start
        flow.application = max(flow.application, UNKNOWN if is_unsure else application)


@inner
def _note_hints(flow: Flow, data: Bytes, packet: Packet) -> None:
    if is_mining(data, packet.at, packet.end):
        flow.application = STRATUM
    elif is_shell(data, packet.at, packet.end):
        flow.application = SHELL


@inner
def _answered_bytes(flow: Flow, direction: int, now_ns: int) -> int:
    """How much of the other direction to read first. Without signs of skew it has come."""
    is_ahead = not flow.sides[1 - direction].packets and now_ns - flow.start_ns < MAX_SKEW_NS
    must_wait = (is_ahead or flow.skew_ns != 0) and flow.session.dialect != HTTP
    return flow.sides[direction].acked if must_wait else 0


@inner
def _read_session(
    tracker: Tracker, flow: Flow, direction: int, position: int, data: Bytes, packet: Packet
) -> None:
    quiet_ns = packet.now_ns - flow.last_ns - abs(flow.skew_ns)
    if packet.tcp_flags & ACK and quiet_ns > _REORDERING_NS:
        # What the peer had long ago, and the capture has not, will not come any more.
        received = position_of(flow.sides[1 - direction].sent, packet.ack)
        drain(tracker.stashes, flow.session, 1 - direction, received)
    answers = _answered_bytes(flow, direction, packet.now_ns)
    offer(tracker.stashes, flow.session, direction, position, answers, data, packet)


@inner
def _add_segment(tracker: Tracker, slot: int, direction: int, purpose: int) -> Segment:
    flow, segment = tracker.table.items[slot], tracker.segments[tracker.segment_count]
    tracker.segment_count += 1
    copy_endpoint(flow.sides[direction].endpoint, segment.src)
    copy_endpoint(flow.sides[1 - direction].endpoint, segment.dst)
    segment.slot, segment.direction, segment.purpose = slot, direction, purpose
    segment.protocol, segment.application = flow.protocol, flow.application
    segment.is_from_start = flow.sides[direction].sent.from_syn
    segment.records_before = tracker.record_count
    return segment


@inner
def hand_on(tracker: Tracker, slot: int, direction: int, position: int, packet: Packet) -> None:
    """Leave the payload for the protocol parsers."""
    flow, segment = tracker.table.items[slot], _add_segment(tracker, slot, direction, PAYLOAD)
    side, received = flow.sides[direction], flow.sides[1 - direction].sent
    flow.is_parsed = True
    segment.at, segment.end, segment.wire_end = packet.at, packet.end, packet.wire_end
    segment.now_ns, segment.captured_ns = packet.now_ns, packet.captured_ns
    segment.position, segment.is_reassembled = position, packet.is_reassembled
    is_placed = received.known and packet.tcp_flags & ACK != 0
    segment.acked = position_of(received, packet.ack) if is_placed else side.acked


@inner
def announce_record(tracker: Tracker, slot: int, stage: int, time_ns: int) -> None:
    """Tell the protocol parsers that the flow's record comes next."""
    purpose = INTERIM_RECORD if stage == OPEN else LAST_RECORD
    segment = _add_segment(tracker, slot, ORIGINATOR, purpose)
    segment.now_ns, segment.captured_ns = time_ns, tracker.table.items[slot].captured_ns


@inner
def read_segment(
    tracker: Tracker, slot: int, direction: int, position: int, data: Bytes, packet: Packet
) -> None:
    """Take a TCP segment whose payload starts at this position of its stream."""
    flow = tracker.table.items[slot]
    if flow.session.dialect != OPAQUE:
        _read_session(tracker, flow, direction, position, data, packet)
    if position == 0 and packet.at < packet.end and not packet.is_retransmission:
        note_application(flow, flow.sides[direction].sent.from_syn, data, packet)
    is_early = direction == ORIGINATOR and position < _HINT_DEPTH and packet.at < packet.end
    if is_early and flow.application == UNRECOGNISED:
        _note_hints(flow, data, packet)
    if packet.at < packet.wire_end and tracker.reads_names:
        hand_on(tracker, slot, direction, position, packet)
