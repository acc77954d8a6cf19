import json
import re
import subprocess
import sys

import kubernetes_validate
import yaml

from flowgauge.service.api.metric_names import METRICS, WORKER_METRICS
from flowgauge.service.config import Config
from scripts.build_interfaces import generated
from tests.broker import DEPLOY


def test_generated_files_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text() != text]
    assert not stale, "run `make generated`"


def test_alert_rules_pass_their_tests_and_each_has_one(program):
    folder = DEPLOY / "prometheus"
    subprocess.run([program("promtool"), "test", "rules", folder / "rules-test.yml"], check=True)
    (group,) = yaml.safe_load((folder / "rules.yml").read_text())["groups"]
    tests = yaml.safe_load((folder / "rules-test.yml").read_text())["tests"]
    assert [r["alert"] for r in group["rules"]] == [
        t["alert_rule_test"][0]["alertname"] for t in tests
    ]


def test_compose_is_valid_on_loopback_and_without_a_password(program):
    command = [
        program("docker-compose"),
        "--file",
        DEPLOY / "compose.yaml",
        "config",
        "--format",
        "json",
    ]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    services = json.loads(text)["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    assert "password" not in text.lower()
    for mount in (mount for service in services for mount in service.get("volumes", [])):
        assert mount["type"] == "volume" or (DEPLOY / mount["source"]).exists()


def test_the_stacks_secrets_are_made_once_and_are_valid_settings(tmp_path):
    (scraping := tmp_path / "scraping").mkdir()
    tokens = []
    for _ in range(2):
        subprocess.run(["sh", DEPLOY / "make-secrets", tmp_path, scraping], check=True)
        tokens.append(Config.load(tmp_path / "flowgauge.toml", listen="0.0.0.0:8470").all_tokens)
    assert tokens[0] == tokens[1]
    assert [len(token.rights) for token in tokens[0]] == [3, 1]


def test_kubernetes_manifests_follow_the_schemas():
    manifests = list(yaml.safe_load_all((DEPLOY / "kubernetes/workers.yaml").read_text()))
    for manifest in manifests:
        kubernetes_validate.validate(manifest, kubernetes_validate.latest_version(), strict=True)
    assert manifests[0]["spec"]["template"]["spec"]["securityContext"]["runAsNonRoot"]


def test_the_plain_prometheus_configuration_scrapes_a_plain_service(program):
    file = DEPLOY / "prometheus/prometheus.yml"
    subprocess.run([program("promtool"), "check", "config", file], check=True)
    (job,) = yaml.safe_load(file.read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [Config.checked().listen]}]


def test_the_systemd_unit_is_valid_and_confined(program, tmp_path):
    text = (DEPLOY / "systemd/flowgauge.service").read_text()
    unit, analyze = tmp_path / "flowgauge.service", program("systemd-analyze")
    unit.write_text(text.replace("/opt/flowgauge/bin/flowgauge", sys.executable))
    (drop_ins := tmp_path / "flowgauge.service.d").mkdir()
    (drop_ins / "capture.conf").write_text((DEPLOY / "systemd/capture.conf").read_text())
    verified = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, "flowgauge" in verified.stderr) == (0, False), verified.stderr
    subprocess.run([analyze, "security", "--offline=true", "--threshold=25", unit], check=True)


def test_rules_and_dashboards_ask_only_for_metrics_that_exist():
    files = [DEPLOY / "prometheus/rules.yml", *DEPLOY.glob("grafana/dashboards/*")]
    asked = {name for file in files for name in re.findall(r"flowgauge_(\w+)", file.read_text())}
    assert {name[:8] for name in asked - {*METRICS, *WORKER_METRICS}} == {"process_"}
