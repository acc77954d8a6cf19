"""The labels that the learner has asked for, and must wait for."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Any

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.classifier.inputs import aligned
from flowgauge.service.detector.classifier.river_model import Features

NEVER = 2**62


@dataclass(frozen=True)
class Answer:
    """A record's own label."""

    due: int  # once so many records are scored
    inputs: Array  # of the record, and perhaps of an interim record that scored higher
    label: str
    features: Features | None = None  # for a River classifier


class Answers(deque[Answer]):
    """In the order that they are due."""

    @property
    def next_due(self) -> int:
        """In records scored."""
        return self[0].due if self else NEVER

    def state(self) -> list[dict[str, Any]]:
        """As plain values."""
        return [vars(answer) for answer in self]

    def restore(self, state: list[dict[str, Any]], input_names: list[str]) -> None:
        """From a `state` whose inputs had these names."""
        for stored in state:
            self.append(replace(Answer(**stored), inputs=aligned(stored["inputs"], input_names)))
