"""Which inputs drove a score: each split on a record's path is credited with the change it made.

Alerts come in runs of similar ones, so only the paths that differ from the last alert's are
walked. Credit is a whole number, which makes taking it back exact.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base.compiled import (
    F64,
    I8,
    I32,
    I64,
    NONE,
    Array,
    Bytes,
    Floats,
    Struct,
    hot,
    inner,
    kernel,
)
from flowgauge.feature_extractor.base.schema import DURATION
from flowgauge.service.detector.classifier.inputs import EXACT_DURATION, MISSING, WIDTH
from flowgauge.service.detector.classifier.leaves import TREES, LeafSearch, find_leaves
from flowgauge.service.detector.classifier.trees import NODES

REASONS = 3
_UNIT = 2**20  # of credit, in a logit of 1


class Edge(Struct):
    """Down to a node."""

    credit: I32
    parent: I8
    feature: I8


class Paths(Struct):
    """The credit of every step, and its sum along the last record's paths."""

    steps: Annotated[Array, Edge, TREES, NODES]
    means: Annotated[list[F64], NODES]  # of the weights below each node of one tree
    credit: Annotated[list[I64], WIDTH]
    leaves: Annotated[list[I8], TREES]  # that the credit is for
    next_leaves: Annotated[Bytes, TREES]
    search: LeafSearch


@dataclass(frozen=True, eq=False)
class Explainer:
    """The head as it was at one moment, so that reasons can be found later, on any thread."""

    index: Array
    trees: Array
    weights: Floats

    def reasons(self, inputs: Array) -> Array:
        """For each record, the inputs that raised its score most, or NONE where too few did."""
        reasons = np.full((len(inputs), REASONS), NONE, np.int8)
        _explain(Paths.zeros(1), (self.index, self.trees, self.weights), inputs, reasons)
        return reasons


@inner
def _find_steps(paths: Paths, tree: int, nodes: Array, weights: Floats) -> None:
    means = paths.means
    for number in range(NODES - 1, -1, -1):
        means[number], left, feature = weights[number], nodes[number].left, nodes[number].feature
        if feature != NONE:
            a, b = nodes[left].cover + 1, nodes[left + 1].cover + 1
            means[number] = (a * means[left] + b * means[left + 1]) / (a + b)
            for child in range(left, left + 2):
                step = paths.steps[tree, child]
                step.credit, step.parent = int((means[child] - means[number]) * _UNIT), number
                step.feature = DURATION if feature == EXACT_DURATION else feature


@hot
def _climb(paths: Paths, tree: int, leaf: int) -> None:
    """From the tree's former leaf and its new one, up to where their paths meet."""
    former, paths.leaves[tree] = int(paths.leaves[tree]), leaf
    while former != leaf:
        sign = 1 if leaf > former else -1  # a parent comes before its children
        step = paths.steps[tree, max(leaf, former)]
        paths.credit[step.feature] += sign * step.credit
        leaf, former = (step.parent, former) if sign > 0 else (leaf, step.parent)


@hot
def _rank(paths: Paths, feature: int, reasons: Array) -> None:
    for rank in range(REASONS):
        holder = reasons[rank]
        if holder == NONE or paths.credit[feature] > paths.credit[holder]:
            reasons[rank], feature = feature, holder
            if holder == NONE:
                return


@kernel
def _explain(
    state: Array, head: tuple[Array, Array, Floats], inputs: Array, reasons: Array
) -> None:
    paths: Paths = state[0]
    index, trees, weights = head
    for tree in range(TREES):
        _find_steps(paths, tree, trees[tree], weights[tree])
    for row in range(len(inputs)):
        find_leaves(index[0], paths.search, inputs[row], paths.next_leaves[:])
        for tree in range(TREES):
            _climb(paths, tree, paths.next_leaves[tree])
        for feature in range(WIDTH):
            if paths.credit[feature] > 0 and inputs[row, feature] != MISSING:
                _rank(paths, feature, reasons[row])
