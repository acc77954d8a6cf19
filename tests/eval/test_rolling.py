import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from flowgauge.eval.metrics.rolling import RollingEvaluator


def evaluate(probabilities, truth, window=500, parts=7):
    evaluator = RollingEvaluator(window)
    for rows in np.array_split(np.arange(len(truth)), parts):
        evaluator.add(probabilities[rows], probabilities[rows] >= 0.5, truth[rows])
    return evaluator


@given(
    st.integers(0, 999),
    st.sampled_from([0.03, 1, 8]),
    st.sampled_from([-20, 0, 0, 15]),
    st.sampled_from([0.05, 0.5]),
)
def test_figures_agree_with_scikit_learn(seed, spread, centre, attack_share):
    random = np.random.default_rng(seed)
    truth = random.random(3000) < attack_share
    probabilities = 1 / (1 + np.exp(-centre - spread * (truth + random.normal(size=3000))))
    evaluator = evaluate(probabilities, truth)
    for evaluation, rows in [(evaluator.run, slice(None)), (evaluator.window, slice(-500, None))]:
        scores, actual, figures = probabilities[rows], truth[rows], evaluation.figures()
        tn, fp, fn, tp = metrics.confusion_matrix(actual, scores >= 0.5).ravel()
        assert [figures[name] for name in ("tn", "fp", "fn", "tp")] == [tn, fp, fn, tp]
        assert figures["auc"] == pytest.approx(metrics.roc_auc_score(actual, scores), abs=0.001)
        assert figures["f1"] == pytest.approx(metrics.f1_score(actual, scores >= 0.5))
        assert figures["tp_rate"] == pytest.approx(metrics.recall_score(actual, scores >= 0.5))
        assert figures["fp_rate"] == pytest.approx(fp / (fp + tn))
        if tp + fp:
            precision = metrics.precision_score(actual, scores >= 0.5)
            assert figures["precision"] == pytest.approx(precision)
            assert figures["lift"] == pytest.approx(precision / actual.mean())


def test_each_point_of_the_curves_is_what_its_threshold_would_give():
    random = np.random.default_rng(0)
    probabilities = random.random(2000)
    truth = random.random(2000) < probabilities
    figures = evaluate(probabilities, truth).run.figures()
    assert 50 < len(figures["curves"]["threshold"]) <= 101
    for threshold, tp_rate, fp_rate, share, lift in zip(*figures["curves"].values(), strict=True):
        alerts = probabilities >= threshold
        expected = [
            alerts[truth].mean(),
            alerts[~truth].mean(),
            alerts.mean(),
            truth[alerts].mean() / truth.mean(),
        ]
        assert [tp_rate, fp_rate, share, lift] == pytest.approx(expected)


def test_calibration_error_weighs_each_bins_gap():
    evaluator = evaluate(np.array([0.0, 0.95, 0.95, 1.0]), np.array([False, True, False, True]))
    assert evaluator.run.calibration_error == pytest.approx(0.9 / 4)


def test_an_undefined_figure_is_absent():
    figures = evaluate(np.full(10, 0.1), np.zeros(10, bool)).run.figures()
    assert figures["fp_rate"] == 0
    assert not {"tp_rate", "precision", "f1", "auc", "lift", "curves"} & figures.keys()
