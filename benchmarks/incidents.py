"""What many small incidents cost a sensor, beside the same pairs of hosts without any alert.

Both are synthetic, made from the demo's records, and go through a shard and its store.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.report import print_table, verdict
from flowgauge.cli.demo import CAPTURE
from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.feature_extractor.base.compiled import Array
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


def _scattered(samples: Records, networks: tuple[str, str]) -> Records:
    """Every connection has a source and a target of its own."""
    records, ids = samples[np.arange(RECORDS) % len(samples)], np.arange(RECORDS)
    keys = records.keys
    keys["id"], keys["ts"] = ids, keys["ts"][0] + ids / A_SECOND
    keys["completed"] = keys["ts"]
    for end, network in zip(("src", "dst"), networks, strict=True):
        keys[f"{end}_high"], keys[f"{end}_low"] = 0, parse_address(network)[1] + 7 * ids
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


def _compared(demo: Records, raises: Array, direction: str) -> list[str]:
    inputs = (_scattered(demo[rows], _PAIRS[direction]) for rows in (~raises, raises))
    (usual, *_), (seconds, alerts, incidents) = (min(map(_cost, [r] * 3)) for r in inputs)
    costs = f"{usual:.2f}", f"{seconds:.2f}", f"{seconds / usual:.1f}"
    target = f"{MOST_SLOWDOWN}, {verdict(seconds <= MOST_SLOWDOWN * usual)}"
    return [direction, f"{alerts:,}", f"{incidents:,}", *costs, target]


def main() -> None:
    demo = Records.concat(list(Reading([CAPTURE]))).finished()
    raises = Pipeline(load_model(None), Settings()).process(demo).raises
    header = ["Pairs", "Alerts", "Incidents", "CPU s without", "CPU s with", "Times", "Target"]
    print_table(header, (_compared(demo, raises, direction) for direction in _PAIRS))


if __name__ == "__main__":
    main()
