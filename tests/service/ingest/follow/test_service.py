"""Followers and services as they really run."""

import contextlib
import json
import subprocess
import sys
import threading
import time

import pytest
from kafka import KafkaProducer, TopicPartition

from flowgauge.cli.following import following
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.config import Config
from flowgauge.service.ingest.follow import opening
from flowgauge.service.ingest.sender import Sender
from tests.service.ingest.follow.growing import CrashError, append, json_row, log, rows
from tests.service.ingest.follow.test_files import compress, numbers
from tests.serving import Process, eventually, run, serving


def incidents(items):
    names = ("src", "dst", "port", "activity", "alerts", "priority")
    return sorted(
        (*(str(item.get(name)) for name in names), round(item["probability"], 4)) for item in items
    )


@pytest.mark.parametrize("hunt", ["apt29-day1", "simda"])
def test_score_replay_and_follow_give_the_same_incidents(hunt, data, tmp_path):
    folder, scored = data / "hunts" / hunt, tmp_path / "incidents.jsonl"
    result = json.loads(run("score", folder, "--incidents", scored, "--json").stdout)
    expected = incidents(map(json.loads, scored.read_text().splitlines()))
    feeder = following(Config.load(follow=[folder]), tmp_path / "follower")
    with serving(tmp_path / "state", feeder) as api:
        api.command("replay", folder)
        eventually(lambda: api.metric("connections_total", "live") == result["connections"])

        def listed(sensor):
            return incidents(api.get("/incidents", sensor=sensor, limit=1000)["items"])

        assert listed("replay") == expected
        with contextlib.suppress(AssertionError):  # the last findings follow the last rows
            eventually(lambda: listed("live") == expected, 15)
        assert listed("live") == expected
    assert expected


def test_each_row_counts_once_though_either_side_is_killed(logs, tmp_path):
    live, written, done = logs / "conn.log", [0], threading.Event()

    def write():
        while not done.wait(0.05):
            first = written[0]
            if first % 500 == 0:
                if first:
                    compress(live, logs / "day" / f"conn.{first}.log.gz")
                append(live, log(0, 0))
            append(live, rows(first, first + 10))
            written[0] += 10

    def start():
        words = ["follow", logs, "--url", service.url, "--state", tmp_path / "follower"]
        return subprocess.Popen([sys.executable, "-m", "flowgauge", *words])

    def progress():
        before = service.metric("connections_total", "live") or 0
        eventually(lambda: (service.metric("connections_total", "live") or 0) > before)

    with Process(tmp_path / "state") as service:
        writer, follower = threading.Thread(target=write), start()
        writer.start()
        try:
            eventually(service.is_ready)
            progress()
            service.kill()
            time.sleep(1.5)  # for the follower to be holding rows that it cannot send
            follower.kill()
            follower.wait()
            follower = start()
            service.start()
            eventually(service.is_ready)
            progress()
            done.set()
            writer.join()
            eventually(lambda: service.metric("connections_total", "live") >= written[0])
            follower.terminate()
            assert follower.wait() == 0
        finally:
            done.set()
            follower.kill()
        totals = service.get("/sensors/live")["totals"]
    assert (totals["connections"], totals["counts"]["rows"]) == (written[0], written[0])
    assert totals["lost"] == 0


def test_a_topic_is_followed_in_a_group_of_its_own(follow, topics, broker):
    name, config = f"{topics.prefix}-zeek", Config.load(kafka=topics.settings)

    def start(crash=None, steps=4):
        follower = opening.of_topics([name], config, Sender("s", ""), follow.state)
        return follow.run(follower, [lambda: None] * steps, crash)

    def publish(first, end):
        forms = [lambda row: row, lambda row: {"conn": row}, lambda row: row | {"_path": "conn"}]
        for number in range(first, end):
            value = json.dumps(forms[number % 3](json_row(number)), indent=number % 2 or None)
            producer.send(name, value.encode(), partition=number % 2)
        producer.send(name, b"nonsense 1", partition=0)
        producer.flush()

    with pytest.raises(InputError, match="no such topic"):
        start()
    with broker.admin() as admin:
        admin.create_topics({name: {"num_partitions": 2, "replication_factor": 1}})
        admin.wait_for_topics([name])
        producer = KafkaProducer(bootstrap_servers=broker.address)
        publish(0, 10)
        with pytest.raises(CrashError):
            start("after", steps=99)
        publish(10, 20)
        producer.close()
        eventually(lambda: start() is not None and len(follow.ports) >= 20)
        assert sorted(follow.ports) == numbers(0, 20)
        group = f"{topics.prefix}-follow-s"
        offsets = admin.list_group_offsets(group)[group]
    assert offsets[TopicPartition(name, 1)].offset == 10
