"""Train on one part of a data set, perhaps tune on a second, and test on the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from flowgauge.eval.metrics.dataset import Dataset, Detector, EvaluationError, Figures, Method
from flowgauge.eval.metrics.histogram import Array, Floats
from flowgauge.eval.metrics.thresholds import best_f1_threshold, cheapest_threshold
from flowgauge.eval.studies.assessment import Criteria, assess_against, scores


@dataclass(frozen=True)
class Split:
    """How to divide one data set into training, validation and test parts."""

    test: float = 0.2
    validation: float = 0
    by_time: bool = False
    seed: int = 0

    def parts(self, data: Dataset) -> tuple[Dataset, Dataset, Dataset]:
        """Training, validation and test. Each keeps the order of the input."""
        clock = data.times if data.is_timed else np.arange(len(data))
        order = clock if self.by_time else _at_random(data.labels, self.seed)
        places = (order.argsort(kind="stable").argsort() + 0.5) / len(data)
        part = np.digitize(places, [1 - self.test - self.validation, 1 - self.test])
        training, validation, test = (data[part == number] for number in range(3))
        if not len(test) or (self.validation and not len(validation)):
            raise EvaluationError(f"{data.name}: too few connections ({len(data)}) to split")
        return training, validation, test


def _at_random(labels: Array, seed: int) -> Floats:
    """Every activity is spread evenly from 0 to 1, even one with a single connection."""
    random, places = np.random.default_rng(seed), np.empty(len(labels))
    for name in np.unique(labels):
        rows = np.flatnonzero(labels == name)
        places[rows] = (random.permutation(len(rows)) + random.random()) / len(rows)
    return places


@dataclass(frozen=True)
class Tuning:
    """What the validation part decides, and by which of the scores."""

    goal: str = "f1"  # or mean_cost
    moves_threshold: bool = True


def hold_out(
    data: Dataset, candidates: Sequence[Method], split: Split, criteria: Criteria, tuning: Tuning
) -> Figures:
    """Several candidates take a validation part to choose among them."""
    training, validation, test = split.parts(data)
    figures: Figures = {}
    if len(validation):
        tried = [_tried(method, training, validation, criteria, tuning) for method in candidates]
        sign = -1 if tuning.goal == "f1" else 1
        detector, chosen = min(tried, key=lambda pair: sign * pair[1][tuning.goal])
        name, criteria = chosen["model"], replace(criteria, threshold=chosen["threshold"])
        figures["validation"] = validation.figures()
        figures["tuning"] = {"goal": tuning.goal, "candidates": [trial for _, trial in tried]}
    else:
        (method,) = candidates
        name, detector = method.name, method.train(training)
    by_time = "time" if data.is_timed else "row order"
    return {
        "model": name,
        **assess_against(training, test, detector.predict(test), criteria),
        **figures,
        "split": by_time if split.by_time else "random",
        "training": training.figures(),
        "test": test.figures(),
        "settings": detector.describe(),
    }


def _tried(
    method: Method, training: Dataset, validation: Dataset, criteria: Criteria, tuning: Tuning
) -> tuple[Detector, Figures]:
    if not validation.has_both_classes:
        raise EvaluationError(
            f"{validation.name}: the validation part needs both attacks and normal connections"
        )
    detector = method.train(training)
    verdicts = detector.predict(validation)
    if tuning.moves_threshold:
        quiet, alerting = criteria.costs.prices(validation.labels, verdicts)
        threshold = (
            best_f1_threshold(verdicts.probabilities, validation.is_attack)
            if tuning.goal == "f1"
            else cheapest_threshold(verdicts.probabilities, alerting - quiet)
        )
        criteria = replace(criteria, threshold=threshold)
    trial = {"model": method.name, "threshold": criteria.threshold}
    return detector, trial | scores(validation, verdicts, criteria)
