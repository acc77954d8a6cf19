"""What one more verdict costs a sensor and its store, as verdicts and open incidents add up.

Both are synthetic: the demo's finding and alerts, copied to other hosts and peers.
"""

import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from benchmarks.report import print_table, verdict
from flowgauge.cli.demo import CAPTURE
from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.reading import Reading
from flowgauge.file_run import FileRun
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.files.models import load_model
from flowgauge.service.sensor.learning import judge_all
from flowgauge.service.sensor.sensor import Defaults
from flowgauge.service.sensor.shard import Shard
from flowgauge.service.sensor.steps import report_findings
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.messages.learning import Judge
from flowgauge.service.state.messages.message import Entry, Message
from flowgauge.service.state.messages.traffic import Batch, Begin
from flowgauge.service.state.outbox import Outbox
from flowgauge.service.store.retention import Retention
from flowgauge.service.store.store import Store

COUNTS, ROUNDS, MOST_MILLISECONDS = (20, 200, 2000), 7, 50
WITH_ALERTS = 4  # one standing verdict in so many is on alerts, and the others on findings


class Site:
    """A sensor that has seen the demo, and has so many open incidents and standing verdicts."""

    def __init__(self, count: int, store: Store) -> None:
        demo = Records.concat(list(Reading([CAPTURE])))
        step = FileRun(Pipeline(load_model(), Settings())).take(demo)
        self._finding = max(
            step.findings, key=lambda one: (bool(one.example.peer), one.probability)
        )
        self._alerts = replace(demo[step.output.raises], metadata=None)
        self._store, self._shard = store, Shard(Defaults(load_model(), 0.5, Budget(0)))
        self.apply(Begin(sensor="s", id="a"))
        self.apply(Batch(sensor="s", run="a", sequence=0, records=demo))
        sensor, out = self._shard.sensors["s"], Outbox()
        report_findings(sensor, sensor.runs["a"], list(map(self.finding, range(count))), out)
        standing = range(count, 2 * count)
        judge_all(sensor, [self.verdict(n, n % WITH_ALERTS == 0) for n in standing], out)
        store.write(out.documents.values(), {})
        self.open = len(sensor.runs["a"].incidents.detector.open_ones())

    def finding(self, number: int) -> Finding:
        host, peer = (f"{first}.0.{number >> 8}.{number & 255}" for first in (10, 11))
        example = replace(self._finding.example, host=host, peer=peer)
        return replace(self._finding, key=host, src=host, dst=peer, hosts=[host], example=example)

    def verdict(self, number: int, is_on_alerts: bool, label: str = "normal") -> Judge:
        finding = self.finding(number)
        records = self._alerts[(number + self._alerts.keys["id"][:4]) % len(self._alerts)]
        records.keys["src_high"], records.keys["src_low"] = parse_address(finding.src)
        about = (
            {"records": records}
            if is_on_alerts
            else {"records": Records.blank(0), "example": asdict(finding.example)}
        )
        names = {"sensor": "s", "run": "a", "subject": f"a-{10**6 + number}", "label": label}
        return Judge.model_validate(names | about)

    def apply(self, message: Message) -> float:
        """Returns the CPU seconds."""
        began = time.process_time()
        self._shard.apply([Entry(time.time(), message)], outbox := Outbox())
        assert not outbox.refusals, outbox.refusals
        self._shard.report({"s"}, outbox)
        self._store.write(outbox.documents.values(), {})
        return time.process_time() - began


def _rows(count: int, folder: Path) -> Iterator[list[str]]:
    site = Site(count, Store(folder / str(count), Retention(30, 100_000)))
    for kind, name in enumerate(("a finding", "alerts")):
        numbers = range(kind * ROUNDS, (kind + 1) * ROUNDS)
        cost = 1000 * statistics.median(site.apply(site.verdict(n, bool(kind))) for n in numbers)
        yield [
            f"{count:,}",
            f"{site.open:,}",
            name,
            f"{cost:.0f}",
            verdict(cost < MOST_MILLISECONDS),
        ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        header = ["Verdicts", "Open incidents", "One more on", "CPU ms", f"{MOST_MILLISECONDS} ms"]
        print_table(header, (row for count in COUNTS for row in _rows(count, Path(folder))))


if __name__ == "__main__":
    main()
