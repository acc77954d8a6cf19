"""Adds a decoded packet to its flow."""

from flowgauge.feature_extractor.base.chains import unlink
from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.services import TCP, UDP, is_icmp
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.content.ordering import drain, offer
from flowgauge.feature_extractor.content.patterns import OPAQUE
from flowgauge.feature_extractor.content.session import begin
from flowgauge.feature_extractor.decode.packet import DECODED, DUPLICATE, Packet, copy_endpoint
from flowgauge.feature_extractor.decode.transport import ACK, RST, URG
from flowgauge.feature_extractor.flows import table, tcp
from flowgauge.feature_extractor.flows.direction import is_reply
from flowgauge.feature_extractor.flows.flow import ORIGINATOR, RESPONDER, Flow
from flowgauge.feature_extractor.flows.sequence import position_of
from flowgauge.feature_extractor.flows.state import Link
from flowgauge.feature_extractor.flows.table import MAX_FLOWS, NO_FLOW
from flowgauge.feature_extractor.flows.timers import move_timer, start_timer, timer_of
from flowgauge.feature_extractor.windows.sliding import SETTLING_TIME

# Zeek's time-outs. None is shorter than the settling time, so a flow settles before it leaves.
LINGER, UDP_IDLE, TCP_IDLE = SETTLING_TIME, 60 * SECOND, 300 * SECOND
GLIMPSE_INTERVAL = 60 * SECOND
DUPLICATE_TIME = SECOND // 5000
_REORDERING_TIME = SECOND // 2


@inner
def _open(link: Link, bucket: int, packet: Packet) -> tuple[int, int]:
    slot, now = table.add(link.table, bucket), link.clock.now
    flow = link.table.items[slot]
    direction = RESPONDER if is_reply(packet) else ORIGINATOR
    copy_endpoint(packet.src, flow.sides[direction].endpoint)
    copy_endpoint(packet.dst, flow.sides[1 - direction].endpoint)
    flow.id, flow.protocol, flow.packet_time = link.next_id, packet.protocol, packet.time
    flow.start, flow.next_glimpse = now, now + GLIMPSE_INTERVAL
    if packet.protocol == TCP:
        begin(flow.session, flow.sides[RESPONDER].endpoint.port)
    link.unsettled[flow.id % MAX_FLOWS] = slot
    link.next_id += 1
    start_timer(link.timers, slot, flow.id, now + LINGER)
    return slot, direction


@inner
def _set_deadline(link: Link, slot: int, deadline: int) -> None:
    link.table.items[slot].deadline = deadline
    if deadline < timer_of(link.timers, slot).time:
        move_timer(link.timers, slot, deadline)


@inner
def _deadline(flow: Flow) -> int:
    if flow.protocol != TCP:
        return flow.last + (UDP_IDLE if flow.protocol == UDP else LINGER)
    if tcp.is_unanswered(flow):
        return flow.start + LINGER
    return flow.last + (LINGER if tcp.has_ended(flow) else TCP_IDLE)


@inner
def _is_duplicate(flow: Flow, direction: int, packet: Packet, now: int) -> bool:
    """A mirror port's second copy. A third counts again: it could as well be a flood."""
    side = flow.sides[direction]
    if side.fingerprint != packet.fingerprint >> 32 or now - flow.last > DUPLICATE_TIME:
        return False
    side.fingerprint = ~side.fingerprint
    return True


@inner
def _add_segment(link: Link, flow: Flow, direction: int, data: Bytes, packet: Packet) -> None:
    position = tcp.follow(flow, direction, packet)
    flow.urgent += packet.tcp_flags & URG != 0
    if flow.session.dialect == OPAQUE or packet.tcp_flags & RST:
        return
    if packet.tcp_flags & ACK and link.clock.now - flow.last > _REORDERING_TIME:
        # What the peer had long ago, and the capture has not, will not come any more.
        received = position_of(flow.sides[1 - direction].sent, packet.ack)
        drain(link.stashes, flow.session, 1 - direction, received)
    offer(link.stashes, flow.session, direction, position, data, packet)


@inner
def add_packet(link: Link, data: Bytes, packet: Packet) -> int:
    """Answers DECODED, or the reason to skip the packet."""
    bucket, now = table.bucket_of(link.table, packet), link.clock.now
    slot, direction = table.find(link.table, bucket, packet)
    if slot != NO_FLOW:
        flow = link.table.items[slot]
        if _is_duplicate(flow, direction, packet, now):
            return DUPLICATE
        reused = packet.protocol == TCP and tcp.starts_anew(flow, direction, packet, now)
        if reused or is_icmp(packet.protocol):
            unlink(link.table, slot)
            _set_deadline(link, slot, min(flow.deadline, now + LINGER))
            slot = NO_FLOW
    if slot == NO_FLOW:
        slot, direction = _open(link, bucket, packet)
    flow = link.table.items[slot]
    side = flow.sides[direction]
    if packet.protocol == TCP:
        _add_segment(link, flow, direction, data, packet)
    else:
        side.sent.total += packet.wire_end - packet.at
    side.packets += packet.frames
    side.fingerprint = packet.fingerprint >> 32
    flow.wrong_fragments += packet.wrong_fragments
    flow.label = max(flow.label, packet.label)
    flow.last, flow.changed = now, True
    link.labelled_frames += packet.frames if packet.label else 0
    _set_deadline(link, slot, _deadline(flow))
    return DECODED
