"""TCP's states, named as Zeek names them."""

from flowgauge.feature_extractor.base import services as flag
from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.feature_extractor.base.records import BOTH_SEEN, ORIGINATOR_UNSEEN, RESPONDER_UNSEEN
from flowgauge.feature_extractor.base.services import TCP
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.decode.packet import Packet
from flowgauge.feature_extractor.decode.transport import ACK, FIN, RST, SYN
from flowgauge.feature_extractor.flows.flow import MAX_SKEW_NS, ORIGINATOR, RESPONDER, Flow, Side
from flowgauge.feature_extractor.flows.sequence import (
    LARGEST_WINDOW,
    acknowledge,
    add_segment,
    distance,
    position_of,
    start_at,
)

SILENT, MID_STREAM, SYN_SENT, ESTABLISHED, CLOSED, RESET = range(6)
_QUICKEST_RETRY_NS = SECOND // 100
_NEAR = 1 << 16  # bytes of sequence space


@inner
def _state_after_syn(side: Side, peer: Side, direction: int) -> int:
    if side.tcp_state > MID_STREAM:
        return side.tcp_state
    if direction == ORIGINATOR:  # the rest of the handshake may have overtaken the SYN
        return ESTABLISHED if peer.tcp_flags & SYN else SYN_SENT
    if peer.tcp_state in (SYN_SENT, MID_STREAM):
        peer.tcp_state = ESTABLISHED
    return ESTABLISHED


@inner
def _advance_state(side: Side, peer: Side, direction: int, flags: int, length: int) -> None:
    if flags & SYN:
        side.tcp_state = _state_after_syn(side, peer, direction)
    if flags & RST:
        if side.tcp_state != CLOSED or not peer.tcp_flags & FIN:
            side.tcp_state = RESET
    elif flags & FIN:
        side.tcp_state = max(side.tcp_state, CLOSED)
        if peer.tcp_flags & FIN and side.tcp_state == CLOSED:
            peer.tcp_state = CLOSED  # its reset only overtook this end of a normal close
    elif side.tcp_state == SILENT and (length or peer.tcp_state != SYN_SENT):
        side.tcp_state = ESTABLISHED if peer.tcp_state == ESTABLISHED else MID_STREAM
    side.tcp_flags |= flags & (SYN | FIN | RST | ACK)


@inner
def _start_stream(side: Side, first_byte: int) -> None:
    if not side.tcp_flags & SYN:
        start_at(side.sent, first_byte, True)
    elif position_of(side.sent, first_byte) != 0:
        # Of two different SYN-ACKs, only the data will show which one the client took.
        side.sent.known = side.sent.from_syn = False


@inner
def _note_ack(side: Side, packet: Packet) -> None:
    if not side.has_acked:
        side.has_acked, side.first_ack, side.first_ack_ns = True, packet.ack, packet.now_ns
    stride = distance(packet.ack, side.first_ack + side.acked)
    side.acked += stride if 0 < stride < LARGEST_WINDOW else 0
    if not side.is_established and side.sent.from_syn and not packet.tcp_flags & (SYN | RST):
        side.is_established = 0 <= position_of(side.sent, packet.seq) < LARGEST_WINDOW


@inner
def follow(flow: Flow, direction: int, packet: Packet) -> int:
    """Apply a segment, and return the position of its payload in the stream."""
    side, peer, flags = flow.sides[direction], flow.sides[1 - direction], packet.tcp_flags
    length = 0 if flags & RST else packet.wire_end - packet.at  # a reset's text is no data
    first_byte = packet.seq + 1 if flags & SYN else packet.seq
    if flags & SYN and side.sent.total == 0:
        _start_stream(side, first_byte)
    position = add_segment(side.sent, first_byte, length) if length or flags & FIN else 0
    if flags & ACK:
        acknowledge(peer.sent, packet.ack)
        _note_ack(side, packet)
    if side.sent.unseen and peer.has_acked:  # by an acknowledgement that overtook this segment
        acknowledge(side.sent, peer.first_ack + peer.acked)
    _advance_state(side, peer, direction, flags, length)
    return position


@inner
def is_opening(packet: Packet) -> bool:
    """Whether it is a SYN that answers nothing."""
    return packet.protocol == TCP and packet.tcp_flags & (SYN | ACK | RST) == SYN


