"""The pcapng file format. Python reads the rare blocks, and a kernel the packets."""

import struct
from collections.abc import Iterator

from flowgauge.feature_extractor.base.compiled import I32, I64, Array, Bytes, Struct, inner, kernel
from flowgauge.feature_extractor.base.octets import u8, u32_ordered
from flowgauge.feature_extractor.capture.frames import (
    LONGEST_FRAME,
    SECOND,
    DamagedCaptureError,
    Frame,
)

_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_BYTE_ORDERS = {b"\x1a\x2b\x3c\x4d": ">", b"\x4d\x3c\x2b\x1a": "<"}
_TIME_RESOLUTION, _TIME_OFFSET = 9, 14
_SHORTEST_BLOCK = 12
LONGEST_BLOCK = 16 << 20
MAX_INTERFACES = 4096


class Interface(Struct):
    """What a section says of one of its interfaces."""

    ticks_per_second: I64
    time_offset: I64
    snap_length: I32
    link_type: I32


def is_pcapng(head: bytes) -> bool:
    """By the first bytes of a file."""
    return head[:4] == _SECTION.to_bytes(4)


class PcapngParser:
    """Reads one file, with any number of sections."""

    def __init__(self) -> None:
        self._order = "<"
        self._interfaces = Interface.zeros(MAX_INTERFACES)
        self._described = 0
        self._time = 0  # a simple packet block has none, and takes that of the packet before

    def parse(self, data: Bytes, at: int, index: Array) -> tuple[int, int]:
        """Index some frames from `at` on. Returns how many, and where to go on."""
        interfaces = self._interfaces[: self._described]
        count, after = _index_frames(data, at, index, self._order == ">", interfaces, self._time)
        if count:
            self._time = int(index["time"][count - 1])
        return count, after if after > at else at + self._read_block(data[at:].data)

    def _read_block(self, data: memoryview) -> int:
        """Take a block that the kernel left. Returns its length, or 0 if it is not all there."""
        if len(data) < _SHORTEST_BLOCK:
            return 0
        if is_pcapng(bytes(data[:4])):
            if bytes(data[8:12]) not in _BYTE_ORDERS:
                raise DamagedCaptureError("a section has no byte-order mark")
            self._order, self._described = _BYTE_ORDERS[bytes(data[8:12])], 0
        kind, length = struct.unpack_from(self._order + "II", data)
        if length % 4 or not _SHORTEST_BLOCK <= length <= LONGEST_BLOCK:
            raise DamagedCaptureError(f"a block claims {length:,} bytes")
        if length > len(data):
            return 0
        if kind == _INTERFACE:
            self._describe_interface(data[8 : length - 4])
        elif kind != _SECTION:
            raise DamagedCaptureError("a packet overruns its block or names no known interface")
        return int(length)

    def _describe_interface(self, body: memoryview) -> None:
        if len(body) < 8 or self._described == MAX_INTERFACES:
            raise DamagedCaptureError(f"an interface is cut short, or one of over {MAX_INTERFACES}")
        link_type, snap_length = struct.unpack_from(self._order + "H2xI", body)
        ticks, offset = 10**6, 0
        for code, value in self._options(body[8:]):
            if code == _TIME_RESOLUTION and value:
                ticks = 2 ** (value[0] & 0x7F) if value[0] & 0x80 else 10 ** value[0]
            elif code == _TIME_OFFSET and len(value) == 8:
                (offset,) = struct.unpack(self._order + "q", value)
        if ticks >= 2**63 or abs(offset) >= 2**32:
            raise DamagedCaptureError("an interface has an impossible clock")
        snap_length = min(snap_length or LONGEST_FRAME, LONGEST_FRAME)
        self._interfaces[self._described] = (ticks, offset * SECOND, snap_length, link_type)
        self._described += 1

    def _options(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        while len(data) >= 4:
            code, length = struct.unpack_from(self._order + "HH", data)
            yield code, data[4 : 4 + length]
            data = data[4 + (length + 3) // 4 * 4 :]


@inner
def _nanoseconds(ticks: int, interface: Interface) -> int:
    seconds, rest = divmod(ticks, interface.ticks_per_second)
    fraction = int(rest * (SECOND / interface.ticks_per_second))
    return (seconds & 0xFFFFFFFF) * SECOND + fraction + interface.time_offset


@inner
def _read_packet(block: Bytes, big_endian: bool, interfaces: Array, frame: Frame) -> bool:
    """Fill in a frame, whose start is within its block. False if the block is unsound."""
    kind = u32_ordered(block, 0, big_endian)
    frame.start = 12 if kind == _SIMPLE_PACKET else 28
    if len(block) < frame.start + 4:
        return False
    number = u32_ordered(block, 8, big_endian) if kind == _PACKET else 0
    if kind == _OLD_PACKET:
        number = u8(block, 9 if big_endian else 8)
    if number >= len(interfaces):
        return False
    interface = interfaces[number]
    frame.link_type = interface.link_type
    frame.wire_length = min(u32_ordered(block, frame.start - 4, big_endian), LONGEST_FRAME)
    if kind == _SIMPLE_PACKET:
        frame.captured = min(frame.wire_length, interface.snap_length)
    else:
        ticks = u32_ordered(block, 12, big_endian) << 32 | u32_ordered(block, 16, big_endian)
        frame.time = _nanoseconds(ticks, interface)
        frame.captured = min(u32_ordered(block, 20, big_endian), LONGEST_BLOCK)
    return frame.start + frame.captured + 4 <= len(block)


@kernel
def _index_frames(
    data: Bytes, at: int, index: Array, big_endian: bool, interfaces: Array, time: int
) -> tuple[int, int]:
    """Stops at a section, an interface, or a block that is unsound or not all there."""
    count = 0
    while count < len(index) and at + _SHORTEST_BLOCK <= len(data):
        kind, length = u32_ordered(data, at, big_endian), u32_ordered(data, at + 4, big_endian)
        whole = length % 4 == 0 and _SHORTEST_BLOCK <= length <= len(data) - at
        if kind in (_SECTION, _INTERFACE) or not whole:
            break
        if kind in (_PACKET, _SIMPLE_PACKET, _OLD_PACKET):
            frame = index[count]
            frame.time = time
            if not _read_packet(data[at : at + length], big_endian, interfaces, frame):
                break
            frame.start += at
            time = frame.time
            count += 1
        at += length
    return count, at
