"""The flow tracker alone: its speed on frames in memory, and the cost of live capture.

Live capture needs root. Its traffic is harmless datagrams to a socket of our own, on loopback.
"""

import contextlib
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

from benchmarks.extraction import CASES, tile
from benchmarks.report import print_table, verdict
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.feature_extractor.flows.extractor import Extractor
from flowgauge.feature_extractor.sources.captures import read_frames
from flowgauge.feature_extractor.sources.live import Interface
from flowgauge.feature_extractor.sources.pacing import DELIVERY_SECONDS
from flowgauge.feature_extractor.text.source import Source

PACKETS, ROUNDS = 2_000_000, 3
LEAST_LIVE_RATE = 1_000_000
SENDER = """
import socket, sys
talkers = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(500)]
for number in range(int(sys.argv[2])):
    talkers[number % 500].sendto(number.to_bytes(100, "little"), ("127.0.0.1", int(sys.argv[1])))
"""


def _seconds(batches: list[Frames]) -> float:
    start, link = time.perf_counter(), Extractor()
    for frames in batches:
        deque(link.feed(frames), 0)
    deque(link.finish(), 0)
    return time.perf_counter() - start


def _speed(name: str, folder: Path) -> list[str]:
    """The frames are in memory already."""
    with Source(tile(CASES[name][0], PACKETS, folder / "all.pcap")) as source:
        batches = list(read_frames(source))
    return [name, f"{PACKETS / min(_seconds(batches) for _ in range(ROUNDS)):,.0f}"]


def _live() -> list[str]:
    """Reading and tracking. The kernel's copy into the ring is charged to the sender."""
    with socket.socket(type=socket.SOCK_DGRAM) as own:
        own.bind(("127.0.0.1", 0))
        port, link = own.getsockname()[1], Extractor()
        command = [sys.executable, "-c", SENDER, str(port), str(PACKETS)]
        with contextlib.closing(Interface("lo", f"udp port {port}")) as interface:
            own.sendto(b"loads the kernels", own.getsockname())
            deque(link.feed(interface.read(DELIVERY_SECONDS)[0]), 0)
            start = time.process_time()
            with subprocess.Popen(command) as sender:
                while len(frames := interface.read(DELIVERY_SECONDS)[0]) or sender.poll() is None:
                    deque(link.feed(frames), 0)
            rate = link.packets / (time.process_time() - start)
            figures = [f"{link.packets:,}", f"{interface.drops():,}", f"{rate:,.0f}"]
    return [*figures, verdict(rate >= LEAST_LIVE_RATE)]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["Capture", "Packets/s"],
            (_speed(name, Path(folder)) for name in CASES),
        )
    print_table(["Live packets", "Dropped", "Packets a CPU second", "Target 1,000,000"], [_live()])


if __name__ == "__main__":
    main()
