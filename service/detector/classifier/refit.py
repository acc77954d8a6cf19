"""New trees from recent traffic and remembered labels, kept only if they are no worse."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.classifier import tuning
from flowgauge.service.detector.classifier.boosting import boost
from flowgauge.service.detector.classifier.head import Head
from flowgauge.service.detector.classifier.leaves import LOCAL, PARTITIONS
from flowgauge.service.detector.classifier.memory import Memory
from flowgauge.service.detector.classifier.partitions import partition
from flowgauge.service.detector.classifier.reach import alerts_on
from flowgauge.service.detector.classifier.trees import MAX_LEAVES, stumps

_POOL_SIZE = 1024
_FEWEST_TO_BOOST = 8  # labels of each class
_FEWEST_TO_JUDGE, _MOST_TO_JUDGE = 8, 128
_TOLERANCE = 1.0  # standard errors by which a refit may seem worse
_LEAST_RECALL = 0.8  # on known attacks, as a share of the present model's

Refusal = Literal["worse", "blind"]  # on the latest labels; to known attacks
BLIND_REFIT = (
    "a refit would have missed many known attacks, so the former trees were kept; "
    "check the latest normal labels and verdicts"
)


def refit(
    trees: Array, memory: Memory, base: Head, traffic: Array, random: np.random.Generator
) -> Array | Refusal:
    """New trees, or why there are none. Runs on another thread, and overwrites its `memory`."""
    present, recent = Head(trees, Memory(memory.examples, memory.inputs)), _recent_rows(memory)
    older = np.setdiff1d(memory.label_rows(), recent)
    trees = new_trees(trees, memory, older, traffic, random)
    candidate, is_worse = _tried(trees, memory, older, recent, random)
    if is_worse:
        return "worse"
    return "blind" if misses_known_attacks(candidate, lambda: present, base) else trees


def new_trees(
    trees: Array, memory: Memory, rows: Array, traffic: Array, random: np.random.Generator
) -> Array:
    """With new partitions, and with local trees fitted to these rows of the memory."""
    prototypes = memory.inputs[memory.examples["arrival"] == 0]
    sources = (traffic, memory.inputs[memory.label_rows()], prototypes)
    pool = [
        random.choice(inputs, int(share * _POOL_SIZE))
        for inputs, share in zip(sources, tuning.POOL, strict=True)
        if len(inputs)
    ]
    trees = trees.copy()
    trees[PARTITIONS] = partition(np.concatenate(pool), len(trees[PARTITIONS]), random)
    trees[LOCAL] = _local_trees(memory, rows, len(trees[LOCAL]), random)
    return trees


def misses_known_attacks(candidate: Head, present: Callable[[], Head], base: Head) -> bool:
    """Whether recall collapses on the prototypes of the attacks that the model was trained on."""
    examples = base.memory.examples
    known = base.memory.inputs[(examples["arrival"] == 0) & (examples["target"] >= 0.5)]
    caught = alerts_on(base, candidate, known).sum()
    if caught >= _LEAST_RECALL * len(known):  # as it mostly is, whatever the present head catches
        return False
    return bool(caught < _LEAST_RECALL * alerts_on(base, present(), known).sum())


def _recent_rows(memory: Memory) -> Array:
    """The labels that a refit is judged on, and so is not fitted to."""
    rows = memory.label_rows()
    count = min(len(rows) // 8, _MOST_TO_JUDGE)
    return rows[len(rows) - (count if count >= _FEWEST_TO_JUDGE else 0) :]


def _local_trees(memory: Memory, rows: Array, count: int, random: np.random.Generator) -> Array:
    examples = memory.examples[rows]
    if np.bincount(examples["target"].astype(int), minlength=2).min() < _FEWEST_TO_BOOST:
        return stumps(count)
    trees = boost(
        memory.inputs[rows],
        examples["target"],
        examples["weight"],
        count,
        num_leaves=int(np.clip(len(rows) // 32, 8, MAX_LEAVES)),
        learning_rate=0.15,
        min_data_in_leaf=3,
        lambda_l2=1.0,
        feature_fraction=0.3,
        extra_trees=True,
        seed=int(random.integers(2**31)),
    )
    trees["value"] = 0  # the head finds them, so that a withdrawn label leaves no trace in them
    return trees


def _tried(
    trees: Array, memory: Memory, older: Array, recent: Array, random: np.random.Generator
) -> tuple[Head, bool]:
    """A head for the trees, and whether it did worse on the recent labels.

    It meets them as the present head did: each is scored, then learned.
    """
    present_losses = memory.examples["loss"][recent]
    weights = memory.examples["weight"][recent]
    memory.examples["pull"] = memory.examples["weight"][recent] = 0
    head = Head(trees, memory)
    head.rehearse_all(np.append(np.flatnonzero(memory.examples["arrival"] == 0), older), random)
    if not len(recent):
        return head, False
    for row, weight in zip(recent, weights, strict=True):
        memory.examples["weight"][row] = weight
        head.learn(row, random)
    excess = memory.examples["loss"][recent] - present_losses
    return head, bool(excess.mean() > _TOLERANCE * excess.std() / np.sqrt(len(excess)))
