"""Abouzakhar and Manson's detector: a Bayesian network whose structure is learned.

The activity is a parent of every feature. Each feature has one more parent, so that the links
form the tree with the most mutual information given the activity (Friedman, Geiger and
Goldszmidt's tree-augmented network).
"""

from itertools import combinations
from typing import Self

import numpy as np
from scipy import special, stats
from scipy.sparse import csgraph
from sklearn.base import BaseEstimator

from flowgauge.feature_extractor.base.compiled import Array, Floats

_MOST_CATEGORIES = 200


class BayesNetwork(BaseEstimator):  # type: ignore[misc]
    """Over binned features, each of which depends on the class and on at most one other."""

    def __init__(self, is_category: Array, bins: int = 32, smoothing: float = 1.0) -> None:
        self.is_category, self.bins, self.smoothing = is_category, bins, smoothing

    def __repr__(self) -> str:
        return f"BayesNetwork(bins={self.bins}, smoothing={self.smoothing})"

    def fit(self, values: Floats, labels: Array) -> Self:
        """Choose each feature's parent, and count its table."""
        if not (2 <= self.bins <= _MOST_CATEGORIES and self.smoothing > 0):
            raise ValueError(f"bins is from 2 to {_MOST_CATEGORIES}, and smoothing above 0")
        self.classes_, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self._log_prior = np.log(sizes)
        columns = zip(values.T, self.is_category, strict=True)
        self._levels = [self._find_levels(*column) for column in columns]
        states = self._states(values)
        self.parents_ = self._learn_structure(states, classes)
        self._log_tables = [self._log_table(states, classes, node) for node in range(len(states))]
        return self

    def predict_proba(self, values: Floats) -> Floats:
        """A column for each of `classes_`."""
        states = self._states(values)
        evidence = sum(
            table[:, states[parent] if parent >= 0 else 0, own]
            for table, parent, own in zip(self._log_tables, self.parents_, states, strict=True)
        )
        return np.asarray(special.softmax(np.transpose(evidence) + self._log_prior, axis=1))

    def _find_levels(self, column: Floats, is_category: bool) -> Floats:
        """Half of an amount's bins hold equal numbers of rows, and half of distinct values."""
        column = column[~np.isnan(column)]
        distinct, counts = np.unique(column, return_counts=True)
        if is_category or len(distinct) <= self.bins:
            return np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]])
        shares = np.linspace(0, 1, self.bins // 2)
        return np.unique([np.quantile(of, shares, method="lower") for of in (column, distinct)])

    def _states(self, values: Floats) -> list[Array]:
        """State 0 is a missing value or an unknown category."""
        states = []
        for column, levels, is_category in zip(
            values.T, self._levels, self.is_category, strict=True
        ):
            is_known = np.isin(column, levels) if is_category else ~np.isnan(column)
            state = np.searchsorted(levels, column, "right").clip(min(1, len(levels)))
            states.append(np.where(is_known, state, 0))
        return states

    def _counts(self, states: list[Array], classes: Array, parent: int, node: int) -> Array:
        """By activity, the parent's state and the node's."""
        above, states_above = (states[parent], len(self._levels[parent])) if parent >= 0 else (0, 0)
        shape = len(self.classes_), states_above + 1, len(self._levels[node]) + 1
        cells = (classes * shape[1] + above) * shape[2] + states[node]
        return np.bincount(cells, minlength=int(np.prod(shape))).reshape(shape)

    def _learn_structure(self, states: list[Array], classes: Array) -> Array:
        information = np.zeros((len(states), len(states)))
        for a, b in combinations(range(len(states)), 2):
            joint = self._counts(states, classes, a, b)
            of_a, of_b, of_neither = (_entropy(joint.sum(axis=over)) for over in (2, 1, (1, 2)))
            information[a, b] = of_a + of_b - of_neither - _entropy(joint)
        tree = csgraph.minimum_spanning_tree(np.triu(information.max() + 1 - information, 1))
        return np.asarray(csgraph.breadth_first_order(tree, 0, directed=False)[1])

    def _log_table(self, states: list[Array], classes: Array, node: int) -> Floats:
        """Thin cells lean on the activity's own spread, and that on the spread of all rows."""
        counts = self._counts(states, classes, self.parents_[node], node)
        belief = np.full(counts.shape[2], 1 / counts.shape[2])
        for seen in (counts.sum(axis=(0, 1)), counts.sum(axis=1, keepdims=True), counts):
            belief = seen + self.smoothing * belief
            belief /= belief.sum(axis=-1, keepdims=True)
        return np.asarray(np.log(belief))


def _entropy(counts: Array) -> float:
    return float(stats.entropy(counts[counts > 0]))
