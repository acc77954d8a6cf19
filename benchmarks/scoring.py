"""The pipeline without the extractor: its speed on one core, and its size over a long run."""

import io
import os
import resource
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.learning import NSL_TEST, NSL_TRAIN, trained_on
from benchmarks.report import print_table, verdict
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.files.models import load_model
from flowgauge.service.state.budget import Budget
from scripts.public_data import read

LEAST_RATE = 1_000_000
LONG_RUN = 10_000_000


def _rate(model: Model, records: Records, threshold: float) -> float:
    pipeline = Pipeline(model, Settings(threshold, Budget(0)))
    pipeline.process(records)  # loads the kernels
    rounds, start = 2 * LEAST_RATE // len(records), time.perf_counter()
    for _ in range(rounds):
        pipeline.process(records)
    return rounds * len(records) / (time.perf_counter() - start)


def _speed(name: str, model: Model, records: Records) -> list[str]:
    """Alone, nothing alerts and nothing has a label, so nothing is named or evaluated."""
    alone, whole = _rate(model, records.relabelled(0, [""]), 1), _rate(model, records, 0.5)
    return [name, f"{alone:,.0f}", verdict(alone >= LEAST_RATE), f"{whole:,.0f}"]


def _growth(model: Model, records: Records) -> Iterator[list[str]]:
    """The same records again and again, with noise on their features so that none is a copy."""
    pipeline, random, start = (
        Pipeline(model, Settings()),
        np.random.default_rng(0),
        time.perf_counter(),
    )
    for report_at in range(LONG_RUN // 5, LONG_RUN + 1, LONG_RUN // 5):
        while pipeline.learner.records < report_at:
            batch = records[random.permutation(len(records))]
            batch.keys["id"] += pipeline.learner.records
            batch.features[4:] *= random.uniform(0.8, 1.25, batch.features[4:].shape)
            pipeline.process(batch)
        file = io.BytesIO()
        pipeline.learner.model().save(file)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        seconds = time.perf_counter() - start
        yield [
            f"{report_at:,}",
            f"{pipeline.answers:,}",
            f"{file.tell() / 1000:.0f}",
            f"{peak:.0f}",
            f"{seconds:.0f}",
        ]


def main() -> None:
    stream, cores = read(NSL_TEST), os.sched_getaffinity(0)
    print_table(
        ["Records", "Labels", "Model, kB", "Peak MB", "Seconds"], _growth(load_model(), stream)
    )
    devices = read("captures/labelled/benign-iot-sentinel/setups-merged.pcap")
    cases = [
        ("KDDTest+", trained_on(NSL_TRAIN), stream),
        ("IoT Sentinel, starter", load_model(), devices),
    ]
    os.sched_setaffinity(0, [min(cores)])
    print_table(
        ["Stream", "Scoring alone", "Target 1,000,000", "With naming and evaluation"],
        (_speed(*case) for case in cases),
    )
    os.sched_setaffinity(0, cores)


if __name__ == "__main__":
    main()
