"""A user's own River classifier, in place of our probabilities."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.compiled import Floats
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import FEATURES

REMEMBERED_LABELS = 10_000
_KEYS = [*(column.name for column in FEATURES), "dst_port"]

Features = dict[str, float | str]


@dataclass(frozen=True)
class RiverSource:
    """Makes a fresh classifier. It comes from the settings, and is never stored."""

    name: str
    make: Callable[[], Any]


def features_of(records: Records) -> list[Features]:
    """As `flowgauge extract` names and writes them, without those that are missing."""
    rows = to_table(records).select(_KEYS).to_pylist()
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


class RiverModel:
    """It is never pickled: after a restart a fresh one learns the same labels again."""

    def __init__(self, source: RiverSource, labels: Iterable[Sequence[Any]] = ()) -> None:
        self.source, self._classifier = source, source.make()
        self.labels: list[tuple[Features, bool]] = []  # the latest, oldest first
        for features, is_attack in labels:
            self.learn(features, is_attack)

    def learn(self, features: Features, is_attack: bool) -> None:
        """One label."""
        self._classifier.learn_one(dict(features), is_attack)
        self.labels.append((features, is_attack))
        del self.labels[:-REMEMBERED_LABELS]

    def probabilities(self, rows: Sequence[Features]) -> Floats:
        """Of an attack. A classifier that has no answer yet gives 0."""
        found = [self._classifier.predict_proba_one(dict(row)).get(True, 0) for row in rows]
        return np.asarray(np.nan_to_num(found).clip(0, 1), float)
