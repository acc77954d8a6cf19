from collections import Counter
from itertools import pairwise

import pytest
from scapy.utils import RawPcapReader

from flowgauge.cli.demo import CAPTURE
from flowgauge.eval.metrics.policies import Policy
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.reading import Reading
from flowgauge.feature_extractor.text.source import Source
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.messages.base import Wake
from flowgauge.service.state.messages.tuning import SetThreshold, Undo
from tests.serving import alerts_in
from tests.traffic import pcap, syn


def steps(bench):
    return [change.threshold for change in bench.all("change") if change.action == "step"]


def test_undo_and_expiry_uncover_what_was_in_force_before(bench):
    bench.apply(SetThreshold, threshold=0.6, expires=bench.now + 10)
    bench.apply(SetThreshold, id="b", threshold=0.7, expires=bench.now + 20)
    bench.apply(SetThreshold, threshold=0.8)
    bench.apply(Undo, change="b")
    assert "not the one in force" in bench.refusals.pop()
    bench.now += 15
    bench.apply(Undo)
    assert bench.status.threshold == 0.7
    assert bench.shard.sensors["s"].deadline == bench.now + 5
    bench.now += 5
    bench.apply(Wake)
    assert (bench.status.threshold, bench.all("change")[-1].action) == (0.5, "expiry")
    bench.apply(Undo)
    assert bench.refusals == ["there is no change to undo"]


def test_a_run_and_its_hours_have_every_threshold_that_they_were_scored_at(bench, demo):
    later = iter([0.2, 0.7, 0.9])

    def change():
        bench.apply(SetThreshold, threshold=next(later))

    report = bench.replay(demo[:900], rows=300, between=change)
    assert report.thresholds == {"connections": (0.2, 0.7), "findings": (0.5, 0.5)}
    assert [piece.thresholds for piece in bench.all("slice") if piece.span == 3600] == [(0.2, 0.7)]


def test_a_policy_moves_in_steps_and_stops_at_its_ceiling(bench, demo):
    policy = Policy(goal="fp_rate", target=0.002, ceiling=0.6, step=0.04)
    bench.apply(SetThreshold, policy=policy)
    bench.replay(demo, budget=Budget(0))
    moves = [abs(after - before) for before, after in pairwise([0.5, *steps(bench)])]
    assert max(moves) == pytest.approx(0.04)
    assert max(steps(bench)) == bench.status.threshold == 0.6


@pytest.mark.parametrize("policy", [{"goal": "fp_rate", "target": 0.01}, {"goal": "least_cost"}])
def test_a_policy_holds_still_without_labels(bench, demo, policy):
    bench.apply(SetThreshold, policy=Policy(**policy))
    bench.replay(demo.relabelled(0, [""]))
    assert steps(bench) == []
    assert "labels" in bench.status.policy_holds


def test_dearer_misses_give_a_lower_threshold(bench, demo):
    reached = []
    for run, price in (("a", 0.01), ("b", 100)):
        bench.apply(SetThreshold, threshold=0.5, policy=Policy(goal="least_cost", miss_price=price))
        bench.replay(demo, run=run)
        reached.append(bench.status.threshold)
    assert reached[0] > 0.5 > reached[1]


@pytest.fixture(scope="module")
def flooded(tmp_path_factory):
    """The demo, with a spoofed flood on the SSH server throughout the guessing of its passwords."""
    with Source(CAPTURE) as source:
        packets = [(m.sec + m.usec / 1e6, frame) for frame, m in RawPcapReader(source.stream)]
    start, template = packets[0][0] + 12 * 60, bytes(syn(dst="10.0.0.13", dport=22))
    for n in range(60_000):
        spoofed = (0x64400000 + n * 67).to_bytes(4)
        packets.append((start + n / 200, template[:26] + spoofed + template[30:]))
    path = tmp_path_factory.mktemp("flood") / "flood.pcap"
    path.write_bytes(pcap(sorted(packets)))
    return Records.concat(list(Reading([path])))


@pytest.mark.parametrize("target", [0.1, 30])
def test_password_guessing_still_alerts_during_a_flood(bench, flooded, target):
    bench.apply(SetThreshold, policy=Policy(goal="incidents_an_hour", target=target, step=1))
    bench.replay(flooded, 15_000)
    by_source = Counter(alert["src_ip"] for alert in bench.alerts)
    assert alerts_in(bench.alerts) > 50_000
    assert steps(bench)
    assert by_source["203.0.113.8"] >= 10
    assert "203.0.113.8" in [incident.src for incident in bench.all("incident")]
