"""Test rows that a model has already met in training."""

from collections.abc import Iterable

import numpy as np

from flowgauge.eval.metrics.dataset import Dataset, shared_features
from flowgauge.eval.metrics.histogram import Array


def fingerprints(columns: Iterable[Array]) -> Array:
    """A 64-bit hash of each row, the same on every machine."""
    hashes: Array = np.zeros(1, np.uint64)
    for column in columns:
        bits = np.nan_to_num(column + 0.0, nan=-1).view(np.uint64)
        hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def seen_in(training: Dataset, test: Dataset) -> Array:
    """For each test row, whether a training row has the same features, whatever its label."""
    features = shared_features([training, test])
    known, asked = (fingerprints(data.over(features).values.T) for data in (training, test))
    return np.isin(asked, known)
