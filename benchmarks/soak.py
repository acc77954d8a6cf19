"""One long run with floods, labels, threshold changes and kills, checked against `score`.

Needs kcat, and 25 GB in the temporary folder. For a shorter run: `--packets 10000000 --kills 4`.
"""

import argparse
import contextlib
import json
import random
import subprocess
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow.parquet

from benchmarks.extraction import FLOOD, MIXED, tile
from benchmarks.processes import FLOWGAUGE, run
from benchmarks.report import print_table
from benchmarks.servers import Service, broker, wait_until
from flowgauge.feature_extractor.base.compiled import Array

TRAFFIC = MIXED * 20 + FLOOD  # repeated with new addresses; 2% of the packets are the flood's
KILLING = (0.1, 0.6)  # of the run; the rest shows whether one process stays the same
THRESHOLDS = (0.4, 0.5, 0.6)
SMALL_STORE = {"FLOWGAUGE_STORED_CONNECTIONS": "100000"}  # so that the run reaches the limit
LABELS = "dst_port,label\n21,guess_passwd\n25565,neptune\nany,normal\n"  # synthetic, and rough
_EVENT = ("timestamp", "src_ip", "dest_ip", "dest_port", "proto")  # with these, a finding
_FINDING = ("activity", "priority", "probability", "summary", "connections")


@dataclass
class Lines:
    """What some alert lines say."""

    record_ids: list[int] = field(default_factory=list)  # of the lines about connections
    counted: int = 0  # the sum of their counts
    findings: Counter[tuple[Any, ...]] = field(default_factory=Counter)

    @classmethod
    def printed_by(cls, command: list[str]) -> Self:
        lines = cls()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as reader:
            for event in map(json.loads, reader.stdout or ()):
                ours = event["flowgauge"]
                if ours["kind"] == "finding":
                    lines.findings[*map(event.get, _EVENT), *map(ours.get, _FINDING)] += 1
                else:
                    lines.record_ids.append(ours["record_id"])
                    lines.counted += ours["count"]
        return lines


@dataclass(frozen=True)
class Expected:
    """What `score` makes of the same input."""

    ids: Array
    probabilities: Array
    model: bytes
    findings: Counter[tuple[Any, ...]]


def _expected(arguments: list[str], folder: Path) -> Expected:
    scores, model, alerts = (folder / name for name in ("scores.parquet", "model", "eve.json"))
    outputs = ["--scores", scores, "--save-model", model, "--alerts", alerts]
    run([*FLOWGAUGE, "score", *arguments, *outputs])
    table = pyarrow.parquet.read_table(scores, columns=["id", "probability"])
    ids, probabilities = (column.to_numpy() for column in table.columns)
    findings = Lines.printed_by(["cat", str(alerts)]).findings
    return Expected(ids, probabilities, model.read_bytes(), findings)


def _megabytes(folder: Path, pattern: str = "*") -> float:
    with contextlib.suppress(FileNotFoundError):
        return sum(file.stat().st_size for file in folder.glob(pattern)) / 2**20
    return np.nan


def _disturb(service: Service, connections: int, kill_count: int) -> tuple[Array, int]:
    """Until the run ends. Returns samples of its progress, and the changes that were accepted."""
    chance, samples, changes = random.Random(0), [], 0
    kills = sorted(chance.uniform(*KILLING) for _ in range(kill_count))
    wait_until(lambda: service.get("/sensors/replay")["run"])
    while (status := service.get("/sensors/replay"))["active"]:
        done = status["totals"]["connections"] / connections
        memory = service.megabytes()
        disk = (_megabytes(service.state / name) for name in ("log", "view"))
        samples.append((done, time.monotonic(), memory, *disk))
        if chance.random() < 0.2:
            body = {"threshold": chance.choice(THRESHOLDS)}
            changes += service.http.put("/api/v1/sensors/replay/threshold", json=body).is_success
        time.sleep(chance.random())
        if kills and done > kills[0]:
            del kills[0]
            service.close()
            service.start()
    return np.array(samples), changes if not kills else -1


def _in_history(service: Service) -> str:
    """The connections in its files, and those that the hourly caps kept out."""
    time.sleep(30)  # until the last summaries are in a file
    files = map(pyarrow.parquet.ParquetFile, service.state.glob("view/*.history/*/*.parquet"))
    stored = sum(file.read(["connections"])[0].to_numpy().sum() for file in files)
    return f"{stored:,}, {service.get('/channels?search=192.0.2.1')['omitted']:,}"


