from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from flowgauge.eval.metrics.activities import activity_figures
from flowgauge.eval.metrics.calibration import informational_loss
from flowgauge.eval.metrics.costs import Costs, cost_figures
from flowgauge.eval.metrics.dataset import Dataset, EvaluationError, Feature, Method, Verdicts
from flowgauge.eval.metrics.episodes import number_episodes
from flowgauge.eval.metrics.ranking import ranking
from flowgauge.eval.metrics.significance import corrected_mean, holm
from flowgauge.eval.metrics.thresholds import best_f1_threshold, cheapest_threshold
from flowgauge.eval.report.page import cut_percent
from flowgauge.eval.studies.agreement import against_truth, agreement
from flowgauge.eval.studies.assessment import Criteria, assess, assess_against
from flowgauge.eval.studies.folds import Folds, cross_validate, paired_tests
from flowgauge.eval.studies.holdout import Split, Tuning, hold_out
from flowgauge.eval.studies.transfer import Transfer
from flowgauge.eval.studies.turing import draw_cases, mark_answers

FAMILY = {"flood": "DoS", "storm": "DoS", "scan": "probe"}


def family_of(name):
    return FAMILY.get(name, "other")


TERMS = Criteria(Costs.kdd_cup(family_of))


def dataset(labels, name="data", features=("score", "row"), noise=0.15, seed=0):
    """Its first feature is a noisy probability, and its second the row's number."""
    labels, rows = np.array(labels), np.arange(len(labels))
    is_attack = labels != "normal"
    score = np.random.default_rng(seed).normal(0.3 + 0.4 * is_attack, noise).clip(0, 1)
    values = np.column_stack([score, rows])
    follows = np.append(False, is_attack[:-1])
    times = np.full(len(rows), np.nan)
    return Dataset(name, tuple(map(Feature, features)), values, labels, times, rows, follows, rows)


class Reader:
    """Reads off the first feature, and refuses to be tested on a row that it has trained on."""

    def __init__(self, training, shift=0):
        self.training, self.shift = training, shift

    def predict(self, data):
        assert data.name != self.training.name or not set(data.identity) & {*self.training.identity}
        return Verdicts((data.values[:, 0] + self.shift).clip(0, 1), np.full(len(data), "flood"))

    def adapt(self, data, share):
        return self.predict(data), round(share * len(data))

    def describe(self):
        return {}


def reader(shift=0):
    return Method(f"shift {shift}", lambda data: Reader(data, shift))


MIXED = dataset(["normal"] * 600 + ["flood"] * 350 + ["scan"] * 49 + ["storm"])
outcomes = st.lists(
    st.tuples(st.booleans(), st.sampled_from([0, 0.01, 0.2, 0.5, 0.5 + 1e-16, 0.7, 0.99, 1])),
    min_size=2,
    max_size=30,
).map(lambda pairs: (np.array([a for a, _ in pairs]), np.array([p for _, p in pairs], float)))


def test_the_papers_apache2_example():
    actual = np.repeat(["apache2", "apache2", "back", "back"], [790, 4, 8, 1090])
    predicted = np.repeat(["apache2", "back", "apache2", "back"], [790, 4, 8, 1090])
    apache2 = activity_figures(actual, predicted)["activities"]["apache2"]
    assert (apache2["actual"], apache2["predicted"]) == (794, 798)
    assert [cut_percent(apache2[name]) for name in ("precision", "recall")] == ["98.99%", "99.49%"]


def test_activity_figures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    actual, predicted = (
        random.choice(["normal", "a", "b"], 99),
        random.choice(["normal", "a", "z"], 99),
    )
    figures = activity_figures(actual, predicted)
    names = figures["confusion"]["activities"]
    assert names == ["normal", "a", "b", "z"]
    expected = metrics.confusion_matrix(actual, predicted, labels=names)
    assert figures["confusion"]["counts"] == expected.tolist()
    for average in ("weighted", "macro"):
        f1 = metrics.f1_score(actual, predicted, labels=names[:3], average=average)
        assert figures[f"{average}_f1"] == pytest.approx(f1)
    assert figures["activities"]["b"]["precision"] is figures["activities"]["z"]["recall"] is None


