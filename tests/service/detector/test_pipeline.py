import numpy as np
import pytest

from flowgauge.cli.demo import CAPTURE, LABELS
from flowgauge.feature_extractor.base.records import CLOSED, OPEN, Records
from flowgauge.feature_extractor.flows.extractor import Extractor
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.sources.captures import read_frames
from flowgauge.feature_extractor.text.source import Source
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.outputs.scores import scores_table
from flowgauge.service.state.budget import Budget
from tests.traffic import Conversation, datagram, frames


def run(model, records, **options):
    return Pipeline(model, Settings(**options)).process(records).connections.scores


@pytest.fixture(scope="module")
def packets():
    """The demo, and then connections that are open for minutes."""
    with Source(CAPTURE) as source:
        batches = list(read_frames(source))
    talks = [Conversation(22, 1000 + n) for n in range(30)]
    return [*batches, frames([(9 * n, talks[n % 30].send(0, "PA", bytes(n))) for n in range(120)])]


def outputs(model, packets, frames_a_batch, rows_a_batch):
    extractor, labeller = Extractor(batch_rows=rows_a_batch), open_labels(LABELS)
    pipeline = Pipeline(model, Settings(budget=Budget(0.03), label_delay=20, explains=True))
    cut = [b[at : at + frames_a_batch] for b in packets for at in range(0, len(b), frames_a_batch)]
    rows, alerts = [], []
    for records in [*(r for batch in cut for r in extractor.feed(batch)), *extractor.finish()]:
        output = pipeline.process(labeller.apply(records))
        rows += scores_table(output.connections).to_pylist()
        alerts += zip(
            output.alerts.records.keys["id"], output.alerts.scores["reasons"].tolist(), strict=True
        )
    assert pipeline.learner.refits_adopted > 3
    return rows, alerts, pipeline.evaluator.run.confusion


def test_output_does_not_depend_on_batch_size(starter, packets):
    whole = outputs(starter, packets, 10**6, 10**4)
    for frames_a_batch, rows_a_batch in ((7, 887), (2999, 17)):
        assert outputs(starter, packets, frames_a_batch, rows_a_batch) == whole


def test_records_leave_in_order_of_completion_and_id(demo):
    order = list(zip(demo.keys["completed"].round(5), demo.keys["id"], strict=True))
    assert order == sorted(order)


@pytest.mark.parametrize("other", ["", "normal", "something new"])
def test_labels_the_learner_was_not_shown_change_no_probability(starter, demo, other):
    demo = demo.finished()
    scores = run(starter, demo)
    names = (*demo.label_names, other)
    changed = demo.relabelled(
        np.where(scores["asked"], demo.keys["label"], names.index(other)), names
    )
    assert (changed.labels != demo.labels).sum() > 1000
    assert (run(starter, changed)["probability"] == scores["probability"]).all()


@pytest.mark.parametrize("delay", [0, 7])
def test_a_label_takes_effect_exactly_when_its_delay_is_over(starter, demo, delay):
    copies = demo[np.zeros(12, int)].relabelled(np.arange(12) == 0, ["", "x"])
    probabilities = run(starter, copies, budget=Budget(1), label_delay=delay)["probability"]
    assert (probabilities[: delay + 1] == probabilities[0]).all()
    assert probabilities[0] < 0.5 < probabilities[delay + 1]


def test_a_budget_of_nothing_freezes_the_model(starter, demo):
    scores = run(starter, demo, budget=Budget(0))
    backwards = run(starter, demo.finished()[::-1], budget=Budget(0))
    assert not scores["asked"].any()
    assert (scores["probability"] == backwards["probability"][::-1]).all()


def test_an_alert_is_a_probability_at_or_over_the_threshold(starter, demo):
    threshold = np.sort(run(starter, demo, budget=Budget(0))["probability"])[5000]
    scores = run(starter, demo, budget=Budget(0), threshold=threshold)
    assert (scores["alert"] == (scores["probability"] >= threshold)).all()


def test_an_open_connection_has_its_highest_score_and_one_alert(starter, demo):
    attack, normal = (np.flatnonzero(demo.labels == name)[200] for name in ("portsweep", "normal"))
    interim = demo[np.array([normal, attack, attack, normal])]
    interim.keys["id"], interim.keys["stage"] = 1, [OPEN, OPEN, OPEN, CLOSED]
    output = Pipeline(starter, Settings()).process(interim)
    (alert,), (final,) = output.alerts.scores, output.connections.scores
    assert final["alert"]
    assert (final["probability"], final["activity"]) == (alert["probability"], alert["activity"])


def test_the_demos_change_is_wrong_when_frozen_and_right_after_a_few_labels(starter, demo):
    late_and_normal = ~demo.finished().is_attack & (np.arange(len(demo.finished())) > 4000)
    assert run(starter, demo, budget=Budget(0))["alert"][late_and_normal].mean() > 0.2
    assert run(starter, demo)["alert"][late_and_normal].mean() < 0.01


def test_ipv6_and_empty_batches_pass(starter):
    extractor, pipeline = Extractor(), Pipeline(starter, Settings(threshold=0, explains=True))
    assert len(pipeline.process(Records.blank(0)).alerts.scores) == 0
    (records,) = [*extractor.feed(frames([datagram("fe80::1", "fe80::2")])), *extractor.finish()]
    assert scores_table(pipeline.process(records).alerts)["src_ip"].to_pylist() == ["fe80::1"]
