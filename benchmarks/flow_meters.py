"""What detection loses when a flow meter stands between the packets and flowgauge."""

import contextlib
import io
import json
import lzma
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import print_table
from flowgauge.cli.demo import CAPTURE
from flowgauge.cli.main import flowgauge
from scripts.data_folder import data_folder

# The starter model was trained on those marked *, as packets.
CAPTURES = {
    "DARPA 1998 sample": "captures/labelled/darpa1998-sample/*.tcpdump",
    "ESnet nmap sweep": "captures/labelled/esnet-scans/nmap_80_vanilla.pcap",
    "dnscat2 tunnel": "hunts/dnscat2/*.pcap*",
    "nmap SYN scan *": "captures/labelled/evilfingers-nmap/TCP_SYN_SCAN.pcap",
    "SYN flood *": "captures/labelled/stopddos/pkt*",
    "SSH guessing *": "captures/labelled/traceshare-ssh/hydra-4_tasks.pcap",
    "Benign, CIC-IDS2017 *": "captures/labelled/cic-ids2017/monday*",
    "Benign, IoT Sentinel *": "captures/labelled/benign-iot-sentinel/*.pcap",
}
_ARGUS_FIELDS = "stime dur proto saddr sport dir daddr dport state pkts bytes sbytes spkts"


def _output(*command: object) -> bytes:
    words, utc = list(map(str, command)), os.environ | {"TZ": "UTC"}
    return subprocess.run(words, check=True, capture_output=True, env=utc).stdout


def _forms(capture: Path, folder: Path) -> Iterator[Path]:
    """The capture itself, then as Argus and nfdump give it, with their default timeouts."""
    _output("editcap", "-F", "pcap", capture, packets := folder / "packets.pcap")
    yield packets
    _output("argus", "-X", "-r", packets, "-w", folder / "argus")
    options = ["-X", "-n", "-u", "-L0", "-Z", "b", "-c", ",", "-r", folder / "argus", "-s"]
    (table := folder / "table").write_bytes(_output("ra", *options, *_ARGUS_FIELDS.split()))
    yield table
    (flows := folder / "flows").mkdir()
    _output("nfpcapd", "-r", packets, "-w", flows)
    for form in ("json", "csv"):
        table.write_bytes(_output("nfdump", "-R", flows, "-o", form))
        yield table


def _result(path: Path) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        flowgauge.main(["score", str(path), "--json"], standalone_mode=False)
    summary = json.loads(output.getvalue())
    urgent = sum(summary["incidents_by_priority"].get(name, 0) for name in ("high", "medium"))
    return f"{summary['alerts']:,} of {summary['connections']:,} ({urgent})"


def _row(name: str, capture: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        return [name, *map(_result, _forms(capture, Path(folder)))]


def _rows() -> Iterator[list[str]]:
    with tempfile.NamedTemporaryFile() as demo:
        Path(demo.name).write_bytes(lzma.decompress(CAPTURE.read_bytes()))
        yield _row("Demo, synthetic", Path(demo.name))
    for name, pattern in CAPTURES.items():
        yield _row(name, min(data_folder().glob(pattern)))


def main() -> None:
    print("Alerts of connections (high and medium incidents)")
    print_table(["Capture", "Packets", "Argus", "nfdump JSON", "nfdump CSV"], _rows())


if __name__ == "__main__":
    main()
