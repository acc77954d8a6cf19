"""Linux's packet ring, version 3: blocks of frames in memory that is shared with the kernel.

The layouts are those of `linux/if_packet.h`.
"""

import mmap
import socket
import struct

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array, Bytes, inner, kernel
from flowgauge.feature_extractor.capture.frames import SECOND, Frame, Frames

SOL_PACKET = 263
_RX_RING, _VERSION, _RESERVE, _TPACKET_V3 = 5, 10, 12, 2
BLOCK_BYTES, BLOCKS = 1 << 18, 256
_BLOCK_TIMEOUT_MS = 20  # after which a block is handed over, however empty
_MOST_BLOCKS_AT_ONCE = 16

# In 32-bit words: of a block's header, and of a frame's.
_STATUS, _FRAME_COUNT, _FIRST_FRAME, _BLOCK_LENGTH = range(2, 6)
_NEXT_FRAME, _SECONDS, _NANOSECONDS, _CAPTURED, _LENGTH, _FRAME_STATUS = range(6)
_TAG = 8
# In 16-bit words, of a frame's header and the link address that follows it.
_LINK_HEADER, _NETWORK_HEADER, _TAG_TYPE, _HARDWARE_TYPE = 12, 13, 18, 28
_FOR_KERNEL, _FOR_USER, _HAS_TAG = 0, 1, 1 << 4
_TAG_BYTES, _MAC_PAIR_BYTES = 4, 12
ARPHRD_ETHER, ARPHRD_LOOPBACK = 1, 772
_ETHERNET, _RAW_IP = 1, 101  # link types


class Ring:
    """Made on a packet socket before it is bound."""

    def __init__(self, packet_socket: socket.socket) -> None:
        packet_socket.setsockopt(SOL_PACKET, _VERSION, _TPACKET_V3)
        packet_socket.setsockopt(SOL_PACKET, _RESERVE, _TAG_BYTES)
        request = struct.pack("7I", *(BLOCK_BYTES, BLOCKS) * 2, _BLOCK_TIMEOUT_MS, 0, 0)
        packet_socket.setsockopt(SOL_PACKET, _RX_RING, request)
        memory = mmap.mmap(packet_socket.fileno(), BLOCKS * BLOCK_BYTES)
        self._blocks = np.frombuffer(memory, np.uint32).reshape(BLOCKS, -1)
        self._next = 0

    @property
    def is_empty(self) -> bool:
        """Whether no block is ready."""
        return not self._is_ready(0)

    @property
    def has_a_full_lot(self) -> bool:
        """Whether as many blocks are ready as `take` gives at once."""
        return self._is_ready(_MOST_BLOCKS_AT_ONCE - 1)

    def take(self) -> Frames:
        """Copy out some of the blocks that are ready, and give them back to the kernel."""
        ready = next(n for n in range(BLOCKS) if n == _MOST_BLOCKS_AT_ONCE or not self._is_ready(n))
        blocks = [self._blocks[(self._next + n) % BLOCKS] for n in range(ready)]
        used = [block[: (block[_BLOCK_LENGTH] + 3) // 4] for block in blocks]
        words = np.concatenate([np.empty(0, np.uint32), *used])
        index = Frame.zeros(sum(int(block[_FRAME_COUNT]) for block in blocks))
        for block in blocks:
            block[_STATUS] = _FOR_KERNEL
        self._next += ready
        _index_blocks(words, words.view(np.uint16), words.view(np.uint8), index)
        return Frames(words.view(np.uint8), index)

    def _is_ready(self, ahead: int) -> bool:
        return bool(self._blocks[(self._next + ahead) % BLOCKS, _STATUS] & _FOR_USER)


@inner
def _restore_tag(data: Bytes, frame: Frame, tag_type: int, tag: int) -> None:
    """The kernel takes a VLAN tag out of its frame."""
    frame.start -= _TAG_BYTES
    frame.captured += _TAG_BYTES
    frame.wire_length += _TAG_BYTES
    at = frame.start + _MAC_PAIR_BYTES
    for moved in range(frame.start, at):
        data[moved] = data[moved + _TAG_BYTES]
    data[at], data[at + 1], data[at + 2], data[at + 3] = tag_type >> 8, tag_type, tag >> 8, tag


@inner
def _read_frame(words: Array, halves: Array, data: Bytes, at: int, frame: Frame) -> None:
    """A link that is no Ethernet, such as a tun device, is read from its IP header on."""
    hardware, link_header = halves[2 * at + _HARDWARE_TYPE], halves[2 * at + _LINK_HEADER]
    is_ethernet = hardware in (ARPHRD_ETHER, ARPHRD_LOOPBACK)
    skipped = 0 if is_ethernet else np.int64(halves[2 * at + _NETWORK_HEADER]) - link_header
    frame.time = words[at + _SECONDS] * SECOND + words[at + _NANOSECONDS]
    frame.start = 4 * at + link_header + skipped
    frame.captured = max(words[at + _CAPTURED] - skipped, 0)
    frame.wire_length = words[at + _LENGTH] - skipped
    frame.link_type = _ETHERNET if is_ethernet else _RAW_IP
    if is_ethernet and words[at + _FRAME_STATUS] & _HAS_TAG:
        _restore_tag(data, frame, halves[2 * at + _TAG_TYPE], words[at + _TAG])


@kernel
def _index_blocks(words: Array, halves: Array, data: Bytes, index: Array) -> None:
    """The three arrays are views of the same blocks."""
    block = row = 0
    while block < len(words):
        at = block + words[block + _FIRST_FRAME] // 4
        for _ in range(words[block + _FRAME_COUNT]):
            _read_frame(words, halves, data, at, index[row])
            at += words[at + _NEXT_FRAME] // 4
            row += 1
        block += (words[block + _BLOCK_LENGTH] + 3) // 4
