"""How far a normal label reaches.

The head generalises widely: a few normal labels lower every score, and faint attacks vanish. So a
score may fall below the base model's only within reach of a normal label. A label reaches further
the more the base was wrong about it.
"""

from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base.compiled import (
    F32,
    I64,
    Array,
    Bytes,
    Floats,
    Struct,
    hot,
    inner,
    kernel,
)
from flowgauge.service.detector.classifier import tuning
from flowgauge.service.detector.classifier.head import Head, logit_of
from flowgauge.service.detector.classifier.inputs import MISSING, PORT, distance
from flowgauge.service.detector.classifier.leaves import TREES, LeafSearch, find_leaves, leaves_of
from flowgauge.service.detector.classifier.memory import CAPACITY

_NEGLIGIBLE_LOGIT = -2.2  # a probability of 0.1; a lower score of the base may fall freely

Base = tuple[Array, Floats, Array]  # its index and weights, and the inputs of the head's memory


class Reaches(Struct):
    """By row of the head's memory."""

    count: I64  # rows from here on reach nothing
    latest: I64  # the row that last reached a record, and is likely to reach the next
    of_row: Annotated[list[F32], CAPACITY]  # 0 unless it is a normal label
    leaves: Annotated[Bytes, TREES]
    search: LeafSearch


def note_reaches(state: Array, base: Head, head: Head, rows: Array) -> None:
    """For these rows of the head's memory, which hold new labels."""
    logits = base.logits(leaves_of(base.index, head.memory.inputs[rows]))
    is_normal = head.memory.examples["target"][rows] == 0
    probabilities = (1 + np.tanh(logits / 2)) / 2
    reaches = np.interp(probabilities, tuning.REACH_PROBABILITIES, tuning.REACHES)
    state["of_row"][0, rows] = is_normal * reaches
    if is_normal.any():
        state["count"] = max(state["count"][0], rows[is_normal].max() + 1)


def alerts_on(base: Head, head: Head, inputs: Array) -> Array:
    """Whether each record would score a half or more."""
    state = Reaches.zeros(1)
    note_reaches(state, base, head, head.memory.label_rows())
    logits = head.logits(leaves_of(head.index, inputs))
    _limit_all(state, (base.index, base.weights, head.memory.inputs), inputs, logits)
    return np.asarray(logits >= 0)


@hot
def _reaches(label: Array, reach: float, inputs: Array) -> bool:
    has_same_port = label[PORT] == inputs[PORT] and inputs[PORT] != MISSING
    return distance(label, inputs) <= reach * (tuning.SAME_PORT_FACTOR if has_same_port else 1.0)


@hot
def _is_within_reach(reaches: Reaches, labelled: Array, inputs: Array) -> bool:
    row = reaches.latest
    for _ in range(reaches.count):
        if reaches.of_row[row] > 0 and _reaches(labelled[row], reaches.of_row[row], inputs):
            reaches.latest = row
            return True
        row = row - 1 if row else reaches.count - 1
    return False


@inner
def limited(reaches: Reaches, base: Base, inputs: Array, logit: float) -> float:
    """The head's logit, or the base's if that is higher and no normal label reaches the record."""
    index, weights, labelled = base
    find_leaves(index[0], reaches.search, inputs, reaches.leaves[:])
    floor = logit_of(weights, reaches.leaves[:])
    if floor <= max(logit, _NEGLIGIBLE_LOGIT) or _is_within_reach(reaches, labelled, inputs):
        return logit
    return floor


@kernel
def _limit_all(state: Array, base: Base, inputs: Array, logits: Floats) -> None:
    for row in range(len(inputs)):
        logits[row] = limited(state[0], base, inputs[row], logits[row])
