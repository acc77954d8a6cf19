import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowgauge.cli.demo import CAPTURE, LABELS
from flowgauge.eval.metrics.policies import Policy
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.detector.clock import RunClock
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.messages.message import Entry
from flowgauge.service.state.messages.traffic import Batch, Begin, End, Packets
from flowgauge.service.state.messages.tuning import SetThreshold
from flowgauge.service.state.outbox import Outbox
from tests.sensing import Bench


def outputs(bench):
    slices = [(s.start, s.counts.tolist(), s.alerts, s.incidents) for s in bench.all("slice")]
    steps = [(change.clock, change.threshold) for change in bench.all("change")]
    models = [file.content for file in bench.all("model")]
    return bench.alerts, bench.documents["incident"], sorted(slices), steps, models


def test_batches_and_restarts_change_nothing(starter, demo):
    whole, restarted = Bench(starter), Bench(starter)
    for bench, rows, between in ((whole, 10**6, lambda: None), (restarted, 311, restarted.restart)):
        bench.apply(SetThreshold, id="p", policy=Policy(goal="fp_rate", target=0.01))
        report = bench.replay(demo, rows, between=between, budget=Budget(0.05))
    assert report.refits_adopted > 3
    assert len(whole.all("change")) > 5
    assert outputs(restarted) == outputs(whole)


def test_packets_give_the_alerts_of_their_records_across_restarts(starter, demo):
    by_records, by_packets = Bench(starter), Bench(starter)
    by_records.replay(demo)
    by_packets.apply(Begin, id="a", packets=True, rules=open_labels(LABELS))
    frames = Frames.concat([lot for lot, _ in Reading([CAPTURE]).frames()])
    lots = [frames[start : start + 10_000].trimmed() for start in range(0, len(frames), 10_000)]
    for sequence, lot in enumerate(lots):
        by_packets.apply(Packets, run="a", sequence=sequence, frames=lot)
        by_packets.restart()
    by_packets.apply(End, run="a", sequence=len(lots))
    assert len(lots) > 1
    assert by_packets.alerts == by_records.alerts
    assert by_packets.status.totals.counts.packets == 29_701


def test_a_batch_sent_twice_counts_once_and_a_missing_one_is_counted(bench, demo):
    bench.apply(Begin, id="a")
    for sequence in (0, 0, 2):
        bench.apply(Batch, run="a", sequence=sequence, records=demo.finished()[:100])
    assert (bench.status.totals.connections, bench.status.totals.lost) == (200, 1)


def test_a_second_replay_has_not_seen_the_labels_of_the_first(bench, demo):
    first, second = (bench.replay(demo, run=run) for run in "ab")
    assert first.labels_learned > 0
    assert first.figures == second.figures
    assert bench.status.totals.alerts == 2 * first.alerts


def test_a_fifth_replay_interrupts_the_first_and_sensors_are_limited(bench, monkeypatch):
    for run in "abcde":
        bench.apply(Begin, id=run)
    assert [run.state for run in bench.all("run")] == ["interrupted", *["running"] * 4]
    monkeypatch.setattr("flowgauge.service.sensor.shard.MOST_SENSORS", 1)
    bench.shard.apply([Entry(0, Begin(sensor="another"))], outbox := Outbox())
    assert "the limit" in outbox.refusals[0].reason


def test_replays_at_the_same_time_do_not_mix(bench, demo):
    for run in "ab":
        bench.apply(Begin, id=run)
    for sequence, part in enumerate([demo[:3000], demo[3000:]]):
        for run in "ab":
            bench.apply(Batch, run=run, sequence=sequence, records=part)
    assert [run.alerts for run in bench.all("run")] == [bench.replay(demo, run="c").alerts] * 2


@given(st.lists(st.sampled_from([0.0, 50, 9e4, -5e3, np.nan]), min_size=2, max_size=6), st.data())
def test_the_clock_does_not_depend_on_batches(offsets, data):
    seconds = np.concatenate([offset + np.arange(700) / 7 for offset in offsets])
    cut, clock = data.draw(st.integers(1, len(seconds) - 1)), RunClock()
    whole, parts = RunClock().advance(seconds), [clock.advance(p) for p in np.split(seconds, [cut])]
    for name in ("clock", "elapsed", "strides"):
        joined = np.concatenate([getattr(part, name) for part in parts])
        assert joined.tolist() == getattr(whole, name).tolist()
    assert (np.diff(whole.elapsed) >= 0).all()


def test_the_clock_recovers_from_a_stray_timestamp():
    seconds = 1e9 + np.arange(100.0)
    seconds[50] = 2e9
    assert RunClock().advance(seconds).clock[-1] / 1000 == pytest.approx(1e9 + 99)


def test_a_clock_that_steps_back_an_hour_counts_each_second_once():
    before, after = 1e9 + np.arange(0, 1800, 0.5), 1e9 - 1800 + np.arange(0, 3600, 0.5)
    after[100::1100] = 1e9 + 1800  # connections that began before the step
    times = RunClock().advance(np.concatenate([before, after]))
    assert times.strides.sum() / 3.6e6 == pytest.approx(1.5, abs=0.01)
    assert times.clock[-1] / 1000 == pytest.approx(after[-1], abs=1, rel=0)


def test_two_feeds_that_are_days_apart_do_not_hurry_the_clock():
    own = 1e9 + np.arange(0, 600, 0.01)
    seconds = own + 3 * 86400 * (np.arange(len(own)) // 600 % 2)
    assert RunClock().advance(seconds).elapsed[-1] / 1000 < 3600 + 600
