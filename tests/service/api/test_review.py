import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from flowgauge.cli.demo import CAPTURE
from tests.serving import DEMO, run, summary


def found(api, search):
    items = api.get("/incidents", sensor="demo", search=search)["items"]
    return sorted(incident["src"] for incident in items)


def test_incidents_are_found_by_address_network_port_and_activity(api):
    assert found(api, "203.0.113.5") == ["203.0.113.5"] * 2
    assert found(api, "guess") == ["203.0.113.7", "203.0.113.8"]
    assert found(api, "GUESS 22") == ["203.0.113.8"]
    assert found(api, "10.0.1.77 203.0.113.0/24") == ["203.0.113.6"]
    assert found(api, "'); DROP TABLE incidents; --") == found(api, "%") == []
    assert "period" in api("GET", "/incidents?since=2&until=1", 400)["detail"]


def test_an_incident_has_reasons_connections_and_a_filter(api):
    (listed,) = api.get("/incidents", sensor="demo", search="203.0.113.7")["items"]
    incident = api.get(f"/incidents/{listed['id']}")
    assert incident["filter"].startswith(
        "ip.addr == 203.0.113.7 && ip.addr == 10.0.0.12 && tcp.port == 21"
    )
    assert len(incident["reasons"]) == 3
    assert {c["features"]["service"] for c in incident["connections"]} == {"ftp"}
    misses = api.get("/sensors/demo/near-misses")["items"]
    assert misses
    assert all(0.25 <= miss["probability"] < 0.5 for miss in misses)


def test_an_incidents_verdict_counts_once_and_makes_no_error_rate(api, command, sensor):
    command("replay", CAPTURE)
    flood = command("review", "incidents", "neptune")["items"][0]
    for label in ("normal", "Neptune"):
        command("review", "verdict", flood["id"], label)
    assert [
        i["verdict"] for i in command("review", "incidents", "--status", "attack")["items"]
    ] == ["neptune"]
    assert api.get(f"/sensors/{sensor}/quality")["overall"]["rates"]["basis"] == "none"
    assert [v["label"] for v in api.get(f"/sensors/{sensor}/verdicts")["items"]] == ["neptune"]
    command("review", "withdraw", flood["id"])
    assert api.get(f"/incidents/{flood['id']}")["status"] == "open"


@pytest.mark.slow
def test_rates_from_the_queue_are_corrected_for_selection(api, command, sensor):
    truth = summary("score", *DEMO, "--label-budget", 0)
    command("replay", CAPTURE, "--label-budget", 0.1)
    command("model", "freeze")
    queue = api.get(f"/sensors/{sensor}/queue", limit=1000)["items"]
    assert api.get(f"/sensors/{sensor}/quality")["overall"]["rates"]["fp_rate"] is None
    is_attack = [question["src_ip"].startswith(("203.", "100.")) for question in queue]

    def answer(question, attack):
        api("PUT", f"/verdicts/{question['subject']}", label="attack" if attack else "normal")

    with ThreadPoolExecutor(16) as pool:  # so that they share commits
        list(pool.map(answer, queue, is_attack))
    rates = api.get(f"/sensors/{sensor}/quality")["overall"]["rates"]
    normal = [q["alert"] for q, attack in zip(queue, is_attack, strict=True) if not attack]
    low, high = rates["fp_interval"]
    assert rates["basis"] == "verdicts"
    assert low <= truth["fp_rate"] <= high
    assert abs(rates["fp_rate"] - truth["fp_rate"]) < abs(
        sum(normal) / len(normal) - truth["fp_rate"]
    )
    assert api.get(f"/sensors/{sensor}/queue")["items"] == []


