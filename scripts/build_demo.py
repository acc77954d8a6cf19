"""Writes the synthetic demo capture and its labels. No packet leaves this process."""

import lzma
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import PcapWriter

from flowgauge.cli.demo import CAPTURE, LABELS, SEQUEL

START, MINUTES = 1_767_258_000, 20  # 2026-01-01 09:00 UTC
DESKS = [f"10.0.1.{host}" for host in range(10, 70)]
SERVERS = [f"10.0.0.{host}" for host in range(10, 22)]
RESOLVER, INTRANET, FILES, SHELL_HOST = SERVERS[:4]
WEBSITES = [f"198.51.100.{host}" for host in range(1, 120)]
SCANNER, SWEEPER, GUESSER, SSH_GUESSER = (f"203.0.113.{host}" for host in range(5, 9))
SPOOFED = "100.64.0.0/10"
MONITOR = "10.0.0.99"
INFECTED, CONTROLLER = "10.0.1.23", "192.0.2.44"
SNAP_LENGTH = 128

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


def ftp_login(password: str, reply: bytes) -> Exchange:
    """One attempt, which the server ends with `reply`."""
    lines = [b"220 ready", b"USER office", b"331 password?", f"PASS {password}".encode(), reply]
    return [(turn % 2 == 1, line + b"\r\n") for turn, line in enumerate(lines)]


def ordinary_traffic(net: Network) -> None:
    """Browsing, the intranet, FTP and SSH."""
    pick = net.random.choice
    for time in net.times(0, MINUTES, 1500):
        desk = pick(DESKS)
        net.lookup(time, desk)
        net.session(
            time + 0.03, desk, pick(WEBSITES), 443, net.opaque(520, 4000, 600, pick([900, 9000]))
        )
    for time in net.times(0, MINUTES, 400):
        page = b"HTTP/1.1 200 OK\r\n\r\n" + bytes(net.random.randrange(300, 9000))
        request = b"GET /wiki HTTP/1.1\r\nHost: intranet\r\n\r\n".ljust(
            net.random.randrange(200, 400)
        )
        net.session(time, pick(DESKS), INTRANET, 80, [(True, request), (False, page)])
    for time in net.times(0, MINUTES, 15):
        net.session(time, pick(DESKS), FILES, 21, ftp_login("correct", b"230 welcome"))
        net.session(time + 7, pick(DESKS), SHELL_HOST, 22, net.opaque(*[3000, 9000] * 4), pace=5)


def attacks(net: Network) -> None:
    """Scans, a ping sweep, SYN floods and password guessing."""
    for time, port in zip(
        net.times(2, 2.1, 400), net.random.sample(range(1, 9000), 400), strict=True
    ):
        net.probe(time, SCANNER, INTRANET, port, refused=True)
    for host, time in enumerate(net.times(4, 4.1, 150), start=1):
        net.send(time, SWEEPER, f"10.0.1.{host}", ICMP(seq=host))
    for attempt, time in enumerate(net.times(6, 7, 120)):
        net.session(time, GUESSER, FILES, 21, ftp_login(f"guess{attempt}", b"530 Login incorrect."))
    for time in net.times(8, 8.05, 300) + net.times(18, 18.05, 300):
        octets = [net.random.randrange(*span) for span in [(64, 128), (256,), (1, 255)]]
        spoofed = "100.{}.{}.{}".format(*octets)
        net.probe(time, spoofed, INTRANET, 80, refused=False)
    for time in net.times(14, 15.5, 90):
        net.session(
            time, SSH_GUESSER, SHELL_HOST, 22, net.opaque(700, 1100, *[130, 250] * 5), pace=0.4
        )
    for time, port in zip(
        net.times(16.5, 16.6, 300), net.random.sample(range(1, 9000), 300), strict=True
    ):
        net.probe(time, SCANNER, FILES, port, refused=False)


def monitoring(net: Network, first_minute: int) -> None:
    """The change: harmless, but it tries agents' ports on every host, and most are closed."""
    for time in net.times(first_minute, MINUTES, 150 * (MINUTES - first_minute)):
        host, port = (
            net.random.choice(SERVERS + DESKS),
            net.random.choice([5666, 9100, 9182, 10050]),
        )
        net.probe(time, MONITOR, host, port, refused=True)


def beacon(net: Network) -> None:
    """One small, successful connection every half minute. No single one looks wrong."""
    time = 5.0
    while time < 60 * MINUTES:
        net.session(time, INFECTED, CONTROLLER, 8443, [(True, bytes(410)), (False, bytes(260))])
        time += net.random.uniform(24, 36)


def rules() -> Iterator[str]:
    """The lines of the label file."""
    yield "src_ip,dst_ip,label"
    yield from (f"{SCANNER},,portsweep", f"{SWEEPER},,ipsweep", f"{SPOOFED},,neptune")
    yield from (f"{GUESSER},,guess_passwd", f"{SSH_GUESSER},,guess_passwd")
    yield from (f"{INFECTED},{CONTROLLER},beacon", "any,any,normal")


def write(path: Path, seed: int, begins: int, change: int) -> None:
    """`begins` is its first minute after START, and `change` that of the monitoring, within it."""
    net = Network(seed)
    ordinary_traffic(net)
    attacks(net)
    monitoring(net, change)
    beacon(net)
    with PcapWriter(lzma.open(path, "wb"), linktype=1, snaplen=SNAP_LENGTH) as writer:
        writer.write_header(None)
        for time, frame in sorted(net.packets):
            seconds, micros = divmod(round(time * 1e6) + begins * 60 * 10**6, 10**6)
            writer.write_packet(frame[:SNAP_LENGTH], seconds, micros, wirelen=len(frame))


def main() -> None:
    write(CAPTURE, seed=1, begins=0, change=MINUTES // 2)
    write(SEQUEL, seed=2, begins=MINUTES, change=0)
    LABELS.write_text("\n".join(rules()) + "\n")


if __name__ == "__main__":
    main()
