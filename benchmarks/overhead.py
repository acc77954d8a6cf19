"""What the service adds to `score`, in CPU time: a replay, one through Kafka, and a backlog.

`python -m benchmarks.overhead replay kafka follow` chooses among them, and `ROUNDS=1` is quicker.
Each input is synthetic, made from real traffic. The broker's time is left out.
"""

import contextlib
import functools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.big_logs import zeek_tsv
from benchmarks.extraction import MIXED, tile
from benchmarks.processes import FLOWGAUGE, compile_bytecode, run
from benchmarks.report import print_table, verdict
from benchmarks.servers import Service, broker, wait_until
from flowgauge.cli.demo import CAPTURE

PACKETS, ROWS, ROUNDS = 10_000_000, 1_000_000, int(os.environ.get("ROUNDS", 3))
MOST = {"replay": 1.5, "kafka": 1.7, "follow": 1.5}

Costs = tuple[float, float]  # the sender's CPU seconds, and the service's


def _settled(service: Service, sensor: str) -> float:
    """Its CPU seconds, once the summaries are in their files."""
    wait_until(lambda: any(service.state.glob(f"view/*.history/{sensor}/*")))
    time.sleep(7)
    return service.cpu_seconds()


def _replay(service: Service, words: list[str], capture: Path, sensor: str) -> Costs:
    used = service.cpu_seconds()
    sender = run([*FLOWGAUGE, "replay", capture, *words, "--sensor", sensor])
    wait_until(lambda: time.sleep(1) or service.has_finished(sensor))  # type: ignore[func-returns-value]
    return sender.cpu_seconds, _settled(service, sensor) - used


def _follow(log: Path, sensor: str) -> Costs:
    """With its start-up, as `score` is."""
    options = "--follow", str(log), "--sensor", sensor
    with contextlib.closing(Service(log.with_name(sensor), *options)) as service:

        def has_caught_up() -> bool:
            time.sleep(1)
            totals = service.get(f"/sensors/{sensor}")["totals"]
            return bool(totals["connections"] and not totals["counts"]["lag_seconds"])

        wait_until(has_caught_up)
        return 0, _settled(service, sensor)


@contextlib.contextmanager
def _way(name: str, folder: Path) -> Iterator[tuple[Path, Callable[[str], Costs]]]:
    """An input, and what gives it to a sensor."""
    if name == "follow":
        log = zeek_tsv(folder, ROWS)
        yield log, functools.partial(_follow, log)
        return
    capture = tile(MIXED, PACKETS, folder / "mixed.pcap")
    with contextlib.ExitStack() as stack:
        kafka = (
            ["--kafka", stack.enter_context(broker(folder / "broker"))] if name == "kafka" else []
        )
        service = stack.enter_context(contextlib.closing(Service(folder / "state", *kafka)))
        words = kafka or ["--url", service.url]
        _replay(service, words, CAPTURE, "warming")
        yield capture, functools.partial(_replay, service, words, capture)


def _compare(name: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, _way(name, Path(folder)) as (source, feed):
        rounds = [
            (run([*FLOWGAUGE, "score", source]).cpu_seconds, *feed(f"round{number}"))
            for number in range(ROUNDS)
        ]
    ratio = statistics.median((sender + service) / score for score, sender, service in rounds)
    medians = (f"{statistics.median(costs):.1f}" for costs in zip(*rounds, strict=True))
    return [name, *medians, f"{ratio:.2f}", f"{MOST[name]}, {verdict(ratio <= MOST[name])}"]


def main(names: list[str]) -> None:
    compile_bytecode()
    run([*FLOWGAUGE, "score", CAPTURE])  # compiles
    header = ["Way", "`score`, CPU s", "Sender", "Service", "Times `score`", "Target"]
    print_table(header, map(_compare, names or MOST))


if __name__ == "__main__":
    main(sys.argv[1:])
