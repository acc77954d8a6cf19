"""Whole process against whole process: flowgauge, Argus and NFStream on the same captures.

Needs Debian's argus-server, and 3 GB in the temporary folder.
"""

import shlex
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from scapy.layers.inet import IP, TCP, UDP
from scapy.utils import PcapReader, PcapWriter

from benchmarks.processes import FLOWGAUGE, Cost, compile_bytecode, median, run
from benchmarks.report import print_table, verdict
from scripts.data_folder import data_folder

MIXED = [
    "benign-iot-sentinel/setups-merged.pcap",
    *(f"benign-ndpi-apps/{name}.pcap" for name in ("skype", "webex", "zoom")),
    "single-attacks/ftp-crack.pcap",
    "evilfingers-nmap/TCP_SYN_SCAN.pcap",
]
FLOOD = ["stopddos/pkt.TCP.synflood.spoofed.pcap"]
NAMED = [*MIXED[:4], "benign-ndpi-apps/anyconnect-vpn.pcap"]
OFFICE = [
    f"../../cases/compromised/{name}/{name}.{form}.gz"
    for name, form in [
        ("otrf-meterpreter-1", "pcapng"),
        ("otrf-powerview-acl", "pcap"),
        ("otrf-zerologon", "pcap"),
        ("u42-redline", "pcap"),
    ]
]
OFFICE_PORTS = {80, 88, 135, 139, 389, 445}
# Captures to tile, packets, and the least speed of `extract` and of `score --alerts` as multiples
# of Argus's.
CASES = {
    "mixed": (MIXED, 10_000_000, 2, 2.5),
    "flood": (FLOOD, 3_000_000, 3, 4),
    "DNS and TLS": (NAMED, 3_000_000, None, 1.5),
    "HTTP and Windows": (OFFICE, 3_000_000, None, None),
}
MOST_MEGABYTES, MOST_FIRST_SECONDS, MOST_LATER_SECONDS = 1000, 30, 2
TLS_PACKETS = 12  # kept of each connection: its handshake, and a little more
OFFICE_PACKETS = 200  # likewise, so that no download outweighs the requests
ROUNDS = 3
NFSTREAM_SHARE = 10  # it gets a tenth of the packets, since it takes minutes on them all
NFSTREAM = (
    "import sys, nfstream\n"
    "nfstream.NFStreamer(sys.argv[1], n_dissections=0, n_meters=2).to_csv(sys.argv[2])"
)


def _is_dns_or_tls(ports: set[int], number: int) -> bool:
    return 53 in ports or (443 in ports and number <= TLS_PACKETS)


def _is_http_or_windows(ports: set[int], number: int) -> bool:
    is_rpc = min(ports) >= 49152
    return number <= OFFICE_PACKETS and (is_rpc or not ports.isdisjoint(OFFICE_PORTS))


def _chosen(captures: list[Path], is_kept: Callable[[set[int], int], bool], target: Path) -> Path:
    """`is_kept` gets a packet's ports, and its number within its connection."""
    seen: Counter[frozenset[object]] = Counter()
    with PcapWriter(str(target), linktype=1) as writer:
        for packet in chain.from_iterable(PcapReader(str(capture)) for capture in captures):
            if IP not in packet or not (TCP in packet or UDP in packet):
                continue
            ends = frozenset([(packet[IP].src, packet.sport), (packet[IP].dst, packet.dport)])
            seen[ends] += 1
            if is_kept({packet.sport, packet.dport}, seen[ends]):
                writer.write(packet)
    return target


def tile(names: list[str], packets: int, target: Path) -> Path:
    captures = [data_folder() / "captures/labelled" / name for name in names]
    if names in (NAMED, OFFICE):
        is_kept = _is_dns_or_tls if names is NAMED else _is_http_or_windows
        captures = [_chosen(captures, is_kept, target.with_suffix(".part"))]
    run([sys.executable, data_folder().parent / "tools/tile-capture", target, packets, *captures])
    return target


def _compare(name: str, folder: Path) -> Iterator[list[str]]:
    names, packets, extract_target, alerting_target = CASES[name]
    capture, output = tile(names, packets, folder / "all.pcap"), folder / "out.parquet"
    programs = {
        "Argus": (["argus", "-X", "-r", capture, "-w", output], None),
        "flowgauge extract": ([*FLOWGAUGE, "extract", capture, "-o", output], extract_target),
        "flowgauge score": ([*FLOWGAUGE, "score", capture], None),
        "flowgauge score --alerts": (
            [*FLOWGAUGE, "score", capture, "--alerts", output],
            alerting_target,
        ),
    }
    costs: dict[str, list[Cost]] = {program: [] for program in programs}
    for _ in range(ROUNDS):
        for program, (command, _) in programs.items():
            output.unlink(missing_ok=True)  # Argus would append
            costs[program].append(run(command))
    argus_rate = packets / median(costs["Argus"]).seconds

    def row(program: str, cost: Cost, count: int, target: float | None = None) -> list[str]:
        rate = count / cost.seconds
        met = rate >= (target or 0) * argus_rate and cost.megabytes < MOST_MEGABYTES
        figures = [f"{count:,}", f"{cost.seconds:.1f}", f"{cost.cpu_seconds:.1f}"]
        figures += [f"{rate:,.0f}", f"{rate / argus_rate:.2f}"]
        goal = f"{target}x, {verdict(met)}" if target else ""
        return [name, program, *figures, f"{cost.megabytes:.0f}", goal]

    for program, (_, target) in programs.items():
        yield row(program, median(costs[program]), packets, target)
    # Ten copies through a pipe: each one's file header is dropped, and its clock steps back.
    path, extract = (
        shlex.quote(str(capture)),
        shlex.join([*FLOWGAUGE, "extract", "-", "-o", str(output)]),
    )
    tenfold = f"(cat {path}; for _ in $(seq 9); do tail -c +25 {path}; done) | {extract}"
    yield row("flowgauge extract, ten copies piped", run(["sh", "-c", tenfold]), 10 * packets)
    fewer = packets // NFSTREAM_SHARE
    command = [sys.executable, "-c", NFSTREAM, tile(names, fewer, capture), folder / "out.csv"]
    yield row("NFStream", run(command), fewer)


def _start_up(folder: Path) -> Iterator[list[str]]:
    capture = data_folder() / "captures/labelled/darpa1998-sample/sample_data01.tcpdump"
    for name, options in (("extract", ["-o", folder / "out.csv"]), ("score", [])):
        cache = {"NUMBA_CACHE_DIR": str(folder / name)}
        first, later = (run([*FLOWGAUGE, name, capture, *options], cache).seconds for _ in range(2))
        met = first < MOST_FIRST_SECONDS and later < MOST_LATER_SECONDS
        yield [name, f"{first:.1f}", f"{later:.2f}", f"30 s and 2 s, {verdict(met)}"]
    run([*FLOWGAUGE, "score", capture, "--scores", folder / "out.csv"])  # warms the usual cache


def main() -> None:
    compile_bytecode()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table(["Command", "First run, s", "Later run, s", "Target"], _start_up(folder))
        print_table(
            [
                "Capture",
                "Program",
                "Packets",
                "Seconds",
                "CPU seconds",
                "Packets/s",
                "x Argus",
                "Peak MB",
                "Target",
            ],
            (row for case in CASES for row in _compare(case, folder)),
        )


if __name__ == "__main__":
    main()
