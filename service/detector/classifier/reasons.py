"""Which inputs drove a score: each split on a record's path is credited with the change it made.

Alerts come in runs of similar ones, so only the paths that differ from the last alert's are
walked. Credit is a whole number, which makes taking it back exact.
"""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import (
    F64,
    I8,
    I32,
    I64,
    NONE,
    Array,
    Flag,
    Floats,
    Struct,
    hot,
    inner,
)
from flowgauge.feature_extractor.base.schema import DURATION
from flowgauge.service.detector.classifier.inputs import EXACT_DURATION, MISSING, WIDTH
from flowgauge.service.detector.classifier.leaves import TREES
from flowgauge.service.detector.classifier.trees import NODES

REASONS = 3
_UNIT = 2**20  # of credit, in a logit of 1


class Step(Struct):
    """Down to a node."""

    credit: I32
    parent: I8
    feature: I8


class Explainer(Struct):
    steps: Annotated[Array, Step, TREES, NODES]
    means: Annotated[list[F64], NODES]  # of the weights below each node of one tree
    credit: Annotated[list[I64], WIDTH]
    leaves: Annotated[list[I8], TREES]  # that the credit is for
    is_current: Flag


@inner
def _find_steps(explainer: Explainer, tree: int, nodes: Array, weights: Floats) -> None:
    means = explainer.means
    for number in range(NODES - 1, -1, -1):
        means[number], left, feature = weights[number], nodes[number].left, nodes[number].feature
        if feature != NONE:
            a, b = nodes[left].cover + 1, nodes[left + 1].cover + 1
            means[number] = (a * means[left] + b * means[left + 1]) / (a + b)
            for child in range(left, left + 2):
                step = explainer.steps[tree, child]
                step.credit, step.parent = int((means[child] - means[number]) * _UNIT), number
                step.feature = DURATION if feature == EXACT_DURATION else feature


@inner
def _start_afresh(explainer: Explainer, trees: Array, weights: Floats) -> None:
    for tree in range(TREES):
        _find_steps(explainer, tree, trees[tree], weights[tree])
        explainer.leaves[tree] = 0
    for feature in range(WIDTH):
        explainer.credit[feature] = 0
    explainer.is_current = True


@hot
def _climb(explainer: Explainer, tree: int, leaf: int) -> None:
    """From the tree's former leaf and its new one, up to where their paths meet."""
    former, explainer.leaves[tree] = int(explainer.leaves[tree]), leaf
    while former != leaf:
        sign = 1 if leaf > former else -1  # a parent comes before its children
        step = explainer.steps[tree, max(leaf, former)]
        explainer.credit[step.feature] += sign * step.credit
        leaf, former = (step.parent, former) if sign > 0 else (leaf, step.parent)


@inner
def explain(
    explainer: Explainer,
    model: tuple[Array, Floats],
    leaves: Array,
    inputs: Array,
    reasons: list[int],
) -> None:
    """The inputs that raised the score most, or NONE where too few did."""
    if not explainer.is_current:
        _start_afresh(explainer, *model)
    for tree in range(TREES):
        _climb(explainer, tree, leaves[tree])
    for rank in range(REASONS):
        reasons[rank] = NONE
    for feature in range(WIDTH):
        if explainer.credit[feature] > 0 and inputs[feature] != MISSING:
            _rank(explainer, feature, reasons)


@hot
def _rank(explainer: Explainer, feature: int, reasons: list[int]) -> None:
    for rank in range(REASONS):
        holder = reasons[rank]
        if holder == NONE or explainer.credit[feature] > explainer.credit[holder]:
            reasons[rank], feature = feature, holder
            if holder == NONE:
                return
