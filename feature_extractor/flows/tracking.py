"""The second stage: each packet is added to its flow, and time passes for all flows."""

from flowgauge.feature_extractor.base.compiled import Bytes, hot, inner
from flowgauge.feature_extractor.base.prefetch import prefetch
from flowgauge.feature_extractor.decode.packet import Packet
from flowgauge.feature_extractor.flows.arrival import add_packet, flow_for, open_flow
from flowgauge.feature_extractor.flows.chunk import Chunk
from flowgauge.feature_extractor.flows.departure import forget_departed, pass_time
from flowgauge.feature_extractor.flows.flow import LINGER_NS
from flowgauge.feature_extractor.flows.table import NO_FLOW, bucket_of
from flowgauge.feature_extractor.flows.tracker import NEVER, Tracker


@hot
def _find_buckets(tracker: Tracker, chunk: Chunk) -> None:
    """All at once, so that each bucket has been fetched by the time that it is needed."""
    for row in range(chunk.count):
        packet = chunk.packets[row]
        packet.bucket = bucket_of(tracker.table, packet.src, packet.dst)
        prefetch(tracker.table.buckets, packet.bucket)


@inner
def _take(tracker: Tracker, data: Bytes, packet: Packet, due_ns: int) -> int:
    """Nothing is due before `due_ns`. Returns a time of which that holds afterwards."""
    if due_ns < packet.now_ns:
        due_ns = pass_time(tracker, packet.now_ns, NEVER, False)
    slot, direction = flow_for(tracker, packet)
    if slot == NO_FLOW:
        if tracker.flow_count >= tracker.flow_limit:
            pass_time(tracker, packet.now_ns, packet.number, False)
        slot, direction = open_flow(tracker, packet)
    add_packet(tracker, slot, direction, data, packet)
    return min(due_ns, packet.now_ns + LINGER_NS, tracker.table.items[slot].deadline_ns)


@inner
def track(tracker: Tracker, chunk: Chunk, data: Bytes) -> None:
    """Take the chunk's packets, and let time pass to its end."""
    forget_departed(tracker)
    _find_buckets(tracker, chunk)
    due_ns = 0
    for row in range(chunk.count):
        packet = chunk.packets[row]
        payloads = chunk.reassembled[:] if packet.is_reassembled else data
        for time in range(packet.times):
            packet.number += time > 0
            due_ns = _take(tracker, payloads, packet, due_ns)
    pass_time(tracker, chunk.until_ns, NEVER, chunk.is_last)
