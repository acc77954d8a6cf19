"""Frames from a network interface, through scapy."""

import select
import socket
import struct
import time
from typing import Any

import numpy as np
from scapy.config import conf
from scapy.error import Scapy_Exception
from scapy.layers import l2  # noqa: F401  (registers the link types)

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.capture.frames import SECOND, Frame, Frames

_SOL_PACKET, _PACKET_STATISTICS = 263, 6  # from Linux's if_packet.h
_BUFFER_BYTES = 64 << 20  # the kernel grants at most net.core.rmem_max
_MOST_FRAMES = 1 << 14


class Interface:
    """Only listens. Linux alone tells how many packets it dropped."""

    def __init__(self, name: str, bpf_filter: str | None = None) -> None:
        import scapy.arch  # noqa: F401  (chooses this system's sockets)

        try:
            self._socket: Any = conf.L2listen(iface=name, filter=bpf_filter)
        except PermissionError as error:
            raise InputError(name, "capturing needs root or CAP_NET_RAW") from error
        except (OSError, ValueError, ImportError, Scapy_Exception) as error:
            raise InputError(name, f"cannot capture: {error}") from error
        self._socket.ins.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        self._link_type = conf.l2types.layer2num[self._socket.LL]

    def read(self, seconds: float) -> tuple[Frames, bool]:
        """What arrives within so long, and whether nothing more was waiting."""
        packets: list[bytes] = []
        times: list[float] = []
        deadline = time.monotonic() + seconds
        while len(packets) < _MOST_FRAMES:
            patience = max(deadline - time.monotonic(), 0)
            if not select.select([self._socket], [], [], patience)[0]:
                return self._frames(packets, times), True
            _, packet, moment = self._socket.recv_raw()
            packets.append(packet)
            times.append(moment)
            if not patience and moment > time.time() - seconds:
                break
        return self._frames(packets, times), False

    def drops(self) -> int:
        """Packets that the kernel dropped since the last call."""
        statistics = self._socket.ins.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8)
        return int(struct.unpack("II", statistics)[1])

    def close(self) -> None:
        self._socket.close()

    def _frames(self, packets: list[bytes], times: list[float]) -> Frames:
        index = Frame.zeros(len(packets))
        index["captured"] = index["wire_length"] = list(map(len, packets))
        index["start"] = index["captured"].cumsum() - index["captured"]
        index["time"], index["link_type"] = np.multiply(times, SECOND), self._link_type
        return Frames(np.frombuffer(bytearray().join(packets), np.uint8), index)
