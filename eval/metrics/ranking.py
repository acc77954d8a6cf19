"""ROC curves and lift charts: how well probabilities rank attacks above normal connections."""

import numpy as np
from sklearn import metrics

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.metrics.histogram import Array, Floats

FP_GRID = np.unique(np.concatenate([np.linspace(0, 1, 51), np.geomspace(1e-5, 1, 51)]))
_TP_GRID = np.linspace(0, 1, 51)
_MARKED_THRESHOLDS = (0.01, 0.1, 0.9, 0.99)


def auc(is_attack: Array, probabilities: Floats) -> float | None:
    """The exact area under the ROC curve, if there are both classes."""
    has_both = is_attack.any() and not is_attack.all()
    return float(metrics.roc_auc_score(is_attack, probabilities)) if has_both else None


def ranking(is_attack: Array, probabilities: Floats, threshold: float) -> Figures | None:
    """Areas are exact. The points are thinned, and are densest where false alarms are rare."""
    if is_attack.all() or not is_attack.any():
        return None
    fp_rate, tp_rate, thresholds = metrics.roc_curve(
        is_attack, probabilities, drop_intermediate=False
    )
    attack_share = float(is_attack.mean())
    alert_share = attack_share * tp_rate + (1 - attack_share) * fp_rate

    def points(at: Array, thresholds: Floats) -> Figures:
        rates = {"tp_rate": tp_rate, "fp_rate": fp_rate, "alert_share": alert_share}
        return {"threshold": thresholds.tolist()} | {n: v[at].tolist() for n, v in rates.items()}

    # Both ends of each step that crosses a line of the grids, so that steps stay square.
    after = np.append(fp_rate.searchsorted(FP_GRID, "right"), tp_rate.searchsorted(_TP_GRID))
    kept = np.unique(np.clip([after - 1, after], 0, len(thresholds) - 1))
    marked = np.unique([*_MARKED_THRESHOLDS, threshold])[::-1]
    return {
        "auc": float(metrics.auc(fp_rate, tp_rate)),
        "lift_area": float(metrics.auc(alert_share, tp_rate)),
        "ideal_lift_area": 1 - attack_share / 2,
        "attack_share": attack_share,
        "points": points(kept, thresholds[kept].clip(max=1)),
        "marks": points((-thresholds).searchsorted(-marked, "right") - 1, marked),
    }


def tp_rates_on_grid(is_attack: Array, probabilities: Floats) -> Floats:
    """At each rate of `FP_GRID`, so that the curves of several folds can be averaged."""
    fp_rate, tp_rate, _ = metrics.roc_curve(is_attack, probabilities)
    return np.asarray(np.interp(FP_GRID, fp_rate, tp_rate))
