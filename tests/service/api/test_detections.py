import flowgauge
from tests.logs import conn, json_lines
from tests.rules import EXAMPLES, rule, write_rules
from tests.serving import as_score_gives_them, eventually, run, serving, summary

ROWS = [conn(0, src="10.0.9.7"), conn(1, src="10.0.9.8"), conn(2, port=23)]
ASSETS = "address,role\n10.0.9.0/24,till\n"


def test_rules_are_tried_on_a_file(write):
    log, assets = write(json_lines(ROWS), "conn.log"), write(ASSETS, "assets.csv")
    said = run("detections", "test", EXAMPLES, log, "--assets", assets).stdout
    assert "A till talks to the Internet (high): 2 matches" in said
    assert "no asset has the role" in said
    unusable = write_rules(log.with_name("r.yml"), rule({"Image": "a"}))
    assert "no field `Image`" in run("detections", "test", unusable, log, exit_code=1).output
    found = flowgauge.score(log, detections=EXAMPLES / "till.yml", assets=assets)
    assert found.incidents["priority"].to_pylist() == ["high", "high"]


def test_a_sensor_matches_as_score_does_measures_each_rule_and_reloads(tmp_path, write):
    log, assets = write(json_lines(ROWS), "conn.log"), write(ASSETS, "assets.csv")
    (rules := tmp_path / "rules").mkdir()
    (rules / "till.yml").write_bytes((EXAMPLES / "till.yml").read_bytes())
    alerts = tmp_path / "alerts.json"
    summary("score", log, "--detections", rules, "--assets", assets, "--alerts", alerts)
    with serving(tmp_path / "state", detections=[rules], assets=assets) as api:
        api.command("replay", log)
        assert as_score_gives_them(api.alerts()) == as_score_gives_them(alerts.open())
        for incident, label in zip(
            api.get("/incidents")["items"], ["attack", "normal"], strict=True
        ):
            api.command("review", "verdict", incident["id"], label)
        (till,) = api.command("detections", "list")["items"]
        assert (till["matches"], till["incidents"], till["precision"]) == (2, 2, 0.5)
        write_rules(rules / "b.yml", rule({"dst_port": 23}), rule({"a": 1}, title="Wrong"))
        eventually(lambda: len(api.command("detections", "list")["items"]) == 2)
        assert '"Wrong" is not used' in run("detections", "list", "--url", api.url).stdout
        api.command("suppress", "add", "--activity", "rule_till_to_internet", "--yes")
        raised = {one["activity"] for one in api.command("replay", log)["top_incidents"]}
        assert raised & {"rule_till_to_internet", "rule_test"} == {"rule_test"}
