import copy
import itertools

import pytest
from river import checks, compose, evaluate, metrics

from flowgauge.classifier import Classifier
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.detector.classifier.river_model import features_of
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.files.classifiers import load_classifier
from flowgauge.service.state.budget import Budget
from scripts.public_data import read


def stream(records):
    return list(zip(features_of(records), records.is_attack.tolist(), strict=True))


def test_rivers_checks_pass_on_connections(demo):
    connections, done = stream(demo.finished()[::220]), set()
    for check in checks.yield_checks(Classifier()):
        if check.__name__ not in done:
            done.add(check.__name__)
            takes_data = "dataset" in getattr(check, "keywords", ())
            check(Classifier(), **{"dataset": iter(connections)} if takes_data else {})
    assert len(done) > 25


def test_it_starts_as_the_starter_and_ignores_what_it_does_not_know(starter, demo):
    records, ours = demo.finished()[::100], Classifier()
    expected = Pipeline(starter, Settings()).probabilities(records)
    rows = [features | {"colour": "red", 7: None} for features in features_of(records)]
    assert [ours.predict_proba_one(row)[True] for row in rows] == expected.tolist()
    as_text = {name: str(value) for name, value in rows[0].items()}
    assert ours.predict_proba_one(as_text)[True] == expected[0]
    for missing in (None, float("nan"), -3, ""):
        assert ours.predict_proba_one({"src_bytes": missing}) == ours.predict_proba_one({})
    with pytest.raises(ValueError, match="src_bytes must be a number"):
        ours.predict_one({"src_bytes": "many"})


def test_it_composes_and_a_copy_goes_on_alike(demo):
    model = compose.Discard("dst_port") | Classifier()
    connections = stream(demo.finished()[::60])
    for x, y in connections[:60]:
        model.learn_one(x, y)
    twin = copy.deepcopy(model)
    for (x, y), each in itertools.product(connections[60:], (model, twin)):
        each.learn_one(x, y)
    assert (
        twin.predict_proba_one(x)
        == model.predict_proba_one(x)
        != model.clone().predict_proba_one(x)
    )


def test_it_reaches_an_f1_of_95_on_kddtest(data):
    connections = stream(read("records/nsl-kdd/KDDTest+.txt.gz")[:5000])
    assert evaluate.progressive_val_score(connections, Classifier(), metrics.F1()).get() >= 0.95


@pytest.mark.parametrize(
    "path", ["river.naive_bayes:GaussianNB", "river.linear_model.LogisticRegression"]
)
def test_a_users_classifier_scores_alike_however_the_batches_are_cut(starter, demo, path):
    records, found = demo[::12], []
    for rows in (1000, 37):
        pipeline = Pipeline(
            starter, Settings(budget=Budget(0.2), label_delay=9), load_classifier(path)
        )
        parts = (pipeline.process(records[at : at + rows]) for at in range(0, len(records), rows))
        found.append([p for part in parts for p in part.rows.scores["probability"]])
    assert found[0] == found[1]
    assert len(set(found[0])) > 1


@pytest.mark.parametrize("path", ["no.such:Thing", "river.preprocessing:StandardScaler", "math:pi"])
def test_what_is_no_classifier_is_refused_by_name(path):
    with pytest.raises(InputError, match=f"{path}: cannot be used as a River classifier"):
        load_classifier(path)
