"""The online part: a logistic model whose features are a record's leaves.

Its weights are the trees' own leaf values plus a pull from each remembered example, so taking
a label back is exact. River's loss and optimiser fit each new label. A rehearsal, which is dual
coordinate ascent on the same objective, then mends what that did to the older ones.
"""

import math

import numpy as np
from river import optim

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
_NEIGHBOURS, _STRANGERS = 96, 384  # rehearsed after a label
_EPOCHS = 12


def _freedom() -> Floats:
    """For each tree, the prior variance of its leaves' weights."""
    freedom = np.full(TREES, tuning.BIAS_FREEDOM)
    for group, total in zip((TRAINED, PARTITIONS, LOCAL), tuning.FREEDOM, strict=True):
        freedom[group] = total / len(freedom[group])
    return freedom


class Head:
    def __init__(self, trees: Array, memory: Memory) -> None:
        self.trees, self.memory = trees, memory
        self.index = index_leaves(trees)
        self.leaves = np.zeros((CAPACITY, TREES), np.uint8)
        self.leaves[: len(memory)] = leaves_of(self.index, memory.inputs)
        self._freedom = _freedom()
        self.weights = trees["value"].astype(float)
        pulls = memory.examples["pull"][:, None] * self._freedom
        np.add.at(self.weights, (np.arange(TREES), self.leaves[: len(memory)]), pulls)
        self._loss = optim.losses.Log()
        self._optimiser = optim.SGD(1.0)

    def logit(self, row: int) -> float:
        return float(self.weights[np.arange(TREES), self.leaves[row]].sum())

    def learn(self, row: int, random: np.random.Generator) -> float:
        """Fit an example that was just put in memory. Returns its logit before."""
        self.leaves[row] = leaves_of(self.index, self.memory.inputs[row : row + 1])
        example, before = self.memory.examples[row], self.logit(row)
        target, weight, reach = (
            int(example["target"]),
            float(example["weight"]),
            self._freedom.sum(),
        )
        example["loss"] = self._loss(target, before)
        pull = np.zeros(1)
        for _ in range(_FIRST_STEPS):
            slope = self._loss.gradient(target, before + reach * pull[0])
            curvature = 1 + weight * reach * max(abs(slope) * (1 - abs(slope)), abs(slope) / 4)
            gradient = (pull + weight * slope) / curvature
            self._optimiser.step(pull, gradient)
            if abs(gradient[0]) * reach < _NOTICEABLE:
                break
        self._add_pull(row, pull[0])
        if abs(pull[0]) * reach > _NOTICEABLE:
            self.rehearse_around(row, random)
        return before

    def forget(self, row: int) -> None:
        self._add_pull(row, -self.memory.examples["pull"][row])
        self.memory.examples["weight"][row] = 0

    def rehearse_around(self, row: int, random: np.random.Generator) -> None:
        shared = np.empty(len(self.memory), np.int32)
        _count_shared_leaves(self.leaves, self.leaves[row], shared)
        neighbours = np.argsort(-shared.astype(np.int16), kind="stable")[:_NEIGHBOURS]
        strangers = random.permutation(len(self.memory))[:_STRANGERS]
        self.rehearse(np.concatenate([neighbours, strangers, neighbours, neighbours[::-1]]))

    def rehearse_all(self, rows: Array, random: np.random.Generator) -> None:
        self.rehearse(np.concatenate([random.permutation(rows) for _ in range(_EPOCHS)]))

    def rehearse(self, rows: Array) -> None:
        _rehearse(self.weights, self._freedom, self.memory.examples, self.leaves, rows)

    def _add_pull(self, row: int, pull: float) -> None:
        self.memory.examples["pull"][row] += pull
        self.weights[np.arange(TREES), self.leaves[row]] += pull * self._freedom


@hot
def logit_of(weights: Floats, leaves: Array) -> float:
    a = b = c = d = 0.0  # four sums, so that each addition need not wait for the last
    for tree in range(0, TREES, 4):
        a += weights[tree, leaves[tree]]
        b += weights[tree + 1, leaves[tree + 1]]
        c += weights[tree + 2, leaves[tree + 2]]
        d += weights[tree + 3, leaves[tree + 3]]
    return (a + b) + (c + d)


@inner
def sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


@inner
def _best_pull(example: Example, logit_without: float, reach: float) -> float:
    """Solves pull = weight * (target - probability), by Newton's method within a bracket."""
    low, high = example.weight * (example.target - 1.0), example.weight * (example.target + 0.0)
    pull = example.pull
    for _ in range(30):
        probability = sigmoid(logit_without + reach * pull)
        excess = pull - example.weight * (example.target - probability)
        low, high = (low, pull) if excess > 0 else (pull, high)
        step = excess / (1 + example.weight * reach * probability * (1 - probability))
        pull = pull - step if low <= pull - step <= high else (low + high) / 2
        if abs(step) * reach < 1e-3:
            break
    return pull


@kernel
def _rehearse(
    weights: Floats, freedom: Floats, examples: Array, leaves: Array, rows: Array
) -> None:
    reach = 0.0
    for share in freedom:
        reach += share
    for row in rows:
        example = examples[row]
        without = logit_of(weights, leaves[row]) - reach * example.pull
        change = _best_pull(example, without, reach) - example.pull
        if abs(change) * reach > 1e-3:
            example.pull += change
            for tree in range(TREES):
                weights[tree, leaves[row, tree]] += change * freedom[tree]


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
