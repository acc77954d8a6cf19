"""Decoded packets, dealt out to the shards."""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I32, I64, Bytes, Flag, Struct, inner
from flowgauge.feature_extractor.decode.packet import Endpoint, Packet
from flowgauge.feature_extractor.flows.fragments import DATAGRAM_BYTES

# Fixed, and not the number of cores, so that no output depends on the machine.
SHARDS = 4
CHUNK_PACKETS = 8192  # enough to be worth handing to threads
CACHED_PACKETS = 512  # few enough to stay in the processor's cache from one stage to the next
REASSEMBLED_BYTES = 1 << 20


class Chunk(Struct):
    """Payloads stay in the frames' buffer, but for those that came in fragments."""

    is_for_threads: Flag
    awaits_assembly: Flag
    count: I64
    until_ns: I64  # stream time at its end
    is_last: Flag
    packets: Annotated[list[Packet], CHUNK_PACKETS]
    shard_counts: Annotated[list[I64], SHARDS]
    shard_rows: Annotated[list[I32], SHARDS * CHUNK_PACKETS]
    dns_count: I64
    dns_rows: Annotated[list[I32], CHUNK_PACKETS]
    reassembled_bytes: I64
    reassembled: Annotated[Bytes, REASSEMBLED_BYTES + DATAGRAM_BYTES]


@inner
def shard_of(a: Endpoint, b: Endpoint) -> int:
    """The same in both directions, and in every run."""
    total = a.high + a.low + b.high + b.low + (a.port + b.port << 48)
    return (total * 0x2545F4914F6CDD1D >> 56) % SHARDS
