"""The labelled records that the learner keeps: as many of one class as of the other."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import F32, F64, I16, I64, NONE, Array, Struct
from flowgauge.service.detector.classifier import prototypes
from flowgauge.service.detector.classifier.inputs import WIDTH

EXAMPLES_A_CLASS = 4096
CAPACITY = prototypes.MOST + 2 * EXAMPLES_A_CLASS
NO_VERDICT = NONE
LASTING_VERDICT = 1 << 62  # the lowest number of a verdict
_EVICTION_CHOICES = 32


class Example(Struct):
    """A prototype, or a record with a label."""

    pull: F64  # what it has added to the weights of its leaves, in units of their prior variance
    verdict: I64  # the number of the verdict that taught it, if one did
    arrival: I64  # labels so far, its own included; 0 for a prototype
    target: F32  # 1 for an attack
    weight: F32  # 0 once withdrawn
    loss: F32  # the model's, just before it learned this
    activity: I16


def new_examples(count: int, is_attack: bool, activity: int, arrival: int) -> Array:
    """For one label on so many records, which share its weight."""
    examples = Example.zeros(count)
    examples["verdict"], examples["arrival"], examples["weight"] = NO_VERDICT, arrival, 1 / count
    examples["target"], examples["activity"] = is_attack, activity
    return examples


class Memory:
    """Examples and their inputs, row by row, with room to grow."""

    def __init__(self, examples: Array, inputs: Array) -> None:
        self._examples = Example.zeros(CAPACITY)
        self._inputs = np.zeros((CAPACITY, WIDTH), np.int16)
        self._count = len(examples)
        self.examples[:], self.inputs[:] = examples, inputs
        labels = np.flatnonzero(examples["arrival"] > 0)
        self._rows_by_class: list[list[int]] = [
            labels[examples["target"][labels] == c].tolist() for c in (0, 1)
        ]

    def __len__(self) -> int:
        return self._count

    @property
    def examples(self) -> Array:
        """A view of those in use."""
        return self._examples[: self._count]

    @property
    def inputs(self) -> Array:
        """A view of theirs."""
        return self._inputs[: self._count]

    def label_rows(self) -> Array:
        """Those of labels in force, oldest first."""
        rows = np.flatnonzero((self.examples["arrival"] > 0) & (self.examples["weight"] > 0))
        return rows[np.argsort(self.examples["arrival"][rows], kind="stable")]

    def row_for(self, is_attack: bool, random: np.random.Generator) -> int:
        """Where the next example of a class goes: a new row, or that of one not worth keeping."""
        rows = self._rows_by_class[is_attack]
        if len(rows) < EXAMPLES_A_CLASS:
            rows.append(self._count)
            self._count += 1
            return rows[-1]
        # An example that pulls on nothing is implied by the others.
        choices = [rows[at] for at in random.integers(len(rows), size=_EVICTION_CHOICES).tolist()]
        return int(choices[np.abs(self._examples["pull"][choices]).argmin()])
