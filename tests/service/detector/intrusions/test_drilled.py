import random

from flowgauge.cli.demo import CAPTURE, INTRUSION
from flowgauge.eval.cases.running import default_run
from flowgauge.eval.drill.overlay import overlaid
from flowgauge.eval.drill.rendering import rendered
from flowgauge.eval.drill.script import TXT, Lookup, Script
from flowgauge.feature_extractor.reading import Reading
from tests.serving import summary

HOME, FILES, RESOLVER = "10.0.0.0/16", "10.0.0.12", "10.0.0.10"


def intrusion(seed, controller, domain):
    """A beacon, a tunnel through the office's resolver, and a service on its file server."""
    script = Script(None, random.Random(seed))
    for second in range(0, 900, 15):
        script.call(second, controller, 4444, sent=300, received=200, application="unrecognised")
    for second in range(400):
        name = f"{script.letters(50)}.{domain}"
        script.lookups.append(Lookup(second, RESOLVER, name, TXT, 0, None))
    call = script.call(300 + seed, FILES, 445, application="other")
    script.say(call, "rpc", 1, interface="svcctl", operation="CreateServiceW")
    return script


def test_two_intrusions_in_one_drill_stay_two_although_they_share_a_server_and_a_resolver(demo):
    planted = {
        "10.0.1.30": ("198.18.0.1", "kovatimu.net"),
        "10.0.1.31": ("198.18.0.2", "sulenabo.net"),
    }
    start, run = demo.keys["ts"].min() + 60, default_run([HOME])
    layers = [
        rendered(intrusion(seed, *peers), host, start)
        for seed, (host, peers) in enumerate(planted.items())
    ]
    for records in overlaid([demo], layers):
        run.take(records)
    run.finish()
    found = {one.hosts[0].address: one for one in run.result(Reading([CAPTURE])).intrusions}
    for host, peers in planted.items():
        states = [(victim.address, victim.state) for victim in found[host].hosts]
        assert states == [(host, "affected"), (FILES, "reached")]
        assert tuple(one.value for one in found[host].observables) == peers


def test_the_demos_intrusion_is_told_whole():
    (told,) = summary("score", CAPTURE, INTRUSION, "--home", HOME)["top_intrusions"]
    hosts = [(host["name"], host["users"][0]["value"]) for host in told["hosts"]]
    assert hosts == [("sales-desk", "jordan"), ("finance-desk", "casey")]
    assert {"T1105", "T1569.002", "T1048"} < {step["technique"] for step in told["steps"]}
    assert not told["left_out"]  # none of its ordinary calls is a step
    assert all(name in told["story"] for name in ("helper.exe", "ledgers.zip"))
