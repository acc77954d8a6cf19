"""The service without Kafka: its speed beside `score`, time to an alert, and the API under load."""

import contextlib
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.extraction import MIXED, ROUNDS, tile
from benchmarks.processes import FLOWGAUGE, median, run
from benchmarks.report import print_table, verdict
from benchmarks.servers import Service, wait_until
from flowgauge.cli.demo import CAPTURE
from flowgauge.feature_extractor.base.addresses import IPV4_PREFIX
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.ingest.client import Client
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.traffic import Batch, Begin, End
from scripts.data_folder import data_folder

PACKETS, LEAST_SHARE = 10_000_000, 0.5
SCAN, MOST_SECONDS = "captures/labelled/evilfingers-nmap/TCP_CONNECT_SCAN.pcap", 10
STORED, ALERTS_AN_INCIDENT, MOST_MILLISECONDS = 1_000_000, 50, 200


def _speed(service: Service, capture: Path) -> Iterator[list[str]]:
    commands = {"score": ["score"], "replay --url": ["replay", "--url", service.url]}
    costs = defaultdict(list)
    for _ in range(ROUNDS):
        for name, words in commands.items():
            costs[name].append(run([*FLOWGAUGE, *words, capture]))
    for name in commands:
        seconds = median(costs[name]).seconds
        share = median(costs["score"]).seconds / seconds
        goal = "" if name == "score" else f"{LEAST_SHARE}, {verdict(share >= LEAST_SHARE)}"
        yield [name, f"{seconds:.1f}", f"{PACKETS / seconds:,.0f}", f"{share:.2f}", goal]


def _time_to_alert(service: Service) -> float:
    """From the start of the command, and so before its first packet, to a line in the file.

    The scan lasts a minute, so the end of the capture does not hasten the alert.
    """
    command = [
        *FLOWGAUGE,
        "replay",
        str(data_folder() / SCAN),
        "--url",
        service.url,
        "--speed",
        "1",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as replay:
        seconds = wait_until(lambda: (service.state / "eve.json").stat().st_size)
        replay.terminate()
    return seconds


def _estimates(service: Service, captures: dict[str, Path]) -> Iterator[list[str]]:
    """Incidents above `low` as a preview from another threshold gives them, and as they are."""
    words = ["--url", service.url, "--sensor", "estimated"]
    run([*FLOWGAUGE, "threshold", "set", 1, "--findings", "--create", *words])
    for name, capture in captures.items():
        run([*FLOWGAUGE, "replay", capture, *words])
        preview = service.get("/sensors/estimated/preview?threshold=0.7")["proposed"]
        run([*FLOWGAUGE, "threshold", "set", 0.7, *words])
        run([*FLOWGAUGE, "replay", capture, *words])
        latest = service.get("/sensors/estimated")["run"]
        opened = service.get(f"/incidents?run={latest}&priority=high&priority=medium")["total"]
        run([*FLOWGAUGE, "threshold", "undo", *words])
        yield [name, f"{preview['incidents']:,}", f"{opened:,}"]


def _store_alerts(service: Service) -> None:
    """Synthetic: the demo's features, from sources that each stay small enough to be kept whole."""
    client, demo = Client(service.url), Records.concat(list(Reading([CAPTURE]))).finished()
    client.change("PUT", "/sensors/stored")
    client.change("PUT", "/sensors/stored/threshold", threshold=0)
    client.change("PUT", "/sensors/stored/threshold", threshold=1, scope="findings")
    client.send(pack(begin := Begin(sensor="stored", budget=Budget(0.001))))
    for sequence, ids in enumerate(batches := np.split(np.arange(STORED), 100)):
        records, source = demo[ids % len(demo)], ids // ALERTS_AN_INCIDENT
        keys = records.keys
        keys["id"], keys["dst_port"] = ids, 1 + ids % ALERTS_AN_INCIDENT
        keys["ts"] = keys["completed"] = 1.7e9 + 1.2 * ids  # two weeks
        keys["src_low"], keys["dst_low"] = (IPV4_PREFIX + (n << 24) + source for n in (10, 11))
        client.send(pack(Batch(sensor="stored", run=begin.id, sequence=sequence, records=records)))
    client.send(pack(End(sensor="stored", run=begin.id, sequence=len(batches))))


def _answers(service: Service, capture: Path) -> Iterator[list[str]]:
    incident = service.get("/incidents?sensor=stored")["items"][0]["id"]
    paths = ["/incidents", "/incidents?order=largest&offset=5000", "/incidents?search=10.0.9.9"]
    paths += ["/incidents?search=443", "/incidents?search=nothing", f"/incidents/{incident}"]
    paths += ["/incidents?order=urgent", "/hosts", "/hosts/10.0.9.9", "/channels?search=10.0.9.9"]
    own = ["", "/preview?threshold=0.7&period=14d", "/timeline", "/quality", "/alerts", "/queue"]
    paths = [f"/api/v1{path}" for path in paths + [f"/sensors/stored{end}" for end in own]]
    times = defaultdict(list)
    command = [*FLOWGAUGE, "replay", *[str(capture)] * 3, "--url", service.url]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as load:
        time.sleep(2)
        while load.poll() is None:
            for path in [*paths, "/metrics"]:
                times[path].append(
                    service.http.get(path).raise_for_status().elapsed.total_seconds()
                )
    for path, seconds in times.items():
        middle, high, worst = 1000 * np.quantile(seconds, [0.5, 0.95, 1])
        name = path.removeprefix("/api/v1").replace(incident, "ID").replace("stored", "NAME")
        figures = (f"{value:.0f}" for value in (middle, high, worst))
        yield [f"`{name}`", str(len(seconds)), *figures, verdict(worst < MOST_MILLISECONDS)]


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        contextlib.closing(Service(Path(name, "state"))) as service,
    ):
        run([*FLOWGAUGE, "score", CAPTURE])  # compiles
        seconds = _time_to_alert(service)
        row = [f"{seconds:.1f}", f"{MOST_SECONDS}, {verdict(seconds < MOST_SECONDS)}"]
        print_table(["Seconds to a scan's first alert", "Target"], [row])
        capture = tile(MIXED, PACKETS, Path(name, "mixed.pcap"))
        print_table(
            ["Command", "Seconds", "Packets/s", "Of score's speed", "Target"],
            _speed(service, capture),
        )
        captures = {
            "demo": CAPTURE,
            "IoT Sentinel": data_folder() / "captures/labelled" / MIXED[0],
            "mixed": capture,
        }
        print_table(["Incidents at 0.7", "Previewed", "Opened"], _estimates(service, captures))
        _store_alerts(service)
        header = ["Request", "Times", "Median ms", "95%", "Worst", f"{MOST_MILLISECONDS} ms"]
        print_table(header, _answers(service, capture))


if __name__ == "__main__":
    main()
