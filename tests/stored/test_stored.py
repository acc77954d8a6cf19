"""What each format version wrote must open for good. Never rewrite these files: add a folder.

`record.py` says what the state folder and the topics hold.
"""

import contextlib
import csv
import json
import lzma
import tarfile
import time
from pathlib import Path

import msgpack
import pytest

from flowgauge.service.config import Config
from flowgauge.service.ingest.client import Client
from flowgauge.service.log.kafka.cluster import Cluster
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.traffic import End
from tests.serving import Process, run, serving

VERSIONS = sorted(Path(__file__).parent.glob("[0-9]*"))


def verdicts(path):
    return [(float(row["probability"]), row["activity"]) for row in csv.DictReader(path.open())]


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_model_scores_as_it_did(folder, tmp_path):
    scores = tmp_path / "scores.csv"
    run(
        "score",
        folder / "scores.csv",
        "--model",
        folder / "adapted.model",
        "--label-budget",
        0,
        "--scores",
        scores,
    )
    assert verdicts(scores) == [
        (pytest.approx(p), name) for p, name in verdicts(folder / "scores.csv")
    ]


def check_that_all_is_there(api, alerts):
    Client(api.url).send(pack(End(sensor="packets", run="a", sequence=2)))
    (alert,) = (alert for alert in alerts() if alert["host"] == "packets")
    (connection,) = api.get(f"/incidents/{alert['flowgauge']['incident']}")["connections"]
    assert (connection["features"]["flag"], alert["flowgauge"]["threshold"]) == ("SF", 0)
    assert connection["features"]["src_bytes"] == 100

    status = api.command("threshold", "undo", "--sensor", "replay")
    assert (status["threshold"], status["promoted"], status["shadow"]) == (0.6, 2, 1)
    assert [rule["description"] for rule in status["suppressions"]] == ["203.0.113.6/32"]
    changes = api.get("/sensors/replay/changes", subject="threshold")["items"]
    assert changes[-1]["reason"] == "first"
    assert api.get("/sensors/replay/preview")["current"]["connections"] == 220
    (judged,) = api.get("/incidents", status="attack")["items"]
    assert api("DELETE", f"/verdicts/{judged['id']}")["learned"]
    assert api.command("model", "rollback", "--sensor", "replay")["promoted"] == 1
    assert api.command("threshold", "set", 0.4, "--sensor", "live")["totals"]["connections"] == 22


@pytest.mark.parametrize("days_later", [0, 400])
@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_state_folder_opens_whole(folder, days_later, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + days_later * 86400)
    with tarfile.open(folder / "state.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with serving(tmp_path, retention_days=3650) as api:
        check_that_all_is_there(api, lambda: map(json.loads, api.alerts()))


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_topics_open_whole(folder, topics, tmp_path):
    content = msgpack.unpackb(lzma.decompress((folder / "topics.msgpack.xz").read_bytes()))
    cluster = Cluster(Config.load(kafka=topics.settings), list(content))
    assert cluster.layout.partitions == 2
    with contextlib.closing(cluster.producer()) as producer:
        for topic, records in content.items():
            for partition, key, value in records:
                producer.send(cluster.name(topic), value, key, partition=partition).get(30)
    with serving(tmp_path, retention_days=3650, kafka=topics.settings) as api:
        check_that_all_is_there(api, lambda: topics.json("alerts"))


def test_a_later_format_is_refused_in_words(tmp_path):
    (tmp_path / "log").mkdir()
    (tmp_path / "log/000000000001.snapshot").write_bytes(b"\x92\x63\x80")
    with Process(tmp_path) as api:
        assert api.process.wait(120) == 1
        assert "version 99; upgrade flowgauge" in api.log.read_text()