def test_suppression_closes_stored_incidents_and_its_removal_reopens_them(command):
    command("replay", *DEMO)
    (rule,) = command("suppress", "add", "--network", "203.0.113.5", "--for", "1h")["suppressions"]
    assert command("review", "incidents", "--status", "suppressed")["total"] == 2
    silenced = command("replay", *DEMO)["suppressed"]
    assert command("suppress", "list")["suppressions"][0]["silenced"] >= silenced > 600
    command("suppress", "remove", rule["id"])
    assert command("review", "incidents", "--status", "suppressed")["total"] == 0


def test_a_rule_is_previewed_and_overlapping_rules_come_and_go_cleanly(api, command, sensor):
    command("replay", CAPTURE)
    preview = f"/sensors/{sensor}/suppressions/preview"
    wide = api.get(preview, network="203.0.113.0/24")
    assert {"203.0.113.7", "203.0.113.8"} <= {i["src"] for i in wide["covered"]}
    scan = api.get("/incidents", sensor=sensor, search="203.0.113.5")["items"][0]
    first_port = api.get(f"/incidents/{scan['id']}")["connections"][0]["dst_port"]
    one_port = api.get(preview, network="203.0.113.5", port=first_port)
    assert (one_port["covered_total"], bool(one_port["touched"])) == (0, True)

    def suppressed():
        return command("review", "incidents", "--status", "suppressed")["total"]

    command("suppress", "add", "--network", "203.0.113.7")
    assert len(api.get(preview, network="203.0.113.0/24")["overlaps"]) == 1
    narrow, broad = command("suppress", "add", "--network", "203.0.113.0/24")["suppressions"]
    command("suppress", "remove", narrow["id"])
    assert suppressed() == wide["covered_total"]
    command("suppress", "remove", broad["id"])
    assert suppressed() == 0


def test_shadow_promote_roll_back_and_export(command, tmp_path):
    frozen = command("replay", *DEMO, "--label-budget", 0)
    command("replay", *DEMO)
    command("model", "export", "-o", tmp_path / "learned.model")
    command("model", "shadow", tmp_path / "learned.model")
    assert command("replay", *DEMO, "--label-budget", 0)["fp"] == frozen["fp"]
    comparison = command("model", "show")["comparison"]
    current, candidate = comparison["current"], comparison["candidate"]
    assert current["rates"]["fp"] == frozen["fp"]
    assert 0.9 * current["alerts"] < candidate["alerts"] <= current["alerts"]
    before = time.time()
    assert command("model", "promote")["shadow"] is None
    exported = summary("score", *DEMO, "--label-budget", 0, "--model", tmp_path / "learned.model")
    assert command("replay", *DEMO, "--label-budget", 0)["fp"] == exported["fp"] != frozen["fp"]
    assert command("model", "rollback", before)["promoted"] == 1


def test_verdicts_on_incidents_become_a_label_file(api, command, sensor, write):
    command("replay", CAPTURE)
    scans = command("review", "incidents", "203.0.113.5")["items"]
    for incident in scans:
        command("review", "verdict", incident["id"], "attack:scan, slow")
    rules = run("review", "labels", "--url", api.url, "--sensor", sensor).stdout
    assert summary("score", CAPTURE, "--labels", write(rules))["attacks"] == sum(
        i["alerts"] for i in scans
    )


def test_a_frozen_model_learns_nothing(command):
    command("threshold", "set", 0.5, "--create")
    command("model", "freeze")
    assert command("replay", *DEMO)["labels_learned"] == 0
    command("model", "freeze", "--off")
    assert command("replay", *DEMO)["labels_learned"] > 0


def test_exported_verdicts_train_a_model_and_stay_text(command, tmp_path):
    command("replay", CAPTURE)
    for search, label in (("10.0.0.99", "normal"), ("203.0.113.7", "attack:=cmd()")):
        command(
            "review", "verdict", command("review", "incidents", search)["items"][0]["id"], label
        )
    command("model", "export", "--records", "-o", tmp_path / "verdicts.csv")
    assert (tmp_path / "verdicts.csv").read_text().count(",attack:=cmd()\n") == 8
    run("train", tmp_path / "verdicts.csv", "-o", tmp_path / "own.model")
