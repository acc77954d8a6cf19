"""The best threshold for some connections. Never report a figure on those same ones."""

import numpy as np

from flowgauge.eval.metrics.histogram import Array, Floats


def totals_by_threshold(probabilities: Floats, amounts: Array) -> tuple[Floats, Floats]:
    """Each threshold that makes a difference, highest first, and the amount that it alerts on."""
    distinct, positions = np.unique(probabilities, return_inverse=True)
    totals = np.bincount(positions, amounts)[::-1].cumsum()
    halfway = (distinct + np.append(0, distinct[:-1])) / 2
    thresholds = np.where(halfway > np.append(-1, distinct[:-1]), halfway, distinct)[::-1]
    if distinct[-1] < 1:
        return np.append(1, thresholds), np.append(0, totals)
    return thresholds, totals


def cheapest_threshold(probabilities: Floats, extra_cost_of_alerting: Floats) -> float:
    """The one at which the total cost is least."""
    thresholds, costs = totals_by_threshold(probabilities, extra_cost_of_alerting)
    return float(thresholds[costs.argmin()])


def best_f1_threshold(probabilities: Floats, is_attack: Array) -> float:
    """The one at which F1 is highest."""
    thresholds, caught = totals_by_threshold(probabilities, is_attack)
    _, alerts = totals_by_threshold(probabilities, np.ones(len(is_attack)))
    return float(thresholds[(caught / np.maximum(alerts + is_attack.sum(), 1)).argmax()])
