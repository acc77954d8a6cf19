"""Findings have a threshold of their own, with its preview and policies."""

from dataclasses import replace

import pytest

from flowgauge.eval.metrics.policies import Policy
from flowgauge.eval.metrics.sweep import Prices
from flowgauge.file_run import FileRun
from flowgauge.service.detector.behaviour.finding import Example, Finding
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.sensor.history import History
from flowgauge.service.state.messages.base import Wake
from flowgauge.service.state.messages.tuning import SetThreshold, Undo
from tests.sensing import connections


def finding(key, probability, row, priority="high"):
    return Finding(
        key=key,
        subject="channel",
        activity="beacon",
        probability=probability,
        priority=priority,
        summary=f"{key} calls",
        evidence=[],
        example=Example("10.0.0.5", "192.0.2.4", "beacon", {}),
        row=row,
        time=60.0 * row,
        first_seen=0,
        last_seen=60.0 * row,
        quiet_s=3600,
        direction="outbound",
        hosts=["10.0.0.5"],
        src="10.0.0.5",
        dst="192.0.2.4",
        port=443,
        protocol="TCP",
        name=None,
        connections=10,
    )


@pytest.fixture
def counted(bench):
    """The history of two hours with a probe each minute."""

    def count(findings):
        probes = [(60 * n, f"192.0.2.{n}", f"10.0.0.{n}", 80) for n in range(121)]
        step = FileRun(Pipeline(bench.defaults.model, Settings())).take(connections(*probes))
        history = History(sensor="s", run="a")
        list(history.add(replace(step, findings=findings), 0.5))
        return history

    return count


def test_the_two_thresholds_change_and_expire_apart(bench):
    bench.apply(SetThreshold, threshold=0.99)
    assert (bench.status.threshold, bench.status.findings.threshold) == (0.99, 0.5)
    bench.apply(SetThreshold, scope="findings", threshold=0.3, expires=bench.now + 10)
    bench.apply(Undo)
    bench.restart()
    assert (bench.status.threshold, bench.status.findings.threshold) == (0.5, 0.3)
    assert bench.shard.sensors["s"].deadline == bench.now + 10
    bench.now += 10
    bench.apply(Wake)
    last = bench.all("change")[-1]
    assert (last.scope, last.action, last.before, last.threshold) == (
        "findings",
        "expiry",
        0.3,
        0.5,
    )


def test_a_subject_counts_once_at_each_threshold_that_it_reaches(counted):
    rising = [finding("rising", p, row) for row, p in enumerate([0.2, 0.6, 0.55, 0.8], 10)]
    history = counted([*rising, finding("probe", 0.9, 20, "low"), finding("quiet", 0.4, 30)])
    outlooks = [history.recent_findings().at(t, Prices()) for t in (0.1, 0.5, 0.7, 0.85)]
    assert [(o.alerts, o.incidents) for o in outlooks] == [(3, 2), (2, 1), (2, 1), (1, 0)]
    near = history.hours[0].near_findings
    assert {key: found.probability for key, found in near.items()} == {"rising": 0.6, "quiet": 0.4}


def test_a_subject_that_stopped_counts_again(counted):
    history = counted([finding("beacon", 0.9, 1), finding("beacon", 0.9, 100)])
    assert history.recent_findings().at(0.5, Prices()).incidents == 2


def test_policies_on_findings_judge_by_their_rate_or_by_verdicts(counted):
    history = counted([finding(f"f{n}", 0.5 + n / 100, n) for n in range(1, 31)])
    budget = Policy(goal="incidents_an_hour", target=1, step=1)
    assert budget.next_threshold(0.5, history.recent_findings()) == pytest.approx(0.781)
    for n in range(1, 31):
        history.findings.note_verdict(f"f{n}", 0.5 + n / 100, "normal" if n <= 15 else "attack")
    cheapest = Policy(goal="least_cost", step=1).next_threshold(0.5, history.recent_findings())
    assert cheapest == pytest.approx(0.651)


def test_findings_have_no_false_positive_rate_to_follow(bench):
    bench.apply(SetThreshold, scope="findings", policy=Policy(goal="fp_rate", target=0.01))
    assert "not sampled at random" in bench.refusals.pop()
