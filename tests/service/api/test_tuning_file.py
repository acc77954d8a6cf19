import json
from types import SimpleNamespace

import pytest

import flowgauge
from flowgauge.cli import losses
from flowgauge.cli.demo import CAPTURE
from tests.offices import BAD, MONITOR, OTHER, UPDATES, office
from tests.serving import as_score_gives_them, run, serving, summary

BY_HAND = """version = 1
[[verdict]]
id = "ours"
label = "normal"
finding.host = "{}"
finding.peer = "{}"
finding.pattern = "{}"
"""


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    log, rules = office(folder := tmp_path_factory.mktemp("office"))
    with serving(folder / "state", detections=[rules]) as api:
        api.log, api.rules = log, rules
        yield api


def found(api, sensor, search="", **query):
    return api.get("/incidents", sensor=sensor, search=search, **query)["items"]


def export(api, sensor):
    return run("tuning", "export", "--url", api.url, "--sensor", sensor).stdout


def tuning(api, *words, **expected):
    return run("tuning", *words, "--url", api.url, **expected).output


@pytest.fixture
def file(api, sensor, command, tmp_path):
    """Of a sensor with one of everything."""
    command("replay", api.log)
    for search, *words in [
        (MONITOR, "normal", "--reason", 'it is our "monitor"\n'),
        (UPDATES, "normal", "--everywhere"),
        (BAD, "attack:implant"),
    ]:
        api.command("review", "verdict", found(api, sensor, search)[0]["id"], *words)
    command("suppress", "add", "--port", 9999, "--reason", "lab", "--for", "9d")
    command("threshold", "set", 0.6, "--reason", "too loud")
    command("tuning", "export", "-o", path := tmp_path / "tuning.toml")
    return path


def test_an_export_is_stable_says_why_and_changes_nothing_when_applied(api, sensor, file):
    text = file.read_text()
    assert export(api, sensor) == text
    for part in (
        'why = "too loud"',
        'why = "lab"',
        f"from {MONITOR} to 10.0.2.1",
        "everywhere = true",
    ):
        assert part in text
    assert "no difference" in tuning(api, "apply", file)
    assert not api.get(f"/sensors/{sensor}/tuning/changes")["items"]


def test_score_gives_what_the_sensor_would(api, sensor, command, file, tmp_path):
    command("replay", CAPTURE)
    for incident in found(api, sensor, order="largest")[:2]:
        api.command("review", "verdict", incident["id"], "normal")
    command("suppress", "add", "--activity", "beacon")
    command("tuning", "export", "-o", file)
    ours, earlier = ["--tuning", file, "--detections", api.rules], len(api.alerts())
    fresh = api.command("replay", CAPTURE, "--sensor", sensor)
    scored = summary("score", CAPTURE, *ours, "--alerts", alerts := tmp_path / "eve.json")
    assert as_score_gives_them(api.alerts()[earlier:]) == as_score_gives_them(alerts.open())
    assert scored["alerts"] == fresh["alerts"] < summary("score", CAPTURE)["alerts"]
    assert (scored["threshold"], scored["suppressed_findings"] > 0) == (0.6, True)
    in_python = flowgauge.score(api.log, tuning=file, detections=api.rules, threshold=0.4)
    assert set(in_python.incidents["src"].to_pylist()) == {OTHER, "10.0.1.1"}
    assert in_python.summary["threshold"] == 0.4


def test_another_site_gets_all_but_what_is_about_a_private_address(api, sensor, file):
    branch = sensor[-40:].strip("-_") + ".2"
    api.command("replay", api.log, "--sensor", branch)
    api.command("review", "verdict", found(api, branch, OTHER)[0]["id"], "normal")
    own = export(api, branch)
    assert "Applied" in tuning(api, "apply", file, "--sensor", branch)
    assert "no difference" in tuning(api, "apply", file, "--sensor", branch)
    assert {i["status"] for i in found(api, branch, UPDATES)} == {"explained"}
    again = api.command("replay", api.log, "--sensor", branch)
    assert {i["src"] for i in found(api, branch, run=again["run"])} == {MONITOR, "10.0.1.1"}
    assert export(api, sensor) == file.read_text()
    tuning(api, "undo", "--sensor", branch)
    assert export(api, branch) == own
    assert {i["status"] for i in found(api, branch, UPDATES)} == {"open"}


