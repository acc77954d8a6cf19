"""One contract for every model that `evaluate` can name."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from flowgauge.eval.metrics.confusion import Confusion
from flowgauge.eval.metrics.dataset import EvaluationError
from flowgauge.eval.models.bayes_network import BayesNetwork
from flowgauge.eval.models.catalogue import method_for
from flowgauge.eval.models.datasets import labelled_dataset
from flowgauge.eval.models.spec import BUILT_IN, Spec
from flowgauge.eval.studies.holdout import Split
from flowgauge.feature_extractor.base.errors import InputError

BY_NAME = [
    "sklearn.svm.LinearSVC",  # margins, and no probabilities
    "sklearn.ensemble.ExtraTreesClassifier:n_estimators=5,max_depth=none",
    "river.ensemble.BaggingClassifier:model=river.tree.HoeffdingTreeClassifier,n_models=2",
    "river.linear_model.LogisticRegression:intercept_lr=0.1",  # two classes only
]
QUICK = {"lstm": "lstm:units=8", "gru": "gru:units=8", "forest": "forest:n_estimators=10"}


def method(name):
    return method_for(Spec.parse(QUICK.get(name, name)), seed=0)


@pytest.fixture(scope="module")
def parts(demo):
    training, _, test = Split(0.25).parts(labelled_dataset("demo", demo.finished()[::8]))
    return training, test


@pytest.fixture(scope="module")
def trained(parts):
    return functools.cache(lambda name: method(name).train(parts[0]))


@pytest.mark.parametrize("name", [*BUILT_IN, *BY_NAME])
class TestContract:
    def test_learns_to_detect_and_to_name(self, name, trained, parts):
        training, test = parts
        verdicts = trained(name).predict(test)
        assert ((verdicts.probabilities >= 0) & (verdicts.probabilities <= 1)).all()
        assert set(verdicts.attacks) <= set(training.labels) - {"normal"}
        assert Confusion.of(test.is_attack, verdicts.probabilities >= 0.5).f1 > 0.75
        assert (verdicts.activities(0.5) == test.labels).mean() > 0.85

    def test_a_verdict_depends_on_no_label_and_no_other_row(self, name, trained, parts):
        test, rows = parts[1], np.arange(len(parts[1]))[::-1]
        blind = replace(test[rows], labels=np.full(len(rows), "normal"))
        expected = trained(name).predict(test).probabilities[rows]
        assert trained(name).predict(blind).probabilities == pytest.approx(expected, abs=1e-5)

    def test_takes_missing_values_and_unknown_categories(self, name, trained, parts):
        values = parts[1].values.copy()
        values[::2, ::3], values[1::2, 2] = np.nan, 5000
        assert np.isfinite(
            trained(name).predict(replace(parts[1], values=values)).probabilities
        ).all()

    def test_adapting_is_repeatable_and_leaves_it_as_it_was(self, name, trained, parts):
        detector, test = trained(name), parts[1]
        before = detector.predict(test).probabilities
        verdicts, spent = detector.adapt(test, 1e-9)  # others refit, here on the same rows
        assert spent == 0
        assert verdicts.probabilities == pytest.approx(before)
        assert detector.predict(test).probabilities == pytest.approx(before)

    def test_refuses_one_class(self, name, parts):
        with pytest.raises(EvaluationError, match="no attacks"):
            method(name).train(parts[0][~parts[0].is_attack])


@pytest.mark.parametrize("name", ["flowgauge", "tree"])
def test_labels_teach_a_new_attack_but_not_their_own_rows(name, parts):
    training, test = parts
    detector = method(name).train(test[np.isin(test.labels, ["normal", "ipsweep"])])
    frozen, (adapted, spent) = detector.predict(training), detector.adapt(training, 0.2)
    before, after = (
        Confusion.of(training.is_attack, v.probabilities >= 0.5) for v in (frozen, adapted)
    )
    assert 0 < spent < 0.4 * len(training)
    assert before.tp < after.tp < after.attacks


def test_the_bayesian_network_learns_the_link_that_naive_bayes_lacks():
    a, noise, is_attack = np.random.default_rng(0).integers(2, size=(3, 2000))
    values = np.column_stack([noise, a, a ^ is_attack]).astype(float)
    network = BayesNetwork(np.zeros(3, bool)).fit(values, is_attack)
    assert network.parents_[2] == 1 or network.parents_[1] == 2
    assert (network.predict_proba(values).argmax(axis=1) == is_attack).all()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("os.system", "no such model"),
        ("sklearn.datasets.fetch_openml", "no such model"),
        ("river.datasets.Phishing", "no such model"),
        ("ExtraTreesClassifier", "such as sklearn.ensemble.ExtraTreesClassifier"),
        ("sklearn.ensemble.BaggingClassifier:estimator=sklearn.os.system", "no such model"),
        ("tree:depth=3", "no setting depth"),
        ("tree:max_depth=print(1)", "max_depth"),
        ("flowgauge:leaves=99", "leaves"),
        ("sklearn.ensemble.VotingClassifier", "cannot be made"),
    ],
)
def test_only_classifiers_and_their_settings_are_accepted(name, message, parts):
    with pytest.raises(InputError, match=message):
        method(name).train(parts[0])
