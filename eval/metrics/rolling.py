"""How well the detector is doing, over the whole run and over a sliding window."""

from typing import Any

import numpy as np

from flowgauge.eval.metrics.confusion import Confusion, ratio
from flowgauge.eval.metrics.histogram import Array, Floats, ScoreHistogram

WINDOW = 10_000
_CALIBRATION_BINS = 10
CURVE_POINTS = 101


class Evaluation:
    """All the labelled records that it has been given."""

    def __init__(self) -> None:
        self.histogram = ScoreHistogram()
        self._outcomes = np.zeros(4, np.int64)
        self._overconfidence = np.zeros(_CALIBRATION_BINS)

    def add(self, probabilities: Floats, alerts: Array, is_attack: Array) -> None:
        """Alerts are given, not derived, since the threshold may have changed along the way."""
        self.histogram.add(probabilities, is_attack)
        self._outcomes += np.bincount(2 * ~alerts + ~is_attack, minlength=4)
        bins = np.minimum(probabilities * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
        self._overconfidence += np.bincount(bins, probabilities - is_attack, _CALIBRATION_BINS)

    def state(self) -> list[Array]:
        """What `restore` takes."""
        return [self.histogram.counts, self._outcomes, self._overconfidence]

    def restore(self, state: list[Array]) -> None:
        """Go on from a `state`."""
        self.histogram.counts, self._outcomes, self._overconfidence = state

    @property
    def confusion(self) -> Confusion:
        """At the thresholds that were in force."""
        return Confusion(*self._outcomes.tolist())

    @property
    def calibration_error(self) -> float | None:
        """ECE: the mean gap between probability and share of attacks, over ten even bins."""
        return ratio(float(np.abs(self._overconfidence).sum()), self.confusion.total)

    def figures(self) -> dict[str, Any]:
        """For JSON. An undefined figure is absent."""
        figures: dict[str, Any] = self.confusion.figures()
        figures |= {"auc": self.histogram.auc(), "calibration_error": self.calibration_error}
        if curves := self.histogram.curves():
            figures["curves"] = curves.thinned(CURVE_POINTS).lists()
        return {name: value for name, value in figures.items() if value is not None}


class RollingEvaluator:
    """Evaluates the whole run, and its latest `window` labelled records."""

    def __init__(self, window: int = WINDOW) -> None:
        self.run = Evaluation()
        self._size = window
        self._recent: list[Array] = [np.empty(0), np.empty(0, bool), np.empty(0, bool)]

    def add(self, probabilities: Floats, alerts: Array, is_attack: Array) -> None:
        """The next labelled records, scored before their labels were seen."""
        self.run.add(probabilities, alerts, is_attack)
        pairs = zip(self._recent, (probabilities, alerts, is_attack), strict=True)
        self._recent = [np.concatenate([old, new])[-self._size :] for old, new in pairs]

    def state(self) -> dict[str, list[Array]]:
        """What `restore` takes."""
        return {"run": self.run.state(), "recent": self._recent}

    def restore(self, state: dict[str, list[Array]]) -> None:
        """Go on from a `state`."""
        self.run.restore(state["run"])
        self._recent = state["recent"]

    @property
    def window(self) -> Evaluation:
        """The latest labelled records alone."""
        evaluation = Evaluation()
        evaluation.add(*self._recent)
        return evaluation
