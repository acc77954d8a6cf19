from dataclasses import replace

import flowgauge
from flowgauge.file_run import FileRun
from flowgauge.service.detector.pipeline import Pipeline, Settings
from tests.alerting import finding
from tests.logs import conn, json_lines
from tests.sensing import connections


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


class EveryTenthSecond:
    def observe(self, records, sides):
        times = enumerate(records.keys["ts"].tolist())
        return [replace(finding(t, port=int(t)), row=row) for row, t in times if t % 10 == 0]

    def finish(self):
        return [finding(99, port=99, probability=0.1)]


def test_the_findings_of_a_further_source_meet_the_threshold_and_become_incidents(starter):
    run = FileRun(Pipeline(starter, Settings(threshold=1)), sources=[EveryTenthSecond()])
    step = run.take(connections(*((at, "10.0.0.5", "192.0.2.4", 80) for at in range(5, 25))))
    assert [one.finding.port for one in step.incidents.changed.values()] == [10, 20]
    last = run.finish()
    assert 99 in [found.port for found in last.findings]
    assert not [line for line in last.incidents.lines.findings if line.finding.port == 99]
