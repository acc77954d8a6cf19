import errno
import json
import random
import signal
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from flowgauge.cli.demo import CAPTURE, LABELS
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.reading import Reading
from flowgauge.feature_extractor.sources.pacing import Pacer
from flowgauge.service.config import Config
from flowgauge.service.ingest.client import Client
from flowgauge.service.ingest.replay import Replay
from flowgauge.service.server import opened
from flowgauge.service.state.codec import pack
from flowgauge.service.state.documents.sensors import Change
from flowgauge.service.state.messages.traffic import Begin
from flowgauge.service.store.retention import Retention
from flowgauge.service.store.store import Store
from tests.service.log.alert_lines import assert_same_alerts
from tests.serving import DEMO, Process, as_score_gives_them, eventually, serving


def replay_slowly(url, speed):
    client, begin = Client(url), Begin(sensor="replay", packets=True, rules=open_labels(LABELS))
    sending = Replay(lambda message: client.send(pack(message)), begin)
    sending.send_packets(Reading([CAPTURE], pacer=Pacer(speed)))


def test_kills_lose_nothing_and_double_nothing(tmp_path, scored):
    chance = random.Random(0)
    with Process(tmp_path / "state") as api, ThreadPoolExecutor() as pool:
        eventually(api.is_ready)
        other = ["--sensor", "other"]
        api.command("replay", CAPTURE, *other)
        replaying = pool.submit(replay_slowly, api.url, 70)
        for threshold in (0.6, 0.7, 0.8):
            time.sleep(chance.uniform(0.3, 1))
            subject = api.get("/sensors/other/queue")["items"][0]["subject"]
            api.command("review", "verdict", subject, "normal")
            api.command("threshold", "set", threshold, *other)
            api.kill()
            api.start()
            eventually(api.is_ready)
        replaying.result()
        ours = [line for line in api.alerts() if '"host":"replay"' in line]
        assert_same_alerts(as_score_gives_them(ours), scored.alerts)
        assert api.http.get("/api/v1/sensors/replay/models/2").content == scored.model
        status = api.command("threshold", "undo", *other)
        assert (status["threshold"], status["totals"]["verdicts"]) == (0.7, 3)
        api.process.send_signal(signal.SIGHUP)
        eventually(lambda: "reloaded the settings" in api.log.read_text())
        api.process.terminate()
        assert api.process.wait() == 0
        assert all("level" in json.loads(line) for line in api.log.read_text().splitlines())


def test_packets_are_private_and_go_at_the_next_snapshot(tmp_path):
    with serving(tmp_path) as api, ThreadPoolExecutor() as pool:
        replaying = pool.submit(replay_slowly, api.url, 400)
        message = eventually(lambda: sorted(tmp_path.glob("log/*.message"))[2:])[-1]
        assert stat.S_IMODE(message.stat().st_mode) == 0o600
        assert stat.S_IMODE(message.parent.stat().st_mode) == 0o700
        replaying.result()
        eventually(lambda: not list(tmp_path.glob("log/*.message")))


def test_a_replay_rides_out_a_failing_commit_without_an_alert_twice(tmp_path, monkeypatch, scored):
    write, is_full = Store.write, [True]

    def failing(store, documents, positions):
        if any(d.kind == "alert_plan" and len(d.lines) for d in documents) and is_full:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(store, documents, positions)

    monkeypatch.setattr(Store, "write", failing)
    with serving(tmp_path) as api, ThreadPoolExecutor() as pool:
        replaying = pool.submit(replay_slowly, api.url, 300)
        eventually(lambda: "No space left on device" in api.http.get("/readyz").text)
        is_full.clear()
        replaying.result()
        assert as_score_gives_them(api.alerts()) == scored.alerts


