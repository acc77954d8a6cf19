"""Predictive validation: how far two detectors agree, and which is right where they do not."""

from scipy import stats

from flowgauge.eval.metrics.confusion import Confusion, ratio
from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.metrics.histogram import Array


def agreement(ours: Array, theirs: Array) -> Figures:
    """Cohen's kappa is 0 for the agreement that chance gives, and 1 for all."""
    c = Confusion.of(theirs, ours)
    chance_disagreements = (c.tp + c.fp) * c.normal + c.attacks * (c.fn + c.tn)
    return {
        "both": c.tp,
        "only_ours": c.fp,
        "only_theirs": c.fn,
        "neither": c.tn,
        "agreement": ratio(c.tp + c.tn, c.total),
        "kappa": ratio(2 * (c.tp * c.tn - c.fp * c.fn), chance_disagreements),
    }


def against_truth(ours: Array, theirs: Array, is_attack: Array) -> Figures:
    """With McNemar's exact test on the connections that they dispute."""
    disputed = int((ours != theirs).sum())
    won = int(((ours != theirs) & (ours == is_attack)).sum())
    return {
        "ours": Confusion.of(is_attack, ours).figures(),
        "theirs": Confusion.of(is_attack, theirs).figures(),
        "disputed": disputed,
        "ours_right": won,
        "p": float(stats.binomtest(won, disputed).pvalue) if disputed else None,
    }
