import re
import subprocess
from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families

from flowgauge.service.state.counts import Counts
from flowgauge.service.state.messages.traffic import Live
from tests.serving import DEMO


def test_promtool_accepts_them(api, program):
    text = api.http.get("/metrics").text
    checked = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (checked.returncode, checked.stderr) == (0, "")


@pytest.mark.parametrize("most", [0, 1])
def test_only_the_riskiest_hosts_are_named(api, monkeypatch, most):
    monkeypatch.setattr(api.service.config, "metric_hosts", most)
    lines = [line for line in api.http.get("/metrics").text.splitlines() if '"demo"' in line]
    named = re.findall(r"\d+\.\d+\.\d+\.\d+", "".join(lines))
    assert named == [host["address"] for host in api.get("/hosts", sensor="demo")["items"][:most]]


def test_a_feed_has_metrics_of_its_own(api, sensor):
    counts = Counts(rows=9, skipped_rows={"too long": 2}, lag_seconds=4, last_read_at=1000)
    api.service.apply(Live(sensor=sensor, run="a", sequence=0, counts=counts))
    names = ("rows_total", "lag_seconds", "last_read_timestamp_seconds")
    assert [api.metric(f"feed_{name}", sensor) for name in names] == [9, 4, 1000]
    assert api.metric("feed_rows_total", "demo") is None


def test_they_agree_with_the_result(api):
    names = {
        "packets": "packets_total",
        "connections": "connections_total",
        "alerts": "alerts_total",
    }
    for name in (
        "packets",
        "connections",
        "alerts",
        "tp_rate",
        "fp_rate",
        "lift",
        "auc",
        "threshold",
    ):
        assert api.metric(names.get(name, name), "demo") == pytest.approx(api.result[name])


def test_an_unknown_rate_has_no_sample(api, command, sensor):
    command("replay", DEMO[0])
    assert api.metric("alerts_total", sensor) > 0
    assert api.metric("fp_rate", sensor) is None


def test_labels_are_bounded_however_many_attacks_there_are(api, command, sensor, write):
    rules = "".join(f'{port},"attack:<b>a""{port}"\n' for port in range(1, 9000))
    command("replay", DEMO[0], "--labels", write(f"dst_port,label\n{rules}"), "--label-budget", 0)
    families = text_string_to_metric_families(api.http.get("/metrics").text)
    samples = [s for family in families for s in family.samples if s.labels.get("sensor") == sensor]
    series = Counter(sample.name for sample in samples if "attack" in sample.labels)
    assert {(name.split("_")[1], n) for name, n in series.items() if "tp_rate" in name} == {
        ("attack", 20),
        ("host", 40),
    }
    assert max(series.values()) == 40


def test_the_api_describes_itself(api):
    paths = api.http.get("/openapi.json").json()["paths"]
    assert "threshold" in str(paths["/api/v1/sensors/{sensor}/preview"]["get"]["parameters"])
