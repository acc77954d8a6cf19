"""What many small incidents cost a sensor, beside ordinary traffic of the same size.

Both are synthetic, and go through a shard and its store in this process, in CPU seconds.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.report import print_table, verdict
from flowgauge.cli.demo import CAPTURE
from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.files.models import load_model
from flowgauge.service.sensor.sensor import Defaults
from flowgauge.service.sensor.shard import Shard
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.messages.message import Entry, Message
from flowgauge.service.state.messages.traffic import Batch, Begin, End
from flowgauge.service.state.outbox import Outbox
from flowgauge.service.store.retention import Retention
from flowgauge.service.store.store import Store

RECORDS, BATCH, A_SECOND, MOST_SLOWDOWN = 100_000, 10_000, 100, 2
_PAIRS = {"inbound": ("11.0.0.0", "10.0.0.0"), "outbound": ("10.0.0.0", "11.0.0.0")}


def _repeated(records: Records) -> Records:
    tiled = records[np.arange(RECORDS) % len(records)]
    tiled.keys["id"] = np.arange(RECORDS)
    tiled.keys["ts"] = tiled.keys["completed"] = records.keys["ts"][0] + tiled.keys["id"] / A_SECOND
    return tiled


def _scattered(alerting: Records, networks: tuple[str, str]) -> Records:
    """Every connection alerts, and has a source and a target of its own."""
    records = _repeated(alerting)
    for end, network in zip(("src", "dst"), networks, strict=True):
        records.keys[f"{end}_low"] = parse_address(network)[1] + 7 * records.keys["id"]
    return records


def _cost(records: Records) -> tuple[float, int, int]:
    """CPU seconds, alerts and incidents."""
    messages: list[Message] = [Begin(sensor="s", id="a")]
    for sequence, start in enumerate(range(0, len(records), BATCH)):
        batch = records[start : start + BATCH]
        messages.append(Batch(sensor="s", run="a", sequence=sequence, records=batch))
    messages.append(End(sensor="s", run="a", sequence=len(messages) - 1))
    shard = Shard(Defaults(load_model(None), 0.5, Budget(0)))
    with tempfile.TemporaryDirectory() as folder:
        store, began = Store(Path(folder, "view"), Retention(14, 2_000_000)), time.process_time()
        for message in messages:
            shard.apply([Entry(time.time(), message)], outbox := Outbox())
            shard.report({"s"}, outbox)
            store.write(outbox.documents.values(), {})
        seconds = time.process_time() - began
    tallies = shard.sensors["s"].runs["a"].tallies
    return seconds, tallies["alerts"], tallies["incidents"]


def main() -> None:
    demo = Records.concat(list(Reading([CAPTURE]))).finished()
    alerting = demo[Pipeline(load_model(None), Settings()).process(demo).raises]
    inputs = {"the demo's, repeated": _repeated(demo)}
    inputs |= {f"100,000 pairs, {way}": _scattered(alerting, ends) for way, ends in _PAIRS.items()}
    costs = {name: min(_cost(records) for _ in range(3)) for name, records in inputs.items()}
    usual = next(iter(costs.values()))[0]
    print_table(
        ["Traffic", "Alerts", "Incidents", "CPU seconds", "Times the usual", "Target"],
        (
            [name, f"{alerts:,}", f"{incidents:,}", f"{seconds:.2f}", f"{seconds / usual:.1f}",
             f"{MOST_SLOWDOWN}, {verdict(seconds <= MOST_SLOWDOWN * usual)}"]
            for name, (seconds, alerts, incidents) in costs.items()
        ),
    )  # fmt: skip


if __name__ == "__main__":
    main()
