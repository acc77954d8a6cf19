"""Finds a packet's flow."""

from typing import Annotated

from flowgauge.feature_extractor.base.chains import END, allocate, link
from flowgauge.feature_extractor.base.compiled import I32, I64, Struct, inner
from flowgauge.feature_extractor.base.hashing import KEY_WORDS, keyed, scramble
from flowgauge.feature_extractor.decode.packet import Packet, same_endpoint
from flowgauge.feature_extractor.flows.flow import ORIGINATOR, RESPONDER, Flow

MAX_FLOWS = 600_000
BUCKETS = 1 << 20
NO_FLOW = END


class FlowTable(Struct):
    hash_key: Annotated[list[I64], KEY_WORDS]
    used: I64
    free: I64
    buckets: Annotated[list[I32], BUCKETS]
    items: Annotated[list[Flow], MAX_FLOWS + 1]


@inner
def bucket_of(table: FlowTable, packet: Packet) -> int:
    """The same in both directions."""
    a, b, key = packet.src, packet.dst, table.hash_key
    if (a.low, a.port, a.high) > (b.low, b.port, b.high):
        a, b = b, a
    value = keyed(key, 0, a.high) + keyed(key, 1, a.low) + keyed(key, 2, b.high)
    value += keyed(key, 3, b.low) + keyed(key, 4, packet.protocol << 32 | a.port << 16 | b.port)
    return scramble(value) % BUCKETS


@inner
def find(table: FlowTable, bucket: int, packet: Packet) -> tuple[int, int]:
    """The slot of the packet's flow, and which of its sides sent it."""
    slot = table.buckets[bucket]
    while slot != NO_FLOW:
        flow = table.items[slot]
        a, b = flow.sides[ORIGINATOR].endpoint, flow.sides[RESPONDER].endpoint
        if flow.protocol == packet.protocol:
            if same_endpoint(a, packet.src) and same_endpoint(b, packet.dst):
                return slot, ORIGINATOR
            if same_endpoint(b, packet.src) and same_endpoint(a, packet.dst):
                return slot, RESPONDER
        slot = flow.next
    return NO_FLOW, ORIGINATOR


@inner
def add(table: FlowTable, bucket: int) -> int:
    """The slot of a new, zeroed flow."""
    slot = allocate(table)
    table.items[slot] = table.items[NO_FLOW]
    link(table, slot, bucket)
    return slot
