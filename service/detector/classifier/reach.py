"""How far a label reaches.

The head generalises widely: a few normal labels lower every score, so that faint attacks vanish,
and a few attacks raise every score. So a score may move from the base model's only within reach of
a label that pulls it that way. A label reaches further if the base was wrong about it.
"""

import functools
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
from flowgauge.service.detector.classifier.inputs import MISSING, PORT, WIDTH, distance
from flowgauge.service.detector.classifier.leaves import TREES, LeafSearch, find_leaves, leaves_of
from flowgauge.service.detector.classifier.memory import CAPACITY

_NEGLIGIBLE_LOGIT = -2.2  # a probability of 0.1; below it scores move freely

Base = tuple[Array, Floats, Array]  # its index and weights, and the inputs of the head's memory


class Reaches(Struct):
    """By row of the head's memory, and for normal labels and attacks."""

    count: I64  # rows from here on reach nothing
    latest: Annotated[list[I64], 2]  # the row that last reached a record; it may reach the next
    of_row: Annotated[Array, F32, 2, CAPACITY]  # 0 unless it is a label of that class
    leaves: Annotated[Bytes, TREES]
    search: LeafSearch


def note_reaches(state: Array, base: Head, head: Head, rows: Array) -> None:
    """For these rows of the head's memory, which hold new labels."""
    logits = _logits_by(base, head.memory.inputs[rows].tobytes())
    targets = head.memory.examples["target"][rows].astype(int)
    was_wrong = (logits >= 0) != targets
    state["of_row"][0, targets, rows] = np.array(tuning.REACHES)[targets, was_wrong.astype(int)]
    state["count"] = max(state["count"][0], rows.max(initial=0) + 1)


@functools.lru_cache(1)
def _logits_by(base: Head, inputs: bytes) -> Floats:
    """After a verdict several heads start from the same labels, and a base never learns."""
    rows = np.frombuffer(bytearray(inputs), np.int16).reshape(-1, WIDTH)
    return base.logits(leaves_of(base.index, rows))


def alerts_on(base: Head, head: Head, inputs: Array) -> Array:
    """Whether each record would score a half or more."""
    state = Reaches.zeros(1)
    note_reaches(state, base, head, head.memory.label_rows())
    logits = head.logits(leaves_of(head.index, inputs))
    _limit_all(state, (base.index, base.weights, head.memory.inputs), inputs, logits)
    return np.asarray(logits >= 0)


@hot
def is_near(label: Array, reach: float, inputs: Array, is_attack: int) -> bool:
    """Whether a label with these inputs and this reach covers a record."""
    # Ordinary traffic on one port varies widely, whereas a scan is seldom on that port for long.
    if not is_attack and label[PORT] == inputs[PORT] and inputs[PORT] != MISSING:
        return distance(label, inputs) <= reach * tuning.SAME_PORT_FACTOR
    return distance(label, inputs) <= reach


@hot
def _is_within_reach(reaches: Reaches, labelled: Array, inputs: Array, is_attack: int) -> bool:
    row = reaches.latest[is_attack]
    for _ in range(reaches.count):
        reach = reaches.of_row[is_attack, row]
        if reach > 0 and is_near(labelled[row], reach, inputs, is_attack):
            reaches.latest[is_attack] = row
            return True
        row = row - 1 if row else reaches.count - 1
    return False


@inner
def limited(reaches: Reaches, base: Base, inputs: Array, logit: float) -> float:
    """The head's logit if a label that pulls that way reaches the record, or else the base's."""
    index, weights, labelled = base
    find_leaves(index[0], reaches.search, inputs, reaches.leaves[:])
    before = logit_of(weights, reaches.leaves[:])
    if max(before, logit) <= _NEGLIGIBLE_LOGIT:
        return logit
    return logit if _is_within_reach(reaches, labelled, inputs, int(logit > before)) else before


@kernel
def _limit_all(state: Array, base: Base, inputs: Array, logits: Floats) -> None:
    for row in range(len(inputs)):
        logits[row] = limited(state[0], base, inputs[row], logits[row])
