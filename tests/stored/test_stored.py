"""What each format version wrote must open for good. Never rewrite these files: add a folder.

They come from synthetic traffic. The state folder was left by `kill -9`, with three sensors:
`replay`, tuned and taught; `live`; and `packets`, in mid-run, with half of its one connection in
the snapshot and the rest, and a threshold change, only in the log.
"""

import csv
import json
import tarfile
import time
from pathlib import Path

import pytest

from service.messages import End
from service.packing import pack
from service.sending.client import Client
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


@pytest.mark.parametrize("days_later", [0, 400])
@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_state_folder_opens_whole(folder, days_later, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + days_later * 86400)
    with tarfile.open(folder / "state.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with serving(tmp_path, retention_days=3650) as api:
        Client(api.url).send(pack(End(sensor="packets", run="a", sequence=2)))
        (alert,) = (a for a in map(json.loads, api.alerts()) if a["host"] == "packets")
        (connection,) = api.get(f"/incidents/{alert['flowgauge']['incident']}")["connections"]
        assert (connection["features"]["flag"], alert["flowgauge"]["threshold"]) == ("SF", 0)

        status = api.command("threshold", "undo", "--sensor", "replay")
        assert (status["threshold"], status["promoted"], status["shadow"]) == (0.6, 2, 1)
        assert [rule["description"] for rule in status["suppressions"]] == ["203.0.113.6/32"]
        assert (
            api.get("/sensors/replay/changes", subject="threshold")["items"][-1]["reason"]
            == "first"
        )
        assert api.get("/sensors/replay/preview")["current"]["connections"] == 220
        (judged,) = api.get("/incidents", status="attack")["items"]
        assert api("DELETE", f"/verdicts/{judged['id']}")["learned"]
        assert api.command("model", "rollback", "--sensor", "replay")["promoted"] == 1
        assert (
            api.command("threshold", "set", 0.4, "--sensor", "live")["totals"]["connections"] == 22
        )


def test_a_later_format_is_refused_in_words(tmp_path):
    (tmp_path / "log").mkdir()
    (tmp_path / "log/000000000001.snapshot").write_bytes(b"\x92\x63\x80")
    with Process(tmp_path) as api:
        assert api.process.wait(120) == 1
        assert "version 99; upgrade flowgauge" in api.log.read_text()
