"""`flowgauge.Classifier` beside River's own, each predicting a record and then learning it."""

import time
from collections.abc import Callable
from typing import Any

from river import compose, evaluate, forest, linear_model, metrics, preprocessing, tree

from benchmarks.report import print_table
from flowgauge.classifier import Classifier
from flowgauge.feature_extractor.base.schema import VOCABULARY
from flowgauge.service.detector.classifier.river_model import features_of
from scripts.public_data import read

ROWS = 5000
CATEGORIES = list(VOCABULARY)
STREAMS = {
    "KDDTest+": "records/nsl-kdd/KDDTest+.txt.gz",
    "Kyoto 2015": "records/kyoto/201501_sampled.txt.xz",
    "BNaT test_w1": "records/bnat/test_w1.csv.xz",
}


def _linear() -> Any:
    numbers = compose.SelectType(int, float) | preprocessing.StandardScaler()
    categories = compose.SelectType(str) | preprocessing.OneHotEncoder()
    return (numbers + categories) | linear_model.LogisticRegression()


MODELS: dict[str, Callable[[], Any]] = {
    "flowgauge.Classifier": Classifier,
    "ARFClassifier": lambda: forest.ARFClassifier(nominal_attributes=CATEGORIES, seed=0),
    "AMFClassifier, numbers only": lambda: (
        compose.SelectType(int, float) | forest.AMFClassifier(seed=0)
    ),
    "HoeffdingAdaptiveTreeClassifier": lambda: tree.HoeffdingAdaptiveTreeClassifier(
        nominal_attributes=CATEGORIES, seed=0
    ),
    "LogisticRegression, scaled and one-hot": _linear,
}


def _row(name: str, streams: list[list[Any]]) -> list[str]:
    start = time.process_time()
    scores = [evaluate.progressive_val_score(s, MODELS[name](), metrics.F1()) for s in streams]
    rate = sum(map(len, streams)) / (time.process_time() - start)
    return [name, *(f"{score.get():.3f}" for score in scores), f"{rate:,.0f}"]


def main() -> None:
    batches = [read(path)[:ROWS] for path in STREAMS.values()]
    streams = [list(zip(features_of(b), b.is_attack.tolist(), strict=True)) for b in batches]
    _row("flowgauge.Classifier", [streams[0][:200]])  # imports and loads what it needs
    header = ["F1", *STREAMS, "Records a CPU second"]
    print_table(header, (_row(name, streams) for name in MODELS))


if __name__ == "__main__":
    main()
