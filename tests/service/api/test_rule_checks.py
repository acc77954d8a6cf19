"""Which suppression rules are refused, and which need confirming."""

import pytest

from flowgauge.service.detector.behaviour.catalogue import PATTERNS
from flowgauge.service.detector.incidents.alerts import PLAIN_ACTIVITIES
from tests.serving import DEMO, run

PREVIEW = "/sensors/demo/suppressions/preview"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--activity becon", "did you mean beacon?"),
        ("--activity guess_password", "did you mean guess_passwd?"),
        ("--activity normal", "can never match"),
        ("--activity rule_of_nobody", "can never match"),
        ("--domain com", "anyone can have a name under com"),
        ("--domain *.co.uk", "under co.uk"),
        ("--domain github.io", "under github.io"),
        ("--network 10.0.0.1 --peer 2001:db8::1", "IPv4 and the other IPv6"),
    ],
)
def test_a_rule_that_is_surely_a_mistake_is_refused(api, words, cause):
    where = ["--url", api.url, "--sensor", "demo"]
    assert cause in run("suppress", "add", *words.split(), *where, exit_code=1).output
    assert api.get("/sensors/demo")["suppressions"] == []


def test_whatever_the_detector_can_say_can_be_suppressed(api):
    for activity in (*PATTERNS, *PLAIN_ACTIVITIES, "outbreak", "neptune", "attack"):
        api.get(PREVIEW, activity=activity, port=1)
    for domain in ("example.co.uk", "me.github.io", "corp", "printer.lan"):
        api.get(PREVIEW, domain=domain)


def test_hiding_what_was_judged_an_attack_needs_confirming(api, command, sensor):
    command("replay", *DEMO)
    (incident,) = api.get("/incidents", sensor=sensor, search="203.0.113.8")["items"]
    api.command("review", "verdict", incident["id"], "attack:red_team")
    add = ["suppress", "add", "--network", "203.0.113.0/24"]
    refusal = run(*add, "--url", api.url, "--sensor", sensor, exit_code=1).output
    assert f"incident {incident['id']}, which was judged an attack" in refusal
    assert len(command("suppress", "add", "--network", "203.0.113.7")["suppressions"]) == 1
    assert len(command(*add, "--yes")["suppressions"]) == 2
    api.get(f"/sensors/{sensor}/suppressions/preview", activity="red_team")
