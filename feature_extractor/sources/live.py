"""Frames from a network interface, on Linux."""

import contextlib
import logging
import socket
import struct
import sys
import time

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.feature_extractor.capture.ring import ARPHRD_ETHER, ARPHRD_LOOPBACK, SOL_PACKET, Ring

logger = logging.getLogger(__name__)

_ADD_MEMBERSHIP, _STATISTICS, _IGNORE_OUTGOING = 1, 6, 23  # options, from linux/if_packet.h
_PROMISCUOUS, _ALL_PROTOCOLS = 1, 3
_POLL_SECONDS = 0.01  # in which the ring would not fill at 40 Gbit/s


class Interface:
    """Only listens. It outlasts a link that goes down, or is removed and made again."""

    def __init__(self, name: str, bpf_filter: str | None = None) -> None:
        if sys.platform != "linux":
            raise InputError(name, "capturing needs Linux; pipe `tcpdump -U -w -` in instead")
        self._name = name
        try:
            with contextlib.ExitStack() as on_failure:
                self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
                on_failure.callback(self._socket.close)
                self._socket.bind((name, 0))  # to no protocol, so nothing comes in yet
                if bpf_filter:
                    self._filter(bpf_filter)
                self._ring = Ring(self._socket)
                self._bind()
                on_failure.pop_all()
        except PermissionError as error:
            raise InputError(name, "capturing needs root or CAP_NET_RAW") from error
        except OSError as error:
            raise InputError(name, f"cannot capture: {error}") from error

    def read(self, seconds: float) -> tuple[Frames, bool]:
        """What arrives within so long, and whether nothing more was waiting."""
        deadline = time.monotonic() + seconds
        while not self._ring.has_a_full_lot and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECONDS))
        if self._ring.is_empty:
            self._watch_link()
        return self._ring.take(), self._ring.is_empty

    def drops(self) -> int:
        """Packets that the kernel dropped since the last call."""
        return int(struct.unpack("3I", self._socket.getsockopt(SOL_PACKET, _STATISTICS, 12))[1])

    def close(self) -> None:
        """Stop listening, and free the ring."""
        del self._ring
        self._socket.close()

    def _filter(self, bpf_filter: str) -> None:
        from scapy.arch.common import compile_filter  # slow to import
        from scapy.data import DLT_EN10MB, DLT_RAW, SO_ATTACH_FILTER
        from scapy.error import Scapy_Exception
        from scapy.libs.structures import sock_fprog

        is_ethernet = self._socket.getsockname()[3] in (ARPHRD_ETHER, ARPHRD_LOOPBACK)
        try:
            program = compile_filter(bpf_filter, linktype=DLT_EN10MB if is_ethernet else DLT_RAW)
        except (ImportError, Scapy_Exception) as error:
            raise InputError(self._name, f"cannot capture: {error}") from error
        request = bytes(sock_fprog(program.bf_len, program.bf_insns))
        self._socket.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, request)

    def _bind(self) -> None:
        self._socket.bind((self._name, _ALL_PROTOCOLS))
        if self._socket.getsockname()[3] == ARPHRD_LOOPBACK:  # which shows each packet twice
            self._socket.setsockopt(SOL_PACKET, _IGNORE_OUTGOING, 1)
        request = struct.pack("IH10x", socket.if_nametoindex(self._name), _PROMISCUOUS)
        self._socket.setsockopt(SOL_PACKET, _ADD_MEMBERSHIP, request)

    def _watch_link(self) -> None:
        """The kernel resumes by itself on a link that comes up again, but not on a new one."""
        if self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            logger.warning("%s is down; capture goes on when it is back", self._name)
        if not self._socket.getsockname()[0]:
            with contextlib.suppress(OSError):
                self._bind()
