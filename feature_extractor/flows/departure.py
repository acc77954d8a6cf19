"""What time does to flows: they settle into the windows, are glimpsed while open, and leave."""

from flowgauge.feature_extractor.base import schema
from flowgauge.feature_extractor.base.chains import remove
from flowgauge.feature_extractor.base.compiled import Array, Floats, inner
from flowgauge.feature_extractor.base.prefetch import prefetch
from flowgauge.feature_extractor.base.records import CLOSED, OPEN, WHOLE, Key
from flowgauge.feature_extractor.base.services import (
    FTP_DATA,
    SF,
    TCP,
    is_icmp,
    protocol_code,
    service_code,
)
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.content.ordering import drain
from flowgauge.feature_extractor.content.session import DEPTH, LOGGED_IN, write_content
from flowgauge.feature_extractor.decode.packet import same_endpoint
from flowgauge.feature_extractor.decode.transport import ACK, SYN
from flowgauge.feature_extractor.flows.arrival import GLIMPSE_INTERVAL, LINGER
from flowgauge.feature_extractor.flows.flow import ORIGINATOR, RESPONDER, Flow
from flowgauge.feature_extractor.flows.state import Link
from flowgauge.feature_extractor.flows.table import MAX_FLOWS
from flowgauge.feature_extractor.flows.tcp import connection_state
from flowgauge.feature_extractor.flows.timers import drop_first_timer, move_timer
from flowgauge.feature_extractor.windows.outcome import outcome_of
from flowgauge.feature_extractor.windows.sliding import (
    SETTLING_TIME,
    expect,
    observe,
    write_windows,
)


@inner
def _state(flow: Flow) -> int:
    return connection_state(flow) if flow.protocol == TCP else SF


@inner
def _unsettled(link: Link, place: int) -> Flow:
    return link.table.items[link.unsettled[(link.next_to_settle + place) % MAX_FLOWS]]


@inner
def _settle_next(link: Link) -> None:
    flow = _unsettled(link, 0)
    originator, responder = flow.sides[ORIGINATOR], flow.sides[RESPONDER]
    src, dst, protocol = originator.endpoint, responder.endpoint, flow.protocol
    half_open = originator.tcp_flags & (SYN | ACK) == SYN
    sent, answered = originator.sent.total, responder.packets > 0
    outcome = outcome_of(protocol, _state(flow), dst, sent, answered, half_open)
    prefetch(link.table.items, link.unsettled[(link.next_to_settle + 5) % MAX_FLOWS])
    expect(link.windows, _unsettled(link, 2).sides[ORIGINATOR].endpoint)
    observe(link.windows, flow.start, src, dst, protocol, outcome, flow.window_values)
    link.next_to_settle += 1


@inner
def settle(link: Link, started_by: int) -> None:
    """Give their window features to the flows that had started by then, in order of start."""
    while link.next_to_settle < link.next_id and _unsettled(link, 0).start <= started_by:
        _settle_next(link)


@inner
def _write_key(flow: Flow, key: Key, completed: int) -> None:
    src, dst = flow.sides[ORIGINATOR].endpoint, flow.sides[RESPONDER].endpoint
    key.id, key.ip_protocol, key.label = flow.id, flow.protocol, flow.label
    key.ts = flow.packet_time // SECOND + flow.packet_time % SECOND / SECOND
    key.completed = key.ts + (completed - flow.start) / SECOND
    key.src_high, key.src_low, key.src_port = src.high, src.low, src.port
    key.dst_high, key.dst_low, key.dst_port = dst.high, dst.low, dst.port


@inner
def _write_features(flow: Flow, features: Floats, column: int) -> None:
    originator, responder = flow.sides[ORIGINATOR], flow.sides[RESPONDER]
    src, dst = originator.endpoint, responder.endpoint
    service = service_code(flow.protocol, src.port, dst.port)
    has_payload = originator.sent.total + responder.sent.total > 0
    if service == FTP_DATA and has_payload:
        flow.session.counts[LOGGED_IN] = 1
    features[schema.DURATION, column] = (flow.last - flow.start) / SECOND
    features[schema.PROTOCOL, column] = protocol_code(flow.protocol)
    features[schema.SERVICE, column] = service
    features[schema.FLAG, column] = _state(flow)
    features[schema.SRC_BYTES, column] = originator.sent.total
    features[schema.DST_BYTES, column] = responder.sent.total
    features[schema.LAND, column] = same_endpoint(src, dst) and not is_icmp(flow.protocol)
    features[schema.WRONG_FRAGMENT, column] = flow.wrong_fragments
    features[schema.URGENT, column] = flow.urgent
    features[schema.SRC_PACKETS, column] = originator.packets
    features[schema.DST_PACKETS, column] = responder.packets
    write_content(flow.session, has_payload, features, column)
    write_windows(flow.window_values, features, column)


@inner
def _write(link: Link, flow: Flow, stage: int, time: int, keys: Array, features: Floats) -> None:
    for direction in range(2):
        drain(link.stashes, flow.session, direction, DEPTH)
    _write_key(flow, keys[link.written], time)
    _write_features(flow, features, link.written)
    keys[link.written].stage = stage
    link.written += 1


@inner
def _ring(link: Link, crowded: bool, keys: Array, features: Floats) -> None:
    """Act on the first timer, which is due unless the table is crowded."""
    slot, time = link.timers.heap[0].slot, link.timers.heap[0].time
    flow = link.table.items[slot]
    due = flow.deadline if link.ended else min(flow.deadline, flow.next_glimpse)
    if due > time:
        move_timer(link.timers, slot, due)
    elif crowded or time == flow.deadline:
        link.evicted += crowded
        time = link.clock.now if crowded else time
        _write(link, flow, CLOSED if flow.glimpsed else WHOLE, time, keys, features)
        drop_first_timer(link.timers)
        remove(link.table, slot)
    else:
        if flow.changed and flow.deadline > time + LINGER:
            _write(link, flow, OPEN, time, keys, features)
            flow.glimpsed, flow.changed = True, False
        flow.next_glimpse += GLIMPSE_INTERVAL


@inner
def depart(link: Link, keys: Array, features: Floats) -> bool:
    """Write out all that is due. False if the batch is full first."""
    now = link.clock.now
    settle(link, now - SETTLING_TIME - 1)
    while link.timers.count:
        first = link.timers.heap[0]
        crowded = first.time >= now
        if crowded and link.timers.count < link.flow_limit:
            break
        if link.written == len(keys):
            return False
        if crowded:
            settle(link, link.table.items[first.slot].start)
        _ring(link, crowded, keys, features)
    return True
