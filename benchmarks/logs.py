"""`score` on big logs, beside a process that only parses them with Arrow; and its memory."""

import resource
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import big_logs
from benchmarks.processes import FLOWGAUGE, run
from benchmarks.report import print_table

CONNECTIONS, ROUNDS = 2_000_000, 3
_READ_CSV = """import sys, pyarrow.csv as csv
for path in sys.argv[1:]:
    options = csv.ReadOptions(skip_rows=2, autogenerate_column_names=True)
    csv.read_csv(path, options, csv.ParseOptions(delimiter="\\t", quote_char=False))
"""
_READ_JSON = "import sys, pyarrow.json; pyarrow.json.read_json(sys.argv[1])"


def _cost(command: Sequence[object]) -> tuple[float, float, float]:
    """Seconds, CPU seconds and megabytes."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    cost = run(command)
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return cost.seconds, cpu_seconds, cost.megabytes


def _row(name: str, bare_parse: str, logs: Sequence[Path], rounds: int) -> list[str]:
    commands = [[*FLOWGAUGE, "score", *logs], [sys.executable, "-c", bare_parse, *logs]]
    costs = zip(*([_cost(command) for command in commands] for _ in range(rounds)), strict=True)
    ours, bare = ([statistics.median(each) for each in zip(*runs, strict=True)] for runs in costs)
    times = (f"{ours[at]:.1f} / {bare[at]:.1f} = {ours[at] / bare[at]:.1f}" for at in range(2))
    megabytes = sum(log.stat().st_size for log in logs) / 1e6
    return [name, f"{megabytes:,.0f}", *times, f"{ours[2]:,.0f}"]


def _rows(folder: Path, connections: int, rounds: int) -> Iterator[list[str]]:
    tenth = big_logs.zeek_tsv(folder, connections // 10)
    run([*FLOWGAUGE, "score", tenth, big_logs.zeek_tsv(folder, 1, "dns"), big_logs.eve(folder, 1)])
    yield _row("Zeek TSV, a tenth of the rows", _READ_CSV, [tenth], rounds)
    logs = [big_logs.zeek_tsv(folder, connections, s) for s in ("conn", "dns", "ssl", "http")]
    yield _row("Zeek TSV", _READ_CSV, logs[:1], rounds)
    yield _row("Zeek TSV with dns, ssl and http", _READ_CSV, logs, rounds)
    yield _row("Zeek JSON", _READ_JSON, [big_logs.zeek_json(folder, connections)], rounds)
    yield _row("EVE", _READ_JSON, [big_logs.eve(folder, connections)], rounds)


def main(connections: int = CONNECTIONS, rounds: int = ROUNDS) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            [f"{connections:,} connections", "MB", "Seconds / Arrow's", "CPU / Arrow's", "Peak MB"],
            _rows(Path(folder), connections, rounds),
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
