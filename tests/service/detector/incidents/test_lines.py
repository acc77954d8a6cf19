from collections import Counter

import numpy as np
import pytest

from tests.alerting import Replayed, finding, traffic


def flood(count, port=lambda n: 80, rate=1000):
    rows = [(n / rate, f"100.64.{n >> 8}.{n & 255}", "10.0.0.9", port(n)) for n in range(count)]
    return traffic(rows, "neptune")


def counted(run):
    counts = Counter()
    for line in run.lines:
        counts[line["flowgauge"]["incident"]] += line["flowgauge"]["count"]
    return counts


@pytest.mark.parametrize("port", [lambda n: 80, lambda n: n * 7919 % 65536])
def test_a_flood_is_a_few_lines_whose_counts_add_up(port):
    run = Replayed(flood(20_000, port))
    assert counted(run) == {"1": 20_000}
    assert len(run.lines) < 100
    assert [line["flowgauge"]["count"] for line in run.lines[:20]] == [1] * 20


def test_new_ports_and_activities_get_a_line_in_the_midst_of_a_scan():
    rows = [(n / 100, "192.0.2.1", "10.0.0.9", n % 2 if n % 100 else n) for n in range(5000)]
    odd = traffic([(30.005, "192.0.2.1", "10.0.0.9", 1)], "neptune")
    run = Replayed(traffic(rows), odd)
    assert {100 * n for n in range(20)} <= {line["dest_port"] for line in run.lines}
    assert "neptune" in {line["flowgauge"]["activity"] for line in run.lines}


def test_the_last_count_comes_soon_after_a_flood_though_the_run_goes_on():
    quiet = traffic([(t, "10.0.0.5", "10.0.0.9", 53) for t in range(2, 200)], "normal")
    holding = []
    Replayed(flood(1000), quiet, rows=1000, between=lambda d: holding.append(d.is_holding))
    assert holding == [True, False]


def test_every_alert_can_have_its_line():
    run = Replayed(flood(500), every_alert=True)
    assert [line["flowgauge"]["record_id"] for line in run.lines] == list(range(500))


@pytest.mark.parametrize(("seed", "rows"), [(0, 37), (1, 101), (2, 500)])
def test_batches_and_restarts_change_nothing(seed, rows):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.choice([0, 0.01, 1, 90, 4000], 1200, p=[0.3, 0.5, 0.17, 0.025, 0.005]))
    hosts = ["10.0.0.5", "192.0.2.4", "10.0.0.9", "192.0.2.5", "2001:db8::1"]
    ends = [rng.choice(hosts, 2, False, [0.5, 0.35, 0.05, 0.05, 0.05]) for _ in times]
    made = [(t, *pair, rng.choice([443] * 9 + [22])) for t, pair in zip(times, ends, strict=True)]
    parts = [traffic(made[::2], label="scan"), traffic(made[1::2], "neptune", "normal")]
    parts += [finding(time + 0.001) for time in times[300::200]]
    whole, cut = Replayed(*parts), Replayed(*parts, rows=rows, restarts=True)
    assert cut.lines == whole.lines
    assert cut.incidents == whole.incidents
    hosts = whole.detector.host_quality()
    assert cut.detector.host_quality() == hosts
    assert cut.detector.evaluation(hosts) == whole.detector.evaluation(hosts) != {}
    assert counted(whole) == Counter({i["id"]: i["alerts"] for i in whole.incidents})
