"""Stratified cross-validation, and whether one model beats another on the same folds."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

from flowgauge.eval.metrics.dataset import Dataset, EvaluationError, Figures, Method, Verdicts
from flowgauge.eval.metrics.histogram import Array, Floats
from flowgauge.eval.metrics.overlap import seen_in
from flowgauge.eval.metrics.ranking import FP_GRID, tp_rates_on_grid
from flowgauge.eval.metrics.significance import corrected_mean, holm
from flowgauge.eval.studies.assessment import Criteria, assess, overlap_figures, scores
from flowgauge.eval.studies.assumptions import compare_features

LEVEL = 0.05
_LOSSES = ("fp_rate", "informational_loss", "mean_cost")  # lower is better, and only 0 bounds them


@dataclass(frozen=True)
class Folds:
    """The settings of a cross-validation."""

    count: int = 10
    repeats: int = 1
    seed: int = 0

    def rows(self, data: Dataset) -> list[tuple[Array, Array]]:
        """Training and test rows of each fold of each repetition."""
        if np.unique(data.labels, return_counts=True)[1].max() < self.count:
            raise EvaluationError(
                f"{data.name}: too few connections ({len(data)}) for {self.count} folds"
            )
        splitter = RepeatedStratifiedKFold(
            n_splits=self.count, n_repeats=self.repeats, random_state=self.seed
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")  # as a rare attack is
            return list(splitter.split(data.values, data.labels))


def cross_validate(data: Dataset, method: Method, folds: Folds, criteria: Criteria) -> Figures:
    """Counts and charts are of the first repetition, which tests each connection once."""
    probabilities, attacks = np.empty(len(data)), np.empty(len(data), object)
    seen = np.empty(len(data), bool)
    each, curves = [], []
    first: Figures = {}
    for number, (training_rows, rows) in enumerate(folds.rows(data)):
        training, test = data[training_rows], data[rows]
        detector = method.train(training)
        verdicts = detector.predict(test)
        each.append(scores(test, verdicts, criteria))
        if each[-1]["auc"] is not None:
            curves.append(tp_rates_on_grid(test.is_attack, verdicts.probabilities))
        if number < folds.count:
            probabilities[rows], attacks[rows] = verdicts.probabilities, verdicts.attacks
            seen[rows] = seen_in(training, test)
        first = first or compare_features(training, test) | {"settings": detector.describe()}
    figures = assess(data, Verdicts(probabilities, attacks.astype(str)), criteria)
    return {
        "model": method.name,
        **figures,
        **first,
        "assumptions": first["assumptions"] | figures["assumptions"],
        "overlap": overlap_figures(seen, data.is_attack, probabilities >= criteria.threshold),
        "folds": folds.count,
        "repeats": folds.repeats,
        "fold_scores": each,
        "means": {name: _mean(name, each, folds) for name in each[0]},
        "mean_roc": _mean_roc(curves, folds),
    }


def _mean(name: str, each: list[Figures], folds: Folds) -> Figures | None:
    values = [fold[name] for fold in each if fold[name] is not None]
    if len(values) < 2:
        return None
    figures = corrected_mean(values, folds.count)
    bounds = np.clip(figures["interval"], 0, np.inf if name in _LOSSES else 1)
    return {"mean": figures["mean"], "interval": bounds.tolist()}


def _mean_roc(curves: list[Floats], folds: Folds) -> Figures | None:
    """Averaged vertically: the TP rates of the folds at each FP rate."""
    if len(curves) < 2:
        return None
    points = [corrected_mean(tp_rates, folds.count) for tp_rates in np.transpose(curves)]
    return {
        "fp_rate": FP_GRID.tolist(),
        "tp_rate": [point["mean"] for point in points],
        "interval": np.clip([point["interval"] for point in points], 0, 1).tolist(),
    }


def paired_tests(results: Sequence[Figures], metric: str) -> list[Figures]:
    """For each two results of `cross_validate` on the same folds."""
    tests = []
    for a, b in combinations(results, 2):
        pairs = zip(a["fold_scores"], b["fold_scores"], strict=True)
        gaps = [x[metric] - y[metric] for x, y in pairs if None not in (x[metric], y[metric])]
        if len(gaps) < 2:
            raise EvaluationError(f"{metric} is defined in fewer than two folds")
        tests.append({"a": a["model"], "b": b["model"]} | corrected_mean(gaps, a["folds"]))
    for test, p in zip(tests, holm([test["p"] for test in tests]), strict=True):
        better = test["a"] if (test["mean"] > 0) != (metric in _LOSSES) else test["b"]
        test |= {"adjusted_p": p, "winner": better if p < LEVEL else None}
    return tests