def _soak(
    service: Service, replay: list[str], reading: list[str], expected: Expected, kills: int
) -> list[str]:
    with subprocess.Popen(
        [*FLOWGAUGE, "replay", *replay], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ):
        samples, changes = _disturb(service, len(expected.ids), kills)
    totals, lines = service.get("/sensors/replay")["totals"], Lines.printed_by(reading)
    ids, found, wanted = lines.record_ids, lines.findings, expected.findings
    must, may = (expected.ids[expected.probabilities >= bar(THRESHOLDS)] for bar in (max, min))
    faults = len(ids) - len(np.unique(ids)), len(np.setdiff1d(ids, may))
    surplus = found - wanted
    doubled = sum(count for finding, count in surplus.items() if finding in wanted)
    finding_faults = doubled, (wanted - found).total(), surplus.total() - doubled
    model = service.http.get("/api/v1/sensors/replay/models/2")

    def spread(column: int, start: float, end: float) -> str:
        values = samples[(samples[:, 0] > start) & (samples[:, 0] <= end), column]
        return f"{np.nanmax(values):,.0f}" if len(values) else "no sample"

    def seconds(start: float, end: float) -> str:
        return f"{np.diff(np.interp([start, end], samples[:, 0], samples[:, 1]))[0]:.0f}"

    return [
        f"{totals['counts']['packets']:,}",
        f"{totals['connections']:,} of {len(expected.ids):,}",
        _in_history(service),
        f"{lines.counted:,} of {totals['alerts']:,}",
        f"{len(must):,} to {len(may):,}",
        f"{len(ids):,}",
        ", ".join(map(str, faults)),
        f"{found.total():,} of {totals['findings']:,} and {wanted.total():,}",
        ", ".join(map(str, finding_faults)),
        f"{totals['threshold_changes']} of {changes}",
        "yes" if model.content == expected.model else "**no**",
        f"{seconds(0, 0.1)}, {seconds(0.9, 1)}",
        f"{samples[-1, 1] - samples[0, 1]:.0f}",
        *(f"{spread(column, 0.7, 0.8)}, {spread(column, 0.9, 1)}" for column in (2, 3, 4)),
    ]


_TOPICS = ["traffic", "alerts", "incidents", "views", "state"]
_ROWS = [
    "Packets",
    "Connections, of `score`'s",
    "Of those: in the history files, past its caps",
    "The lines' counts, of the alerts counted",
    "`score`'s alerts at the highest and lowest threshold",
    "Lines about connections",
    "Of those: doubled, unexpected",
    "Lines about findings, of those counted and of `score`'s",
    "Of those: doubled, missing, unexpected",
    "Threshold changes, of those accepted",
    "The model is `score`'s, byte for byte",
    "Seconds for the first and last tenth",
    "Seconds in all",
    "Peak MB of memory, 8th and 10th tenth",
    "Peak MB in `log/`, likewise",
    "Peak MB in `view/`, likewise",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, default=100_000_000)
    parser.add_argument("--kills", type=int, default=20)
    size = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        capture = tile(TRAFFIC, size.packets, folder / "capture")
        (folder / "labels").write_text(LABELS)
        arguments = [
            str(capture),
            "--labels",
            f"{folder}/labels",
            "--label-budget",
            "0.002",
        ]
        expected = _expected(arguments, folder)
        service = Service(folder / "alone", FLOWGAUGE_ALERTS_KEPT="1000", **SMALL_STORE)
        with contextlib.closing(service):
            files = ["sh", "-c", 'cat "$0"/eve.json* && rm "$0"/eve.json*', str(service.state)]
            alone = _soak(service, [*arguments, "--url", service.url], files, expected, size.kills)
        with broker(folder / "kafka") as address:
            settings = SMALL_STORE | {"FLOWGAUGE_KAFKA__SESSION_SECONDS": "6"}
            worker = Service(folder / "worker", "--kafka", address, **settings)
            with contextlib.closing(worker):
                topic = ["kcat", "-C", "-e", "-q", "-b", address, "-t", "flowgauge.alerts"]
                streamed = _soak(
                    worker, [*arguments, "--kafka", address], topic, expected, size.kills
                )
        print_table(
            [f"With {size.kills} kills", "Embedded", "Kafka"],
            zip(_ROWS, alone, streamed, strict=True),
        )
        sizes = (_megabytes(folder, f"kafka/data/flowgauge.{name}-*/*.log") for name in _TOPICS)
        print_table(["Topic", *_TOPICS], [["MB at the end", *(f"{size:,.0f}" for size in sizes)]])


if __name__ == "__main__":
    main()