@given(outcomes)
def test_marked_points_are_what_their_thresholds_give(outcome):
    is_attack, probabilities = outcome
    figures = ranking(is_attack, probabilities, 0.5)
    if len(set(is_attack)) == 1:
        assert figures is None
        return
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(is_attack, probabilities))
    assert figures["lift_area"] <= figures["ideal_lift_area"] + 1e-12
    for at, tp_rate, fp_rate, share in zip(*figures["marks"].values(), strict=True):
        alerts = probabilities >= at
        expected = alerts[is_attack].mean(), alerts[~is_attack].mean(), alerts.mean()
        assert (tp_rate, fp_rate, share) == pytest.approx(expected)


@given(outcomes)
def test_no_threshold_beats_the_chosen_one(outcome):
    is_attack, probabilities = outcome
    extra = np.where(is_attack, -3.0, 1.0)

    def cost(at):
        return extra[probabilities >= at].sum()

    def f1(at):
        return metrics.f1_score(is_attack, probabilities >= at, zero_division=0)

    tried = {*probabilities, 1}
    assert cost(cheapest_threshold(probabilities, extra)) == min(map(cost, tried))
    assert f1(best_f1_threshold(probabilities, is_attack)) == pytest.approx(max(map(f1, tried)))


def test_informational_loss_is_in_bits_and_finite():
    assert informational_loss(np.array([True, False]), np.array([0.25, 0.5])) == 1.5
    assert informational_loss(np.array([True]), np.array([0.0])) == 20


def test_cost_follows_the_matrix_by_family():
    labels = np.array(["normal", "scan", "flood", "unheard of"])
    verdicts = Verdicts(
        np.array([0.9, 0.9, 0.9, 0.1]), np.array(["scan", "flood", "storm", "scan"])
    )
    assert cost_figures(TERMS.costs, labels, verdicts, 0.5)["mean"] == (1 + 2 + 0 + 4) / 4
    with pytest.raises(EvaluationError, match="no cost for scan"):
        Costs("mine", ("normal", "dos"), np.eye(2), family_of).positions(labels)


def test_the_cheapest_threshold_earns_nothing_on_noise():
    costs = Costs("even", ("normal", "attack"), 1 - np.eye(2), family_of)
    means = []
    for random in map(np.random.default_rng, range(100)):
        verdicts = Verdicts(random.random(30), np.full(30, "scan"))
        labels = random.choice(["normal", "scan"], 30)
        means.append(cost_figures(costs, labels, verdicts, 0.5)["mean_at_cheapest"])
    assert np.mean(means) == pytest.approx(0.5, abs=0.03)  # hindsight would give about 0.39


def test_episodes_join_a_sweep_and_a_spoofed_flood_and_end_at_a_pause():
    rows = [  # label, time, source, target
        ("scan", 0, 1, 2), ("scan", 5, 1, 3), ("scan", 900, 1, 2), ("scan", 6, 8, 9),
        ("flood", 1, 4, 2), ("flood", 2, 5, 2),
    ]  # fmt: skip
    episodes = number_episodes(*map(np.array, zip(*rows, strict=True)))
    assert episodes[0] == episodes[1]
    assert episodes[4] == episodes[5]
    assert len(set(episodes)) == 4


def test_baselines_overlap_and_realistic_precision():
    test = dataset(["normal"] * 6 + ["flood"] * 4)
    verdicts = Verdicts(np.array([1, 0, 0, 0, 0, 0, 1, 1, 0, 0.0]), np.full(10, "flood"))
    figures = assess_against(test[np.arange(3)], test, verdicts, TERMS)
    assert figures["baselines"]["alert_on_everything"]["f1"] == pytest.approx(8 / 14)
    assert figures["baselines"]["repeat_label"]["binary_accuracy"] == 0.9
    assert figures["overlap"] == {"share": 0.3, "unseen": 7, "unseen_f1": pytest.approx(4 / 6)}
    assert figures["realistic"]["precision"] == pytest.approx(0.0005 / (0.0005 + 0.999 / 6))
    assert not figures["assumptions"]["ranges"]["holds"]


def test_one_class_leaves_figures_undefined():
    figures = assess(dataset(["normal"] * 5), Verdicts(np.zeros(5), np.full(5, "scan")), TERMS)
    assert [figures[name] for name in ("f1", "tp_rate", "auc", "ranking")] == [None] * 4
    assert figures["fp_rate"] == 0


