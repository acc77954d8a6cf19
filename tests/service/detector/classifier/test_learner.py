from dataclasses import replace

import lightgbm
import numpy as np
import pytest

from flowgauge.feature_extractor.base import schema
from flowgauge.feature_extractor.base.records import Records, name_code
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.detector.classifier import boosting, memory, refit, tuning
from flowgauge.service.detector.classifier.families import family_of
from flowgauge.service.detector.classifier.head import Head
from flowgauge.service.detector.classifier.inputs import INPUTS, MISSING, encode, for_fitting
from flowgauge.service.detector.classifier.learner import Learner
from flowgauge.service.detector.classifier.leaves import TREES, index_leaves, leaves_of
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.classifier.schedule import RefitSchedule
from flowgauge.service.detector.classifier.scoring import Score
from flowgauge.service.detector.classifier.trees import stumps
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.state.budget import Budget

FROZEN = Budget(0)


def of(records, label):
    return records[records.labels == label]


def score(learner, records):
    scores, inputs, at = Score.zeros(len(records)), encode(records), 0
    while at < len(records):
        at += learner.score(records.keys[at:], inputs[at:], scores[at:], 0.5, 2**62, 0)
    return scores


def test_our_scorer_gives_lightgbms_scores(demo, monkeypatch):
    inputs, random, fitted = encode(demo), np.random.default_rng(0), []
    inputs[random.random(inputs.shape) < 0.2] = MISSING
    train = lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *args: fitted.append(train(*args)) or fitted[0])
    trees = stumps(TREES)
    noisy = demo.is_attack ^ (inputs[:, schema.SERVICE] % 2 == 0)
    trees[:30] = boosting.boost(inputs, noisy, np.ones(len(inputs)), 30, num_leaves=32)
    assert trees["by_equality"].any()
    ours = trees["value"][np.arange(TREES), leaves_of(index_leaves(trees), inputs)].sum(axis=1)
    assert ours == pytest.approx(fitted[0].predict(for_fitting(inputs), raw_score=True), abs=1e-4)


def test_an_alert_takes_a_name_first_seen_in_a_label(starter, demo):
    learner, scan = Learner(starter, FROZEN), of(demo, "portsweep")[100:300]

    def names(records):
        return {learner.activities[number] for number in score(learner, records)["activity"]}

    assert names(scan) == {"portsweep"}
    learner.teach(encode(scan[:1]), "red team scan")
    assert names(scan[:50]) == {"red team scan"}
    assert names(of(demo, "neptune")[100:200]) == {"neptune"}


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("smurf", "DoS"),
        ("port-scan", "probe"),
        ("ssh-patator", "R2L"),
        ("rootkit", "U2R"),
        ("windows", "other"),
    ],
)
def test_families(name, family):
    assert family_of(name) == family


def test_reasons_name_the_feature_that_a_label_taught(starter, demo):
    web = of(demo, "normal")
    web = web[web.keys["dst_port"] == 443][:400]
    web.features[schema.SRC_BYTES, ::2] = 5e8
    web = web.relabelled(2 - np.arange(400) % 2, ["", "normal", "exfiltration"])
    output = Pipeline(starter, Settings(budget=Budget(1), label_delay=0, explains=True)).process(
        web
    )
    assert {INPUTS[first].name for first in output.alerts.scores["reasons"][-50:, 0]} == {
        "src_bytes"
    }


def test_one_label_on_a_flood_makes_it_forget_no_other_attack(starter, demo):
    learner = Learner(starter, FROZEN)
    learner.teach(encode(of(demo, "neptune")[::100]), "normal")
    assert score(learner, of(demo, "neptune"))["alert"].mean() < 0.2
    for name in ("portsweep", "ipsweep", "guess_passwd"):
        assert score(learner, of(demo, name))["alert"].mean() > 0.9


def test_normal_labels_hide_no_attack_that_is_unlike_them(starter, demo):
    attacks, ordinary = demo[demo.is_attack], of(demo.finished(), "normal")[:400]
    ordinary = ordinary[ordinary.keys["dst_port"] == 443]
    pipeline = Pipeline(starter, Settings(budget=Budget(1)))
    before = pipeline.probabilities(attacks)
    pipeline.process(ordinary)
    pipeline.finish()
    learned = Model.from_bytes(pipeline.model().to_bytes())
    after = Pipeline(learned, Settings()).probabilities(attacks)
    assert (after >= 0.5)[before >= 0.5].all()
    unlimited = Pipeline(replace(learned, base=None), Settings()).probabilities(attacks)
    assert (unlimited < before)[before >= 0.5].mean() > 0.5


@pytest.mark.parametrize("share", [0.001, 0.01, 1])
def test_labels_lose_none_of_darpas_attacks(starter, data, share):
    folder = data / "captures/labelled/darpa1998-sample"
    reading = Reading([folder / "sample_data01.tcpdump"], open_labels(folder / "tcpdump.list"))
    records, caught = Records.concat(list(reading)), []
    for budget in (FROZEN, Budget(share)):
        scored = Pipeline(starter, Settings(budget=budget)).process(records).connections
        caught.append(scored.scores["alert"][scored.records.is_attack].sum())
    assert caught[1] >= caught[0] > 20


def test_a_refit_that_misses_known_attacks_is_refused_with_a_warning(starter, demo, monkeypatch):
    def blinded(trees, memory, older, recent, random):
        head = Head(trees, memory)
        head.weights[0] -= 100
        return head, False

    monkeypatch.setattr(refit, "_tried", blinded)
    monkeypatch.setattr(tuning, "REACHES", [(99, 99)] * 2)
    pipeline = Pipeline(starter, Settings(budget=Budget(1)))
    pipeline.process(demo[:300])
    assert pipeline.learner.refits.keys() == {"blind"}
    assert "missed many known attacks" in pipeline.warnings[0]


