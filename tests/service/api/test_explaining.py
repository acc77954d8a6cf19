import pytest

from tests.logs import json_lines
from tests.offices import BAD, MONITOR, OTHER, UPDATES, office, refused
from tests.serving import eventually, run, serving


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    log, rules = office(folder := tmp_path_factory.mktemp("office"))
    with serving(folder / "state", detections=[rules]) as api:
        api.log = log
        yield api


@pytest.fixture
def incidents(api, sensor, command):
    command("replay", api.log)
    return lambda **query: api.get("/incidents", sensor=sensor, **query)["items"]


def judge(api, incident, *words):
    return run("review", "verdict", incident["id"], *words, "--url", api.url).stdout


def test_a_verdict_resolves_what_it_explains_until_it_is_withdrawn(api, command, incidents):
    command("replay", api.log)
    first, *others = incidents(search=MONITOR)
    assert f"It explains {len(others)} other incident" in judge(api, first, "normal")
    explained = {i["id"]: i["explained_by"] for i in incidents(status="explained")}
    assert explained == {other["id"]: first["id"] for other in others} != {}
    ranked = [host["address"] for host in command("hosts")["items"]]
    assert (MONITOR in ranked, OTHER in ranked) == (False, True)
    assert api.command("review", "withdraw", first["id"])["reopened"] == len(others)
    assert {incident["status"] for incident in incidents()} == {"open"}


def test_the_second_hosts_verdict_explains_the_rest_and_either_withdrawal_ends_that(api, incidents):
    first, second, *others = incidents(search=UPDATES)
    assert "this host only" in judge(api, first, "normal")
    assert f"every host that does this with {UPDATES}" in judge(api, second, "normal")
    assert incidents(status="explained") == incidents(search=UPDATES, status="explained")
    assert len(incidents(status="explained")) == len(others)
    api.command("review", "withdraw", first["id"])
    assert not incidents(status="explained")


def test_one_action_says_that_software_is_fine_on_every_host(api, command, incidents):
    said = judge(api, incidents(search=UPDATES)[0], "normal", "--everywhere", "--reason", "ours")
    assert "It explains 4 other incidents" in said
    assert [incident["status"] for incident in incidents(search=BAD)] == ["open"]
    again = command("replay", api.log)["run"]
    assert (len(incidents(run=again, search=UPDATES)), len(incidents(run=again, search=BAD))) == (
        0,
        1,
    )
    path = f"/verdicts/{incidents(search=BAD)[0]['id']}"
    assert "only a normal" in str(api("PUT", path, 422, label="attack", everywhere=True))


def test_a_verdict_given_while_frozen_explains_after_the_thaw(api, command, incidents):
    command("model", "freeze")
    judge(api, incidents(search=UPDATES)[0], "normal", "--everywhere")
    assert not incidents(status="explained")
    command("model", "freeze", "--off")
    eventually(lambda: len(incidents(status="explained")) == 4, 20)


def test_a_verdict_on_a_crowd_says_that_it_covers_any_source(api, command, sensor, write):
    rows = [refused(n / 50, f"10.0.3.{n % 200}", "10.0.2.9", 80) for n in range(600)]
    command("replay", write(json_lines(rows), "conn.log"))
    crowd = max(api.get("/incidents", sensor=sensor)["items"], key=lambda i: i["sources"])
    assert "traffic like it to 10.0.2.9, from any source" in judge(api, crowd, "normal")
