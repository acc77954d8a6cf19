"""Multistage validation: what a model takes for granted, tested on the data."""

import numpy as np
from scipy import stats

from flowgauge.eval.metrics.dataset import Dataset, Feature, Figures, shared_features
from flowgauge.eval.metrics.histogram import Floats

LIMITS = {"ranges": 0.01, "drift": 0.1, "familiarity": 0.1, "calibration": 0.05}
_CRITICAL_GAP = 1.95  # Kolmogorov and Smirnov's, at a level of 0.001


def check(assumption: str, value: float) -> Figures:
    """A measured value beside its limit, and whether it keeps to it."""
    limit = LIMITS[assumption]
    return {assumption: {"value": value, "limit": limit, "holds": value <= limit}}


def compare_features(training: Dataset, test: Dataset) -> Figures:
    """Whether the test rows stay within the training ranges, and are spread like them."""
    features = shared_features([training, test])
    columns = zip(
        features, *(data.over(features).values.T for data in (training, test)), strict=True
    )
    outside = np.zeros(len(test), bool)
    each: list[Figures] = []
    for feature, known, met in columns:
        known, present = known[~np.isnan(known)], ~np.isnan(met)
        if len(known) and present.any():
            beyond = present & _is_beyond(feature, known, met)
            outside |= beyond
            shift = _shift(feature, known, met[present])
            each.append({"name": feature.name, "outside": float(beyond.mean()), "shift": shift})
    each.sort(key=lambda figures: -figures["shift"])
    drift = check("drift", max((figures["shift"] for figures in each), default=0.0))
    # Small samples differ by chance alone.
    by_chance = _CRITICAL_GAP * (1 / len(training) + 1 / len(test)) ** 0.5
    if by_chance > LIMITS["drift"]:
        drift["drift"] |= {"limit": by_chance, "holds": drift["drift"]["value"] <= by_chance}
    return {"assumptions": check("ranges", float(outside.mean())) | drift, "features": each}


def _is_beyond(feature: Feature, known: Floats, met: Floats) -> Floats:
    if feature.is_category:
        return np.asarray(~np.isin(met, known))
    return np.asarray((met < known.min()) | (met > known.max()))


def _shift(feature: Feature, known: Floats, met: Floats) -> float:
    """The largest gap between the two: in cumulative share, or in one category's share."""
    if not feature.is_category:
        return float(stats.ks_2samp(known, met, method="asymp").statistic)
    positions = np.unique(np.concatenate([known, met]), return_inverse=True)[1]
    weights = np.repeat([1 / len(known), -1 / len(met)], [len(known), len(met)])
    return float(np.abs(np.bincount(positions, weights)).max())
