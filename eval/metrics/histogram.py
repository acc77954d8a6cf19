"""Scores by class in a fixed number of bins: all that curves need, in bounded memory."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowgauge.eval.metrics.confusion import ratio

Floats = NDArray[np.float64]
Array = NDArray[Any]

BINS = 1 << 18
_LOGIT_RANGE = 37  # past it, a float64 probability is 1


def bin_of(probabilities: Floats) -> Array:
    """Bins are even in asinh of the logit, so scores near 0, 1/2 and 1 all stay apart."""
    with np.errstate(divide="ignore"):
        logits = (np.log(probabilities) - np.log1p(-probabilities)).clip(
            -_LOGIT_RANGE, _LOGIT_RANGE
        )
    position = (np.arcsinh(logits) / np.arcsinh(_LOGIT_RANGE) + 1) / 2
    return np.asarray(np.minimum(position * BINS, BINS - 1), np.int32)


@functools.cache
def _lower_edges() -> Floats:
    logits = np.sinh((2 * np.arange(BINS) / BINS - 1) * np.arcsinh(_LOGIT_RANGE))
    return np.concatenate([[0], 1 / (1 + np.exp(-logits[1:]))])


@dataclass(frozen=True)
class Curves:
    """One point for each threshold, from the highest down. ROC is `tp_rate` over `fp_rate`."""

    threshold: Floats
    tp_rate: Floats
    fp_rate: Floats
    alert_share: Floats
    lift: Floats

    def thinned(self, points: int) -> "Curves":
        """At most so many points, spread evenly along the ROC curve."""
        travelled = self.tp_rate + self.fp_rate
        kept = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], points)))
        return Curves(*(values[kept] for values in vars(self).values()))

    def lists(self) -> dict[str, list[float]]:
        """For JSON."""
        return {name: values.tolist() for name, values in vars(self).items()}


def area_under(counts: Array) -> float | None:
    """The chance that an attack outscores a normal record; a tie counts half."""
    normal, attacks = counts.astype(float)
    normal_below = np.cumsum(normal) - normal / 2
    return ratio(float(attacks @ normal_below), float(normal.sum() * attacks.sum()))


def curves_of(counts: Array, lower_edges: Floats) -> Curves | None:
    """From normal and attack counts by bin. None until both classes have been seen."""
    if not counts.any(axis=1).all():
        return None
    occupied = np.flatnonzero(counts.any(axis=0))[::-1]
    fp, tp = counts[:, occupied].cumsum(axis=1)
    alert_share = (tp + fp) / (tp[-1] + fp[-1])
    tp_rate, fp_rate = tp / tp[-1], fp / fp[-1]
    return Curves(lower_edges[occupied], tp_rate, fp_rate, alert_share, tp_rate / alert_share)


class ScoreHistogram:
    """Counts of normal and attack scores."""

    def __init__(self) -> None:
        self.counts = np.zeros((2, BINS), np.int64)  # normal, attack

    def add(self, probabilities: Floats, is_attack: Array) -> None:
        """Count some labelled scores."""
        np.add.at(self.counts.reshape(-1), is_attack * BINS + bin_of(probabilities), 1)

    def auc(self) -> float | None:
        """The area under the ROC curve, once both classes have been seen."""
        return area_under(self.counts)

    def curves(self) -> Curves | None:
        """The ROC and lift curves, once both classes have been seen."""
        return curves_of(self.counts, _lower_edges())
