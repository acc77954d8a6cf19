"""Each case disturbs two replays in mid-flow. They are on different partitions."""

import contextlib
import signal
from collections import defaultdict
from itertools import islice

import pytest

from flowgauge.cli.demo import CAPTURE, LABELS
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.reading import Reading
from flowgauge.feature_extractor.sources.pacing import Pacer
from flowgauge.service.config import Config
from flowgauge.service.ingest.kafka import KafkaDestination
from flowgauge.service.ingest.replay import Replay
from flowgauge.service.log.kafka.topics import shard_of
from flowgauge.service.state.messages.traffic import Begin
from tests.service.log.alert_lines import assert_same_alerts
from tests.serving import as_score_gives_them, eventually

SENSORS = ["north", "west"]


class Replays:
    """One of packets and one of records, published a part at a time."""

    def __init__(self, topics):
        self.topics, self.destination = (
            topics,
            KafkaDestination(Config.load(kafka=topics.settings), False),
        )
        packets, records = [], []
        Replay(
            packets.append, Begin(sensor=SENSORS[0], packets=True, rules=open_labels(LABELS))
        ).send_packets(Reading([CAPTURE], pacer=Pacer(500)))
        Replay(records.append, Begin(sensor=SENSORS[1])).send_records(
            Reading([CAPTURE], open_labels(LABELS), pacer=Pacer(500))
        )
        self._messages = [iter(packets), iter(records)]

    def publish(self, count=None):
        for messages in self._messages:
            for message in islice(messages, count):
                self.destination.send(message)

    def check_alerts(self, scored):
        by_sensor = defaultdict(list)
        for record in self.topics.read("alerts"):
            by_sensor[record.key.decode()].append(record.value)
        for sensor in SENSORS:
            assert_same_alerts(as_score_gives_them(by_sensor[sensor]), scored.alerts)


@pytest.fixture
def replays(topics):
    assert {shard_of(sensor, 2) for sensor in SENSORS} == {0, 1}
    replays = Replays(topics)
    with contextlib.closing(replays.destination):
        yield replays


def owned(worker):
    return {sensor for sensor in SENSORS if worker.metric("connections_total", sensor)}


def finish(replays, worker, scored):
    replays.publish()
    for sensor in SENSORS:
        eventually(lambda s=sensor: worker.http.get(f"/api/v1/sensors/{s}/models/2").is_success)
        assert worker.http.get(f"/api/v1/sensors/{sensor}/models/2").content == scored.model
    replays.check_alerts(scored)


def test_a_worker_is_killed_and_one_with_nothing_takes_over(topics, replays, scored):
    with topics.worker("first") as first:
        replays.publish(4)
        eventually(lambda: len(owned(first)) == 2)
        # Between data and in no snapshot, so only the journal knows when it applied.
        first.command("suppress", "add", "--network", "192.0.2.1", "--sensor", "north")
        replays.publish(3)
    with topics.worker("second") as second:
        finish(replays, second, scored)
        assert second.command("suppress", "list", "--sensor", "north")["suppressions"]


@pytest.mark.slow
def test_a_worker_is_added_and_then_paused_past_its_session(topics, replays, scored):
    with topics.worker("first") as first:
        replays.publish(3)
        eventually(lambda: len(owned(first)) == 2)
        with topics.worker("second") as second:
            replays.publish(1)
            (theirs,) = eventually(lambda: owned(second))
            eventually(lambda: theirs not in owned(first))
            first.command("threshold", "set", 0.5, "--sensor", theirs, "--reason", "from afar")
            eventually(lambda: second.metric("threshold_changes_total", theirs) == 1)
            replays.publish(1)
            first.process.send_signal(signal.SIGSTOP)
            replays.publish(2)
            eventually(lambda: len(owned(second)) == 2)
            first.process.send_signal(signal.SIGCONT)
            finish(replays, second, scored)
            eventually(lambda: len(owned(first)) == len(owned(second)) == 1)
            replays.check_alerts(scored)


@pytest.mark.slow
def test_the_broker_is_restarted(topics, replays, scored):
    with topics.worker("only") as worker:
        replays.publish(3)
        eventually(lambda: len(owned(worker)) == 2)
        replays.publish(3)
        topics.broker.process.kill()
        topics.broker.process.wait()
        eventually(lambda: "is unreachable" in worker.http.get("/readyz").text)
        topics.broker.start()
        finish(replays, worker, scored)
