"""The second stage: each shard follows the connections of its own packets."""

from flowgauge.feature_extractor.base.compiled import Array, Bytes, hot, inner, kernel
from flowgauge.feature_extractor.base.prefetch import prefetch
from flowgauge.feature_extractor.decode.packet import Packet
from flowgauge.feature_extractor.flows.arrival import add_packet, flow_for, open_flow
from flowgauge.feature_extractor.flows.chunk import CHUNK_PACKETS, Chunk
from flowgauge.feature_extractor.flows.departure import forget_departed, pass_time
from flowgauge.feature_extractor.flows.flow import LINGER_NS
from flowgauge.feature_extractor.flows.shard import NEVER, Shard
from flowgauge.feature_extractor.flows.table import NO_FLOW, bucket_of


@hot
def _packet(chunk: Chunk, shard_number: int, place: int) -> Packet:
    return chunk.packets[chunk.shard_rows[shard_number * CHUNK_PACKETS + place]]


@hot
def _find_buckets(shard: Shard, chunk: Chunk, shard_number: int) -> None:
    """All at once, so that each bucket has been fetched by the time that it is needed."""
    for place in range(chunk.shard_counts[shard_number]):
        packet = _packet(chunk, shard_number, place)
        packet.bucket = bucket_of(shard.table, packet.src, packet.dst)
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
def track_shard(shard: Shard, chunk: Chunk, shard_number: int, data: Bytes) -> None:
    """Take the shard's packets, and let its time pass to the end of the chunk."""
    forget_departed(shard)
    _find_buckets(shard, chunk, shard_number)
    due_ns = 0
    for place in range(chunk.shard_counts[shard_number]):
        packet = _packet(chunk, shard_number, place)
        payloads = chunk.reassembled[:] if packet.is_reassembled else data
        for time in range(packet.times):
            packet.number += time > 0
            due_ns = _take(shard, payloads, packet, due_ns)
    pass_time(shard, chunk.until_ns, NEVER, chunk.is_last)


@kernel
def track(shards: Array, chunks: Array, data: Bytes, first: int, step: int) -> None:
    """Run every `step`th shard. Other threads may run the others meanwhile."""
    for number in range(first, len(shards), step):
        track_shard(shards[number], chunks[0], number, data)
