"""Writes the synthetic demo's captures and labels."""

import lzma
from collections.abc import Iterator
from pathlib import Path

from scapy.layers.inet import ICMP
from scapy.utils import PcapWriter

from flowgauge.cli.demo import ALL_LABELS, CAPTURE, INTRUSION, LABELS, SEQUEL
from scripts import demo_intrusion
from scripts.demo_network import (
    CONTROLLER,
    DESKS,
    FILES,
    GUESSER,
    INFECTED,
    INTRANET,
    MINUTES,
    MONITOR,
    SCANNER,
    SERVERS,
    SHELL_HOST,
    SPOOFED,
    SSH_GUESSER,
    SWEEPER,
    WEBSITES,
    Exchange,
    Network,
)

SNAP_LENGTH, WHOLE = 128, 65535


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


def rules(*more: str) -> Iterator[str]:
    """The lines of the label file."""
    yield "src_ip,dst_ip,label"
    yield from (f"{SCANNER},,portsweep", f"{SWEEPER},,ipsweep", f"{SPOOFED},,neptune")
    yield from (f"{GUESSER},,guess_passwd", f"{SSH_GUESSER},,guess_passwd")
    yield from (f"{INFECTED},{CONTROLLER},beacon", *more, "any,any,normal")


def office(seed: int, change: int) -> Network:
    """`change` is the minute in which the monitoring begins."""
    net = Network(seed)
    ordinary_traffic(net)
    attacks(net)
    monitoring(net, change)
    beacon(net)
    return net


def write(path: Path, net: Network, begins: int = 0, snap_length: int = SNAP_LENGTH) -> None:
    """`begins` is its first minute after START."""
    with PcapWriter(lzma.open(path, "wb"), linktype=1, snaplen=snap_length) as writer:
        writer.write_header(None)
        for time, frame in sorted(net.packets):
            seconds, micros = divmod(round(time * 1e6) + begins * 60 * 10**6, 10**6)
            writer.write_packet(frame[:snap_length], seconds, micros, wirelen=len(frame))


def main() -> None:
    write(CAPTURE, office(seed=1, change=MINUTES // 2))
    write(SEQUEL, office(seed=2, change=0), begins=MINUTES)
    write(INTRUSION, demo_intrusion.intrusion(), snap_length=WHOLE)
    LABELS.write_text("\n".join(rules()) + "\n")
    ALL_LABELS.write_text("\n".join(rules(*demo_intrusion.RULES)) + "\n")


if __name__ == "__main__":
    main()
