"""One long run with floods, labels, threshold changes and kills, checked against `score`.

New addresses keep coming, so the detector's tables are full well before the second half. That has
no kill, which would hide a leak. Needs kcat, 4 GB of memory, and 10 GB in the temporary folder.
`python -m benchmarks.soak embedded` leaves Kafka out.
"""

import argparse
import contextlib
import json
import random
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow.parquet

from benchmarks.extraction import FLOOD, MIXED, tile
from benchmarks.newcomers import write_newcomers
from benchmarks.processes import FLOWGAUGE, run
from benchmarks.report import print_table
from benchmarks.servers import Service, broker, megabytes_of, wait_until
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.reading import Reading

TRAFFIC = MIXED * 20 + FLOOD  # repeated with new addresses; 2% of the packets are the flood's
PACKETS_A_NEWCOMER = 10  # of that traffic, for each call with new addresses
KILLING = (0.05, 0.42)  # of the run; the rest shows whether one process stays the same
THRESHOLDS = (0.4, 0.5, 0.6)
SMALL_STORE = {"FLOWGAUGE_STORED_CONNECTIONS": "100000"}  # so that the run reaches the limit
LABELS = "dst_port,label\n21,guess_passwd\n25565,neptune\nany,normal\n"  # synthetic, and rough
_EVENT = ("timestamp", "src_ip", "dest_ip", "dest_port", "proto")  # with these, a finding
_FORGOTTEN = " forgotten early by a full table"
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


class Sample(NamedTuple):
    """One moment of a run."""

    done: float  # the share of its connections
    seconds: float
    cpu_seconds: float  # of the service, since its last start
    service_mb: float
    sender_mb: float
    log_mb: float
    view_mb: float


@dataclass
class Course:
    """How a run went."""

    samples: list[Sample] = field(default_factory=list)
    full_at: dict[str, float] = field(default_factory=dict)  # the share done, by table
    kills: int = 0
    killed_at: float = 0  # the share done at the last
    changes: int = 0  # of the threshold, that were accepted

    def by_tenth(self, name: str, figure: Callable[[list[float]], Any]) -> str:
        """Over each of the last five tenths of the run, up to its last connection."""
        tenths = (
            [getattr(sample, name) for sample in self.samples if int(sample.done * 10) == tenth]
            for tenth in range(5, 10)
        )
        return "; ".join(f"{figure(some):,.0f}" if some else "none" for some in tenths)


def _disturb(service: Service, sender: int, connections: int, kill_count: int) -> Course:
    """Until the run ends. `sender` is the id of its process."""
    chance, course = random.Random(0), Course()
    kills = np.linspace(*KILLING, kill_count)
    wait_until(lambda: service.get("/sensors/replay")["run"])
    while (report := _report(service))["state"] in ("running", "stalled"):  # as after a kill
        done = report["connections"] / connections
        disk = (_megabytes(service.state / name) for name in ("log", "view"))
        memory = service.megabytes(), megabytes_of(sender)
        course.samples.append(Sample(done, time.monotonic(), service.cpu_seconds(), *memory, *disk))
        for table in _forgotten(report):
            course.full_at.setdefault(table, done)
        if chance.random() < 0.05:
            body = {"threshold": chance.choice(THRESHOLDS)}
            answer = service.http.put("/api/v1/sensors/replay/threshold", json=body)
            course.changes += answer.is_success
        time.sleep(chance.random())
        if course.kills < kill_count and done > kills[course.kills]:
            course.kills, course.killed_at = course.kills + 1, done
            service.close()
            service.start()
    return course


def _report(service: Service) -> Any:
    return service.get("/sensors/replay/runs")["items"][0]["run"]


