"""Decision trees as plain arrays: one row a tree, one `Node` a column, the root first."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import F32, I16, NONE, Array, Flag, Struct, hot
from flowgauge.service.detector.classifier.inputs import MISSING, WIDTH

MAX_LEAVES = 32  # of a scoring tree: one bit each in a mask
NODES = 2 * MAX_LEAVES


class Node(Struct):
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


@hot
def goes_left(node: Node, code: int) -> bool:
    if code == MISSING:
        return node.missing_goes_left
    return code == node.cut if node.by_equality else code <= node.cut


@hot
def child_for(node: Node, inputs: Array) -> int:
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
