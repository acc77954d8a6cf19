import json

import pytest

import flowgauge
from tests import logs
from tests.serving import run, serving, summary

BOT, UPDATER, SERVER = "10.0.0.5", "10.0.0.6", "203.0.113.9"
HOME = ("--home", "10.0.0.0/24")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A bot, a harmless host that calls likewise, and eight quiet ones."""
    folder = tmp_path_factory.mktemp("labelled")
    rows = [logs.conn(60 * n, src=BOT, dst=SERVER, port=4444) for n in range(120)]
    rows += [logs.conn(60 * n + 9, src=UPDATER, dst="198.51.100.1", port=4445) for n in range(40)]
    rows += [logs.conn(700 * n, src=f"10.0.0.{20 + n}", dst=f"192.0.2.{n + 1}") for n in range(8)]
    (folder / "conn.log").write_text(logs.tsv(rows))
    (folder / "labels.csv").write_text(f"src_ip,label\n{BOT},beacon\n,normal\n")
    return folder / "conn.log", "--labels", folder / "labels.csv", "--label-budget", 0


@pytest.fixture
def api(tmp_path):
    with serving(tmp_path) as api:
        yield api


def test_a_labelled_replay_is_measured_by_host_everywhere(api, files):
    scored = summary("score", *files, *HOME)["by_host"]
    assert (scored["tp_rate"], scored["fp_rate"], scored["lift"]) == (1, 1 / 9, 5)
    assert api.command("replay", *files, *HOME)["by_host"] == scored
    assert (api.metric("host_tp_rate", "replay"), api.metric("host_fp_rate", "replay")) == (
        1,
        1 / 9,
    )
    metrics = api.http.get("/metrics").text
    assert 'flowgauge_host_curve_tp_rate{sensor="replay",threshold="0.5"} 1.0' in metrics
    preview = api.command("threshold", "preview", 1, "--findings")
    assert [preview["hosts"][side]["caught"] for side in ("current", "proposed")] == [1, 0]
    assert (preview["current"]["rates"]["tp"], preview["current"]["rates"]["fp"]) == (1, 1)
    assert "1 of 9" in run("threshold", "preview", 1, "--findings", "--url", api.url).output


def test_findings_under_the_threshold_are_on_the_curve(files):
    usual, strict = (
        summary("score", *files, *HOME, "--finding-threshold", t)["by_host"] for t in (0.5, 1)
    )
    assert (strict["caught"], strict["curve"]) == (0, usual["curve"])


def test_verdicts_measure_a_run_without_labels_until_they_are_withdrawn(api, files):
    api.command("replay", files[0], *HOME)
    assert api.metric("host_tp_rate", "replay") is None
    ids = {one["src"]: one["id"] for one in api.get("/incidents")["items"]}
    api("PUT", f"/verdicts/{ids[UPDATER]}", label="normal")
    assert (api.metric("host_tp_rate", "replay"), api.metric("host_fp_rate", "replay")) == (
        None,
        0.1,
    )
    api("PUT", f"/verdicts/{ids[BOT]}", label="attack")
    hosts = api.get("/sensors/replay/quality")["run"]["by_host"]
    assert (hosts["basis"], hosts["tp_rate"], hosts["precision"]) == ("verdicts", 1, 0.5)
    assert hosts["false_incidents_a_day"] == pytest.approx(12, rel=0.02)
    for incident in ids.values():
        api("DELETE", f"/verdicts/{incident}")
    assert api.metric("host_fp_rate", "replay") is None


def test_a_policy_rises_against_false_incidents(api, files):
    goal = ("threshold", "set", "--false-incidents-a-day", 1, "--create")
    assert "findings" in run(*goal, "--url", api.url, exit_code=1).output
    api.command(*goal, "--findings")
    api.command("replay", files[0], *HOME)
    held = api.get("/sensors/replay")["findings"]
    assert (held["threshold"], "10 verdicts" in held["policy_holds"]) == (0.5, True)
    api.command("replay", *files, *HOME)
    moved = api.get("/sensors/replay")["findings"]
    assert moved["threshold"] > 0.5
    assert "false incidents a day" in moved["policy_note"]


def test_scored_records_join_their_incidents(tmp_path):
    found = flowgauge.score(flowgauge.DEMO_CAPTURE, home="10.0.0.0/16", scores=tmp_path / "s.jsonl")
    incidents = {one["id"]: one for one in found.incidents.to_pylist()}
    records = found.records.select(["src_ip", "alert", "incident"]).to_pylist()
    assert all(record["incident"] in incidents for record in records if record["alert"])
    beacon = next(one for one in incidents.values() if one["activity"] == "beacon")
    assert {r["src_ip"] for r in records if r["incident"] == beacon["id"]} == {beacon["src"]}
    written = map(json.loads, (tmp_path / "s.jsonl").read_text().splitlines())
    assert [row["incident"] for row in written] == [record["incident"] for record in records]
