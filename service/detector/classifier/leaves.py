"""Finds a record's leaf in every tree at once, as QuickScorer does.

Each value of each feature has, for each tree, a mask of the leaves that it leaves possible.
A record's leaves are what remains when its masks are ANDed: no branches, all SIMD.
"""

from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base.compiled import (
    I8,
    I16,
    I32,
    NONE,
    Array,
    Flag,
    Struct,
    hot,
    inner,
    kernel,
    trailing_zeros,
)
from flowgauge.service.detector.classifier.inputs import CODES, MISSING, WIDTH
from flowgauge.service.detector.classifier.trees import MAX_LEAVES, NODES, goes_left

# The trees that score, in this order: one stump for the bias, the trained trees, random
# partitions of the traffic, and trees fitted to this network's labels.
TRAINED, PARTITIONS, LOCAL = slice(1, 96), slice(96, 160), slice(160, 192)
TREES = LOCAL.stop
_FIRST_LOCAL = LOCAL.start  # kernels cannot read a slice
_MAX_MASKS = TREES * NODES + 2 * WIDTH + 1
_GROUP = 6  # features whose masks are combined in one pass
_GROUPS = -(-WIDTH // _GROUP)


class LeafIndex(Struct):
    """The masks of one set of trees. It never changes, so threads may share it."""

    masks: Annotated[Array, I32, _MAX_MASKS, TREES]  # row 0 rules nothing out
    mask_row: Annotated[Array, I16, WIDTH, CODES]
    leaf_node: Annotated[list[I8], TREES * MAX_LEAVES]  # by tree, and then from left to right
    has_local_trees: Flag  # or else they are all root, as they are until there are labels


class LeafSearch(Struct):
    """What is kept from one record to the next. It belongs to one index, and starts as zeros."""

    by_group: Annotated[Array, I32, _GROUPS, TREES]
    places: Annotated[list[I32], TREES]  # in `leaf_node`
    last_rows: Annotated[list[I16], _GROUPS * _GROUP]


def index_leaves(trees: Array) -> Array:
    """A `LeafIndex` of these trees."""
    index = LeafIndex.zeros(1)
    mask_row, first_rows, codes = index["mask_row"][0], [1], [np.zeros(1, int)]
    for feature in range(WIDTH):
        # Between two cuts, all codes fare alike in every tree.
        nodes = trees[trees["feature"] == feature]
        equal = nodes["cut"][nodes["by_equality"]]
        codes.append(np.unique(np.concatenate([[0, MISSING], nodes["cut"] + 1, equal])))
        mask_row[feature] = (
            first_rows[-1] + np.searchsorted(codes[-1], np.arange(CODES), "right") - 1
        )
        first_rows.append(first_rows[-1] + len(codes[-1]))
    ranks = np.zeros((2, NODES), np.int64)
    _fill_masks(index, trees, np.array(first_rows), np.concatenate(codes), ranks)
    index["has_local_trees"] = (trees[LOCAL]["feature"] != NONE).any()
    return index


def leaves_of(index: Array, inputs: Array) -> Array:
    """For each record and tree, the number of the leaf's node."""
    leaves = np.empty((len(inputs), TREES), np.uint8)
    _find_all(index, LeafSearch.zeros(1), inputs, leaves)
    return leaves


@hot
def _group_is_unchanged(index: LeafIndex, search: LeafSearch, inputs: Array, group: int) -> bool:
    changes = 0
    for feature in range(_GROUP * group, _GROUP * (group + 1)):
        row = index.mask_row[feature, np.uint16(inputs[feature])] if feature < WIDTH else 0
        changes |= row ^ search.last_rows[feature]
        search.last_rows[feature] = row
    return changes == 0


@hot
def _combine_group(index: LeafIndex, search: LeafSearch, group: int, trees: int) -> None:
    rows, masks = search.last_rows[_GROUP * group :], index.masks
    a, b, c, d, e, f = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5]
    for tree in range(trees):
        first_half = masks[a, tree] & masks[b, tree] & masks[c, tree]
        search.by_group[group, tree] = first_half & masks[d, tree] & masks[e, tree] & masks[f, tree]


@hot
def _find(index: LeafIndex, search: LeafSearch, inputs: Array, leaves: Array, trees: int) -> None:
    for group in range(_GROUPS):
        if not _group_is_unchanged(index, search, inputs, group):
            _combine_group(index, search, group, trees)
    for tree in range(trees):
        remaining = search.by_group[0, tree]
        for group in range(1, _GROUPS):
            remaining &= search.by_group[group, tree]
        search.places[tree] = MAX_LEAVES * tree + trailing_zeros(np.int32(remaining))
    for tree in range(trees):
        leaves[tree] = index.leaf_node[np.uint32(search.places[tree])]
    for tree in range(trees, TREES):
        leaves[tree] = 0


@hot
def find_leaves(index: LeafIndex, search: LeafSearch, inputs: Array, leaves: Array) -> None:
    """Neighbouring features seldom change from record to record, so their masks are kept."""
    if index.has_local_trees:
        _find(index, search, inputs, leaves, TREES)
    else:
        _find(index, search, inputs, leaves, _FIRST_LOCAL)


@kernel
def _find_all(index: Array, search: Array, inputs: Array, leaves: Array) -> None:
    for row in range(len(inputs)):
        find_leaves(index[0], search[0], inputs[row], leaves[row])


@inner
def _rank_leaves(tree: Array, first: Array, count: Array) -> None:
    """For each node, the rank from the left of its first leaf, and its number of leaves."""
    for number in range(NODES - 1, -1, -1):
        left = tree[number].left
        count[number] = 1 if tree[number].feature == NONE else count[left] + count[left + 1]
        first[number] = NONE
    first[0] = 0
    for number in range(NODES):
        if tree[number].feature != NONE:
            left = tree[number].left
            first[left], first[left + 1] = first[number], first[number] + count[left]


@kernel
def _fill_masks(state: Array, trees: Array, first_rows: Array, codes: Array, ranks: Array) -> None:
    index: LeafIndex = state[0]
    first, count = ranks[0], ranks[1]
    for tree in range(TREES):
        for row in range(len(codes)):
            index.masks[row, tree] = -1
        _rank_leaves(trees[tree], first, count)
        for number in range(NODES):
            node = trees[tree, number]
            if node.feature != NONE:
                left_leaves = ((1 << count[node.left]) - 1) << first[number]
                for row in range(first_rows[node.feature], first_rows[node.feature + 1]):
                    if not goes_left(node, codes[row]):
                        index.masks[row, tree] &= ~left_leaves
            elif first[number] != NONE:
                index.leaf_node[MAX_LEAVES * tree + first[number]] = number
