"""The demo's synthetic office, and a way to make its packets. None leaves this process."""

import random
from collections.abc import Sequence
from typing import Any

from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import Ether

START, MINUTES = 1_767_258_000, 20  # 2026-01-01 09:00 UTC
DESKS = [f"10.0.1.{host}" for host in range(10, 70)]
SERVERS = [f"10.0.0.{host}" for host in range(10, 22)]
RESOLVER, INTRANET, FILES, SHELL_HOST = SERVERS[:4]
WEBSITES = [f"198.51.100.{host}" for host in range(1, 120)]
SCANNER, SWEEPER, GUESSER, SSH_GUESSER = (f"203.0.113.{host}" for host in range(5, 9))
SPOOFED = "100.64.0.0/10"
MONITOR = "10.0.0.99"
INFECTED, CONTROLLER = "10.0.1.23", "192.0.2.44"

Exchange = Sequence[tuple[bool, bytes]]  # whether the client speaks, and what it says


class Network:
    """Gathers packets. Times are seconds from the capture's start."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.packets: list[tuple[float, bytes]] = []

    def times(self, first_minute: float, last_minute: float, count: int) -> list[float]:
        """So many random moments, in order."""
        return sorted(60 * self.random.uniform(first_minute, last_minute) for _ in range(count))

    def send(self, time: float, src: str, dst: str, transport: Any) -> None:
        """Add one packet."""
        link = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
        packet = link / IP(src=src, dst=dst, id=len(self.packets) & 0xFFFF) / transport
        self.packets.append((START + time, bytes(packet)))

    def tcp(
        self,
        time: float,
        client: str,
        server: str,
        port: int,
        script: Sequence[tuple[bool, str, bytes]],
        pace: float = 0.02,
    ) -> None:
        """Each step says whether the client sends, the flags and the payload."""
        ends = {True: (client, self.random.randrange(32768, 61000)), False: (server, port)}
        seq = {side: self.random.getrandbits(31) for side in ends}
        for side, flags, payload in script:
            (src, sport), (dst, dport) = ends[side], ends[not side]
            ack = seq[not side] if "A" in flags else 0
            segment = TCP(sport=sport, dport=dport, flags=flags, seq=seq[side], ack=ack)
            self.send(time, src, dst, segment / payload)
            seq[side] += len(payload) + ("S" in flags or "F" in flags)
            time += self.random.uniform(0.5, 1.5) * (pace if payload else 0.01)

    def session(
        self,
        time: float,
        client: str,
        server: str,
        port: int,
        exchange: Exchange,
        pace: float = 0.05,
    ) -> None:
        """A whole TCP connection, from handshake to close."""
        opening = [(True, "S", b""), (False, "SA", b""), (True, "A", b"")]
        closing = [(True, "FA", b""), (False, "FA", b""), (True, "A", b"")]
        talk = [(side, "PA", payload) for side, payload in exchange]
        self.tcp(time, client, server, port, opening + talk + closing, pace)

    def probe(self, time: float, client: str, server: str, port: int, refused: bool) -> None:
        """A SYN that is refused or ignored."""
        self.tcp(time, client, server, port, [(True, "S", b""), (False, "RA", b"")][: 1 + refused])

    def lookup(self, time: float, client: str) -> None:
        """A DNS-sized question and answer."""
        port, size = self.random.randrange(32768, 61000), self.random.randrange(28, 50)
        self.send(time, client, RESOLVER, UDP(sport=port, dport=53) / bytes(size))
        answer = bytes(size + self.random.randrange(16, 150))
        self.send(time + 0.01, RESOLVER, client, UDP(sport=53, dport=port) / answer)

    def opaque(self, *sizes: int) -> Exchange:
        """Stands for encrypted turns of about these sizes, the client's first."""
        return [
            (turn % 2 == 0, bytes(int(size * self.random.uniform(0.7, 1.4))))
            for turn, size in enumerate(sizes)
        ]