def _forgotten(report: Any) -> dict[str, int]:
    """The rows that each full table has given up to make room."""
    events = report["counts"]["events"]
    return {name.removesuffix(_FORGOTTEN): n for name, n in events.items() if _FORGOTTEN in name}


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
    ) as sender:
        course = _disturb(service, sender.pid, len(expected.ids), kills)
    totals, lines = service.get("/sensors/replay")["totals"], Lines.printed_by(reading)
    forgotten = _forgotten(_report(service))
    ids, found, wanted = lines.record_ids, lines.findings, expected.findings
    must, may = (expected.ids[expected.probabilities >= bar(THRESHOLDS)] for bar in (max, min))
    faults = len(ids) - len(np.unique(ids)), len(np.setdiff1d(ids, may))
    surplus = found - wanted
    doubled = sum(count for finding, count in surplus.items() if finding in wanted)
    finding_faults = doubled, (wanted - found).total(), surplus.total() - doubled
    model = service.http.get("/api/v1/sensors/replay/models/2")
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
        f"{totals['threshold_changes']} of {course.changes}",
        "yes" if model.content == expected.model else "**no**",
        f"{course.kills}, {course.killed_at:.0%}",
        ", ".join(f"{table} {done:.0%}" for table, done in course.full_at.items()),
        ", ".join(f"{table} {forgotten[table]:,}" for table in course.full_at),
        f"{course.samples[-1].seconds - course.samples[0].seconds:.0f}",
        course.by_tenth("cpu_seconds", np.ptp),
        *(course.by_tenth(name, np.median) for name in ("service_mb", "sender_mb")),
        *(course.by_tenth(name, np.nanmax) for name in ("service_mb", "log_mb", "view_mb")),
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
    "Kills; how far the run was at the last",
    "How far it was when each table was full",
    "Rows that they then gave up for new ones",
    "Seconds in all",
    "The service's CPU seconds in the 6th to the 10th tenth",
    "Its median MB of memory, likewise",
    "The sender's, likewise",
    "The service's peak MB of memory, likewise",
    "Peak MB in `log/`, likewise",
    "Peak MB in `view/`, likewise",
]


def _inputs(packets: int, folder: Path) -> list[str]:
    """The arguments of `score` and `replay`, which merge the two captures by time."""
    capture, labels = tile(TRAFFIC, packets, folder / "capture"), folder / "labels"
    times = [f.index["time"][0] / SECOND for f, _ in Reading([capture]).frames() if len(f)]
    calls = packets // PACKETS_A_NEWCOMER
    newcomers = write_newcomers(calls, times[0], times[-1], folder / "newcomers")
    labels.write_text(LABELS)
    return [str(capture), str(newcomers), "--labels", str(labels), "--label-budget", "0.002"]


def _embedded(folder: Path, inputs: list[str], expected: Expected, kills: int) -> list[str]:
    service = Service(folder / "alone", FLOWGAUGE_ALERTS_KEPT="1000", **SMALL_STORE)
    with contextlib.closing(service):
        files = ["sh", "-c", 'cat "$0"/eve.json* && rm "$0"/eve.json*', str(service.state)]
        return _soak(service, [*inputs, "--url", service.url], files, expected, kills)


def _kafka(folder: Path, inputs: list[str], expected: Expected, kills: int) -> list[str]:
    with broker(folder / "kafka") as address:
        settings = SMALL_STORE | {"FLOWGAUGE_KAFKA__SESSION_SECONDS": "6"}
        with contextlib.closing(Service(folder / "worker", "--kafka", address, **settings)) as one:
            topic = ["kcat", "-C", "-e", "-q", "-b", address, "-t", "flowgauge.alerts"]
            return _soak(one, [*inputs, "--kafka", address], topic, expected, kills)


def main() -> None:
    known = {"embedded": _embedded, "kafka": _kafka}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", nargs="?", choices=known)
    parser.add_argument("--packets", type=int, default=30_000_000, help="without the newcomers'")
    parser.add_argument("--kills", type=int, default=5)
    size = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        inputs = _inputs(size.packets, folder := Path(name))
        expected = _expected(inputs, folder)
        for way in [size.way] if size.way else known:
            figures = known[way](folder, inputs, expected, size.kills)
            print_table(["", way], zip(_ROWS, figures, strict=True))
        if (folder / "kafka").exists():
            logs = (f"kafka/data/flowgauge.{topic}-*/*.log" for topic in _TOPICS)
            sizes = (f"{_megabytes(folder, pattern):,.0f}" for pattern in logs)
            print_table(["Topic", *_TOPICS], [["MB at the end", *sizes]])


if __name__ == "__main__":
    main()
