import json
import random

import numpy as np
import pytest

from flowgauge.eval.cases.running import default_run
from flowgauge.eval.drill.addresses import Addresses
from flowgauge.eval.drill.attacks import KINDS, synthetic_attacks
from flowgauge.eval.drill.overlay import overlaid
from flowgauge.eval.drill.running import Drill
from flowgauge.eval.drill.survey import Feed, Survey
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.behaviour.catalogue import PATTERNS
from flowgauge.service.detector.behaviour.context import Context
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.state.soundness import sound_records
from tests import logs
from tests.serving import eventually, run, serving, summary

HOME = "10.0.0.0/24"
HOSTS = [f"10.0.0.{number}" for number in range(10, 22)]
LISTS = Context(bad_networks={"100.65.0.1": "a list"}, bad_domains={"bad.example.net": "a list"})
FEW = ("--home", HOME, "--kind", "beacon", "--kind", "dns_tunnel", "--kind", "scan")


def office(folder, hosts=HOSTS, with_dns=True):
    """Each host browses for two hours, and the first only in the second of them."""
    chance, rows, lookups = random.Random(0), [], []
    for host in hosts:
        for _ in range(60):
            at, site = chance.uniform(3600 * (host == HOSTS[0]), 7200), chance.randrange(1, 200)
            rows.append(logs.conn(at + 1, src=host, dst=f"100.64.{site}.1"))
            rows.append(logs.conn(at, src=host, dst="10.0.0.1", port=53, proto="udp"))
            lookups.append(logs.dns(at, f"www.site{site}.example", [f"100.64.{site}.1"], host))
    folder.mkdir()
    (folder / "conn.log").write_text(logs.tsv(rows))
    if with_dns:
        (folder / "dns.log").write_text(logs.tsv(lookups, "dns"))
    return folder


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    return office(tmp_path_factory.mktemp("drill") / "day")


def test_loud_attacks_are_caught_on_real_hosts_while_they_are_active(day):
    result = summary("drill", day, *FEW)
    planted = [attack for attack in result["attacks"] if "host" in attack]
    assert all(attack["caught"] for attack in planted if attack["level"] == "loud")
    assert (
        result["planted"] == len(planted) == sum(k["planted"] for k in result["by_kind"].values())
    )
    assert len({attack["host"] for attack in planted} & set(HOSTS)) == len(planted)
    for attack in planted:
        begins = logs.conn(3600 * (attack["host"] == HOSTS[0]))["ts"]
        assert float(begins) <= attack["start"] <= float(logs.conn(7500)["ts"]) - attack["seconds"]
    too_long = [attack["obstacle"] for attack in result["attacks"] if "host" not in attack]
    assert len(too_long) == 3
    assert all("no host was active for" in obstacle for obstacle in too_long)
    assert result == summary("drill", day, *FEW) != summary("drill", day, *FEW, "--seed", 1)


def test_it_names_the_feed_that_is_lacking(tmp_path):
    bare = office(tmp_path / "bare", with_dns=False)
    result = summary("drill", bare, *FEW, "--report", tmp_path / "drill.html")
    assert (
        result["by_kind"]["dns_tunnel"]["caught"],
        result["by_kind"]["dns_tunnel"]["fades_at"],
    ) == (0, "loud")
    assert [lack["kinds"] for lack in result["lacking"]] == [["dns_tunnel"]]
    assert "dns.log" in (tmp_path / "drill.html").read_text()


def test_logs_do_not_show_what_only_payload_tells(day):
    result = summary("drill", day, "--home", HOME, "--kind", "mining", "--kind", "reverse_shell")
    assert result["planted"] == 5
    assert not {"mining", "reverse_shell"} & {a.get("activity") for a in result["attacks"]}


def test_stand_ins_for_a_lone_host_give_what_a_round_for_each_attack_does(tmp_path):
    lone = office(tmp_path / "lone", HOSTS[1:2])
    exact, quick = summary("drill", lone, *FEW, "--rounds", 99), summary("drill", lone, *FEW)
    assert (exact["rounds"], exact["on_stand_ins"]) == (exact["planted"], 0)
    assert (quick["rounds"], quick["on_stand_ins"]) == (1, exact["planted"] - 1)
    assert quick["by_kind"] == exact["by_kind"]


def test_the_sites_own_incident_is_no_catch(tmp_path):
    folder = office(tmp_path / "scanning", HOSTS[1:2])
    probes = [
        logs.conn(
            n,
            src=HOSTS[1],
            dst=f"10.0.0.{n}",
            port=445,
            conn_state="S0",
            history="S",
            resp_pkts=0,
            resp_bytes=0,
            orig_bytes=0,
        )
        for n in range(100, 160)
    ]
    (folder / "conn.2.log").write_text(logs.tsv(probes))
    result = summary("drill", folder, "--home", HOME, "--kind", "first_call", "--kind", "signature")
    assert result["untouched"]["top_incidents"]
    assert not any(attack.get("activity") == "scan" for attack in result["attacks"])


