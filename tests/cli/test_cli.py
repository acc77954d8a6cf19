import csv
import json
import math
import subprocess
import sys

import pytest

import flowgauge
from flowgauge.cli.demo import CAPTURE, LABELS
from flowgauge.feature_extractor.base.schema import COLUMNS
from tests.serving import run, summary


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_demo_prints_its_result():
    result = summary("demo")
    assert result["fp"] < result["frozen"]["fp"] / 5


def test_scores_alerts_and_summary_agree(tmp_path):
    result = summary(
        "score", CAPTURE, "--labels", LABELS, "--scores", "s.csv", "--alerts", "a.json",
        "--every-alert",
    )  # fmt: skip
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    alerts = [json.loads(line) for line in (tmp_path / "a.json").read_text().splitlines()]
    assert list(rows[0])[: len(COLUMNS) + 4] == [
        *(column.name for column in COLUMNS), "probability", "alert", "activity", "learned",
    ]  # fmt: skip
    alerted = {int(row["id"]): row for row in rows if row["alert"] == "1"}
    assert len(rows) == result["connections"]
    alerts = [alert for alert in alerts if alert["flowgauge"]["kind"] == "connection"]
    assert len(alerts) == len(alerted) == result["alerts"] == result["tp"] + result["fp"]
    assert sum(row["learned"] == "1" for row in rows) == result["labels_learned"] <= len(rows) / 100
    for alert in alerts:
        row, ours = alerted[alert["flowgauge"]["record_id"]], alert["flowgauge"]
        assert alert["community_id"] == row["community_id"]
        assert ours["activity"] in (row["activity"], "probe", "repeated_calls", "unusual")
        assert ours["reasons"]
        for reason in ours["reasons"]:
            said = reason["text"].rpartition(": ")[2]
            assert said == reason.get("category") or float(said) == reason["value"]


def test_candidates_include_the_improbable_and_their_weights_add_up(tmp_path):
    summary("score", CAPTURE, "--candidates", "candidates.jsonl")
    lines = list(map(json.loads, (tmp_path / "candidates.jsonl").read_text().splitlines()))
    probabilities = [line["probability"] for line in lines]
    assert min(probabilities) < 0.1 < 0.9 < max(probabilities)
    for line in lines:
        assert line["signals"].keys() <= line["weights"].keys()
        log_odds = sum(line["weights"].values())
        assert 1 / (1 + math.exp(-log_odds)) == pytest.approx(line["probability"], abs=1e-3)


def test_a_hostile_label_stays_text(tmp_path):
    name = '=x"\\\x1b[2j<b>'
    output = run("score", CAPTURE, "--label", f"attack:{name}", "--alerts", "a.json").stdout
    last = json.loads((tmp_path / "a.json").read_text().splitlines()[-1])
    assert last["flowgauge"]["activity"] == name
    assert "\x1b" not in output


def test_extract_train_and_score_work_together():
    run("extract", CAPTURE, "--labels", LABELS, "-o", "records.parquet")
    trained = summary("train", "records.parquet", "-o", "model")
    assert trained["trained_on"] == [{"name": "records.parquet", "records": 6632, "attacks": 1702}]
    assert summary("score", CAPTURE, "--model", "model", "--label-budget", "0")["alerts"] > 0


def test_without_labels_error_rates_are_unknown():
    assert "unknown without labels" in run("score", CAPTURE).stdout
    assert "f1" not in summary("score", CAPTURE)


def test_a_pipe_in_and_out_gives_the_python_interfaces_rows():
    arguments = [sys.executable, "-m", "flowgauge", "extract", "-", "--format", "jsonl"]
    done = subprocess.run(arguments, input=CAPTURE.read_bytes(), capture_output=True, check=True)
    table = flowgauge.extract(CAPTURE).select([column.name for column in COLUMNS])
    assert list(map(json.loads, done.stdout.splitlines())) == table.to_pylist()
    assert b"29,701 read" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["score", "absent.pcap"], 1, "absent.pcap: no such file"),
        (["score", CAPTURE, "--model", LABELS], 1, "not a flowgauge model"),
        (["extract", CAPTURE, "-o", "out.xlsx"], 1, "name the output .csv"),
        (["extract", CAPTURE, "-o", "nowhere/out.csv"], 1, "cannot be written"),
        (["train", CAPTURE, "-o", "model"], 1, "no record has a label"),
        (["score", CAPTURE, "--threshold", "nan"], 2, "not between 0 and 1"),
        (["score", CAPTURE, "--label-offset", "soon"], 2, "write it like"),
        (["score", CAPTURE, "--scores", "a.json", "--alerts", "a.json"], 2, "already"),
        (["extract", "in.csv", "-o", "in.csv"], 2, "already an input"),
    ],
)
def test_failures_say_why_and_leave_nothing(arguments, exit_code, message, tmp_path):
    assert message in run(*arguments, exit_code=exit_code).stderr
    assert not list(tmp_path.iterdir())


def test_a_failed_run_keeps_the_former_output(write):
    good = write("good", "out.csv")
    run("extract", CAPTURE, write("junk"), "-o", good, exit_code=1)
    assert good.read_text() == "good"


def test_trained_on_nsl_kdd_it_adapts_to_the_test_set(data):
    run("train", data / "records/nsl-kdd/KDDTrain+.txt.gz", "-o", "model")
    scoring = ["score", data / "records/nsl-kdd/KDDTest+.txt.gz", "--model", "model"]
    assert summary(*scoring, "--label-budget", "0")["f1"] < 0.85
    assert summary(*scoring, "--label-budget", "0.01", "--label-delay", "100")["f1"] >= 0.90
