import flowgauge
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.detector import Detector
from flowgauge.service.detector.incidents.changes import Alerting
from flowgauge.service.detector.pipeline import Pipeline, Settings
from tests.alerting import finding
from tests.logs import conn, json_lines


def test_a_machine_with_two_leases_is_one_host(tmp_path):
    rows = [
        conn(
            86400 * day + 60 * call, src=address, dst="192.0.2.9", orig_l2_addr="02:00:00:00:00:07"
        )
        for day, address in enumerate(["10.0.0.7", "10.0.0.8"])
        for call in range(60)
    ]
    (log := tmp_path / "conn.log").write_text(json_lines(rows))
    summary = flowgauge.score(log).summary
    assert [host["address"] for host in summary["top_hosts"]] == ["10.0.0.8"]


def test_findings_that_no_batch_gave_meet_the_threshold_and_become_incidents(starter):
    detector = Detector(Pipeline(starter, Settings()), Behaviour(max_channels=100))
    findings = [finding(10, port=10), finding(99, port=99, probability=0.1)]
    step = detector.report(findings, Alerting(0.5, 0.5))
    assert step.findings == findings
    assert [one.finding.port for one in step.incidents.changed.values()] == [10]
    assert [line.finding.port for line in step.incidents.lines.findings] == [10]
