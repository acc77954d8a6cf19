"""How far a live feed's decisions differ from those on the same log once it is sorted.

An argument gives the seconds for which the reorder buffer gathers rows.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.report import print_table
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import SOURCE_ID, Records
from flowgauge.feature_extractor.base.schema import FIRST_WINDOW, SRC_PACKETS
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.logs.parser import LogParser
from flowgauge.feature_extractor.sources.logs.stream import LogStream
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.windows.openings import openings_of
from flowgauge.feature_extractor.windows.stage import WindowStage
from flowgauge.feature_extractor.windows.values import DIVISORS
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.files.models import load_model
from scripts.data_folder import data_folder

FLUSH_SECONDS = 2
LOGS = ("hunts/*", "records/ctu-*/*", "records/iot-23/*", "records/flow-formats/suricata-*")


def _connections(log: Path) -> LogChunk:
    """In the order in which they were written."""
    files = sorted([*log.rglob("conn.*"), *log.glob("combined*")]) if log.is_dir() else [log]
    chunks = []
    for file in files:
        with Source(file) as source:
            chunks.append(LogParser(source.name).feed(source.stream.read()))
    whole = LogChunk.concat(chunks)
    return whole.connections(np.arange(len(whole)))


def _decisions(records: Records) -> Array:
    scores = Pipeline(load_model(), Settings()).process(records).rows.scores
    return np.asarray(scores["probability"] >= 0.5)


def _row(log: Path, rows: LogChunk, flush_seconds: float) -> list[object]:
    """A flush gives the windows stage a poll's rows in order of start. So does this."""
    lines = pa.table({SOURCE_ID: pa.nulls(len(rows), pa.string()), "line": np.arange(len(rows))})
    (exact,) = LogStream().feed_sorted([replace(rows, metadata=lines)], np.inf)
    # A log does not say when a row was written: no sooner than the latest end so far.
    clock = np.maximum.accumulate(rows.keys["ts"] + np.nan_to_num(rows.flows["duration"]))
    line = exact.text("line").to_numpy()
    order = np.lexsort([exact.keys["id"], clock[line] // flush_seconds])
    live, stage = exact[order], WindowStage()
    values = stage.answer(openings_of(live.keys, rows.flows[line[order]]))
    live.features[FIRST_WINDOW:SRC_PACKETS] = (values / DIVISORS).T
    alerts, live_alerts = _decisions(exact[order]), _decisions(live)
    shares = (f"{stage.late / len(rows):.0%}", f"{(alerts != live_alerts).mean():.2%}")
    changes = ((live_alerts & ~alerts).sum(), (alerts & ~live_alerts).sum())
    return [log.name.split(".")[0], f"{len(rows):,}", *shares, *changes]


def main() -> None:
    flush_seconds = float(sys.argv[1]) if sys.argv[1:] else FLUSH_SECONDS
    logs = [log for pattern in LOGS for log in sorted(data_folder().glob(pattern))]
    read = ((log, _connections(log)) for log in logs if log.suffix != ".tsv")
    print_table(
        ["Log", "Connections", "Late", "Decision differs", "Alerts gained", "Alerts lost"],
        (_row(log, rows, flush_seconds) for log, rows in read if len(rows)),
    )


if __name__ == "__main__":
    main()
