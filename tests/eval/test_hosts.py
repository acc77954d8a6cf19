import math

import numpy as np
import pytest

from flowgauge.eval.metrics.hosts import NO_HOST, Exposure, Judged, KnownAttack, host_quality
from flowgauge.eval.metrics.rates import count_interval
from flowgauge.service.detector.host_days import HostDays
from flowgauge.service.detector.incidents.tables import DAY_MS
from tests.sensing import connections

ATTACKS = [
    KnownAttack("beacon", 1, 100),
    KnownAttack("upload", 1, 900),
    KnownAttack("beacon", 2, 100),
    KnownAttack("scan", NO_HOST, 0),
]
JUDGED = [
    Judged("high", 0.95, 0.95, 1, {0: 400}),
    Judged(None, 0.6, 0.6, 2, {2: 700}),  # under the threshold in force
    Judged("low", 0, None, NO_HOST, {3: 5}),
    Judged("medium", 0.8, 0.8, 3, {}),
    Judged("medium", 1, None, 1, {}),  # false, but its host is not clean
]


@pytest.fixture
def quality():
    return host_quality("labels", ATTACKS, JUDGED, Exposure(hosts=10, days=2, host_days=20))


def test_only_incidents_above_low_count(quality):
    assert (quality.tp_rate, quality.fp_rate, quality.precision) == (1 / 2, 1 / 8, 1 / 2)
    assert (quality.lift, quality.attack_tp_rate) == (2.5, 1 / 4)
    assert (quality.false_incidents_a_day, quality.false_incidents_per_1000_host_days) == (1, 100)
    assert quality.median_seconds_to_detect == 300
    assert [(a.attack, a.attacks, a.caught) for a in quality.by_attack[:1]] == [("beacon", 2, 1)]
    assert [one.precision for one in quality.by_priority.values()] == [1, 0, 1]


def test_each_threshold_counts_what_reaches_it(quality):
    counts = [
        (r.caught, r.accused, r.false_incidents) for r in map(quality.at, (0, 0.6, 0.7, 0.9, 1))
    ]
    assert counts == [(2, 1, 2), (2, 1, 2), (1, 1, 2), (1, 0, 1), (0, 0, 1)]
    assert quality.auc == 15 / 16
    assert quality.curves()["tp_rate"] == [0.5, 0.5, 1]
    assert quality.findings().sum(axis=1).tolist() == [1, 2]


def test_what_cannot_be_known_is_none():
    quiet = host_quality("labels", [], [], Exposure(3, 0, 0))
    assert (quiet.tp_rate, quiet.auc, quiet.false_incidents_a_day, quiet.curves()) == (None,) * 4
    assert (quiet.fp_rate, quiet.at(0.5).fp_rate) == (0, 0)
    told = Judged("high", 1, None, 1, {0: math.nan})
    judged = host_quality("verdicts", [KnownAttack("attack", 1)], [told], Exposure(0, 1, 0))
    assert (judged.tp_rate, judged.fp_rate, judged.median_seconds_to_detect) == (1, None, None)


def test_the_interval_of_a_count_covers_its_mean():
    counts = np.random.default_rng(0).poisson(4, 2000).tolist()
    assert np.mean([low <= 4 <= high for low, high in map(count_interval, counts)]) > 0.93


@pytest.mark.parametrize("rows", [1, 4])
def test_a_host_counts_on_each_day_that_it_is_active(rows):
    hosts, days = ["10.0.0.1", "10.0.0.2", "10.0.0.1", "10.0.0.1"], np.array([0, 0.2, 0.4, 1.5])
    keys, counter = connections(*((0, host, "192.0.2.1", 80) for host in hosts)).keys, HostDays()
    for at in range(0, 4, rows):
        counter = HostDays.restored(counter.state())
        counter.add(
            keys[at : at + rows], np.ones(rows, bool), (days[at : at + rows] * DAY_MS).astype(int)
        )
    assert counter.exposure(int(1.5 * DAY_MS)) == (2, 1.5, 2.5)
    assert counter.exposure(int(1.5 * DAY_MS), first_day=1) == (1, 0.5, 0.5)
