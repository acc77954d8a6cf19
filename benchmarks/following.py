"""`flowgauge follow`: a backlog beside a bare parse of the same log, and the delay of a new row.

The follower and the service share the machine. The logs are synthetic, made from a real hour.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow.csv
import pyarrow.json

from benchmarks.big_logs import eve, zeek_tsv
from benchmarks.processes import FLOWGAUGE
from benchmarks.report import print_table, verdict
from benchmarks.servers import Service, wait_until

ROWS, MOST_DELAY_SECONDS, DELAYS = 1_000_000, 10, 20
_CPU = "process_cpu_seconds_total"


def _bare_parse_seconds(log: Path) -> float:
    """CPU seconds for Arrow to read every column, on one thread."""
    began = time.process_time()
    if log.suffix == ".json":
        pyarrow.json.read_json(log, pyarrow.json.ReadOptions(use_threads=False))
    else:
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, skip_rows=2, autogenerate_column_names=True
        )
        pyarrow.csv.read_csv(log, reading, pyarrow.csv.ParseOptions(delimiter="\t"))
    return time.process_time() - began


@contextlib.contextmanager
def _follower(service: Service, log: Path, sensor: str) -> Iterator[int]:
    options = ["--url", service.url, "--sensor", sensor, "--state", f"{log}.state"]
    with subprocess.Popen([*FLOWGAUGE, "follow", str(log), *options]) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def _cpu_seconds_and_megabytes(process: int) -> tuple[float, float]:
    ticks = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    peak = Path(f"/proc/{process}/status").read_text().partition("VmHWM:")[2].split()[0]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(peak) / 1024


def _scored(service: Service, sensor: str) -> float:
    return service.metric(f'connections_total{{sensor="{sensor}"}}')


def _backlog(service: Service, log: Path, sensor: str) -> list[str]:
    """With the follower's start-up."""
    began, used = time.perf_counter(), service.metric(_CPU)
    with _follower(service, log, sensor) as process:
        wait_until(lambda: service.get(f"/sensors/{sensor}")["totals"]["connections"] > 0)
        while True:
            totals = service.get(f"/sensors/{sensor}")["totals"]
            if not totals["counts"]["lag_seconds"]:
                break
            time.sleep(0.5)
        seconds, rows = time.perf_counter() - began, totals["connections"]
        own, megabytes = _cpu_seconds_and_megabytes(process)
    costs = (_bare_parse_seconds(log), own, service.metric(_CPU) - used)
    each = [f"{1e6 * cost / rows:.1f}" for cost in costs]
    return [sensor, f"{rows:,}", *each, f"{megabytes:.0f}", f"{rows / seconds:,.0f}"]


def _delays(service: Service, lines: list[str], log: Path) -> Iterator[float]:
    """From writing a row until the service counts it as scored."""
    log.write_text("".join(lines[:3]))
    with _follower(service, log, "delay"), log.open("a", buffering=1) as file:
        wait_until(lambda: _scored(service, "delay"))
        for count, line in enumerate(lines[3:], start=2):
            time.sleep(count % 10 / 10)  # at every phase of the follower's pause
            file.write(line)
            yield wait_until(lambda count=count: _scored(service, "delay") >= count)  # type: ignore[misc]


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        logs = {"zeek": zeek_tsv(folder, rows), "eve": eve(folder, rows)}
        with contextlib.closing(Service(folder / "state")) as service, logs["zeek"].open() as file:
            lines = [next(file) for _ in range(3 + DELAYS)]
            delays = list(_delays(service, lines, folder / "growing.log"))  # this also compiles
            target = f"{MOST_DELAY_SECONDS}, {verdict(max(delays) < MOST_DELAY_SECONDS)}"
            row = [f"{statistics.median(delays):.1f}", f"{max(delays):.1f}", target]
            print_table(["Median seconds until a row is scored", "Longest", "Target"], [row])
            costs = [f"{who}, CPU µs a row" for who in ("Bare parse", "Follower", "Service")]
            header = ["Log", "Rows", *costs, "Follower's MB", "Rows/s"]
            print_table(header, (_backlog(service, log, kind) for kind, log in logs.items()))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else ROWS)
