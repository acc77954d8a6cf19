"""TCP's states, named as Zeek names them."""

from flowgauge.feature_extractor.base import services as flag
from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.decode.packet import Packet
from flowgauge.feature_extractor.decode.transport import ACK, FIN, RST, SYN
from flowgauge.feature_extractor.flows.flow import ORIGINATOR, RESPONDER, Flow, Side
from flowgauge.feature_extractor.flows.sequence import (
    acknowledge,
    add_segment,
    position_of,
    start_at,
)

SILENT, MID_STREAM, SYN_SENT, ESTABLISHED, CLOSED, RESET = range(6)
_QUICKEST_RETRY = SECOND // 100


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
def follow(flow: Flow, direction: int, packet: Packet) -> int:
    """Apply a segment, and return the position of its payload in the stream."""
    side, peer, flags = flow.sides[direction], flow.sides[1 - direction], packet.tcp_flags
    length = 0 if flags & RST else packet.wire_end - packet.at  # a reset's text is no data
    first_byte = packet.seq + 1 if flags & SYN else packet.seq
    if flags & SYN and side.sent.total == 0:
        start_at(side.sent, first_byte, True)
    position = add_segment(side.sent, first_byte, length) if length or flags & FIN else 0
    if flags & ACK:
        acknowledge(peer.sent, packet.ack)
    _advance_state(side, peer, direction, flags, length)
    return position


@inner
def is_unanswered(flow: Flow) -> bool:
    originator, responder = flow.sides[ORIGINATOR], flow.sides[RESPONDER]
    return originator.tcp_state == SYN_SENT and responder.tcp_state == SILENT


@inner
def has_ended(flow: Flow) -> bool:
    """Reset, or closed by every side that was heard."""
    a, b = flow.sides[ORIGINATOR].tcp_state, flow.sides[RESPONDER].tcp_state
    return max(a, b) == RESET or (max(a, b) == CLOSED and min(a, b) in (CLOSED, SILENT))


@inner
def starts_anew(flow: Flow, direction: int, packet: Packet, now: int) -> bool:
    """Whether this segment opens another connection on the same ports."""
    side, peer = flow.sides[direction], flow.sides[1 - direction]
    if packet.tcp_flags & (SYN | RST) != SYN:
        return False
    if packet.tcp_flags & ACK and peer.tcp_state != SILENT:
        return False  # a repeated answer, whatever its sequence number
    if has_ended(flow) and now - flow.start > _QUICKEST_RETRY:
        return True
    position = position_of(side.sent, packet.seq + 1)
    if side.sent.from_syn:
        return position != 0
    overtaken = now - flow.start <= _QUICKEST_RETRY or (side.sent.known and position == 0)
    return side.tcp_state != SILENT and not overtaken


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
    originator, responder = flow.sides[ORIGINATOR], flow.sides[RESPONDER]
    a, b = originator.tcp_state, responder.tcp_state
    if max(a, b) == RESET:
        return _state_after_reset(originator, responder)
    if a == CLOSED:
        return flag.SF if b == CLOSED else flag.SH if b <= MID_STREAM else flag.S2
    if b == CLOSED:
        return flag.SHR if a <= MID_STREAM else flag.S3
    if is_unanswered(flow):
        return flag.S0
    return flag.S1 if a == ESTABLISHED and b == ESTABLISHED else flag.OTH
