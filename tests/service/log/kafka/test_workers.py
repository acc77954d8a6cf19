import json
import subprocess
import time

import pytest
from kafka import TopicPartition

from flowgauge.cli.demo import CAPTURE
from flowgauge.service.detector.classifier import learner
from flowgauge.service.log.kafka.topics import shard_of
from flowgauge.service.sensor import traffic
from tests.serving import DEMO, alerts_in, eventually, free_port, run, serving, summary


def publish(topics, *words):
    return summary("replay", *words, "--kafka", topics.broker.address, **topics.environment)


def state_of(api, sensor="replay"):
    answer = api.http.get(f"/api/v1/sensors/{sensor}/quality")
    return answer.is_success and answer.json()["run"]["state"]


@pytest.fixture
def kcat(topics, program):
    def kcat(topic, *options, text=None):
        command = [program("kcat"), "-b", topics.broker.address, "-t", f"{topics.prefix}.{topic}"]
        done = subprocess.run(
            [*command, *options], input=text, capture_output=True, text=True, check=True
        )
        return done.stdout.splitlines()

    return kcat


def test_other_programs_take_part_with_kcat(topics, kcat, tmp_path):
    run("extract", CAPTURE, "-o", tmp_path / "records.jsonl")
    lines = (tmp_path / "records.jsonl").read_text().splitlines()[:1500]
    with serving(tmp_path / "state", kafka=topics.settings | {"publish_scores": True}) as api:
        elsewhere = str(1 - shard_of("office", 2))
        kcat("records", "-P", "-k", "office", "-p", elsewhere, "-z", "lz4", text="\n".join(lines))
        eventually(lambda: api.metric("connections_total", "office") == 1500)
        alerts = [json.loads(line) for line in kcat("alerts", "-C", "-e", "-q")]
        (tmp_path / "some.jsonl").write_text("\n".join(lines))
        scores = topics.json("scores")
        assert [row["src_bytes"] for row in scores] == [json.loads(x)["src_bytes"] for x in lines]
        flagged = sum(row["alert"] for row in scores)
        eventually(lambda: alerts_in(topics.json("alerts")) == flagged > 400)
        assert alerts[0]["flowgauge"]["incident"] in {i["id"] for i in topics.json("incidents")}
        subjects = [
            {"incident": alerts[0]["flowgauge"]["incident"]},
            {"flow_id": alerts[0]["flow_id"]},
            {"record": json.loads(lines[0])},
        ]
        labels = [
            json.dumps({"sensor": "office", "label": "scan", "source": "siem"} | s)
            for s in subjects
        ]
        kcat("labels", "-P", text="\n".join(labels))
        eventually(lambda: api.metric("verdicts_total", "office") == 3)
        latest = {incident["id"]: incident for incident in topics.json("incidents")}
        assert latest[subjects[0]["incident"]]["status"] == "attack"
        assert all(
            v["who"].startswith(f"siem ({topics.prefix}.labels/")
            for v in api.get("/sensors/office/verdicts")["items"]
        )


def test_unusable_messages_become_dead_letters_and_stop_nothing(topics, kcat, tmp_path):
    bad = {
        "not json": "Invalid JSON",
        '{"src_byts": 1}': "src_byts",
        '{"src_bytes": -1}': "src_bytes",
        '{"version": 2, "count": 1}': "version",
        '{"sensor": "../x", "count": 1}': "sensor",
        '{"id.orig_h": "192.0.2.1", "duration": 1}': "follow --topic",
        "[" * 5000: "recursion",
        " " * 70_000 + "{}": "limited to",
    }
    with serving(tmp_path / "state", kafka=topics.settings) as api:
        home = ["-P", "-k", "office", "-p", str(shard_of("office", 2))]
        kcat("records", *home, text="\n".join([*bad, '{"count": 1, "site": 2}']))
        eventually(lambda: api.metric("connections_total", "office") == 1)
        kcat("labels", *home, text='{"label": "attack", "source": "s", "flow_id": 99}')
        kcat("labels", *home, text='{"label": "nromal", "source": "s", "record": {"count": 1}}')
        kcat("traffic", *home, text="hunter2")
        publish(topics, CAPTURE, "--sensor", "office")
        eventually(lambda: any("live sensor" in d["reason"] for d in topics.json("dead-letters")))
        letters = topics.json("dead-letters")
        for cause, letter in zip(bad.values(), letters, strict=False):
            assert cause in letter["reason"]
        assert any("is stored" in letter["reason"] for letter in letters)
        assert any("not taken for an attack" in letter["reason"] for letter in letters)
        assert "hunter2" not in json.dumps(letters)


