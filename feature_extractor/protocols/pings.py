"""Pings that no operating system would send: large ones, and those that carry something."""

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.octets import u8
from flowgauge.feature_extractor.protocols.drafts import ICMP, Draft, Rows, begin, emit
from flowgauge.feature_extractor.protocols.segments import Segment

PAYLOAD_BYTES = 0
_HEADER_BYTES, _TIMESTAMP_BYTES = 8, 16
_LARGEST_USUAL = 128
_MOST_BREAKS = 2  # Windows starts its alphabet again after 23 letters


@inner
def _is_filler(data: Bytes, start: int, end: int) -> bool:
    """Bytes that count up, or repeat in ones or twos."""
    breaks = 0
    for at in range(start + 2, end):
        byte = u8(data, at)
        breaks += byte != (u8(data, at - 1) + 1) & 0xFF and byte != u8(data, at - 2)
    return breaks <= _MOST_BREAKS + (end - start) // 23


@inner
def read_ping(rows: Rows, draft: Draft, data: Bytes, segment: Segment) -> None:
    """Take an echo request. Only what was captured of it is judged."""
    size = segment.wire_end - segment.at - _HEADER_BYTES
    start = segment.at + _HEADER_BYTES + _TIMESTAMP_BYTES
    if size > _LARGEST_USUAL or not _is_filler(data, start, segment.end):
        begin(draft, ICMP, segment, True)
        draft.heading.numbers[PAYLOAD_BYTES] = size
        emit(rows, draft, segment)