def test_a_recorded_intrusion_is_moved_onto_the_site(day, write):
    calls = [
        logs.conn(9e5 + 20 * n, src="172.16.0.5", dst="10.0.0.11", port=4444) for n in range(60)
    ]
    write(logs.tsv(calls), "lab.log")
    rows = "lab.log\t172.16.0.0/24\t172.16.0.5\t10.0.0.11\ngone.log\t\t172.16.0.5\t\nday\t\t\t\n"
    result = summary(
        "drill", day, "--home", HOME, "--cases", write(f"input\thome\thost\tpeers\n{rows}")
    )
    gone, moved = result["attacks"]
    assert (result["planted"], result["caught"], result["synthetic"]) == (1, 1, False)
    assert moved["summary"].startswith(moved["host"])
    assert "10.0.0.11:" not in moved["summary"]  # the attacker stays outside
    assert "gone.log" in gone["obstacle"]


def every_attack():
    addresses = Addresses(Survey(activity={HOSTS[0]: {}}), [HOME], LISTS, random.Random(0))
    return [
        a for k in KINDS.values() for a in synthetic_attacks(k, addresses, Feed.of_packets(), 0)
    ]


def test_every_pattern_has_an_attack():
    layers = [a.lay(f"10.0.0.{100 + n}", 1e9)[0] for n, a in enumerate(every_attack())]
    behaviour, learner, judged = Behaviour([HOME], 10_000), FindingLearner(), set()
    behaviour.set_context(LISTS)
    behaviour.on_candidate = lambda candidate: judged.add(candidate.activity)
    for records in overlaid([], layers):
        behaviour.observe(records, learner)
    assert judged == PATTERNS.keys()


def test_a_peer_on_the_users_own_lists_is_planted(day, write):
    arguments = (day, "--home", HOME, "--kind", "listed_peer")
    listed = write("10.0.0.99\n100.65.0.0/24\nbad.example.net\n", "bad.txt")
    result = summary("drill", *arguments, "--indicators", listed)
    assert [(a["caught"], a["activity"]) for a in result["attacks"]] == [(True, "indicator")] * 2
    assert summary("drill", *arguments)["planted"] == 0


def test_every_attack_merges_soundly_however_the_input_is_cut(day):
    real = Records.concat(list(Reading([day])))
    layers = [attack.lay(HOSTS[0], real.keys["ts"][100])[0] for attack in every_attack()]
    whole, cut = (
        sound_records(Records.concat(list(overlaid(batches, layers))))
        for batches in ([real], [real[at : at + 500] for at in range(0, len(real), 500)])
    )
    assert (whole.keys.tobytes(), whole.events) == (cut.keys.tobytes(), cut.events)
    assert whole.dns == cut.dns
    untouched = whole[whole.keys["id"] < len(real)]
    assert np.array_equal(untouched.features, real.features, equal_nan=True)


def test_a_large_input_is_read_again_with_the_same_result(day, monkeypatch):
    def outcome():
        drill = Drill(lambda: Reading([day]), default_run, [HOME])
        drill.plan(kinds=["beacon"])
        return [trial.incidents for trial in drill.run(0)]

    held = outcome()
    monkeypatch.setattr("flowgauge.eval.drill.running._MOST_HELD", -1)
    assert all(held)
    assert outcome() == held


def test_on_a_service_it_keeps_to_a_sensor_of_its_own(day, tmp_path):
    with serving(tmp_path / "state") as api:
        api.command("replay", day, "--home", HOME)
        result = api.command("drill", day, *FEW)
        assert api.get("/hosts", sensor="drill")["items"]
        assert not api.get("/hosts")["items"]
        assert not api.get("/incidents")["items"]
        assert not api.get("/intrusions")["items"]
        assert not api.command("search", HOSTS[1], "--sensor", "drill")["items"]
        assert api.command("threshold", "show")["sensor"] == "replay"
        metrics = api.http.get("/metrics").text
        assert 'open_incidents{priority="high",sensor="drill"}' not in metrics
        assert "flowgauge_host_risk{" not in metrics
        assert api.metric("host_tp_rate", "drill") == result["tp_rate"]
        assert api.metric("host_fp_rate", "drill") == 0
        (sent,) = api.get("/sensors/drill/runs")["items"]
        assert (sent["run"]["id"], sent["run"]["labels_learned"]) == (result["run"], 0)
        lines = [json.loads(line) for line in api.alerts()]
        assert {line["flowgauge"]["kind"] for line in lines} == {"connection", "finding"}
        assert all(line["flowgauge"]["drill"] for line in lines)
        assert all(line["alert"]["signature"].startswith("DRILL") for line in lines)
        for command, sensor in (("drill", "replay"), ("replay", "drill")):
            refused = run(
                command, day, "--url", api.url, "--sensor", sensor, "--home", HOME, exit_code=1
            )
            assert "drills" in refused.output


def test_through_kafka_it_reaches_the_same_rates(day, topics, tmp_path):
    with serving(tmp_path / "state", kafka=topics.settings) as api:
        arguments = (day, *FEW, "--kafka", topics.broker.address)
        result = summary("drill", *arguments, **topics.environment)
        eventually(lambda: api.metric("host_tp_rate", "drill") == result["tp_rate"] > 0)
