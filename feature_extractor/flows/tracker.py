"""The second stage: each shard follows the connections of its own packets."""

from flowgauge.feature_extractor.base.compiled import Array, Bytes, inner, kernel
from flowgauge.feature_extractor.base.prefetch import prefetch
from flowgauge.feature_extractor.decode.packet import Packet
from flowgauge.feature_extractor.flows.arrival import add_packet, flow_for, open_flow
from flowgauge.feature_extractor.flows.chunk import CHUNK_PACKETS, Chunk
from flowgauge.feature_extractor.flows.departure import NEVER, forget_departed, pass_time
from flowgauge.feature_extractor.flows.flow import LINGER_NS
from flowgauge.feature_extractor.flows.shard import Shard
from flowgauge.feature_extractor.flows.table import NO_FLOW, bucket_of

_PACKETS_AHEAD = 8


@inner
def _row(chunk: Chunk, shard_number: int, place: int) -> int:
    place = min(place, chunk.shard_counts[shard_number] - 1)
    return chunk.shard_rows[shard_number * CHUNK_PACKETS + place]


@inner
def _look_ahead(shard: Shard, chunk: Chunk, shard_number: int, place: int) -> None:
    """Hash a coming packet, and have its bucket fetched by the time that it is needed."""
    prefetch(chunk.packets, _row(chunk, shard_number, place + 2 * _PACKETS_AHEAD))
    packet = chunk.packets[_row(chunk, shard_number, place + _PACKETS_AHEAD)]
    packet.bucket = bucket_of(shard.table, packet.src, packet.dst, packet.protocol)
    prefetch(shard.table.buckets, packet.bucket)


@inner
def _take(shard: Shard, data: Bytes, packet: Packet, due_ns: int) -> int:
    """Nothing is due before `due_ns`. Returns a time of which that holds afterwards."""
    if due_ns < packet.now_ns:
        due_ns = pass_time(shard, packet.now_ns, NEVER, False)
    slot, direction = flow_for(shard, packet)
    if slot == NO_FLOW:
        if shard.flow_count >= shard.flow_limit:
            pass_time(shard, packet.now_ns, packet.number, False)
        slot, direction = open_flow(shard, packet)
    add_packet(shard, slot, direction, data, packet)
    return min(due_ns, packet.now_ns + LINGER_NS, shard.table.items[slot].deadline_ns)


@inner
def _track_shard(shard: Shard, chunk: Chunk, shard_number: int, data: Bytes) -> None:
    forget_departed(shard)
    count, due_ns = chunk.shard_counts[shard_number], 0
    for place in range(-_PACKETS_AHEAD if count else 0, count):
        _look_ahead(shard, chunk, shard_number, place)
        if place >= 0:
            packet = chunk.packets[_row(chunk, shard_number, place)]
            payloads = chunk.reassembled[:] if packet.is_reassembled else data
            for time in range(packet.times):
                packet.number += time > 0
                due_ns = _take(shard, payloads, packet, due_ns)
    pass_time(shard, chunk.until_ns, NEVER, chunk.is_last)


@kernel
def track(shards: Array, chunks: Array, data: Bytes, first: int, step: int) -> None:
    """Run every `step`th shard. Other threads may run the others meanwhile."""
    for number in range(first, len(shards), step):
        _track_shard(shards[number], chunks[0], number, data)
