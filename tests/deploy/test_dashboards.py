"""The demo goes through Kafka, a real Prometheus scrapes the worker, and every panel is asked."""

import json
import re
import subprocess

import httpx
import pytest
import yaml

from tests.broker import DEPLOY
from tests.serving import DEMO, eventually, free_port, run, serving, summary

TOKEN = "a-token-for-prometheus"
VARIABLES = {
    "$finding_what_if": "0.7",
    "$sensor": "replay",
    "$what_if": "0.7",
    "$__rate_interval": "1m",
}


@pytest.fixture
def ask(topics, program, tmp_path):
    with serving(tmp_path / "state", kafka=topics.settings, token=TOKEN) as api:
        settings = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        settings["global"]["scrape_interval"] = "1s"
        settings["rule_files"] = [str(DEPLOY / "prometheus/rules.yml")]
        (job,) = settings["scrape_configs"]
        job["static_configs"][0]["targets"] = [api.url.removeprefix("http://")]
        job["authorization"] = {"credentials": TOKEN}
        job["scrape_timeout"] = "1s"
        (tmp_path / "prometheus.yml").write_text(yaml.dump(settings))
        address = f"127.0.0.1:{free_port()}"
        prometheus = subprocess.Popen(
            [
                program("prometheus"),
                f"--web.listen-address={address}",
                "--config.file=prometheus.yml",
                "--storage.tsdb.path=tsdb",
            ],
            cwd=tmp_path,
        )

        moment = {}  # once it is set, a later scrape that times out changes no answer

        def ask(query):
            for name, value in VARIABLES.items():
                query = query.replace(name, value)
            answer = httpx.get(f"http://{address}/api/v1/query", params={"query": query} | moment)
            return (
                []
                if answer.status_code == 503
                else [float(r["value"][1]) for r in answer.json()["data"]["result"]]
            )

        try:
            run("replay", *DEMO, "--kafka", topics.broker.address, **topics.environment)
            eventually(lambda: ask("flowgauge_run_finished") == [1])
            api.command("threshold", "set", 0.5, FLOWGAUGE_TOKEN=TOKEN)
            changes = "flowgauge_threshold_changes_total"
            (moment["time"],) = eventually(lambda: ask(f"timestamp({changes}) and {changes} == 1"))
            yield ask
        finally:
            prometheus.kill()
            prometheus.wait()


def test_every_panel_has_data_that_agrees_with_the_evaluator(ask, scored):
    shown = {}
    for file in (DEPLOY / "grafana/dashboards").iterdir():
        dashboard = json.loads(file.read_text())
        assert ask(dashboard["annotations"]["list"][0]["expr"])
        for panel in dashboard["panels"]:
            answers = [ask(target["expr"]) for target in panel.get("targets", [])]
            may_be_empty = panel.get("fieldConfig", {}).get("defaults", {}).get("noValue", "")
            assert all(answers) or may_be_empty.startswith("no"), panel["title"]
            shown.setdefault((panel["type"], panel["title"]), []).append(answers)
            if panel["type"] == "xychart":
                unlabelled = (
                    re.sub(r"curve_(tp|lift|attack)", "x", t["expr"]) for t in panel["targets"]
                )
                assert [ask(query) for query in unlabelled] == [[0], [0]]
    figures, other = scored.figures, summary("score", *DEMO, "--threshold", 0.7)
    assert shown["stat", "Host TP rate"] == [[[figures["by_host"]["tp_rate"]]]] * 2
    for title, name in {"TP rate": "tp_rate", "FP rate": "fp_rate", "Lift": "lift"}.items():
        assert [answer for ((answer,),) in shown["stat", title]] == pytest.approx(
            [figures[name], other[name]]
        )
        assert shown["timeseries", title][0][0] == pytest.approx([figures["window"][name]])
    counted = {
        "Attacks caught": "tp",
        "Attacks missed": "fn",
        "False alarms": "fp",
        "Normal, left alone": "tn",
    }
    for title, name in (
        counted | {"AUC": "auc", "Connections": "connections", "Alerts": "alerts"}
    ).items():
        assert shown["stat", title][0][0] == pytest.approx([figures[name]])
    fp_rates, tp_rates = shown["xychart", "ROC (one dot until there are labels)"][0]
    assert (other["fp_rate"] in fp_rates, other["tp_rate"] in tp_rates) == (True, True)
    assert sum(shown["table", "Each attack"][0][0]) == figures["attacks"]
