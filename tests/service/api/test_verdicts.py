import time

import pytest

from flowgauge.cli.demo import CAPTURE
from flowgauge.service.files.models import STARTER
from tests.serving import run


@pytest.fixture
def monitoring(command):
    """The demo's false alarms, and the incident that holds most of them."""
    alerts = command("replay", CAPTURE)["alerts"]
    return alerts, command("review", "incidents", "10.0.0.99", "--order", "largest")["items"][0]


def test_a_verdict_says_what_it_changed_and_is_undone_after_a_promotion(
    api, command, sensor, monitoring
):
    alerts, incident = monitoring
    began = time.time()
    said = run("review", "verdict", incident["id"], "normal", "--url", api.url).stdout
    (listed,) = command("review", "verdicts")["items"]
    effect = listed["effect"]
    assert effect["text"] in said
    assert [host["address"] for host in effect["hosts"]] == ["10.0.0.99"]
    assert effect["removed"] > 0.9 * incident["alerts"]
    command("model", "promote")
    assert command("replay", CAPTURE)["alerts"] == alerts - effect["removed"]
    (withdrawn,) = command("review", "withdraw", "--since", began)["items"]
    assert withdrawn["effect"]["added"] == pytest.approx(effect["removed"], rel=0.1)
    assert command("replay", CAPTURE)["alerts"] == alerts
    assert api.get(f"/sensors/{sensor}/usual")["features"]["flag"]["commonest"] == "SF"


def test_two_people_do_not_overwrite_each_other(api, monitoring):
    path = f"/verdicts/{monitoring[1]['id']}"
    api("PUT", path, label="attack", expected="")
    assert "marked this as attack" in str(api("PUT", path, 409, label="normal", expected=""))
    assert "marked this as attack" in str(api("DELETE", f"{path}?expected=normal", 409))
    assert "attack:nromal" in str(api("PUT", path, 422, label="nromal"))
    assert api("PUT", path, label="normal", expected="attack")["label"] == "normal"


def test_each_rollback_goes_further_back(command):
    command("threshold", "set", 0.5, "--create")
    for _ in range(3):
        command("model", "promote", STARTER)
    assert [command("model", "rollback")["promoted"] for _ in range(2)] == [3, 2]
    command("model", "promote", 4)
    assert [command("model", "rollback")["promoted"] for _ in range(2)] == [2, 1]


def test_an_attack_with_any_name_can_be_withdrawn(api, monitoring):
    path = f"/verdicts/{monitoring[1]['id']}"
    for name in ("unknown", "benign"):
        assert api("PUT", path, label=f"attack:{name}", expected="")["label"] == name
        assert api.get(f"/incidents/{monitoring[1]['id']}")["status"] == "attack"
        assert api("DELETE", f"{path}?expected={name}")["label"] == ""
