"""Whether probabilities mean what they say."""

import numpy as np

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.metrics.histogram import Array, Floats
from flowgauge.eval.metrics.rates import interval

_BINS = 10
_LEAST_PROBABILITY = 2.0**-20  # so that one sure mistake costs 20 bits, not infinitely many


def informational_loss(is_attack: Array, probabilities: Floats) -> float:
    """Bits a connection: the mean of -log2 of the probability that the truth was given."""
    of_truth = np.where(is_attack, probabilities, 1 - probabilities)
    return float(np.log2(1 / of_truth.clip(_LEAST_PROBABILITY)).mean())


def calibration_figures(is_attack: Array, probabilities: Floats) -> Figures:
    """How well the probabilities match the share of attacks that they were given to."""
    bin_of = np.minimum(probabilities * _BINS, _BINS - 1).astype(int)
    bins = []
    for number in np.unique(bin_of):
        inside = bin_of == number
        share, count = float(is_attack[inside].mean()), int(inside.sum())
        bins.append(
            {
                "probability": float(probabilities[inside].mean()),
                "attack_share": share,
                "interval": interval(share, count),
                "connections": count,
            }
        )
    gaps = np.bincount(bin_of, probabilities - is_attack)
    prior = np.full(len(is_attack), is_attack.mean())
    return {
        "informational_loss": informational_loss(is_attack, probabilities),
        "prior_informational_loss": informational_loss(is_attack, prior),
        "calibration_error": float(np.abs(gaps).sum() / len(is_attack)),
        "calibration": bins,
    }
