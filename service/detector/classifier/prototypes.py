"""Typical records of the training data: medians of clusters, never its rows.

They stay in the learner's memory so that it cannot forget, and tell how far traffic has drifted.
"""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array, Floats, hot, kernel
from flowgauge.service.detector.classifier.inputs import (
    CATEGORY_DISTANCE,
    IS_CATEGORY,
    MISSING,
    WIDTH,
)

MOST = 512
_SMALLEST_CLUSTER = 5
_CLUSTERED_RECORDS = 5000  # of each kind


def find_prototypes(inputs: Array, kinds: Array, random: np.random.Generator) -> Array:
    """Each is of one kind, and a rare kind gets more than its share."""
    from sklearn.cluster import KMeans

    names, sizes = np.unique(kinds, return_counts=True)
    shares = np.ceil(MOST * np.sqrt(sizes) / np.sqrt(sizes).sum())
    found = []
    for kind, share in zip(names, shares, strict=True):
        rows = inputs[random.permutation(np.flatnonzero(kinds == kind))[:_CLUSTERED_RECORDS]]
        points = _as_points(rows, random)
        count = int(min(share, len(np.unique(rows, axis=0)), len(rows) // _SMALLEST_CLUSTER))
        cluster = KMeans(count, random_state=0).fit_predict(points) if count else np.empty(0, int)
        for number in np.flatnonzero(np.bincount(cluster) >= _SMALLEST_CLUSTER):
            members = np.sort(rows[cluster == number], axis=0)
            found.append((len(members), members[len(members) // 2]))
    kept = sorted(found, key=lambda prototype: -prototype[0])[:MOST]
    return np.array([median for _, median in kept], np.int16).reshape(-1, WIDTH)


def _as_points(rows: Array, random: np.random.Generator) -> Array:
    """Categories become random corners of a cube, so that no two are closer than the rest."""
    corners = random.integers(2, size=(MISSING + 1, 8)) * CATEGORY_DISTANCE / 2
    amounts = np.where(rows == MISSING, -CATEGORY_DISTANCE, rows)[:, ~IS_CATEGORY]
    return np.hstack([amounts, corners[rows[:, IS_CATEGORY]].reshape(len(rows), -1)])


def strangeness(inputs: Array, prototypes: Array) -> Floats:
    """Each record's mean distance from its nearest prototype, over the features both have."""
    distances = np.full(len(inputs), np.inf)
    _nearest(inputs, prototypes, distances)
    return distances


@hot
def _distance(first: Array, second: Array) -> float:
    """Unlike `inputs.distance` it is a mean, and no gap is capped."""
    total = shared = np.int32(0)
    for feature in range(WIDTH):  # without branches, so that it is SIMD
        a, b = first[feature], second[feature]
        both, gap = (a != MISSING) & (b != MISSING), np.int32(abs(a - b))
        gap = np.int32((gap != 0) * CATEGORY_DISTANCE) if IS_CATEGORY[feature] else gap
        total, shared = np.int32(total + gap * both), np.int32(shared + both)
    return float(total / shared) if shared else np.inf


@kernel
def _nearest(inputs: Array, prototypes: Array, distances: Floats) -> None:
    for row in range(len(inputs)):
        for number in range(len(prototypes)):
            distances[row] = min(distances[row], _distance(inputs[row], prototypes[number]))
