from dataclasses import replace

import numpy as np
import pytest

from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.classifier.verdicts import evidence_of
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.files.classifiers import load_classifier
from flowgauge.service.sensor import verdicts
from flowgauge.service.sensor.models import opened
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.sensor.shard import Shard
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.messages.base import Wake
from flowgauge.service.state.messages.learning import Freeze, Judge, Save, UseModel
from flowgauge.service.state.messages.traffic import Live
from tests.sensing import Bench
from tests.stored.version1 import plain_sensors, sensors

FROZEN = Budget(0)


@pytest.fixture
def bench(starter):
    return Bench(starter)


@pytest.fixture(scope="module")
def traffic(demo):
    return demo.finished()[::4]


def of(records, label):
    return records[records.labels == label].relabelled(0, [""])


def sent_by(address, records):
    records = records[np.arange(len(records))]
    records.keys["src_high"], records.keys["src_low"] = parse_address(address)
    return records


@pytest.fixture(scope="module")
def scan(traffic):
    return sent_by("10.0.0.50", of(traffic, "portsweep"))


def judge(bench, subject, label, records, **fields):
    bench.apply(
        Judge, run="a", subject=subject, label=label, records=evidence_of(records), **fields
    )
    return bench.documents["verdict"][subject]


def probabilities(bench, records):
    return bench.shard.sensors["s"].new_pipeline(Settings()).probabilities(records)


def alerts(bench, records):
    return (probabilities(bench, records) >= 0.5).sum()


def promote(bench, version=None):
    version = version or bench.documents["outcome"][bench.apply(Save).id].version
    model = bench.documents["model"][str(version)].content
    bench.apply(UseModel, action="promote", version=version, model=model)
    return model


def test_a_normal_verdict_quiets_that_source_doing_that_thing_in_every_later_replay(
    bench, scan, traffic
):
    other, guessing = sent_by("10.0.0.51", scan), sent_by("10.0.0.50", of(traffic, "guess_passwd"))
    raised = bench.replay(scan).alerts
    before = [probabilities(bench, records) for records in (other, guessing)]
    bench.replay(Records.concat([scan, other]), run="b")
    effect = judge(bench, "a-1", "normal", scan).effect
    assert (effect.added, effect.of) == (0, 2 * raised)
    assert effect.removed > 0.95 * raised
    assert effect.text.endswith("recent alerts, from 10.0.0.50.")
    assert bench.replay(scan, run="c").alerts == raised - effect.removed
    assert (probabilities(bench, other) == before[0]).all()
    assert (probabilities(bench, guessing) == before[1]).all()


def test_it_widens_with_the_third_host_and_narrows_again(bench, scan):
    raised, stranger = bench.replay(scan).alerts, sent_by("10.0.9.9", scan)
    for subject, host in (("a-1", 1), ("a-2", 1), ("a-3", 2)):
        verdict = judge(bench, subject, "normal", sent_by(f"10.0.0.{host}", scan))
        assert (alerts(bench, stranger), verdict.effect.scope) == (raised, "source")
    assert judge(bench, "a-4", "normal", sent_by("10.0.0.3", scan)).effect.scope == "everyone"
    assert alerts(bench, stranger) < raised / 10
    judge(bench, "a-3", "", scan)
    assert alerts(bench, stranger) == raised


def test_a_crowd_is_one_opinion_about_its_target(bench, traffic):
    flood = of(traffic, "neptune")
    elsewhere, raised = flood[np.arange(len(flood))], bench.replay(flood).alerts
    elsewhere.keys["dst_low"] += 1
    judge(bench, "a-1", "normal", flood)
    assert alerts(bench, flood) < raised / 10
    assert alerts(bench, elsewhere) == raised


def test_a_few_sources_at_one_target_are_no_crowd(bench, traffic):
    guessing = of(traffic, "guess_passwd")
    guessing = guessing[guessing.keys["dst_port"] == 22]
    first, second, third = (sent_by(f"10.0.0.{host}", guessing) for host in (1, 2, 3))
    raised = bench.replay(third).alerts
    judge(bench, "a-1", "normal", Records.concat([first, second]))
    assert [alerts(bench, records) for records in (first, second, third)] == [0, 0, raised]