def test_a_commit_that_fails_beside_the_next_step_loses_nothing(tmp_path, monkeypatch, scored):
    with opened(Config.load(state=tmp_path)) as service:  # leaves a backlog in the journal
        service.worker.step(0)
        reading = Reading([CAPTURE], open_labels(LABELS))
        monkeypatch.setattr("flowgauge.service.ingest.replay.BATCH_ROWS", 500)
        Replay(service.log.append, Begin(sensor="replay")).send_records(reading)
    write, calls = Store.write, []

    def failing_once(store, documents, positions):
        if threading.current_thread().name.startswith("commits"):
            calls.append(positions)
            if len(calls) == 4:
                raise OSError(errno.ENOSPC, "No space left on device")
        write(store, documents, positions)

    monkeypatch.setattr(Store, "write", failing_once)
    monkeypatch.setattr("flowgauge.service.worker._RETRY_SECONDS", 0)
    with serving(tmp_path) as api:
        eventually(lambda: api.http.get("/api/v1/sensors/replay/models/2").is_success)
        stored = sum(
            channel["connections"] for channel in api.get("/channels/export", format="json")
        )
        assert stored == api.get("/sensors/replay")["totals"]["connections"]
    assert calls[4] == calls[3]  # that step was read again
    assert as_score_gives_them(api.alerts()) == scored.alerts


def test_an_interrupted_replay_ends_its_run(tmp_path):
    with serving(tmp_path) as api:
        command = [
            sys.executable,
            "-m",
            "flowgauge",
            "replay",
            CAPTURE,
            "--url",
            api.url,
            "--speed",
            "1",
        ]
        with subprocess.Popen(command) as replay:
            try:
                eventually(lambda: api.metric("packets_total", "replay"))
            finally:
                replay.terminate()
        eventually(lambda: api.get("/sensors/replay/quality")["run"]["state"] == "interrupted")


def test_the_store_keeps_within_its_rows_however_fast_they_come(tmp_path, monkeypatch):
    monkeypatch.setattr("flowgauge.service.store.store._PRUNING_INTERVAL", 3600)
    monkeypatch.setattr("flowgauge.service.store.store._CHANGES_A_PRUNING", 50)
    with serving(tmp_path, stored_connections=100) as api:
        api.command("replay", *DEMO)
        ((count,),) = api.service.store.rows("SELECT count(*) FROM connections")
        assert 100 <= count < 150
        assert api.get("/sensors/replay/near-misses")["items"]


def test_a_busy_sensor_leaves_another_its_share_of_the_connections(tmp_path, monkeypatch):
    monkeypatch.setattr("flowgauge.service.store.store._CHANGES_A_PRUNING", 1)
    with serving(tmp_path, stored_connections=100) as api:
        for sensor in ("quiet", "busy"):
            api.command("replay", CAPTURE, "--sensor", sensor)
        kept = api.service.store.rows("SELECT sensor, count(*) FROM connections GROUP BY sensor")
        assert kept == [("busy", 50), ("quiet", 50)]
        assert 'evicted_summaries_total{sensor="quiet"} 0' in api.http.get("/metrics").text


def test_old_data_is_deleted(tmp_path):
    store, now = Store(tmp_path / "view", Retention(14, 100)), time.time()
    facts = {"sensor": "s", "subject": "model", "action": "start", "who": ""}
    store.write([Change(id=str(days), time=now - days * 86400, **facts) for days in (13, 15)], {})
    assert store.rows("SELECT id FROM documents") == [("13",)]


def test_a_retention_of_one_day_keeps_only_what_is_in_force(tmp_path, monkeypatch):
    with serving(tmp_path, retention_days=1) as api:
        api.command("replay", CAPTURE)
        judged = api.get("/incidents")["items"][0]["id"]
        api.command("review", "verdict", judged, "normal")
        api.command("threshold", "set", 0.7)
        model = api.http.get("/api/v1/sensors/replay/models/1").content
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 1.1 * 86400)
    with serving(tmp_path, retention_days=1) as api:
        eventually(lambda: not api.get("/incidents")["total"])
        eventually(lambda: not api.get("/channels")["total"])
        eventually(lambda: api.http.get("/api/v1/sensors/replay/models/1").content == model)
        assert api.get("/sensors/replay")["threshold"] == 0.7
        assert api("DELETE", f"/verdicts/{judged}")["learned"]
        assert api.command("replay", CAPTURE)["connections"]