def test_a_long_run_of_one_class_is_capped_and_erases_nothing(starter, demo, monkeypatch):
    monkeypatch.setattr(memory, "EXAMPLES_A_CLASS", 200)
    normal = of(demo.finished(), "normal")
    backdoor = normal[:5].relabelled(1, ["", "backdoor"])
    backdoor.features[schema.SERVICE], backdoor.features[schema.SRC_BYTES] = name_code("new"), 77777
    pipeline = Pipeline(starter, Settings(budget=Budget(1), label_delay=0))
    pipeline.process(backdoor)
    pipeline.process(normal[5:3000])
    assert len(pipeline.learner.model().fit.examples) == len(starter.fit.examples) + 5 + 200
    assert score(pipeline.learner, backdoor)["alert"].all()
    assert score(pipeline.learner, of(demo, "neptune"))["alert"].mean() > 0.9


def test_a_refit_that_does_worse_is_not_adopted(starter, demo, monkeypatch):
    def ruinous(memory, rows, count, random):
        trees = stumps(count)
        trees["value"] = 1000
        return trees

    pipeline = Pipeline(starter, Settings(budget=Budget(1)))
    pipeline.process(demo[:300])
    pipeline.process(demo[300:1000].relabelled(0, [""]))
    adopted = pipeline.learner.refits_adopted
    monkeypatch.setattr(refit, "_local_trees", ruinous)
    pipeline.process(demo[1000:2000])
    assert (pipeline.learner.refits_adopted, pipeline.learner.refits_refused > 0) == (adopted, True)


def test_a_change_in_the_error_rate_brings_a_refit_forward():
    schedule = RefitSchedule(labels=100_000)
    assert not any(schedule.note_label(was_wrong=False) for _ in range(500))
    assert any(schedule.note_label(was_wrong=True) for _ in range(64))


@pytest.fixture(scope="module")
def long_stream(demo):
    records = demo.finished()[np.arange(40_000) % 6000].relabelled(0, [""])
    records.keys["id"] = np.arange(len(records))
    records.keys["ts"] = records.keys["completed"] = np.linspace(0, 4 * 86400, len(records))
    return records


@pytest.mark.parametrize(
    ("budget", "most"), [(Budget(0.01), 400), (Budget(0.5), 20_000), (Budget(0, 40), 160)]
)
def test_questions_stay_within_the_budget_and_the_random_ones_weigh_up(
    starter, long_stream, budget, most
):
    scores = score(Learner(starter, budget), long_stream)
    assert most / 3 < scores["asked"].sum() <= most + 2
    chances = scores["chance"][scores["chance"] > 0]
    assert (1 / chances).sum() == pytest.approx(len(scores), rel=3 / np.sqrt(len(chances)))


def test_a_stray_timestamp_does_not_stop_a_daily_budget(starter, long_stream):
    stream = long_stream[np.arange(len(long_stream))]
    stream.keys["completed"][100] = 4e9
    asked = score(Learner(starter, Budget(0, 40)), stream)["asked"]
    assert asked[20_000:].sum() > 40
    assert asked.sum() <= 5 * 40 + 2


def test_a_flood_is_not_asked_about_a_thousand_times_and_a_stranger_in_it_is(starter, demo):
    flood = of(demo, "neptune")[np.full(30_000, 200)]
    flood.keys["id"] = np.arange(len(flood))
    flood.features[:, 20_000] = of(demo, "normal").features[:, 0]
    scores = score(Learner(starter, Budget(0.01)), flood)
    assert (scores["asked"] & (scores["chance"] == 0)).sum() < 20
    assert scores["asked"][20_000]
    assert scores["novelty"][20_000] > 0.5 > scores["novelty"][19_999]


def test_a_small_budget_asks_about_each_kind_of_alert_however_sure_it_is(starter, demo):
    names, ordinary = {"neptune", "portsweep", "ipsweep"}, of(demo.finished(), "normal")[:1200]
    alerts = [of(demo, name)[np.full(100, 50)] for name in sorted(names)]
    stream = Records.concat([*[ordinary] * 5, *alerts])
    stream = stream[np.random.default_rng(0).permutation(len(stream))]
    stream.keys["id"] = np.arange(len(stream))
    asked = score(Learner(starter, Budget(0.001)), stream)["asked"]
    assert set(stream.labels[asked]) >= names


def test_drift_tells_strange_traffic_from_familiar(starter, demo):
    strange = demo[np.arange(1000)]
    strange.features[schema.SRC_BYTES :] = 30_000
    drifts = []
    for records in (demo, strange):
        learner = Learner(starter, FROZEN)
        assert learner.drift() is None
        score(learner, records)
        drifts.append(learner.drift())
    assert drifts[0] < 0.1 < 0.9 < drifts[1]


def test_it_still_detects_without_the_features_that_logs_lack(starter, demo):
    features = demo.features.copy()
    features[schema.WRONG_FRAGMENT : schema.FIRST_WINDOW] = np.nan
    alerts = score(Learner(starter, FROZEN), replace(demo, features=features))["alert"]
    for name in ("neptune", "portsweep", "ipsweep", "guess_passwd"):
        assert alerts[demo.labels == name].mean() > 0.8, name
    assert alerts[:1200][~demo.is_attack[:1200]].mean() < 0.02