@inner
def was_answered(flow: Flow, direction: int, packet: Packet) -> bool:
    """Whether this is a SYN whose answer was captured before it."""
    side, peer = flow.sides[direction], flow.sides[1 - direction]
    if side.packets or not peer.has_acked or packet.now_ns - flow.start_ns > MAX_SKEW_NS:
        return False
    acked = distance(peer.first_ack, packet.seq + 1)
    return is_opening(packet) and 0 <= acked <= packet.wire_end - packet.at


@inner
def continues(flow: Flow, direction: int, packet: Packet) -> bool:
    """Whether a segment's numbers follow on from the flow's."""
    if is_opening(packet):
        return was_answered(flow, direction, packet)
    sent, received = flow.sides[direction].sent, flow.sides[1 - direction].sent
    if sent.known:
        return abs(position_of(sent, packet.seq) - sent.high) < _NEAR
    return received.known and abs(position_of(received, packet.ack) - received.high) < _NEAR


@inner
def unseen_side(flow: Flow) -> int:
    """The direction that is not captured, if the other shows that it was answered."""
    originator, responder = flow.sides[ORIGINATOR], flow.sides[RESPONDER]
    if originator.is_established and not responder.packets:
        return RESPONDER_UNSEEN
    return ORIGINATOR_UNSEEN if responder.is_established and not originator.packets else BOTH_SEEN


@inner
def acked_bytes(side: Side) -> int:
    """What its peer must have sent. The peer's FIN is acknowledged as one more byte."""
    return max(side.acked - (side.tcp_state == CLOSED), 0)


@inner
def is_unanswered(flow: Flow) -> bool:
    """A SYN, with neither an answer nor a sign of one."""
    originator, responder = flow.sides[ORIGINATOR], flow.sides[RESPONDER]
    is_waiting = originator.tcp_state == SYN_SENT and not originator.is_established
    return is_waiting and responder.tcp_state == SILENT


@inner
def has_ended(flow: Flow) -> bool:
    """Reset, or closed by every side that was heard."""
    a, b = flow.sides[ORIGINATOR].tcp_state, flow.sides[RESPONDER].tcp_state
    return max(a, b) == RESET or (max(a, b) == CLOSED and min(a, b) in (CLOSED, SILENT))


@inner
def starts_anew(flow: Flow, direction: int, packet: Packet) -> bool:
    """Whether this segment opens another connection on the same ports."""
    side, peer = flow.sides[direction], flow.sides[1 - direction]
    if packet.tcp_flags & (SYN | RST) != SYN or was_answered(flow, direction, packet):
        return False
    if packet.tcp_flags & ACK and peer.tcp_state != SILENT:
        # A repeated answer, whatever its sequence number, unless it answers a SYN yet to come.
        answers_another = peer.sent.from_syn and abs(position_of(peer.sent, packet.ack)) > _NEAR
        return answers_another and has_ended(flow)
    is_quick = packet.now_ns - flow.start_ns <= _QUICKEST_RETRY_NS
    if has_ended(flow) and not is_quick:
        return True
    position = position_of(side.sent, packet.seq + 1)
    if side.sent.from_syn:
        return position != 0
    return side.tcp_state != SILENT and not (is_quick or (side.sent.known and position == 0))


@inner
def _state_after_reset(originator: Side, responder: Side) -> int:
    if responder.tcp_state == RESET:
        no_data = originator.sent.total == 0 and responder.sent.total == 0
        if originator.tcp_state == SYN_SENT or (originator.tcp_state == RESET and no_data):
            return flag.REJ
        return flag.RSTRH if originator.tcp_state <= MID_STREAM else flag.RSTR
    if responder.tcp_state > MID_STREAM:
        return flag.RSTO
    return flag.RSTOS0 if originator.tcp_flags & (SYN | FIN) == SYN else flag.OTH


@inner
def connection_state(flow: Flow) -> int:
    """With one direction missing, the state that the other implies."""
    originator, responder = flow.sides[ORIGINATOR], flow.sides[RESPONDER]
    a, b = originator.tcp_state, responder.tcp_state
    if unseen_side(flow) != BOTH_SEEN:
        if max(a, b) == RESET:
            return flag.RSTO if a == RESET else flag.RSTR
        return flag.SF if max(a, b) == CLOSED else flag.S1
    if max(a, b) == RESET:
        return _state_after_reset(originator, responder)
    if a == CLOSED:
        return flag.SF if b == CLOSED else flag.SH if b <= MID_STREAM else flag.S2
    if b == CLOSED:
        return flag.SHR if a <= MID_STREAM else flag.S3
    if is_unanswered(flow):
        return flag.S0
    return flag.S1 if a == ESTABLISHED and b == ESTABLISHED else flag.OTH
