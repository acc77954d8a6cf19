"""Which inputs drove a score: each split on a record's path is credited with the change it made."""

from typing import Annotated

from feature_extractor.compiled import F64, NONE, Array, Flag, Floats, Struct, inner
from feature_extractor.schema import DURATION
from service.learner.inputs import EXACT_DURATION, MISSING, WIDTH
from service.learner.leaves import TREES
from service.learner.trees import NODES, child_for

REASONS = 3


class Explainer(Struct):
    means: Annotated[Array, F64, TREES, NODES]  # of the weights below each node
    credit: Annotated[list[F64], WIDTH]
    is_current: Flag


@inner
def _average_weights(explainer: Explainer, trees: Array, weights: Floats) -> None:
    for tree in range(TREES):
        nodes, means = trees[tree], explainer.means[tree]
        for number in range(NODES - 1, -1, -1):
            means[number], left = weights[tree, number], nodes[number].left
            if nodes[number].feature != NONE:
                a, b = nodes[left].cover + 1, nodes[left + 1].cover + 1
                means[number] = (a * means[left] + b * means[left + 1]) / (a + b)
    explainer.is_current = True


@inner
def _give_credit(explainer: Explainer, trees: Array, inputs: Array) -> None:
    for feature in range(WIDTH):
        explainer.credit[feature] = 0
    for tree in range(TREES):
        number, means = 0, explainer.means[tree]
        while trees[tree, number].feature != NONE:
            node = trees[tree, number]
            child = child_for(node, inputs)
            explainer.credit[node.feature] += means[child] - means[number]
            number = child
    explainer.credit[DURATION] += explainer.credit[EXACT_DURATION]
    explainer.credit[EXACT_DURATION] = 0


@inner
def explain(
    explainer: Explainer, trees: Array, weights: Floats, inputs: Array, reasons: list[int]
) -> None:
    """The inputs that raised the score most, or NONE where too few did."""
    if not explainer.is_current:
        _average_weights(explainer, trees, weights)
    _give_credit(explainer, trees, inputs)
    for rank in range(REASONS):
        reasons[rank], most = NONE, 0.0
        for feature in range(WIDTH):
            if explainer.credit[feature] > most and inputs[feature] != MISSING:
                reasons[rank], most = feature, explainer.credit[feature]
        explainer.credit[reasons[rank]] = 0
