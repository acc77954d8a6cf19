"""Labelled connections, and all that an evaluation asks of a model."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from flowgauge.eval.metrics.histogram import Array, Floats

NORMAL, UNNAMED = "normal", "attack"
_PER_ROW = ("values", "labels", "times", "episodes", "follows_attack", "identity")

Figures = dict[str, Any]  # as JSON holds them


class EvaluationError(Exception):
    """The data or the settings do not allow what was asked for. The message says why."""


@dataclass(frozen=True)
class Feature:
    """One column of a data set."""

    name: str
    is_category: bool = False


@dataclass(frozen=True)
class Dataset:
    """Labelled connections, as every evaluation takes them."""

    name: str
    features: tuple[Feature, ...]
    values: Floats  # one row a connection; NaN is missing
    labels: Array
    times: Floats  # NaN if unknown
    episodes: Array  # the number of the attack that each connection is part of
    follows_attack: Array  # whether the one before it in the input was an attack
    identity: Array  # whatever else the reader knows of it, passed on to models unopened

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array) -> "Dataset":
        return replace(self, **{name: getattr(self, name)[rows] for name in _PER_ROW})

    @property
    def is_attack(self) -> Array:
        """By connection."""
        return np.asarray(self.labels != NORMAL)

    @property
    def is_category(self) -> Array:
        """By feature."""
        return np.array([feature.is_category for feature in self.features])

    @property
    def has_both_classes(self) -> bool:
        """Whether it has attacks and normal connections."""
        return 0 < int(self.is_attack.sum()) < len(self)

    @property
    def is_timed(self) -> bool:
        """Whether every connection has a time."""
        return not np.isnan(self.times).any()

    def over(self, features: Sequence[Feature]) -> "Dataset":
        """The same connections, with only these features."""
        columns = [self.features.index(feature) for feature in features]
        return replace(self, features=tuple(features), values=self.values[:, columns])

    def renamed(self, rename: Callable[[str], str]) -> "Dataset":
        """With each attack under another name."""
        return replace(self, labels=mapped(self.labels, lambda n: n if n == NORMAL else rename(n)))

    def figures(self) -> Figures:
        """Its name and sizes, for a report."""
        return {
            "name": self.name,
            "connections": len(self),
            "attacks": int(self.is_attack.sum()),
            "activities": len(np.unique(self.labels)),
            "features": len(self.features),
        }


def defined(figures: Any) -> Any:
    """Without the figures that are None, at any depth: in a result, what is undefined is absent."""
    if isinstance(figures, dict):
        return {name: defined(value) for name, value in figures.items() if value is not None}
    return list(map(defined, figures)) if isinstance(figures, list) else figures


def mapped(names: Array, convert: Callable[[str], object]) -> Array:
    """Convert each distinct name once."""
    distinct, positions = np.unique(names, return_inverse=True)
    return np.array([convert(name) for name in distinct.tolist()])[positions]


def shared_features(datasets: Collection[Dataset]) -> tuple[Feature, ...]:
    """Those that every data set has. It is an error if there are none."""
    first, *others = datasets
    shared = tuple(f for f in first.features if all(f in other.features for other in others))
    if not shared:
        raise EvaluationError(f"{', '.join(data.name for data in datasets)}: no feature in common")
    return shared


def pooled(datasets: Sequence[Dataset]) -> Dataset:
    """One after the other, over the features that they share."""
    features = shared_features(datasets)
    parts = [data.over(features) for data in datasets]
    columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _PER_ROW}
    return Dataset(" + ".join(data.name for data in datasets), features, **columns)


@dataclass(frozen=True)
class Verdicts:
    """What a detector says about each connection of a data set."""

    probabilities: Floats  # of being an attack
    attacks: Array  # which attack each connection would be, if it is one

    def activities(self, threshold: float) -> Array:
        """Its name for each connection at this threshold."""
        return np.where(self.probabilities >= threshold, self.attacks, NORMAL)


class Detector(Protocol):
    """A trained model. Neither method changes it."""

    def predict(self, data: Dataset) -> Verdicts:
        """Never looks at the labels."""

    def adapt(self, data: Dataset, share: float) -> tuple[Verdicts, int]:
        """May spend a share of the labels, each after its own verdict. Also gives their number."""

    def describe(self) -> Figures:
        """Its settings and whatever else a reader needs to know of it."""


@dataclass(frozen=True)
class Method:
    """A way to make a detector."""

    name: str
    fit: Callable[[Dataset], Detector]

    def train(self, data: Dataset) -> Detector:
        """Refuses data that lacks either class."""
        if not data.has_both_classes:
            lacking = "normal connections" if data.is_attack.any() else "attacks"
            raise EvaluationError(f"{data.name}: the training part has no {lacking}")
        return self.fit(data)
