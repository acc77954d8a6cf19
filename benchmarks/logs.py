"""`score` on big logs, beside a process that only parses them with Arrow; and its memory."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import big_logs
from benchmarks.processes import FLOWGAUGE, compile_bytecode, median, run, warm_run
from benchmarks.report import print_table

CONNECTIONS, ROUNDS = 2_000_000, 3
_READ_CSV = """import sys, pyarrow.csv as csv
for path in sys.argv[1:]:
    options = csv.ReadOptions(skip_rows=2, autogenerate_column_names=True)
    csv.read_csv(path, options, csv.ParseOptions(delimiter="\\t", quote_char=False))
"""
_READ_JSON = "import sys, pyarrow.json; pyarrow.json.read_json(sys.argv[1])"


def _row(name: str, bare_parse: str, logs: Sequence[Path], rounds: int) -> list[str]:
    score, parse = [*FLOWGAUGE, "score", *logs], [sys.executable, "-c", bare_parse, *logs]
    costs = [(warm_run(parse), run(score)) for _ in range(rounds)]
    bare, ours = map(median, zip(*costs, strict=True))
    pairs = (ours.seconds, bare.seconds), (ours.cpu_seconds, bare.cpu_seconds)
    times = (f"{own:.1f} / {arrows:.1f} = {own / arrows:.1f}" for own, arrows in pairs)
    megabytes = sum(log.stat().st_size for log in logs) / 1e6
    return [name, f"{megabytes:,.0f}", *times, f"{ours.megabytes:,.0f}"]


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
    compile_bytecode()
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            [f"{connections:,} connections", "MB", "Seconds / Arrow's", "CPU / Arrow's", "Peak MB"],
            _rows(Path(folder), connections, rounds),
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
