"""Random trees that cut up traffic without regard to labels.

Trained trees do not split where their training data gave no reason to, so a new attack often
shares all its leaves with normal traffic. Here it has leaves of its own to learn in.
"""

from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base.compiled import (
    F64,
    I16,
    I64,
    Array,
    Floats,
    Struct,
    inner,
    kernel,
)
from flowgauge.service.detector.classifier.inputs import (
    CATEGORY_DISTANCE,
    IS_CATEGORY,
    MISSING,
    WIDTH,
)
from flowgauge.service.detector.classifier.trees import MAX_LEAVES, NODES, child_for, stumps

_RECORDS_A_TREE = 128


class Growth(Struct):
    """One tree as it grows."""

    node_of: Annotated[list[I16], _RECORDS_A_TREE]
    low: Annotated[Array, I64, NODES, WIDTH]
    spread: Annotated[Array, F64, NODES, WIDTH]
    chance: Annotated[Array, F64, NODES]


def partition(inputs: Array, count: int, random: np.random.Generator) -> Array:
    """A cut is the likelier, the more records and the wider a spread it falls among."""
    trees, growth = stumps(count), Growth.zeros(1)
    for tree in trees:
        sample = inputs[random.integers(len(inputs), size=_RECORDS_A_TREE)]
        _grow(tree, sample, random.random((MAX_LEAVES - 1, 4)), growth)
    return trees


@inner
def _measure(growth: Growth, tree: Array, number: int, sample: Array) -> None:
    low, spread = growth.low[number], growth.spread[number]
    for feature in range(WIDTH):
        low[feature], spread[feature] = MISSING, 0
    for row in range(len(sample)):
        if growth.node_of[row] == number:
            tree[number].cover += 1
            for feature in range(WIDTH):
                code = sample[row, feature]
                low[feature] = min(low[feature], code)
                spread[feature] = max(spread[feature], 0 if code == MISSING else code)
    growth.chance[number] = 0
    for feature in range(WIDTH):
        width = max(spread[feature] - low[feature], 0)
        spread[feature] = CATEGORY_DISTANCE if IS_CATEGORY[feature] and width else width
        growth.chance[number] += spread[feature] * tree[number].cover


@inner
def _pick(chances: Floats, draw: float) -> int:
    total = 0.0
    for chance in chances:
        total += chance
    rest = draw * total
    for at in range(len(chances)):
        rest -= chances[at]
        if rest < 0:
            return at
    return -1


@inner
def _some_category(growth: Growth, number: int, codes: Array, draw: float) -> int:
    row = int(draw * len(codes))
    while growth.node_of[row] != number or codes[row] == MISSING:
        row = (row + 1) % len(codes)
    return int(codes[row])


@kernel
def _grow(tree: Array, sample: Array, draws: Floats, state: Array) -> None:
    growth: Growth = state[0]
    for row in range(len(sample)):
        growth.node_of[row] = 0
    _measure(growth, tree, 0, sample)
    for split in range(len(draws)):
        left = 2 * split + 1
        number = _pick(growth.chance[:left], draws[split, 0])
        if number < 0:
            return
        node, feature = tree[number], _pick(growth.spread[number], draws[split, 1])
        node.feature, node.left, node.by_equality = feature, left, IS_CATEGORY[feature]
        node.missing_goes_left = draws[split, 3] < 0.5
        node.cut = growth.low[number, feature] + draws[split, 2] * growth.spread[number, feature]
        if node.by_equality:
            node.cut = _some_category(growth, number, sample[:, feature], draws[split, 2])
        for row in range(len(sample)):
            if growth.node_of[row] == number:
                growth.node_of[row] = child_for(node, sample[row])
        growth.chance[number] = 0
        for child in range(left, left + 2):
            _measure(growth, tree, child, sample)
