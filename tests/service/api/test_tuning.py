import csv
import json
from datetime import datetime

import pytest

from flowgauge.cli.demo import CAPTURE
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.state.messages.traffic import Batch, Begin, End
from flowgauge.service.store.periods import parse_period
from tests.sensing import connections
from tests.serving import DEMO, eventually, run, summary


@pytest.mark.parametrize("threshold", [0, 0.123, 0.9, 0.9995, 1])
def test_a_preview_is_exactly_what_the_threshold_does(api, threshold):
    preview = api.command("threshold", "preview", threshold, "--sensor", "demo")["proposed"]
    done = summary("score", *DEMO, "--threshold", threshold)
    assert preview["alerts"] == done["alerts"]
    for name in ("tp", "fp", "fn", "precision", "lift"):
        assert preview["rates"][name] == done.get(name)
    assert preview["cost"] == 10 * done["fn"] + done["fp"]


def test_periods_count_by_the_traffics_clock(api, tmp_path):
    run("extract", CAPTURE, "-o", tmp_path / "all.csv")
    total = len(list(csv.DictReader((tmp_path / "all.csv").open())))
    halves = ["2026-01-01 08:00..2026-01-01 09:10", "2026-01-01T10:10+01:00..2026-01-02"]
    counts = {
        period: api.get("/sensors/demo/preview", period=period)["current"]["connections"]
        for period in [*halves, "last hour", "5m", "weekend"]
    }
    assert counts[halves[0]] + counts[halves[1]] == counts["last hour"] == total
    assert 0 == counts["weekend"] < counts["5m"] < counts[halves[1]] < total


def test_the_last_weekend_is_a_whole_one():
    for day in (6, 10, 12):  # a Monday, a Friday and a Sunday
        span = parse_period("weekend", datetime(2026, 7, day, 12).timestamp())
        assert span == (datetime(2026, 7, 4).timestamp(), datetime(2026, 7, 6).timestamp())


@pytest.mark.parametrize("text", ["soon", "", "1/2/2026..3/4/2026", "..", "9" * 99])
def test_a_period_that_is_unclear_is_refused(text):
    with pytest.raises(InputError, match="write"):
        parse_period(text, 1e9)


def test_volume_is_previewed_without_labels(command):
    result = command("replay", CAPTURE)
    preview = command("threshold", "preview", 0.9)
    assert result["alerts"] == preview["current"]["alerts"] > preview["proposed"]["alerts"]
    assert preview["proposed"]["incidents_an_hour"] > 0
    assert (preview["proposed"]["rates"]["fp_rate"], preview["proposed"]["cost"]) == (None, None)


def test_a_change_applies_is_recorded_and_is_undone(api, command, sensor):
    command("threshold", "set", "90%", "--create", "--reason", "too noisy")
    command("replay", *DEMO)
    ours = [json.loads(line)["flowgauge"] for line in api.alerts() if sensor in line]
    assert min(line["probability"] for line in ours if line["kind"] != "finding") >= 0.9
    assert "finding" in {line["kind"] for line in ours if line["probability"] < 0.9}
    assert command("threshold", "undo")["threshold"] == 0.5
    history = command("threshold", "show")["history"]
    assert [(c["who"], c["before"], c["threshold"], c["reason"]) for c in history] == [
        ("local", 0.9, 0.5, ""),
        ("local", 0.5, 0.9, "too noisy"),
    ]


def test_a_change_expires_on_a_silent_sensor(command):
    assert command("threshold", "set", 0.8, "--create", "--for", "2s")["threshold"] == 0.8
    eventually(lambda: command("threshold", "show")["threshold"] == 0.5)


def test_a_policy_says_why_it_holds_still(api, sensor):
    words = ["--url", api.url, "--sensor", sensor]
    run("replay", CAPTURE, *words)
    said = run("threshold", "set", "--fp-rate", "0.5%", *words).output
    assert "needs 600 normal labels and has 0" in said


def test_a_removed_sensor_leaves_nothing_and_can_begin_again(api, command, sensor):
    command("replay", *DEMO)
    command("threshold", "set", 0.9)
    run("sensor", "remove", "--url", api.url, "--sensor", sensor, exit_code=1)  # unconfirmed
    assert sensor not in [s["sensor"] for s in command("sensor", "remove", "--yes")["items"]]
    assert (api.get("/incidents", sensor=sensor)["total"], api.metric("live", sensor)) == (0, None)
    assert command("replay", *DEMO)["alerts"] == api.result["alerts"]


def test_sensors_are_listed_when_the_choice_is_unclear(api, command):
    command("threshold", "set", 0.5, "--create")
    assert "demo" in run("threshold", "show", "--url", api.url, exit_code=2).output
    typo = run("threshold", "set", 0.1, "--url", api.url, "--sensor", "dmo", exit_code=1)
    assert "no sensor 'dmo'; there are demo" in typo.output


@pytest.mark.parametrize(
    "words",
    [
        "threshold show",
        "threshold preview .7",
        "sensor list",
        "model show",
        "model list",
        "review incidents",
    ],
)
def test_commands_speak_to_people_too(api, words):
    said = run(*words.split(), "--url", api.url, "--sensor", "demo").output
    assert said.strip()
    assert not set("{}") & set(said)
    assert "None" not in said


def test_the_findings_threshold_has_its_own_history(api, command, sensor):
    command("replay", CAPTURE)
    command("threshold", "set", 0.9)
    status = command("threshold", "set", 0.3, "--findings", "--reason", "hunting")
    assert (status["threshold"], status["findings"]["threshold"]) == (0.9, 0.3)
    assert command("threshold", "preview", "--findings")["current"]["threshold"] == 0.3
    assert [c["reason"] for c in command("threshold", "show", "--findings")["history"]] == [
        "hunting"
    ]
    status = command("threshold", "undo", "--findings")
    assert (status["threshold"], status["findings"]["threshold"]) == (0.9, 0.5)


def test_a_policy_explains_its_steps_keeps_peoples_changes_in_view_and_ends(api, command, sensor):
    command("threshold", "set", "--create", "--fp-rate", "0.2%", "--step", 0.01, "--reason", "mine")
    command("replay", *DEMO)
    changes = api.get(f"/sensors/{sensor}/threshold/changes", limit=2)["items"]
    assert [change["action"] for change in changes] == ["step", "step", "policy"]
    assert "and the goal is 0.20%" in changes[0]["reason"]
    status = command("threshold", "end-policy")
    assert (status["policy"], status["threshold"]) == (None, changes[0]["threshold"])


def test_a_clock_that_steps_back_counts_its_traffic_once(api, sensor):
    seconds = [*range(0, 3600, 2), *range(0, 1800, 2)]  # an hour, and half of it again
    records = connections(*[(1e9 + s, "10.0.0.1", "10.0.0.2", 80) for s in seconds])
    begin = Begin(sensor=sensor)
    run = {"sensor": sensor, "run": begin.id}
    for message in (begin, Batch(**run, sequence=0, records=records), End(**run, sequence=1)):
        api.service.feed(message)
    assert api.get(f"/sensors/{sensor}/preview")["current"]["hours"] == pytest.approx(1.5, abs=0.01)
    points = api.get(f"/sensors/{sensor}/timeline")["items"]
    assert len({point["start"] for point in points}) == len(points)
    assert sum(point["connections"] for point in points) == len(seconds)
