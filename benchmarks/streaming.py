"""Through Kafka: speed, recovery from a kill, and what a live sensor costs.

The sender, the broker and the workers share the machine.
"""

import contextlib
import functools
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.extraction import MIXED, tile
from benchmarks.processes import FLOWGAUGE, run
from benchmarks.report import print_table, verdict
from benchmarks.servers import Service, broker, wait_until
from flowgauge.cli.demo import CAPTURE
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.config import Config
from flowgauge.service.ingest.kafka import KafkaDestination
from flowgauge.service.state.messages.traffic import Live

PACKETS, LEAST_RATE, MOST_RECOVERY = 10_000_000, 500_000, 30
SENSORS, SECONDS, RECORDS_A_SECOND = 10, 30, 100


def _speed(worker: Service, address: str, capture: Path) -> Iterator[list[str]]:
    for sensor, options in {"records": [], "packets": ["--packets"]}.items():
        began, used = time.perf_counter(), worker.cpu_seconds()
        run([*FLOWGAUGE, "replay", capture, "--kafka", address, "--sensor", sensor, *options])
        wait_until(functools.partial(worker.has_finished, sensor))
        rate = PACKETS / (time.perf_counter() - began)
        cost = 1e6 * (worker.cpu_seconds() - used) / PACKETS
        yield [
            sensor,
            f"{rate:,.0f}",
            f"{cost:.2f}",
            f"{LEAST_RATE:,}, {verdict(rate >= LEAST_RATE)}",
        ]


def _recovery(worker: Service, address: str, capture: Path, folder: str) -> list[str]:
    """From a kill in mid-replay until a worker, started then, shows that it has scored more.

    With an empty folder it must first copy the whole view, which the earlier runs have filled.
    """
    series = f'connections_total{{sensor="{folder}"}}'
    command = [*FLOWGAUGE, "replay", str(capture), "--kafka", address, "--sensor", folder]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL):
        wait_until(lambda: worker.metric(series) > 200_000)
        reached = worker.metric(series) + 50_000  # more than it can have committed meanwhile
        worker.close()
        began = time.perf_counter()
        if folder == "empty":
            shutil.rmtree(worker.state)
        worker.start()
        wait_until(lambda: worker.metric(series) > reached)
        seconds = time.perf_counter() - began
    wait_until(lambda: worker.has_finished(folder))
    return [folder, f"{seconds:.0f}", f"{MOST_RECOVERY}, {verdict(seconds < MOST_RECOVERY)}"]


def _live_cost(worker: Service, address: str, capture: Path) -> list[str]:
    destination = KafkaDestination(Config.load(kafka={"bootstrap": address}), is_live=True)
    records, memory = next(iter(Reading([capture]))), worker.megabytes()
    began = used = 0.0
    for second in range(SECONDS + 5):
        if second == 5:  # the sensors exist by now
            began, used = time.monotonic(), worker.cpu_seconds()
        batch = records[second * RECORDS_A_SECOND : (second + 1) * RECORDS_A_SECOND]
        for number in range(SENSORS):
            destination.send(Live(sensor=f"live-{number}", run="a", sequence=second, records=batch))
            time.sleep(1 / SENSORS)
    destination.close()
    each = 1000 * (worker.cpu_seconds() - used) / (SENSORS * SECONDS)
    megabytes = (worker.megabytes() - memory) / SENSORS
    return [str(SENSORS), f"{time.monotonic() - began:.0f}", f"{each:.0f}", f"{megabytes:.0f}"]


def main() -> None:
    with tempfile.TemporaryDirectory() as name, broker(Path(name, "kafka")) as address:
        capture = tile(MIXED, PACKETS, Path(name, "mixed.pcap"))
        with contextlib.closing(Service(Path(name, "state"), "--kafka", address)) as worker:
            run([*FLOWGAUGE, "replay", CAPTURE, "--kafka", address, "--packets"])  # compiles
            wait_until(lambda: worker.has_finished("replay"))
            header = ["Live sensors", "Seconds", "Worker's CPU ms a message", "MB a sensor"]
            print_table(header, [_live_cost(worker, address, capture)])
            header = ["Sent as", "Packets/s", "Worker's CPU µs a packet", "Target"]
            print_table(header, _speed(worker, address, capture))
            rows = (_recovery(worker, address, capture, folder) for folder in ("empty", "kept"))
            print_table(["Its folder", "Seconds to recover from a kill", "Target"], rows)


if __name__ == "__main__":
    main()
