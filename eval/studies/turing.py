"""A Turing test: can an expert tell our verdicts from the reference's?"""

import numpy as np
from scipy import stats

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.metrics.histogram import Array
from flowgauge.eval.metrics.rates import interval
from flowgauge.eval.studies.folds import LEVEL


def draw_cases(
    ours: Array, theirs: Array, count: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """Rows in random order, and for each whether the sheet shows our verdict.

    Only a dispute can give us away, so disputes fill up to half of the sheet. Agreed attacks and
    agreed normal connections share the rest. Half of each kind show our verdict.
    """
    kinds = [(ours != theirs, 2), (ours & theirs, 1), (~ours & ~theirs, 1)]
    turns, shows_ours = np.empty(len(ours)), np.empty(len(ours), bool)
    for is_kind, weight in kinds:
        places = random.permutation(int(is_kind.sum()))
        turns[is_kind], shows_ours[is_kind] = places / weight, (places + random.integers(2)) % 2
    rows = random.permutation(np.argsort(turns, kind="stable")[:count])
    return rows, shows_ours[rows]


def mark_answers(is_right: Array, is_disputed: Array) -> Figures:
    """Judged on the disputed cases: in the others both gave the verdict shown."""
    disputed = _against_guessing(is_right[is_disputed])
    return {
        "all": _against_guessing(is_right),
        "disputed": disputed,
        "told_apart": disputed and disputed["p"] < LEVEL,
    }


def _against_guessing(is_right: Array) -> Figures | None:
    if not (answers := len(is_right)):
        return None
    right = int(is_right.sum())
    return {
        "answers": answers,
        "right": right,
        "share": right / answers,
        "interval": interval(right / answers, answers),
        "p": float(stats.binomtest(right, answers).pvalue),
    }
