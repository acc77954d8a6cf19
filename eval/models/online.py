"""River's classifiers, with scikit-learn's verbs."""

import inspect
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from river import api, base, multiclass
from sklearn.base import BaseEstimator

from flowgauge.feature_extractor.base.compiled import Array


def river_classifiers() -> dict[str, type]:
    """By the names that River's manual gives them."""
    return {
        f"river.{package}.{name}": member
        for package in api.__all__
        for name, member in inspect.getmembers(getattr(api, package), inspect.isclass)
        if issubclass(member, base.Classifier) and not inspect.isabstract(member)
    }


class Online(BaseEstimator):  # type: ignore[misc]
    """Learns in one pass, in random order, since a sorted file would teach it only its end."""

    def __init__(self, learner: Any, random_state: int = 0) -> None:
        self.learner, self.random_state = learner, random_state

    def __repr__(self) -> str:
        return repr(self.learner)

    def fit(self, inputs: Array, labels: Array) -> Self:
        """A binary learner gets one copy for each class, if there are more than two."""
        self.classes_, classes = np.unique(labels, return_inverse=True)
        self._fitted = self.learner.clone()
        if len(self.classes_) > 2 and not self._fitted._multiclass:
            self._fitted = multiclass.OneVsRestClassifier(self._fitted)
        order = np.random.default_rng(self.random_state).permutation(len(labels))
        for features, number in zip(_dicts(inputs[order]), classes[order].tolist(), strict=True):
            self._fitted.learn_one(features, number)
        return self

    def predict_proba(self, inputs: Array) -> Array:
        """A column for each of `classes_`."""
        chances = np.zeros((len(inputs), len(self.classes_)))
        for row, features in zip(chances, _dicts(inputs), strict=True):
            for number, chance in self._chances(features).items():
                row[int(number)] = chance
        return chances

    def _chances(self, features: dict[str, float]) -> dict[int, float]:
        try:
            return dict(self._fitted.predict_proba_one(features))
        except NotImplementedError:  # River's way of saying that it has only verdicts
            return {self._fitted.predict_one(features): 1}


def _dicts(inputs: Array) -> Iterator[dict[str, float]]:
    names = list(map(str, range(inputs.shape[1])))
    return (dict(zip(names, row.tolist(), strict=True)) for row in inputs)
