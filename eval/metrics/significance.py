"""Intervals and tests for the scores of folds, which are not independent samples."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from flowgauge.eval.metrics.dataset import Figures


def corrected_mean(values: Sequence[float], folds: int) -> Figures:
    """With its 95% interval, and the two-sided p of its being 0.

    Folds share most of their training rows. Nadeau and Bengio's correction allows for that, by
    adding the ratio of test rows to training rows to the usual 1/n.
    """
    mean, degrees_of_freedom = float(np.mean(values)), len(values) - 1
    error = float(np.sqrt(np.var(values, ddof=1) * (1 / len(values) + 1 / (folds - 1))))
    margin = float(stats.t.ppf(0.975, degrees_of_freedom)) * error
    p = float(2 * stats.t.sf(abs(mean) / error, degrees_of_freedom)) if error else float(mean == 0)
    return {"mean": mean, "interval": [mean - margin, mean + margin], "p": p}


def holm(p_values: Sequence[float]) -> list[float]:
    """Raised, so that making many tests does not make a false finding likelier."""
    order = np.argsort(p_values)
    raised = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [float(p) for p in raised.clip(max=1)[order.argsort()]]