def test_splits_are_stratified_or_by_time():
    training, validation, test = Split(0.2, 0.1).parts(MIXED)
    assert sorted([*training.identity, *validation.identity, *test.identity]) == list(range(1000))
    assert [(part.labels == "flood").sum() for part in (validation, test)] == pytest.approx(
        [35, 70], abs=1
    )
    training, _, test = Split(by_time=True).parts(replace(MIXED, times=np.arange(1000.0)[::-1]))
    assert training.times.max() < test.times.min()
    assert len(test) == 200


def test_tuning_chooses_on_the_validation_part():
    split, candidates = Split(0.2, 0.2), [reader(0.4), reader(0), reader(-0.4)]
    assert hold_out(MIXED, candidates, split, TERMS, Tuning("f1", False))["model"] == "shift 0"
    moved = hold_out(MIXED, [reader(0.2)], split, TERMS, Tuning())
    validation = split.parts(MIXED)[1]
    probabilities = (validation.values[:, 0] + 0.2).clip(0, 1)
    assert moved["threshold"] == best_f1_threshold(probabilities, validation.is_attack)
    assert moved["attacks"] + moved["normal"] == 200


def test_cross_validation_tests_each_row_once_and_finds_the_better_model():
    good, twin, bad = (cross_validate(MIXED, reader(s), Folds(5, 2), TERMS) for s in (0, 0.0, 0.3))
    assert good["f1"] == pytest.approx(metrics.f1_score(MIXED.is_attack, MIXED.values[:, 0] >= 0.5))
    assert len(good["fold_scores"]) == 10
    assert good["means"]["f1"]["interval"][0] < good["f1"] < good["means"]["f1"]["interval"][1]
    assert good["fold_scores"] == twin["fold_scores"]
    for metric in ("f1", "fp_rate"):
        winners = [test["winner"] for test in paired_tests([good, twin, bad], metric)]
        assert winners == [None, "shift 0", "shift 0.0"]


def test_the_corrected_test_is_warier_than_the_plain_one():
    gaps = [0.01, 0.03, -0.01, 0.02, 0.02, 0.0, 0.01, 0.04, -0.02, 0.03]
    plain = stats.ttest_1samp(gaps, 0).statistic
    corrected = plain * np.sqrt(0.1 / (0.1 + 1 / 9))
    assert corrected_mean(gaps, 10)["p"] == pytest.approx(2 * stats.t.sf(corrected, 9))
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_transfer_uses_shared_features_and_tells_old_attacks_from_new():
    test = dataset(["normal", "flood", "scan", "attack"] * 50, "away", ("score", "other"), noise=0)
    transfer = Transfer(reader(), TERMS, family_of, withheld={"probe"})
    pair = transfer.between(transfer.training_set([MIXED]), test)
    assert pair["shared_features"] == ["score"]
    assert (pair["same_attacks"]["names"], pair["zero_day"]["names"]) == (["flood"], ["scan"])
    assert [pair["by_category"][f]["in_training"] for f in ("DoS", "probe")] == [True, False]
    assert pair["drop"] == pair["same_set_f1"] - 1
    assert [point["labels"] for point in pair["label_curve"]] == [0, 0, 1, 2, 6]
    assert pair["transfers"]
    assert Transfer(reader(-0.3), TERMS, family_of).between(MIXED, test)["transfers"] is False


def test_agreement_matches_scikit_learn():
    ours, theirs, truth = np.random.default_rng(0).random((3, 200)) < [[0.3], [0.6], [0.2]]
    assert agreement(ours, theirs)["kappa"] == pytest.approx(
        metrics.cohen_kappa_score(ours, theirs)
    )
    assert agreement(ours & False, ours & False)["kappa"] is None
    assert against_truth(truth, theirs, truth)["p"] < 1e-6


def test_a_turing_sheet_is_balanced_and_marked_on_disputes():
    random = np.random.default_rng(0)
    ours, theirs = random.random((2, 500)) < 0.3
    rows, shows_ours = draw_cases(ours, theirs, 40, random)
    disputed = (ours != theirs)[rows]
    assert (len(set(rows)), disputed.sum(), shows_ours[disputed].sum()) == (40, 20, 10)
    assert mark_answers(disputed, disputed)["told_apart"]
    assert not mark_answers(shows_ours, disputed)["told_apart"]
