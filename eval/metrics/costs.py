"""What mistakes cost."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from flowgauge.eval.metrics.dataset import (
    NORMAL,
    UNNAMED,
    EvaluationError,
    Figures,
    Verdicts,
    mapped,
)
from flowgauge.eval.metrics.histogram import Array, Floats
from flowgauge.eval.metrics.thresholds import cheapest_threshold

_CURVE = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Costs:
    """The price of taking each class of activity for each other one."""

    name: str
    classes: tuple[str, ...]
    matrix: Floats  # by actual class, then predicted
    family_of: Callable[[str], str]

    @classmethod
    def kdd_cup(cls, family_of: Callable[[str], str]) -> "Costs":
        """An attack of none of its families is priced as R2L."""
        matrix = np.array(
            [[0, 1, 2, 2, 2], [1, 0, 2, 2, 2], [2, 1, 0, 2, 2], [3, 2, 2, 0, 2], [4, 2, 2, 2, 0]]
        )
        classes = (NORMAL, "probe", "dos", "u2r", "r2l")
        return cls("KDD Cup 99", classes, matrix, lambda n: family_of(n).replace("other", "r2l"))

    def positions(self, activities: Array) -> Array:
        """Each activity's place among `classes`."""
        return mapped(activities, self._position)

    def prices(self, labels: Array, verdicts: Verdicts) -> tuple[Floats, Floats]:
        """For each connection, the cost of staying quiet and that of alerting."""
        actual, named = self.positions(labels), self.positions(verdicts.attacks)
        return self.matrix[actual, self._position(NORMAL)], self.matrix[actual, named]

    def _position(self, activity: str) -> int:
        """By its own name, or else its family's, or else as any attack."""
        family = self.family_of(activity).lower()
        for name in [NORMAL] if activity == NORMAL else [activity, family, UNNAMED]:
            if name in self.classes:
                return self.classes.index(name)
        raise EvaluationError(
            f"{self.name}: no cost for {activity}; add a row and a column for it, "
            f"for {family} or for {UNNAMED}"
        )


def cost_figures(costs: Costs, labels: Array, verdicts: Verdicts, threshold: float) -> Figures:
    """Costs are means over connections."""
    quiet, alerting = costs.prices(labels, verdicts)
    probabilities = verdicts.probabilities

    def cost_at(thresholds: float | Floats) -> float:
        return float(np.where(probabilities >= thresholds, alerting, quiet).mean())

    def cheapest(rows: Array | slice) -> float:
        return cheapest_threshold(probabilities[rows], (alerting - quiet)[rows])

    figures = {
        "name": costs.name,
        "classes": costs.classes,
        "matrix": costs.matrix.tolist(),
        "mean": cost_at(threshold),
        "never_alerting": float(quiet.mean()),
        "curve": {"threshold": _CURVE.tolist(), "mean": [cost_at(at) for at in _CURVE]},
    }
    if len(labels) > 1:
        # Each half is priced at the other half's choice, so that hindsight earns nothing.
        half = np.random.default_rng(0).permutation(len(labels)) % 2 == 0
        figures["cheapest_threshold"] = cheapest(slice(None))
        figures["mean_at_cheapest"] = cost_at(np.where(half, cheapest(~half), cheapest(half)))
    return figures