def test_data_that_expired_unread_is_counted(topics, tmp_path, caplog):
    publish(topics, *DEMO)
    with topics.broker.admin() as admin:
        admin.delete_records({TopicPartition(f"{topics.prefix}.traffic", shard_of("replay", 2)): 2})
    with serving(tmp_path / "state", kafka=topics.settings) as api:
        eventually(lambda: "flowgauge_expired_messages_total 2.0" in api.http.get("/metrics").text)
    assert "expired before they were read" in caplog.text


@pytest.mark.slow
def test_a_command_overtakes_a_backlog_and_survives_a_handover(topics, tmp_path, monkeypatch):
    score = traffic._score
    monkeypatch.setattr(traffic, "_score", lambda *arguments: (time.sleep(0.1), score(*arguments)))
    monkeypatch.setattr("flowgauge.service.log.kafka.log._WEIGHT_A_STEP", 1)
    monkeypatch.setattr("flowgauge.service.ingest.replay.BATCH_ROWS", 200)
    monkeypatch.setattr(
        "flowgauge.service.worker.Worker._hand_over",
        lambda self, numbers: [self._let_go(n) for n in numbers],
    )
    publish(topics, *DEMO)
    with serving(tmp_path / "first", kafka=topics.settings) as api:
        eventually(lambda: state_of(api))
        status = api.command("threshold", "set", 0.9)
        assert status["totals"]["connections"] < 5000
        eventually(
            lambda: api.metric("connections_total", "replay") > status["totals"]["connections"]
        )
    with serving(tmp_path / "second", kafka=topics.settings) as api:
        eventually(lambda: state_of(api) == "finished")
        alerts = topics.json("alerts")
        assert api.get("/sensors/replay")["totals"]["alerts"] == alerts_in(alerts)
        assert len({json.dumps(alert) for alert in alerts}) == len(alerts)


@pytest.mark.slow
def test_a_refit_longer_than_the_session_causes_no_rebalance(topics, tmp_path, monkeypatch, caplog):
    refit, delays = learner.refit, [14]
    caplog.set_level("INFO", "flowgauge")
    with serving(tmp_path / "state", kafka=topics.settings) as api:
        monkeypatch.setattr(
            learner, "refit", lambda *a: (time.sleep(delays.pop() if delays else 0), refit(*a))[1]
        )
        publish(topics, *DEMO)
        eventually(lambda: state_of(api) == "finished")
        said = [record.message for record in caplog.records if record.name.startswith("flowgauge")]
    assert (delays, said[-2:], said.count("assigned")) == ([], ["listening", "assigned"], 1)
    with topics.broker.admin() as admin:
        assert any(
            o.offset for o in admin.list_group_offsets(topics.prefix)[topics.prefix].values()
        )


@pytest.mark.slow
def test_an_unreachable_broker_is_named_and_retried(tmp_path, monkeypatch, caplog):
    address = f"127.0.0.1:{free_port()}"
    monkeypatch.setattr("flowgauge.service.ingest.kafka._FIRST_WAIT_SECONDS", 5)
    with serving(tmp_path, ready=False, kafka={"bootstrap": address}) as api:
        said = run("replay", CAPTURE, "--kafka", address, exit_code=1).output
        assert f"Kafka at {address} is unreachable" in said
        assert f"{address} is unreachable" in api.http.get("/readyz").text
    assert "retrying" in caplog.text
