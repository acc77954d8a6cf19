"""Finds a packet's flow."""

from typing import Annotated

from flowgauge.feature_extractor.base.chains import END
from flowgauge.feature_extractor.base.compiled import I32, I64, NONE, Struct, hot, inner
from flowgauge.feature_extractor.base.hashing import KEY_WORDS, keyed, scramble
from flowgauge.feature_extractor.base.services import TCP
from flowgauge.feature_extractor.decode.packet import (
    UNKNOWN_NETWORK,
    Endpoint,
    Packet,
    may_be_in,
    same_endpoint,
)
from flowgauge.feature_extractor.flows.chunk import CHUNK_PACKETS
from flowgauge.feature_extractor.flows.copies import MAX_COPIES
from flowgauge.feature_extractor.flows.flow import ORIGINATOR, RESPONDER, Flow
from flowgauge.feature_extractor.flows.tcp import continues, is_opening

MAX_FLOWS = 600_000
# Beyond those, the table holds the flows that have left during the chunk in hand.
SLOTS = MAX_FLOWS + CHUNK_PACKETS * (1 + MAX_COPIES)
BUCKETS = 1 << 20
NO_FLOW = END
_MOST_NETWORKS = 64  # in which the same addresses and ports are told apart

# How well a packet fits a flow that has its addresses and ports.
_NOT, _MAYBE, _BY_SEQUENCE, _BY_PEERS_NETWORK, _BY_NETWORK = range(5)


class FlowTable(Struct):
    """Flows by addresses, ports and protocol."""

    hash_key: Annotated[list[I64], KEY_WORDS]
    used: I64
    free: I64
    buckets: Annotated[list[I32], BUCKETS]
    items: Annotated[list[Flow], SLOTS + 1]


@hot
def _hash(table: FlowTable, end: Endpoint) -> int:
    key = table.hash_key
    return scramble(keyed(key, 0, end.high) + keyed(key, 1, end.low) + keyed(key, 2, end.port))


@hot
def bucket_of(table: FlowTable, a: Endpoint, b: Endpoint) -> int:
    """The same in both directions."""
    return (_hash(table, a) + _hash(table, b)) % BUCKETS


@inner
def _sender(flow: Flow, packet: Packet) -> int:
    a, b = flow.sides[ORIGINATOR].endpoint, flow.sides[RESPONDER].endpoint
    if flow.protocol == packet.protocol:
        if same_endpoint(a, packet.src) and same_endpoint(b, packet.dst):
            return ORIGINATOR
        if same_endpoint(b, packet.src) and same_endpoint(a, packet.dst):
            return RESPONDER
    return NONE


@inner
def _fit(flow: Flow, direction: int, packet: Packet) -> int:
    side, peer = flow.sides[direction], flow.sides[1 - direction]
    if side.network == packet.network:
        return _BY_NETWORK
    is_first = side.network == UNKNOWN_NETWORK
    if is_first and may_be_in(peer.network, packet):
        return _BY_PEERS_NETWORK
    if packet.protocol == TCP and continues(flow, direction, packet):
        return _BY_SEQUENCE
    return _MAYBE if is_first and not is_opening(packet) else _NOT


@inner
def find(table: FlowTable, packet: Packet) -> tuple[int, int]:
    """The slot of the flow that the packet fits best, and which of its sides sent it."""
    slot, found, best, rivals = table.buckets[packet.bucket], (NO_FLOW, ORIGINATOR), _NOT, 0
    while slot != NO_FLOW:
        flow = table.items[slot]
        direction = _sender(flow, packet)
        if direction != NONE:
            fit, rivals = _fit(flow, direction, packet), rivals + 1
            if fit == _BY_NETWORK or (rivals == _MOST_NETWORKS and best == _NOT):
                return slot, direction
            if fit > best:
                found, best = (slot, direction), fit
        slot = flow.next
    return found
