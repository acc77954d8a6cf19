"""Names an alert: after a label for traffic like it, or else by a small forest from training."""

from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base.compiled import F32, I16, I64, NONE, Array, Struct, hot, inner
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.feature_extractor.text.label_names import ATTACK
from flowgauge.service.detector.classifier.inputs import MISSING, for_fitting
from flowgauge.service.detector.classifier.leaves import PARTITIONS, TREES
from flowgauge.service.detector.classifier.trees import NODES, child_for, stumps

MAX_ACTIVITIES = 1024  # a further name is learned as plain `attack`
FIRST_ACTIVITIES = (NORMAL, ATTACK)
NORMAL_ACTIVITY, UNNAMED_ATTACK = range(2)
_FOREST_TREES, _FOREST_LEAVES = 15, 512
_FEWEST_VOTERS = 3  # if so many trees are certain and agree, the rest are not asked
_FIRST_PARTITION, _LAST_PARTITION = PARTITIONS.start, PARTITIONS.stop
_VOTES_TO_NAME = 0.4 * (_LAST_PARTITION - _FIRST_PARTITION)


class Namer(Struct):
    """The names that labels have given, and room to count votes."""

    taught: Annotated[Array, I16, TREES, NODES]  # the latest attack in each leaf; 0 if none
    taught_count: I64
    votes: Annotated[list[F32], MAX_ACTIVITIES]
    voted: Annotated[list[I16], TREES]


def fit_forest(inputs: Array, activities: Array, seed: int) -> Array:
    """From attacks alone. A leaf's value is its activity, and its cover that activity's share."""
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(
        _FOREST_TREES, max_leaf_nodes=_FOREST_LEAVES, max_features=0.3, random_state=seed, n_jobs=-1
    ).fit(for_fitting(inputs), activities)
    fitted = [estimator.tree_ for estimator in forest.estimators_]
    trees = stumps(len(fitted), max(source.node_count for source in fitted))
    for tree, source in zip(trees, fitted, strict=True):
        nodes = tree[: source.node_count]  # grown best first, so siblings are neighbours
        nodes["feature"] = source.feature.clip(NONE)
        nodes["cut"] = source.threshold.clip(0, MISSING - 1)
        nodes["left"], nodes["missing_goes_left"] = source.children_left, source.missing_go_to_left
        nodes["value"] = forest.classes_[source.value[:, 0].argmax(axis=1)]
        nodes["cover"] = source.value[:, 0].max(axis=1)
    return trees


def number_of(label: str, activities: list[str]) -> int:
    """Its position in the list, to which it is added if it is new and there is room."""
    if label not in activities:
        if len(activities) == MAX_ACTIVITIES:
            return UNNAMED_ATTACK
        activities.append(label)
    return activities.index(label)


def teach_name(namer: Array, leaves: Array, activity: int) -> None:
    """Later alerts in these leaves may take this attack's name."""
    if activity > UNNAMED_ATTACK:
        namer["taught"][0, np.arange(TREES), leaves] = activity
        namer["taught_count"] += 1


@inner
def _count_votes(namer: Namer, voters: int) -> tuple[int, float]:
    """The winner and its votes. Leaves `votes` at zero."""
    winner, most = UNNAMED_ATTACK, 0.0
    for voter in range(voters):
        activity = namer.voted[voter]
        if activity != NORMAL_ACTIVITY and namer.votes[activity] > most:
            winner, most = activity, namer.votes[activity]
        namer.votes[activity] = 0
    return winner, most


@hot
def _taught_name(namer: Namer, leaves: Array) -> tuple[int, float]:
    for tree in range(_FIRST_PARTITION, _LAST_PARTITION):
        activity = namer.voted[tree - _FIRST_PARTITION] = namer.taught[tree, leaves[tree]]
        namer.votes[activity] += 1
    return _count_votes(namer, _LAST_PARTITION - _FIRST_PARTITION)


@hot
def _trained_name(namer: Namer, forest: Array, inputs: Array) -> tuple[int, float]:
    for tree in range(len(forest)):
        node = forest[tree, 0]
        while node.feature != NONE:
            node = forest[tree, child_for(node, inputs)]
        activity = namer.voted[tree] = int(node.value)
        namer.votes[activity] += node.cover
        # It has a majority of the forest, or all trees so far are certain of it.
        if namer.votes[activity] > min(len(forest) / 2, tree + 0.99) and tree >= _FEWEST_VOTERS - 1:
            return _count_votes(namer, tree + 1)
    return _count_votes(namer, len(forest))


@inner
def name_activity(namer: Namer, forest: Array, inputs: Array, leaves: Array) -> int:
    """The number of the attack that a record looks most like."""
    if namer.taught_count:
        activity, votes = _taught_name(namer, leaves)
        if votes >= _VOTES_TO_NAME:
            return activity
    return _trained_name(namer, forest, inputs)[0]