def test_withdrawing_is_exact_through_refits_promotions_and_restarts(bench, traffic, scan):
    bench.replay(scan)
    web = of(traffic, "normal")
    judge(bench, "kept", "backdoor", web[:1])
    before = probabilities(bench, traffic)
    judge(bench, "a-1", "normal", scan)
    for number in range(1, 7):
        judge(bench, f"a.{number}", "attack", web[number * 20 :][:1])
    taught = Model.from_bytes(promote(bench))
    assert (taught.fit.trees != taught.base.trees).any()
    changed = probabilities(bench, traffic)
    bench.restart()
    assert (probabilities(bench, traffic) == changed).all()
    assert (changed != before).any()
    for subject in ("a-1", *(f"a.{number}" for number in range(1, 7))):
        judge(bench, subject, "", scan)
    assert (probabilities(bench, traffic) == before).all()
    assert not bench.refusals


def test_an_exported_model_holds_nothing_of_a_narrow_verdict(bench, scan, starter):
    bench.replay(scan)
    judge(bench, "a-1", "normal", scan)
    assert promote(bench) == starter.to_bytes()


def test_an_attack_verdict_holds_for_other_hosts_and_few_other_connections(bench, traffic):
    ordinary = of(traffic, "normal")
    upload = ordinary[ordinary.keys["dst_port"] == 443][:8]
    upload.features[4] = 5e8
    raised = bench.replay(ordinary).alerts
    assert alerts(bench, upload) == 0
    judge(bench, "a-1", "exfiltration", upload)
    assert alerts(bench, sent_by("10.0.9.9", upload)) == len(upload)
    assert alerts(bench, ordinary) < raised + len(ordinary) / 15


def test_the_live_run_learns_at_once_or_on_thawing(bench, scan):
    def raised_by(sequence):
        before = bench.status.totals.alerts if sequence else 0
        bench.apply(Live, run="b", sequence=sequence, records=scan)
        return bench.status.totals.alerts - before

    raised = raised_by(0)
    bench.apply(Freeze, frozen=True)
    waiting = judge(bench, "a-1", "normal", scan)
    assert (waiting.learned, waiting.effect.removed > 0.9 * raised) == (False, True)
    assert alerts(bench, scan) == raised
    bench.restart()
    assert raised_by(1) == raised > 0
    bench.apply(Freeze, frozen=False)
    assert bench.documents["verdict"]["a-1"].learned
    assert raised_by(2) < raised / 10
    judge(bench, "a-1", "", scan)
    assert raised_by(3) == raised


def test_labels_stay_with_their_replay_and_a_verdict_on_the_same_traffic_is_reported(
    bench, traffic, scan
):
    first = bench.replay(traffic, budget=FROZEN)
    assert bench.replay(traffic, run="b", budget=Budget(0.05)).labels_learned
    again = bench.replay(traffic, run="c", budget=FROZEN)
    assert (again.alerts, again.warning) == (first.alerts, None)
    judge(bench, "a-1", "normal", scan)
    assert bench.replay(traffic, run="d", budget=FROZEN).warning is None
    judge(bench, "a-2", "attack", of(traffic, "portsweep"))
    assert "same traffic" in bench.replay(traffic, run="e", budget=FROZEN).warning


def test_a_shadow_says_when_it_learned_from_the_same_traffic(bench, traffic):
    bench.replay(traffic, budget=Budget(0.02))
    bench.apply(UseModel, action="shadow", version=2, model=bench.documents["model"]["2"].content)
    assert "same traffic" in bench.replay(traffic, run="b", budget=FROZEN).shadow.warning
    assert bench.replay(traffic[100:], run="c", budget=FROZEN).shadow.warning is None


def test_a_verdict_that_expects_another_label_is_refused(bench, scan):
    judge(bench, "a-1", "attack", scan, who="ana", expected="")
    assert judge(bench, "a-1", "normal", scan, expected="").label == "attack"
    assert bench.refusals == ["ana marked this as attack at 1970-01-01 00:16:40Z"]
    assert judge(bench, "a-1", "normal", scan, expected="attack").label == "normal"


