import numpy as np
import pytest
from scipy.stats import binomtest

from flowgauge.eval.metrics.policies import Policy
from flowgauge.eval.metrics.rates import Sample, interval
from flowgauge.eval.metrics.sweep import (
    CONNECTIONS,
    GRID,
    INCIDENTS,
    NORMAL,
    SHAPE,
    Prices,
    Sweep,
    step_of,
)


@pytest.mark.parametrize(("hits", "trials"), [(0, 10), (3, 40), (500, 500)])
def test_intervals_are_scipys_wilson(hits, trials):
    expected = binomtest(hits, trials).proportion_ci(method="wilson")
    assert interval(hits / trials, trials) == pytest.approx(tuple(expected), abs=1e-6)


def test_intervals_from_uneven_draws_cover_the_truth():
    random, covered = np.random.default_rng(0), 0
    # Busy hours have more false alarms and a smaller chance of being drawn.
    busy = np.arange(50_000) < 40_000
    alerts, chances = random.random(50_000) < np.where(busy, 0.2, 0.02), np.where(busy, 0.002, 0.02)
    for _ in range(200):
        drawn = random.random(50_000) < chances
        sample = Sample(
            alerts[drawn] * 1.0, alerts[drawn], np.zeros(drawn.sum(), bool), chances[drawn]
        )
        low, high = sample.rates(50_000).fp_interval
        covered += low <= alerts.mean() <= high
    assert covered >= 170


def test_too_few_verdicts_give_unknown():
    rates = Sample.of([(0.9, True, True, 0.1)] * 9 + [(0.1, False, False, 0.1)] * 10).rates(190)
    assert (rates.tp_rate, rates.tp, rates.precision) == (None, None, None)
    assert (rates.fp_rate, rates.tn) == (0, 100)


def test_a_rate_policy_takes_the_lowest_threshold_that_meets_its_target():
    counts = np.zeros(SHAPE)
    steps = step_of(np.arange(1000) / 1000)
    counts[CONNECTIONS] = counts[NORMAL] = counts[INCIDENTS] = np.bincount(
        steps, minlength=len(GRID)
    )
    sweep = Sweep.of(counts, 7200, Sample.of([]))
    assert Policy(goal="fp_rate", target=0.25, step=1).next_threshold(0.5, sweep) == 0.75
    assert Policy(goal="incidents_an_hour", target=350, step=1).next_threshold(0.5, sweep) == 0.3


def test_estimated_counts_add_up_to_the_alerts_and_have_intervals():
    counts = np.zeros(SHAPE)
    counts[CONNECTIONS, step_of(np.array([0.1, 0.9]))] = 970, 30
    # By their chance alone, these 12 verdicts on alerts would stand for 300 connections.
    sample = Sample.of([(0.9, True, True, 0.04)] * 12 + [(0.1, False, False, 0.04)] * 28)
    outlook = Sweep.of(counts, 60, sample).at(0.5, Prices())
    assert (outlook.alerts, outlook.rates.tp, outlook.rates.fp) == (30, 30, 0)
    assert outlook.rates.count_intervals["tp"] == (23, 30)
    assert outlook.rates.count_intervals["fn"] == (0, 117)


def test_a_policy_says_when_its_goal_is_out_of_reach():
    counts = np.zeros(SHAPE)
    counts[INCIDENTS, step_of(np.array([0.6, 0.95]))] = 10, 4
    sweep = Sweep.of(counts, 3600, Sample.of([]))
    near, far = (Policy(goal="incidents_an_hour", target=n).progress(0.5, sweep) for n in (5, 1))
    assert near == "0.5 gives 14.00 incidents an hour, and the goal is 5"
    assert far.endswith("out of reach, since even the ceiling gives 4.00")
