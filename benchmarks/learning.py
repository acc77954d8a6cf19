"""Adapting to another network: default settings, threshold 0.5, label delay 100, five seeds."""

import copy
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from river import forest

from benchmarks.report import print_table, verdict
from flowgauge.eval.metrics.costs import Costs
from flowgauge.eval.metrics.rolling import Evaluation
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.classifier.families import family_of
from flowgauge.service.detector.classifier.inputs import MISSING, encode
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.classifier.training import Lesson, train
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.detector.scored import Scored
from flowgauge.service.state.budget import Budget
from scripts.public_data import read

SEEDS = range(5)
NSL_TRAIN, NSL_TEST = "records/nsl-kdd/KDDTrain+.txt.gz", "records/nsl-kdd/KDDTest+.txt.gz"
PEERS = {"ARF": forest.ARFClassifier, "AMF": forest.AMFClassifier}
PEER_TRAINING_RECORDS = 25_000  # they learn in Python, a record at a time


@dataclass(frozen=True)
class Case:
    name: str
    path: str
    budget: float
    least_f1: float
    most_fp_rate: float = 1
    most_calibration_error: float = 1


CASES = [
    Case("KDDTest+", NSL_TEST, 0.01, 0.95, most_calibration_error=0.03),
    Case("KDDTest+", NSL_TEST, 1, 0.98),
    Case(
        "CTU-50 log 40", "records/ctu-50/ctu-normal-40-day1.conn.log.labeled.gz", 0.01, 0.99, 0.01
    ),
    Case(
        "CTU-50 log 43", "records/ctu-50/ctu-normal-43-day1.conn.log.labeled.gz", 0.01, 0.99, 0.01
    ),
    Case(
        "IoT-23 34",
        "records/iot-23/CTU-IoT-Malware-Capture-34-1.conn.log.labeled.gz",
        0.01,
        0.99,
        0.03,
    ),
    Case(
        "IoT-23 20",
        "records/iot-23/CTU-IoT-Malware-Capture-20-1.conn.log.labeled.csv.gz",
        0.02,
        0.5,
    ),
    Case("Kyoto 2015", "records/kyoto/201501_sampled.txt.xz", 0.01, 0.85),
    Case("BNaT test_w1", "records/bnat/test_w1.csv.xz", 0.01, 0.82),
]


@functools.cache
def trained_on(path: str) -> Model:
    return train([Lesson.of(path, [read(path)])])


def _run(model: Model, stream: Records, budget: float, seed: int = 0) -> Scored:
    return Pipeline(model, Settings(budget=Budget(budget), seed=seed)).process(stream).connections


def _judge(truth: Records, probabilities: Array) -> Evaluation:
    evaluation, known = Evaluation(), truth.is_labelled
    evaluation.add(probabilities[known], probabilities[known] >= 0.5, truth.is_attack[known])
    return evaluation


def _f1(truth: Records, probabilities: Array) -> float:
    return _judge(truth, probabilities).confusion.f1 or 0


def _as_dicts(records: Records) -> list[dict[int, int]]:
    """Our own encoding of KDD's 41 features, with what is missing as 0."""
    inputs = encode(records)[:, :41]
    return [dict(enumerate(row)) for row in np.where(inputs == MISSING, 0, inputs).tolist()]


@functools.cache
def _trained_peer(name: str) -> Any:
    peer, records = PEERS[name](seed=0), read(NSL_TRAIN)[:PEER_TRAINING_RECORDS]
    for features, is_attack in zip(_as_dicts(records), records.is_attack.tolist(), strict=True):
        peer.learn_one(features, is_attack)
    return peer


def _peer_f1(name: str, stream: Records, labels: int, seed: int) -> float:
    """The peer gets as many labels as we did, drawn at random, and as late."""
    peer, rows, delay = (
        copy.deepcopy(_trained_peer(name)),
        _as_dicts(stream),
        Settings().label_delay,
    )
    shown = set(
        np.random.default_rng(seed).permutation(np.flatnonzero(stream.is_labelled))[:labels]
    )
    truth, probabilities = stream.is_attack.tolist(), []
    for at, features in enumerate(rows):
        probabilities.append(peer.predict_proba_one(features).get(True, 0.0))
        if at - delay in shown:
            peer.learn_one(rows[at - delay], truth[at - delay])
    return _f1(stream, np.array(probabilities))


