"""The confusion matrix over all activities, and Abouzakhar and Manson's Table 2."""

import numpy as np

from flowgauge.eval.metrics.confusion import Confusion
from flowgauge.eval.metrics.dataset import NORMAL, Figures
from flowgauge.eval.metrics.histogram import Array


def confusion_matrix(actual: Array, predicted: Array) -> tuple[list[str], Array]:
    """Names, `normal` first, and counts by actual and then predicted activity."""
    names, codes = np.unique(np.concatenate([actual, predicted]), return_inverse=True)
    rows, columns = codes.reshape(2, -1)
    counts = np.bincount(rows * len(names) + columns, minlength=len(names) ** 2)
    order = np.argsort(names != NORMAL, kind="stable")
    return names[order].tolist(), counts.reshape(len(names), -1)[np.ix_(order, order)]


def activity_figures(actual: Array, predicted: Array) -> Figures:
    """Their "reliability" is our precision, their "precision" recall, and its total accuracy."""
    names, counts = confusion_matrix(actual, predicted)
    hits, real, claimed = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    cells = np.column_stack(
        [hits, claimed - hits, real - hits, len(actual) - real - claimed + hits]
    )
    each = [Confusion(*row) for row in cells.tolist()]
    f1 = 2 * hits / (real + claimed)
    return {
        "accuracy": float(hits.sum() / len(actual)),
        "weighted_f1": float(np.average(f1, weights=real)),
        "macro_f1": float(f1[real > 0].mean()),
        "confusion": {"activities": names, "counts": counts.tolist()},
        "activities": {
            name: {
                "actual": one.attacks,
                "predicted": one.tp + one.fp,
                "correct": one.tp,
                "precision": one.precision,
                "recall": one.tp_rate,
                "f1": one.f1,
            }
            for name, one in zip(names, each, strict=True)
        },
    }
