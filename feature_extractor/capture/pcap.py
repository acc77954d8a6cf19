"""The pcap file format."""

import struct

from flowgauge.feature_extractor.base.compiled import CACHE_LINE, Array, Bytes, kernel
from flowgauge.feature_extractor.base.octets import u32_ordered
from flowgauge.feature_extractor.base.prefetch import prefetch
from flowgauge.feature_extractor.capture.frames import LONGEST_FRAME, SECOND, DamagedCaptureError

_FILE_HEADER = 24
_LINES_AHEAD = 64  # of the processor's cache
# Nanoseconds in a tick, and the size of a packet's header.
_VARIANTS = {0xA1B2C3D4: (1000, 16), 0xA1B23C4D: (1, 16), 0xA1B2CD34: (1000, 24)}


def is_pcap(head: bytes) -> bool:
    """By the first bytes of a file."""
    return any(int.from_bytes(head[:4], order) in _VARIANTS for order in ("big", "little"))


class PcapParser:
    """Reads one file, from its header on."""

    def __init__(self) -> None:
        self._layout: tuple[bool, int, int, int] | None = None

    def parse(self, data: Bytes, at: int, index: Array) -> tuple[int, int]:
        """Index some frames from `at` on. Returns how many, and where to go on."""
        if self._layout is None:
            return 0, self._read_header(data)
        count, at, damaged = _index_frames(data, at, index, *self._layout)
        if damaged and not count:
            raise DamagedCaptureError(f"a packet claims more than {LONGEST_FRAME:,} bytes")
        return count, at

    def _read_header(self, data: Bytes) -> int:
        if len(data) < _FILE_HEADER:
            return 0
        big_endian = bool(data[0] == 0xA1)
        magic, link = struct.unpack_from(">I16xI" if big_endian else "<I16xI", data.data)
        self._layout = (big_endian, *_VARIANTS[magic], link & 0xFFFF)
        return _FILE_HEADER


@kernel
def _index_frames(
    data: Bytes, at: int, index: Array, big_endian: bool, tick: int, header: int, link_type: int
) -> tuple[int, int, bool]:
    count = 0
    while count < len(index) and at + header <= len(data):
        for line in range(_LINES_AHEAD, _LINES_AHEAD + 4):  # or each header waits for the last
            prefetch(data, at + CACHE_LINE * line)
        captured = u32_ordered(data, at + 8, big_endian)
        if captured > LONGEST_FRAME:
            return count, at, True
        if at + header + captured > len(data):
            break
        frame = index[count]
        frame.time = u32_ordered(data, at, big_endian) * SECOND
        frame.time += u32_ordered(data, at + 4, big_endian) * tick
        frame.start = at + header
        frame.captured = captured
        frame.wire_length = min(u32_ordered(data, at + 12, big_endian), LONGEST_FRAME)
        frame.link_type = link_type
        at += header + captured
        count += 1
    return count, at, False