def _adaptation(case: Case) -> list[str]:
    model, stream = trained_on(NSL_TRAIN), read(case.path)
    runs = [_run(model, stream, case.budget, seed).scores for seed in SEEDS]
    figures = [_judge(stream, scores["probability"]).figures() for scores in runs]
    f1, fp_rate, error = (
        np.mean([f[name] for f in figures]) for name in ("f1", "fp_rate", "calibration_error")
    )
    labels = [int((scores["asked"] & stream.is_labelled).sum()) for scores in runs]
    seeds = SEEDS[:1] if case.budget == 1 else SEEDS  # with every label there is nothing to draw
    others = [
        _f1(stream, _run(model, stream, 0).scores["probability"]),
        _f1(stream, np.ones(len(stream))),
        *(
            np.mean([_peer_f1(name, stream, labels[seed], seed) for seed in seeds])
            for name in PEERS
        ),
    ]
    targets = [f"F1 {case.least_f1} {verdict(bool(f1 >= case.least_f1))}"]
    if case.most_fp_rate < 1:
        targets.append(f"FP {case.most_fp_rate:.0%} {verdict(bool(fp_rate < case.most_fp_rate))}")
    if case.most_calibration_error < 1:
        met = bool(error <= case.most_calibration_error)
        targets.append(f"ECE {case.most_calibration_error} {verdict(met)}")
    ours = [
        f"{case.budget:.0%} ({np.mean(labels):,.0f})",
        f"{f1:.3f}",
        f"{fp_rate:.1%}",
        f"{error:.3f}",
    ]
    return [case.name, *ours, *(f"{value:.3f}" for value in others), "; ".join(targets)]


def _cost(scored: Scored) -> float:
    costs, named = Costs.kdd_cup(family_of), np.array(scored.activities, object)
    actual, predicted = map(
        costs.positions, (scored.records.labels, named[scored.scores["activity"]])
    )
    return float(costs.matrix[actual, predicted].mean())


def _other_figures() -> Iterator[list[str]]:
    model, stream = trained_on(NSL_TRAIN), read(NSL_TEST)
    losses = []
    for seed in SEEDS:
        flipped = stream.is_attack ^ (np.random.default_rng(seed).random(len(stream)) < 0.1)
        noisy = stream.relabelled(1 + flipped, ["", "normal", "attack"])
        clean, misled = (
            _f1(stream, _run(model, s, 0.01, seed).scores["probability"]) for s in (stream, noisy)
        )
        losses.append(clean - misled)
    loss = float(np.mean(losses))
    yield [
        "F1 lost on KDDTest+ with a tenth of the labels flipped",
        f"{loss:.3f}",
        f"0.05 {verdict(loss <= 0.05)}",
    ]
    model, stream = (
        trained_on("records/kdd99/kddcup.data_10_percent.gz"),
        read("records/kdd99/corrected.gz"),
    )
    yield [
        "KDD Cup cost on `corrected`, frozen",
        f"{_cost(_run(model, stream, 0)):.4f}",
        "the winner had 0.2331",
    ]
    cost = float(np.mean([_cost(_run(model, stream, 0.01, seed)) for seed in SEEDS]))
    yield [
        "KDD Cup cost on `corrected`, 1% of labels",
        f"{cost:.4f}",
        f"0.10 {verdict(cost <= 0.1)}",
    ]


def main() -> None:
    print_table(["Measure", "Result", "Target"], _other_figures())
    print_table(
        ["Stream", "Labels", "F1", "FP rate", "ECE", "Frozen", "Alert on all", *PEERS, "Targets"],
        map(_adaptation, CASES),
    )


if __name__ == "__main__":
    main()