def test_a_verdict_on_a_finding_needs_no_records(bench):
    example = {"host": "10.0.0.1", "peer": "192.0.2.1", "pattern": "beacon", "inputs": {}}
    given = judge(bench, "a-1", "attack", Records.blank(0), example=example)
    assert (given.effect.findings_added, given.effect.hosts[0].address) == (1, "10.0.0.1")
    bench.restart()
    assert judge(bench, "a-1", "", Records.blank(0), example=example).effect.findings_removed == 1


def test_standing_verdicts_outlive_retention_up_to_their_limit(bench, scan, monkeypatch):
    monkeypatch.setattr(verdicts, "MOST_VERDICTS", 2)
    for subject in ("a-1", "a.1", "a.2"):
        judge(bench, subject, "normal", scan[:1])
    assert [v.id for v in bench.all("verdict") if not v.label] == ["a.1"]
    bench.documents.clear()
    bench.now += 400 * 86400
    bench.apply(Wake)
    assert [(v.id, v.time, v.given) for v in bench.all("verdict")] == [
        ("a-1", bench.now, 1000),
        ("a.2", bench.now, 1000),
    ]


def test_what_is_usual_leaves_alerts_out(bench, traffic):
    bench.replay(traffic, budget=FROZEN)
    usual = bench.documents["usual"]["a"].features
    assert usual["src_port_fanout"].high < 5 < traffic.features[43].max()
    assert usual["flag"].text.startswith("most often SF")


@pytest.mark.parametrize("setting", ["classifier", "shadow_classifier"])
def test_a_river_classifier_learns_and_survives_restarts(starter, traffic, setting):
    source, reports = load_classifier("river.naive_bayes:GaussianNB"), []
    for restarts in (False, True):
        bench = Bench(starter)
        bench.defaults = replace(bench.defaults, **{setting: source})
        bench.shard = Shard(bench.defaults)
        between = bench.restart if restarts else lambda: None
        reports.append(bench.replay(traffic[:600], 300, between=between, budget=Budget(0.5)))
    assert reports[0] == reports[1]
    if setting == "classifier":
        ours = Bench(starter).replay(traffic[:600], budget=Budget(0.5))
        assert 0 < reports[0].alerts != ours.alerts
    else:
        assert (reports[0].shadow.name, reports[0].shadow.connections) == (source.name, 600)


def test_version_1s_learner_goes_on_with_its_budget_and_its_labels():
    sensor = sensors()["replay"]
    learner = sensor.run.pipeline.learner
    assert learner.records == 220
    assert learner.has_own_labels
    assert learner.model().info.labels_learned == 32
    assert learner.state()["asker"]["share"] == 0.01


def test_what_a_live_run_of_version_1_had_learned_becomes_its_sensors_base():
    stored = plain_sensors()
    (live,), (taught,) = (stored[name].value["runs"].values() for name in ("live", "replay"))
    live["pipeline"]["learner"] = taught["pipeline"]["learner"]
    sensor = stored["live"].validated(Sensor.model_validate)
    assert sensor.taught().model.to_bytes() == sensor.run.pipeline.learner.model().to_bytes()
    assert sensor.models.in_use != sensor.models.promoted[1]
    assert not sensor.run.pipeline.learner.has_own_labels


def test_what_is_kept_between_verdicts_changes_no_probability(bench, scan, traffic):
    kinds = [scan, of(traffic, "guess_passwd")]
    sent = [sent_by(f"10.0.0.{host}", kind) for host in range(4) for kind in kinds]
    bench.replay(Records.concat(sent))
    sensor, random = bench.shard.sensors["s"], np.random.default_rng(0)
    sample = sensor.recent.sample()[0]
    for number in random.integers(len(sent), size=24).tolist():
        label = random.choice(["normal", "normal", "normal", "", "attack"])
        judge(bench, f"a-{number}", str(label), sent[number])
        afresh = Pipeline.of(sensor.verdicts.teach(opened(sensor.models.in_use)), Settings())
        for records in (sample, sample[np.arange(len(sample)) // 2], sample):
            kept = sensor.verdicts.sample_scores().of(records, sensor.taught(), pytest.fail)
            assert (kept == afresh.probabilities(records)).all()
