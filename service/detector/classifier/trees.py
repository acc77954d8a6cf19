"""Decision trees as plain arrays: one row a tree, one `Node` a column, the root first."""

from collections.abc import Sequence

import numpy as np

from flowgauge.feature_extractor.base.compiled import F32, I16, NONE, Array, Flag, Struct, hot
from flowgauge.service.detector.classifier.inputs import INPUT_NAMES, MISSING, WIDTH

MAX_LEAVES = 32  # of a scoring tree: one bit each in a mask
NODES = 2 * MAX_LEAVES


class Node(Struct):
    """A split or a leaf."""

    value: F32  # of a leaf
    cover: F32  # how many records reached it when it was fitted
    feature: I16  # NONE in a leaf
    cut: I16
    left: I16  # the right child follows it
    by_equality: Flag
    missing_goes_left: Flag


def stumps(count: int, nodes: int = NODES) -> Array:
    """Trees that are all root."""
    trees = Node.zeros(count * nodes).reshape(count, nodes)
    trees["feature"] = NONE
    return trees


def align_trees(trees: Array, names: Sequence[str]) -> None:
    """Renumber the features of stored trees, which count among `names`, as today's.

    A split on a feature that no longer exists always goes the way of a missing value.
    """
    numbers = np.array([INPUT_NAMES.index(name) if name in INPUT_NAMES else NONE for name in names])
    is_split = trees["feature"] >= 0
    trees["feature"][is_split] = numbers[trees["feature"][is_split]]
    orphans = is_split & (trees["feature"] == NONE)
    # Every code is at most this cut, and none equals it.
    trees["feature"][orphans], trees["cut"][orphans] = 0, MISSING - 1
    trees["by_equality"][orphans] = ~trees["missing_goes_left"][orphans]


@hot
def goes_left(node: Node, code: int) -> bool:
    """Whether a record with this value of the node's feature takes the left branch."""
    if code == MISSING:
        return node.missing_goes_left
    return code == node.cut if node.by_equality else code <= node.cut


@hot
def child_for(node: Node, inputs: Array) -> int:
    """The number of the next node on a record's path."""
    return node.left + (0 if goes_left(node, inputs[node.feature]) else 1)


def are_sound(trees: Array) -> bool:
    """Whether every node has one parent, which comes before it, so that every walk ends."""
    if trees.dtype != Node.dtype or trees.ndim != 2 or not trees.size:
        return False
    for tree in trees:
        splits = np.flatnonzero(tree["feature"] != NONE)
        left, expected = tree["left"][splits], np.arange(1, 2 * len(splits), 2)
        if (
            2 * len(splits) >= len(tree)
            or (left <= splits).any()
            or (np.sort(left) != expected).any()
        ):
            return False
    in_range = (trees["feature"] >= NONE) & (trees["feature"] < WIDTH)
    in_range &= (trees["cut"] >= 0) & (trees["cut"] < MISSING)
    return bool((in_range & np.isfinite(trees["value"]) & (trees["cover"] >= 0)).all())
