"""Boosted trees. LightGBM only fits them; what it finds is kept as plain arrays."""

from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.classifier.inputs import IS_CATEGORY, MISSING, for_fitting
from flowgauge.service.detector.classifier.trees import stumps

_ALWAYS = {
    "objective": "binary",
    "boost_from_average": False,
    "deterministic": True,
    "force_col_wise": True,
    "max_cat_to_onehot": 4096,  # one category against the rest, so an unseen one is "the rest"
    "min_data_in_bin": 1,
    "min_data_per_group": 1,
    "num_threads": 1,
    "verbose": -1,
}


def boost(inputs: Array, is_attack: Array, weights: Array, count: int, **settings: Any) -> Array:
    """`count` trees, fitted with these settings of LightGBM."""
    import lightgbm  # takes over a second, and many runs never fit a tree

    categories = np.flatnonzero(IS_CATEGORY).tolist()
    data = lightgbm.Dataset(for_fitting(inputs), is_attack.copy(), categorical_feature=categories)
    data.set_weight(weights.copy())
    fitted = lightgbm.train(_ALWAYS | settings, data, count).dump_model()["tree_info"]
    trees = stumps(count)
    for tree, description in zip(trees, fitted, strict=False):
        _copy(description["tree_structure"], tree)
    return trees


def _copy(root: dict[str, Any], tree: Array) -> None:
    nodes = [root]
    for number, node in enumerate(nodes):
        if "split_feature" not in node:
            tree[number] = (node["leaf_value"], node.get("leaf_count", 0), -1, 0, 0, False, False)
            continue
        by_equality = node["decision_type"] == "=="
        cut = int(np.clip(float(node["threshold"]), 0, MISSING - 1))
        # Where it met no missing value, LightGBM would read one as 0. Go with the crowd instead.
        left, right = node["left_child"], node["right_child"]
        missing_left = (
            node["default_left"] if node["missing_type"] == "NaN" else _size(left) > _size(right)
        )
        feature = node["split_feature"]
        tree[number] = (0, _size(node), feature, cut, len(nodes), by_equality, missing_left)
        nodes += [left, right]


def _size(node: dict[str, Any]) -> int:
    return int(node.get("internal_count", node.get("leaf_count", 0)))