def test_an_edit_applies_as_one_change_and_is_undone_whole(api, sensor, command, file):
    text = file.read_text()
    head, _, *rest = text.replace("value = 0.6", "value = 0.7").split("[[verdict]]")
    file.write_text("[[verdict]]".join([f'{head}[[suppress]]\nnetwork = "{OTHER}"\n', *rest]))
    said = tuning(api, "apply", file, "--reason", "review 12")
    assert all(part in said for part in ("~ threshold", "0.6 -> 0.7", "+ suppress", "- verdict"))
    statuses = [found(api, sensor, host)[0]["status"] for host in (MONITOR, OTHER)]
    assert statuses == ["open", "suppressed"]
    assert "no difference" in tuning(api, "apply", file)
    (change,) = command("tuning", "history")["items"]
    assert (change["reason"], len(change["differences"])) == ("review 12", 3)
    command("tuning", "undo")
    assert export(api, sensor) == text
    assert [found(api, sensor, host)[0]["status"] for host in (MONITOR, OTHER)] == [
        "normal",
        "open",
    ]
    assert "no applied tuning" in tuning(api, "undo", "--sensor", sensor, exit_code=1)


def test_a_check_fails_if_a_confirmed_attack_is_lost(api, sensor, file):
    text, attack = file.read_text(), found(api, sensor, BAD)[0]["id"]
    file.write_text(f'{text}[[suppress]]\nnetwork = "{OTHER}"\n')
    passed = api.command("tuning", "check", file, "--no-drill")
    assert (passed["attacks"], passed["lost"], passed["others"]["go"]) == (1, [], 1)
    file.write_text(f"{text}[[suppress]]\nport = 8443\n")
    said = tuning(api, "check", file, "--no-drill", exit_code=1)
    assert f"lost: {attack}" in said
    assert export(api, sensor) == text
    route = f"/sensors/{sensor}/tuning/losses"
    for proposal in ({"rule": {"network": BAD}}, {"scope": "findings", "threshold": 1}):
        assert [one["id"] for one in api("POST", route, **proposal)["lost"]] == [attack]
    assert not api("POST", route, normal=found(api, sensor, OTHER)[0]["id"])["lost"]


def test_commands_warn_of_a_lost_attack_and_ask_on_a_terminal(api, sensor, file, monkeypatch):
    attack, where = found(api, sensor, BAD)[0]["id"], ("--url", api.url, "--sensor", sensor)
    raising = "threshold", "set", 1, "--findings", *where
    with monkeypatch.context() as patch:
        patch.setattr(losses, "sys", SimpleNamespace(stdin=SimpleNamespace(isatty=lambda: True)))
        assert "Go ahead?" in run(*raising, exit_code=1).stderr
        assert api.get(f"/sensors/{sensor}")["findings"]["threshold"] == 0.5
        assert f"lost: {attack}" in run(*raising, "--yes").stderr
    run("threshold", "undo", "--findings", *where)
    api.command("replay", api.log, "--sensor", sensor)
    again = found(api, sensor, BAD, status="open")[0]["id"]
    excused = run("review", "verdict", again, "benign", "--url", api.url)
    assert (f"lost: {attack}" in excused.stderr, "is normal" in excused.stdout) == (True, True)


@pytest.mark.parametrize("rule", ['activity = "becon"', 'domain = "com"'])
def test_a_rule_that_suppress_would_refuse_is_refused_from_a_file(api, sensor, file, rule):
    text = file.read_text()
    file.write_text(f"{text}[[suppress]]\n{rule}\n")
    assert rule.split('"')[1] in tuning(api, "apply", file, exit_code=1)
    assert export(api, sensor) == text


def test_a_check_says_how_the_drill_moves(api, sensor, file):
    file.write_text('version = 1\n[[suppress]]\nnetwork = "0.0.0.0/0"\n')
    where = ["--url", api.url, "--sensor", sensor]
    result = run("tuning", "check", file, *where, "--json", exit_code=1)
    drill = json.loads(result.stdout)["drill"]
    assert drill["after"]["caught"] < drill["before"]["caught"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("version = 1\n\n[[suppress]]\nport = 1\n[[suppress]]\n\nport = 70000\n", "line 7"),
        (
            'version = 1\n[threshold.findings]\nwhy = """a\nb"""\nvalu = 1\n',
            "line 5: `threshold.findings.valu`",
        ),
        ("version = 1\n[threshold.finding]\nvalue = 1\n", "line 2"),
        ("version = 1\n[[suppress]]\nwhy = 'a'\n", "line 2"),
        ("version = 1\n[[suppress]]\nport = 1\n[[suppress]]\nport = 1\n", "line 4"),
        (
            "version = 1\n[[verdict]]\nid = 'a'\nlabel = 'normal'\n[connections]\na = 'AAAA'",
            "line 6",
        ),
        (BY_HAND.format("desk-1", "a.com", "beacon"), "line 5: `verdict.finding.host`"),
        (BY_HAND.format("10.0.0.1", "Get.A.com", "beacon"), "domain; write a.com"),
        (BY_HAND.format("10.0.0.1", "a.com", "becon"), "line 7"),
        ("version = 1\nsensor = \n", "line 2"),
        ("version = 1\nsensor = 'a", "line 2"),
        ("# new\nversion = 2\n", "line 2: it is of version 2"),
    ],
)
def test_a_fault_names_its_line(api, write, text, words):
    assert words in tuning(api, "apply", write(text), exit_code=1)
