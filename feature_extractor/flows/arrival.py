"""Adds a decoded packet to its flow."""

from flowgauge.feature_extractor.base.chains import allocate, link, unlink
from flowgauge.feature_extractor.base.compiled import NONE, Bytes, inlined, inner
from flowgauge.feature_extractor.base.prefetch import prefetch
from flowgauge.feature_extractor.base.services import TCP, UDP, is_icmp
from flowgauge.feature_extractor.base.structs import clear, copy
from flowgauge.feature_extractor.content.session import begin
from flowgauge.feature_extractor.decode.packet import (
    UNKNOWN_NETWORK,
    Packet,
    copy_endpoint,
    is_group_mac,
)
from flowgauge.feature_extractor.decode.transport import RST, SYN, URG
from flowgauge.feature_extractor.flows import tcp
from flowgauge.feature_extractor.flows.direction import is_reply
from flowgauge.feature_extractor.flows.flow import (
    INTERIM_INTERVAL_NS,
    LINGER_NS,
    MAX_SKEW_NS,
    ORIGINATOR,
    RESPONDER,
    TCP_IDLE_NS,
    UDP_IDLE_NS,
    Flow,
)
from flowgauge.feature_extractor.flows.payload import hand_on, note_application, read_segment
from flowgauge.feature_extractor.flows.table import NO_FLOW, find
from flowgauge.feature_extractor.flows.timers import move_timer, timer_of
from flowgauge.feature_extractor.flows.tracker import VACANT, Tracker, enqueue
from flowgauge.feature_extractor.protocols.segments import is_worth_parsing


@inner
def _start(tracker: Tracker, slot: int, packet: Packet) -> None:
    """Let the flow begin with this packet."""
    flow = tracker.table.items[slot]
    flow.number, flow.captured_ns, flow.start_ns = packet.number, packet.captured_ns, packet.now_ns
    flow.next_interim_ns = packet.now_ns + INTERIM_INTERVAL_NS
    enqueue(tracker, slot)
    if is_icmp(packet.protocol):  # each message is a connection, so nothing needs to find it
        flow.bucket = NONE
    else:
        link(tracker.table, slot, packet.bucket)


@inner
def open_flow(tracker: Tracker, packet: Packet) -> tuple[int, int]:
    """The slot of a new flow for the packet, and which of its sides sent it."""
    slot, direction = allocate(tracker.table), RESPONDER if is_reply(packet) else ORIGINATOR
    flow = tracker.table.items[slot]
    prefetch(tracker.table.items, tracker.table.free or tracker.table.used + 1)  # the next new flow
    clear(flow)
    copy_endpoint(packet.src, flow.sides[direction].endpoint)
    copy_endpoint(packet.dst, flow.sides[1 - direction].endpoint)
    flow.sides[1 - direction].mac = 0 if is_group_mac(packet.dst_mac) else packet.dst_mac
    flow.protocol = packet.protocol
    if packet.protocol == TCP:
        begin(flow.session, flow.sides[RESPONDER].endpoint.port)
    tracker.flow_count += 1
    _start(tracker, slot, packet)
    return slot, direction


@inner
def _swap_sides(tracker: Tracker, flow: Flow) -> None:
    spare = tracker.table.items[NO_FLOW].sides[0]
    copy(flow.sides[ORIGINATOR], spare)
    copy(flow.sides[RESPONDER], flow.sides[ORIGINATOR])
    copy(spare, flow.sides[RESPONDER])
    begin(flow.session, flow.sides[RESPONDER].endpoint.port)


@inner
def _correct_skew(tracker: Tracker, slot: int, direction: int, packet: Packet) -> int:
    """At the first packet of the second side. No answer can have come before its question.

    Returns the packet's direction, which a refusal that came first may have got wrong.
    """
    flow = tracker.table.items[slot]
    originator, age_ns = flow.sides[ORIGINATOR], packet.now_ns - flow.start_ns
    if flow.is_settled:
        return direction
    if packet.protocol == TCP:
        is_question = tcp.was_answered(flow, direction, packet)
        if is_question and direction == RESPONDER and not originator.sent.total:
            _swap_sides(tracker, flow)
            direction = ORIGINATOR
        if packet.tcp_flags & SYN and direction == RESPONDER and originator.is_established:
            flow.skew_ns = max(originator.first_ack_ns - packet.now_ns, -MAX_SKEW_NS)
    else:
        is_question = age_ns <= MAX_SKEW_NS
    if is_question and direction == ORIGINATOR:
        flow.skew_ns = age_ns
        tracker.queue[tracker.queued_at[slot]] = VACANT
        unlink(tracker.table, slot)
        _start(tracker, slot, packet)
    return direction


@inner
def _set_deadline(tracker: Tracker, slot: int, deadline_ns: int) -> None:
    flow = tracker.table.items[slot]
    is_sooner, flow.deadline_ns = deadline_ns < flow.deadline_ns, deadline_ns
    if is_sooner and flow.is_settled and deadline_ns < timer_of(tracker.timers, slot).time_ns:
        move_timer(tracker.timers, slot, deadline_ns)


@inner
def _deadline_ns(flow: Flow) -> int:
    if flow.protocol != TCP:
        return flow.last_ns + (UDP_IDLE_NS if flow.protocol == UDP else LINGER_NS)
    if tcp.is_unanswered(flow):
        return max(flow.start_ns + LINGER_NS, flow.last_ns)
    return flow.last_ns + (LINGER_NS if tcp.has_ended(flow) else TCP_IDLE_NS)


@inner
def flow_for(tracker: Tracker, packet: Packet) -> tuple[int, int]:
    """The slot of the packet's flow, or NO_FLOW if it opens one, and the side that sent it."""
    slot, direction = find(tracker.table, packet)
    if slot == NO_FLOW:
        return slot, direction
    flow = tracker.table.items[slot]
    if packet.protocol == TCP and tcp.starts_anew(flow, direction, packet):
        unlink(tracker.table, slot)
        _set_deadline(tracker, slot, min(flow.deadline_ns, packet.now_ns + LINGER_NS))
        return NO_FLOW, direction
    if not flow.sides[direction].packets:
        direction = _correct_skew(tracker, slot, direction, packet)
    return slot, direction


@inlined
def add_packet(tracker: Tracker, slot: int, direction: int, data: Bytes, packet: Packet) -> None:
    """Count the packet in its flow, read its payload, and set the flow's deadline anew."""
    flow = tracker.table.items[slot]
    side, length = flow.sides[direction], packet.wire_end - packet.at
    before = side.sent.total
    if packet.protocol == TCP:
        position = tcp.follow(flow, direction, packet)
        packet.is_retransmission = length > 0 and side.sent.total == before
        flow.urgent += packet.tcp_flags & URG != 0
        if not packet.tcp_flags & RST:
            read_segment(tracker, slot, direction, position, data, packet)
    else:
        side.sent.total += length
        if length and not before and packet.protocol == UDP:
            note_application(flow, True, data, packet)
        if tracker.reads_names and is_worth_parsing(data, packet):
            hand_on(tracker, slot, direction, before, packet)
    if side.network == UNKNOWN_NETWORK:
        side.network, side.mac = packet.network, packet.src_mac
    side.packets += packet.frames
    flow.wrong_fragments += packet.wrong_fragments
    flow.label = max(flow.label, packet.label)
    flow.last_ns = side.last_ns = packet.now_ns
    flow.has_changed = True
    _set_deadline(tracker, slot, _deadline_ns(flow))
