import pytest

from flowgauge.eval.metrics.sweep import Prices
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.state.documents.incidents import ALERT, Incident
from flowgauge.service.state.messages.base import Wake
from flowgauge.service.state.messages.traffic import Batch, Begin, Live
from flowgauge.service.state.messages.tuning import SetThreshold, Suppress
from flowgauge.service.state.suppression import Suppression
from tests.sensing import connections
from tests.serving import alerts_in


def incidents_of(bench, *rows):
    bench.apply(SetThreshold, threshold=0)
    bench.replay(connections(*sorted(rows)))
    return [(i.src, i.dst, i.port, i.alerts) for i in bench.all("incident")]


def scan(start=0):
    return [(start + port / 100, "10.0.0.1", "10.0.0.9", port) for port in range(1, 101)]


def flood(port=lambda n: 80):
    return [(n / 50, f"100.64.0.{n}", "10.0.0.9", port(n)) for n in range(200)]


def test_a_sweep_is_one_incident(bench):
    sweep = [(n, "2001:db8::1", f"2001:db8:1::{n:x}", 22) for n in range(256)]
    assert incidents_of(bench, *sweep) == [("2001:db8::1", "2001:db8:1::/120", 22, 256)]


def test_a_flood_that_sprays_ports_is_one_incident(bench):
    assert incidents_of(bench, *flood(lambda n: n)) == [("100.64.0.0/24", "10.0.0.9", None, 200)]


def test_a_scan_of_a_flooded_host_stays_apart(bench):
    assert incidents_of(bench, *flood(), *scan(1.001)) == [
        ("100.64.0.0/24", "10.0.0.9", 80, 200),
        ("10.0.0.1", "10.0.0.9", None, 100),
    ]


def test_false_alarms_on_its_service_do_not_swallow_an_attacker(bench):
    guesses = [(10 + n, "203.0.113.7", "10.0.0.9", 22) for n in range(100)]
    others = [(time, f"10.0.1.{time}", "10.0.0.9", 22) for time in (1, 50, 70)]
    assert ("203.0.113.7", "10.0.0.9", 22, 100) in incidents_of(bench, *guesses, *others)


@pytest.mark.parametrize("head_start", [0, 5])
def test_a_botnet_is_a_few_rows(bench, head_start):
    bots = [
        (bot * head_start + n + bot / 99, f"10.1.0.{bot}", "10.0.0.9", 80)
        for bot in range(50)
        for n in range(300)
    ]
    assert len(incidents_of(bench, *bots)) <= (6 if head_start else 1)


def test_a_long_silence_ends_an_incident(bench):
    assert len(incidents_of(bench, *scan(), *scan(200), *scan(900))) == 2


def test_the_spoofed_flood_is_one_row_and_keeps_few_connections(bench, data):
    capture = data / "captures/labelled/stopddos/pkt.TCP.synflood.spoofed.pcap"
    records = Records.concat(list(Reading([capture])))
    bench.replay(records, 15_000)
    (incident,) = bench.all("incident")
    assert incident.sources == pytest.approx(len(set(records.keys["src_low"])), rel=0.05)
    assert incident.alerts == sum(line["flowgauge"]["count"] for line in bench.alerts) > 37_000
    assert len(bench.alerts) < 100
    assert sum(len(c.records) for c in bench.all("connections") if c.role == ALERT) < 400


@pytest.mark.parametrize("threshold", [0.3, 0.6, 0.95])
def test_the_estimate_of_incidents_is_near_the_truth(bench, demo, threshold):
    bench.apply(SetThreshold, threshold=threshold)
    report, run = bench.replay(demo), bench.shard.sensors["s"].run
    outlook = run.history.recent(run.sample).at(threshold, Prices())
    above_low = report.incidents - report.incidents_by_priority["low"]
    assert outlook.incidents == pytest.approx(above_low, abs=2)
    assert outlook.alerts == report.alerts


def test_suppression_silences_counts_closes_and_expires_without_teaching(bench, demo):
    plain = bench.replay(demo, run="plain")
    bench.apply(Begin, id="a")
    bench.apply(Batch, run="a", sequence=0, records=demo[:700])
    rule = Suppression(network="203.0.113.4/30", side="src", activity="portsweep")
    bench.apply(Suppress, rule=Suppression(network="203.0.113.5"), expires=bench.now + 60)
    bench.apply(Suppress, rule=rule, expires=bench.now + 60)
    bench.alerts.clear()
    bench.apply(Batch, run="a", sequence=1, records=demo[700:])
    report = bench.documents["run"]["a"]
    silenced = [line for line in bench.alerts if line["src_ip"] == "203.0.113.5"]
    assert all(line["flowgauge"]["record_id"] in demo[:700].keys["id"] for line in silenced)
    suppressed = report.suppressed + report.suppressed_findings
    assert suppressed == sum(rule.silenced for rule in bench.status.suppressions) > 290
    assert report.alerts + report.suppressed == plain.alerts
    assert report.figures["fp"] == plain.figures["fp"]
    assert [bench.documents["incident"][s.id].src for s in bench.all("silence")] == ["203.0.113.5"]
    bench.now += 61
    bench.apply(Wake)
    assert bench.status.suppressions == []


def test_a_summary_counts_suppressed_alerts_nowhere_else(bench, demo):
    bench.apply(Suppress, rule=Suppression(network="0.0.0.0/0"))
    report = bench.replay(demo)
    assert (report.alerts, report.alerts_by_activity, report.findings) == (0, {}, 0)
    assert report.suppressed > 1000
    assert report.suppressed_findings > 0
    assert bench.all("incident") == bench.alerts == []


def test_every_address_and_port_of_a_scan_is_announced_once(bench):
    bench.apply(SetThreshold, threshold=0)
    bench.replay(connections(*scan(), *scan(2)), rows=30)
    announced = bench.all("participants")
    assert sorted(port for p in announced for _, port in p.ports.tolist()) == list(range(1, 101))
    assert len({tuple(row) for p in announced for row in p.addresses.tolist()}) == 2


def test_a_live_run_writes_its_last_count_when_the_traffic_pauses(bench):
    bench.apply(SetThreshold, threshold=0)
    bench.apply(Live, run="a", sequence=0, records=connections(*flood()))
    assert alerts_in(bench.alerts) < 200
    bench.now = bench.shard.sensors["s"].deadline
    bench.apply(Wake)
    assert (bench.now, alerts_in(bench.alerts)) == (1005, 200)


def test_an_incident_of_version_1_opens_with_a_summary():
    old = {"sensor": "s", "id": "a-1", "time": 1, "version": 1, "run": "a", "alerts": 40}
    old |= {"first_seen": 0, "last_seen": 1, "probability": 0.9, "activities": {"portsweep": 40}}
    old |= {"activity": "portsweep", "family": "probe", "src": "192.0.2.1", "dst": "10.0.0.9"}
    old |= {"port": None, "protocol": "TCP", "sources": 1, "targets": 1, "ports": 40}
    incident = Incident.model_validate(old)
    assert incident.summary == "40 connections from 192.0.2.1 to 10.0.0.9 looked like portsweep"
    assert (incident.version, incident.priority, incident.unlisted) == (2, "low", ["port"])
