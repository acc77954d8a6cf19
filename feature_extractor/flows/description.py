"""Describes a flow: for the windows when it settles, and as a record.

A flow alone cannot always tell an unanswered packet from an uncaptured answer. It then goes by
what the rest of the link showed when it settled.
"""

import numpy as np

from flowgauge.feature_extractor.base import schema
from flowgauge.feature_extractor.base import services as flag
from flowgauge.feature_extractor.base.addresses import is_group_address
from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.feature_extractor.base.records import (
    BOTH_SEEN,
    ORIGINATOR_UNSEEN,
    RESPONDER_UNSEEN,
    Key,
)
from flowgauge.feature_extractor.base.services import (
    FTP_DATA,
    TCP,
    UDP,
    is_icmp,
    protocol_code,
    service_code,
)
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.content.session import LOGGED_IN, write_content
from flowgauge.feature_extractor.decode.packet import copy_endpoint, same_endpoint
from flowgauge.feature_extractor.decode.transport import ACK, RST, SYN
from flowgauge.feature_extractor.flows.flow import ORIGINATOR, RESPONDER, Flow
from flowgauge.feature_extractor.flows.tcp import acked_bytes, connection_state, unseen_side
from flowgauge.feature_extractor.flows.tracker import Departure
from flowgauge.feature_extractor.windows.openings import Opening
from flowgauge.feature_extractor.windows.outcome import outcome_of


@inner
def _state(flow: Flow) -> int:
    return connection_state(flow) if flow.protocol == TCP else flag.SF


@inner
def _if_one_sided(flow: Flow, state: int) -> tuple[int, int]:
    """The unseen side and the state, should the link be known to carry one direction only."""
    originator, responder = flow.sides[ORIGINATOR], flow.sides[RESPONDER]
    dst, has_data = responder.endpoint, originator.sent.total + responder.sent.total > 0
    if not originator.packets:
        if responder.tcp_flags == RST | ACK and not has_data:
            return ORIGINATOR_UNSEEN, flag.REJ
        if responder.tcp_flags == SYN | ACK and state == flag.OTH:
            return ORIGINATOR_UNSEEN, flag.S1
        return ORIGINATOR_UNSEEN, state
    expects_answer = flow.protocol == UDP or (flow.protocol == TCP and has_data)
    if expects_answer and not responder.packets and not is_group_address(dst.high, dst.low):
        return RESPONDER_UNSEEN, state
    return BOTH_SEEN, state


@inner
def sides_seen(flow: Flow) -> int:
    """1 or 2 if the flow shows how many directions are captured, and otherwise 0."""
    if flow.sides[ORIGINATOR].packets and flow.sides[RESPONDER].packets:
        return 2
    return 1 if unseen_side(flow) != BOTH_SEEN else 0


@inner
def describe_opening(flow: Flow, opening: Opening) -> None:
    """Fill in what the windows need: the two ends, and how the connection began."""
    originator, responder = flow.sides[ORIGINATOR], flow.sides[RESPONDER]
    copy_endpoint(originator.endpoint, opening.src)
    copy_endpoint(responder.endpoint, opening.dst)
    state, sent = _state(flow), originator.sent.total
    answered = responder.packets > 0 or unseen_side(flow) != BOTH_SEEN
    half_open = originator.tcp_flags & (SYN | ACK) == SYN
    if flow.link_is_one_sided:
        unseen, other_state = _if_one_sided(flow, state)
        answered, half_open = answered or unseen != BOTH_SEEN, half_open or other_state != state
        state = other_state
    opening.protocol = flow.protocol
    opening.outcome = outcome_of(flow.protocol, state, opening.dst, sent, answered, half_open)


@inner
def _write_key(flow: Flow, key: Key, completed_ns: int) -> None:
    originator, responder = flow.sides[ORIGINATOR], flow.sides[RESPONDER]
    src, dst = originator.endpoint, responder.endpoint
    key.ip_protocol, key.label, key.application = flow.protocol, flow.label, flow.application
    key.id = flow.id
    key.ts = flow.captured_ns // SECOND + flow.captured_ns % SECOND / SECOND
    key.completed = key.ts + (completed_ns - flow.start_ns) / SECOND
    key.src_high, key.src_low, key.src_port = src.high, src.low, src.port
    key.dst_high, key.dst_low, key.dst_port = dst.high, dst.low, dst.port
    key.src_mac, key.dst_mac, key.unseen = originator.mac, responder.mac, unseen_side(flow)


@inner
def _duration_ns(flow: Flow) -> int:
    originator, responder = flow.sides[ORIGINATOR], flow.sides[RESPONDER]
    return max(originator.last_ns, responder.last_ns + flow.skew_ns) - flow.start_ns


@inner
def _judge_as_one_sided(departure: Departure, unseen: int, state: int) -> None:
    side = RESPONDER if unseen == RESPONDER_UNSEEN else ORIGINATOR
    departure.key.unseen, departure.packets[side] = unseen, np.nan
    departure.values[schema.FLAG] = state
    if state not in (flag.REJ, flag.S1):  # those never got as far as data
        departure.values[schema.SRC_BYTES + side] = np.nan


@inner
def describe_record(flow: Flow, completed_ns: int, departure: Departure) -> None:
    """Fill in the key and the flow's own features, as they stand."""
    _write_key(flow, departure.key, completed_ns)
    originator, responder = flow.sides[ORIGINATOR], flow.sides[RESPONDER]
    src, dst = originator.endpoint, responder.endpoint
    values, unseen, state = departure.values, departure.key.unseen, _state(flow)
    src_bytes = acked_bytes(responder) if unseen == ORIGINATOR_UNSEEN else originator.sent.total
    dst_bytes = acked_bytes(originator) if unseen == RESPONDER_UNSEEN else responder.sent.total
    service = service_code(flow.protocol, src.port, dst.port)
    if service == FTP_DATA and src_bytes + dst_bytes:
        flow.session.counts[LOGGED_IN] = 1
    values[schema.DURATION] = _duration_ns(flow) / SECOND
    values[schema.PROTOCOL], values[schema.SERVICE] = protocol_code(flow.protocol), service
    values[schema.FLAG] = state
    values[schema.SRC_BYTES], values[schema.DST_BYTES] = src_bytes, dst_bytes
    values[schema.LAND] = same_endpoint(src, dst) and not is_icmp(flow.protocol)
    values[schema.WRONG_FRAGMENT], values[schema.URGENT] = flow.wrong_fragments, flow.urgent
    write_content(flow.session, unseen, src_bytes, dst_bytes, values)
    departure.packets[ORIGINATOR] = np.nan if unseen == ORIGINATOR_UNSEEN else originator.packets
    departure.packets[RESPONDER] = np.nan if unseen == RESPONDER_UNSEEN else responder.packets
    if flow.link_is_one_sided and unseen == BOTH_SEEN:
        unseen, state = _if_one_sided(flow, state)
        if unseen != BOTH_SEEN:
            _judge_as_one_sided(departure, unseen, state)
