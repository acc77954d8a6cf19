"""Hands a packet's payload to the readers of content, protocol and server name."""

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.content.applications import UNKNOWN, UNRECOGNISED, recognise
from flowgauge.feature_extractor.content.ordering import drain, offer
from flowgauge.feature_extractor.content.patterns import HTTP, OPAQUE
from flowgauge.feature_extractor.content.server_names import FOUND, begin_name, read_name
from flowgauge.feature_extractor.decode.packet import Packet
from flowgauge.feature_extractor.decode.transport import ACK
from flowgauge.feature_extractor.flows.flow import MAX_SKEW_NS, ORIGINATOR, Flow
from flowgauge.feature_extractor.flows.sequence import position_of
from flowgauge.feature_extractor.flows.shard import Shard

_REORDERING_NS = SECOND // 2


@inner
def note_application(flow: Flow, is_start: bool, data: Bytes, packet: Packet) -> None:
    """From a side's first payload. Only the start of a stream can be called unrecognised."""
    if flow.application <= UNRECOGNISED:
        application = recognise(data, packet)
        is_unsure = application == UNRECOGNISED and not is_start
        flow.application = max(flow.application, UNKNOWN if is_unsure else application)


@inner
def _answered_bytes(flow: Flow, direction: int, now_ns: int) -> int:
    """How much of the other direction to read first. Without signs of skew it has come."""
    is_ahead = not flow.sides[1 - direction].packets and now_ns - flow.start_ns < MAX_SKEW_NS
    must_wait = (is_ahead or flow.skew_ns != 0) and flow.session.dialect != HTTP
    return flow.sides[direction].acked if must_wait else 0


@inner
def _read_session(
    shard: Shard, flow: Flow, direction: int, position: int, data: Bytes, packet: Packet
) -> None:
    quiet_ns = packet.now_ns - flow.last_ns - abs(flow.skew_ns)
    if packet.tcp_flags & ACK and quiet_ns > _REORDERING_NS:
        # What the peer had long ago, and the capture has not, will not come any more.
        received = position_of(flow.sides[1 - direction].sent, packet.ack)
        drain(shard.stashes, flow.session, 1 - direction, received)
    answers = _answered_bytes(flow, direction, packet.now_ns)
    offer(shard.stashes, flow.session, direction, position, answers, data, packet)


@inner
def read_segment(
    shard: Shard, slot: int, direction: int, position: int, data: Bytes, packet: Packet
) -> None:
    """Take a TCP segment whose payload starts at this position of its stream."""
    flow = shard.table.items[slot]
    if flow.session.dialect != OPAQUE:
        _read_session(shard, flow, direction, position, data, packet)
    if packet.at >= packet.end or packet.is_retransmission:
        return
    if position == 0:
        note_application(flow, flow.sides[direction].sent.from_syn, data, packet)
    if direction == ORIGINATOR and shard.reads_names:
        if position == 0 and flow.name_reader.position == 0:
            begin_name(flow.name_reader, flow.application, shard.names[slot])
        if flow.name_reader.step > FOUND:
            read_name(flow.name_reader, shard.names[slot], position, data, packet)
