"""The online part: a logistic model whose features are a record's leaves.

Its weights are the trees' own leaf values plus a pull from each remembered example, so taking
a label back is exact. Newton's method fits each new label. A rehearsal, which is dual coordinate
ascent on the same objective, then mends what that did to the older ones.
"""

import copy
import functools
import math
from typing import Self

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array, Floats, hot, inner, kernel
from flowgauge.service.detector.classifier import tuning
from flowgauge.service.detector.classifier.leaves import (
    LOCAL,
    PARTITIONS,
    TRAINED,
    TREES,
    index_leaves,
    leaves_of,
)
from flowgauge.service.detector.classifier.memory import CAPACITY, Example, Memory

_FIRST_STEPS = 12
_NOTICEABLE = 0.05  # a change of a logit
_NEIGHBOURS, _RANDOM_OTHERS = 96, 384  # rehearsed after a label
_EPOCHS = 12


def _prior_variances() -> Floats:
    variances = np.full(TREES, tuning.BIAS_VARIANCE)
    for group, total in zip((TRAINED, PARTITIONS, LOCAL), tuning.PRIOR_VARIANCES, strict=True):
        variances[group] = total / len(variances[group])
    return variances


_VARIANCES = _prior_variances()  # for each tree, of its leaves' weights


@functools.lru_cache(2)
def _index_of(trees: bytes, node: np.dtype[np.void]) -> Array:
    """Each verdict makes heads anew, and seldom of other trees."""
    return index_leaves(np.frombuffer(trees, node).reshape(TREES, -1).copy())


class Head:
    """The weights of these trees' leaves, as the examples in `memory` pull on them."""

    def __init__(self, trees: Array, memory: Memory) -> None:
        self.trees, self.memory = trees, memory
        self.index = _index_of(trees.tobytes(), trees.dtype)
        self.leaves = np.zeros((CAPACITY, TREES), np.uint8)
        self.leaves[: len(memory)] = leaves_of(self.index, memory.inputs)
        self.weights = trees["value"].astype(float, order="C")
        pulls = memory.examples["pull"][:, None] * _VARIANCES
        places = self._places(self.leaves[: len(memory)])
        np.add.at(self.weights.reshape(-1), places.ravel(), pulls.ravel())

    def copy(self) -> Self:
        """One that can learn without changing this."""
        other = copy.copy(self)
        other.memory = Memory(self.memory.examples, self.memory.inputs)
        other.leaves, other.weights = self.leaves.copy(), self.weights.copy()
        return other

    def logits(self, leaves: Array) -> Floats:
        """Of the records that have these leaves."""
        return np.asarray(self.weights.take(self._places(leaves)).sum(axis=-1))

    def learn(self, row: int, random: np.random.Generator) -> float:
        """Fit an example that was just put in memory. Returns its logit before."""
        self.leaves[row] = leaves_of(self.index, self.memory.inputs[row : row + 1])
        example, before = self.memory.examples[row], float(self.logits(self.leaves[row]))
        target, weight = int(example["target"]), float(example["weight"])
        total_variance, pull = _VARIANCES.sum(), 0.0
        example["loss"] = np.logaddexp(0, -before if target else before)
        for _ in range(_FIRST_STEPS):
            slope = (1 + math.tanh((before + total_variance * pull) / 2)) / 2 - target
            bend = max(abs(slope) * (1 - abs(slope)), abs(slope) / 4)
            step = (pull + weight * slope) / (1 + weight * total_variance * bend)
            pull -= step
            if abs(step) * total_variance < _NOTICEABLE:
                break
        self._add_pull(row, pull)
        if abs(pull) * total_variance > _NOTICEABLE:
            self._rehearse_around(row, random)
        return before

    def forget(self, row: int) -> None:
        """Take back all that an example added to the weights."""
        self._add_pull(row, -self.memory.examples["pull"][row])
        self.memory.examples["weight"][row] = 0

    def _rehearse_around(self, row: int, random: np.random.Generator) -> None:
        shared = np.empty(len(self.memory), np.int32)
        _count_shared_leaves(self.leaves, self.leaves[row], shared)
        neighbours = np.argsort(-shared.astype(np.int16), kind="stable")[:_NEIGHBOURS]
        others = random.permutation(len(self.memory))[:_RANDOM_OTHERS]
        self._rehearse(np.concatenate([neighbours, others, neighbours, neighbours[::-1]]))

    def rehearse_all(self, rows: Array, random: np.random.Generator) -> None:
        """Fit these examples together."""
        self._rehearse(np.concatenate([random.permutation(rows) for _ in range(_EPOCHS)]))

    def _rehearse(self, rows: Array) -> None:
        _rehearse(self.weights, _VARIANCES, self.memory.examples, self.leaves, rows)

    def _places(self, leaves: Array) -> Array:
        """In the flattened weights. With one index, NumPy takes a far quicker path."""
        return np.asarray(leaves + np.arange(TREES) * self.weights.shape[1])

    def _add_pull(self, row: int, pull: float) -> None:
        self.memory.examples["pull"][row] += pull
        self.weights[np.arange(TREES), self.leaves[row]] += pull * _VARIANCES


@hot
def logit_of(weights: Floats, leaves: Array) -> float:
    """The sum of the weights of a record's leaves."""
    a = b = c = d = 0.0  # four sums, so that each addition need not wait for the last
    for tree in range(0, TREES, 4):
        a += weights[tree, leaves[tree]]
        b += weights[tree + 1, leaves[tree + 1]]
        c += weights[tree + 2, leaves[tree + 2]]
        d += weights[tree + 3, leaves[tree + 3]]
    return (a + b) + (c + d)


@inner
def sigmoid(logit: float) -> float:
    """The probability that has these log odds."""
    return 1 / (1 + math.exp(-logit))


@inner
def _best_pull(example: Example, logit_without: float, total_variance: float) -> float:
    """Solves pull = weight * (target - probability), by Newton's method within a bracket."""
    low, high = example.weight * (example.target - 1.0), example.weight * (example.target + 0.0)
    pull = example.pull
    for _ in range(30):
        probability = sigmoid(logit_without + total_variance * pull)
        excess = pull - example.weight * (example.target - probability)
        low, high = (low, pull) if excess > 0 else (pull, high)
        step = excess / (1 + example.weight * total_variance * probability * (1 - probability))
        pull = pull - step if low <= pull - step <= high else (low + high) / 2
        if abs(step) * total_variance < 1e-3:
            break
    return pull


@kernel
def _rehearse(
    weights: Floats, variances: Floats, examples: Array, leaves: Array, rows: Array
) -> None:
    total_variance = 0.0
    for share in variances:
        total_variance += share
    for row in rows:
        example = examples[row]
        without = logit_of(weights, leaves[row]) - total_variance * example.pull
        change = _best_pull(example, without, total_variance) - example.pull
        if abs(change) * total_variance > 1e-3:
            example.pull += change
            for tree in range(TREES):
                weights[tree, leaves[row, tree]] += change * variances[tree]


@hot
def _shared_leaves(a: Array, b: Array) -> int:
    count = 0
    for tree in range(TREES):
        count += a[tree] == b[tree]
    return count


@kernel
def _count_shared_leaves(all_leaves: Array, leaves: Array, shared: Array) -> None:
    for row in range(len(shared)):
        shared[row] = _shared_leaves(all_leaves[row], leaves)
