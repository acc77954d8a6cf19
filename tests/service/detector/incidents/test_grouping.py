import ipaddress

import numpy as np
import pytest

from tests.alerting import Replayed, finding, traffic

SERVER, HOST, PEER = "10.0.0.9", "10.0.0.5", "192.0.2.4"
DAY = 86400


def outsider(n):
    return str(ipaddress.ip_address(0x0B000000 + n * 7919))


def probing(days=3):
    return traffic([(t, outsider(t), SERVER, t % 60000) for t in range(0, days * DAY, 40)])


def calls(gap=120, until=DAY, **options):
    return traffic([(t, HOST, PEER, 443) for t in range(0, until, gap)], **options)


def test_background_probing_folds_into_a_few_low_incidents_a_day():
    guesses = [(t + n, outsider(t), SERVER, 22) for t in range(7, 3 * DAY, 900) for n in range(8)]
    run = Replayed(probing(), traffic(guesses, "guess_passwd", dst_bytes=900))
    assert {incident["priority"] for incident in run.incidents} == {"low"}
    assert len(run.incidents) <= 12
    assert all(i["background"] for i in run.incidents if i["first_seen"] > DAY / 2)


def test_the_background_hides_no_flood_scan_or_root_shell():
    flood = [(DAY + n / 500, outsider(10**5 + n), SERVER, 80) for n in range(5000)]
    scan = [(5000 + port / 100, "192.0.2.1", SERVER, port) for port in range(1000)]
    root = traffic([(9000, PEER, SERVER, 23)], "buffer_overflow", dst_bytes=900, root_shell=1)
    run = Replayed(probing(2), traffic(flood, "neptune"), traffic(scan), root)
    later = [i for i in run.incidents if i["first_seen"] > 4000 and not i["background"]]
    assert [(i["priority"], i["top_ports"][0]["port"]) for i in later[1:]] == [
        ("high", 23),
        ("medium", 80),
    ]
    assert (later[0]["src"], later[0]["priority"]) == ("192.0.2.1", "low")
    assert later[0]["alerts"] > 850
    assert later[2]["alerts"] > 4700


def test_a_hosts_flood_and_its_command_channel_stay_apart():
    flood = [(5000 + n / 500, HOST, "192.0.2.80", 80) for n in range(5000)]
    assert Replayed(calls(), traffic(flood, "neptune")).shown("dst", "alerts", "hosts") == [
        (PEER, 720, [HOST]),
        ("192.0.2.80", 5000, [HOST]),
    ]


def test_calls_to_one_host_and_port_are_one_incident_and_no_sweep():
    run = Replayed(calls(gap=3000, src_host_fanout=1, src_port_fanout=1))
    assert run.shown("activity", "priority") == [("repeated_calls", "medium")]
    assert "portsweep" not in str([run.incidents, run.lines, run.detector.counts])


def test_a_finding_takes_over_its_channels_alerts_for_as_long_as_it_acts():
    later = traffic([(t, HOST, PEER, 443) for t in (8 * 3600, 20 * 3600)])
    quiet = traffic([(t, HOST, SERVER, 53) for t in range(0, DAY, 600)], "normal")
    run = Replayed(calls(until=3600), later, quiet, finding(1000), finding(9000, probability=0.8))
    assert run.shown("basis", "priority", "activity", "alerts", "probability") == [
        ("finding", "high", "beacon", 32, 0.8)
    ]
    assert run.detector.counts.figures()["incidents_by_priority"] == {
        "high": 1, "medium": 0, "low": 0,
    }  # fmt: skip


def test_a_scans_finding_takes_its_probes_but_not_the_guessing_that_follows():
    sweep = [(n, HOST, f"10.1.0.{n}", 22) for n in range(200)]
    guesses = traffic(
        [(300 + n, HOST, "10.1.0.7", 22) for n in range(30)], "guess_passwd", dst_bytes=9
    )
    scan = finding(50, dst=None, port=22, activity="scan", direction="internal", targets=50)
    assert Replayed(traffic(sweep), guesses, scan).shown("activity", "alerts", "targets") == [
        ("scan", 200, 200),
        ("guess_passwd", 30, 1),
    ]


def test_a_finding_under_its_threshold_opens_nothing():
    assert Replayed(calls(activity="normal"), finding(1000, probability=0.4)).incidents == []


def test_slow_scans_from_outside_fold_too():
    facts = {"activity": "scan", "priority": "low", "direction": "inbound", "hosts": [SERVER]}
    scans = [finding(100 * n + 1, outsider(n), SERVER, None, **facts) for n in range(100)]
    run = Replayed(calls(activity="normal"), *scans)
    assert len(run.incidents) <= 7
    assert sum(incident["background"] for incident in run.incidents) == 1


def test_unsolicited_replies_come_from_the_reflectors():
    replies = [(n / 500, SERVER, outsider(n), 80) for n in range(1000)]
    run = Replayed(traffic(replies, src_packets=0, dst_packets=1, dst_bytes=0))
    assert run.shown("direction", "dst", "sources", "priority", "activity") == [
        ("inbound", SERVER, 1000, "medium", "unsolicited_replies")
    ]
    assert {(line["dest_ip"], line["direction"]) for line in run.lines} == {(SERVER, "to_client")}


def test_a_closed_incidents_subject_that_acts_again_says_so():
    run = Replayed(calls(until=2400), rows=10, between=lambda detector: detector.close(1))
    assert run.shown("id", "follows", "alerts") == [("1", None, 10), ("2", "1", 10)]
    assert "again" in [evidence["name"] for evidence in run.incidents[1]["evidence"]]


@pytest.mark.parametrize("last_seen", [200, 3e7], ids=["recovered", "stuck"])
def test_a_finding_dated_a_year_ahead_does_not_silence_its_subject_once_closed(last_seen):
    quiet = traffic([(t, HOST, SERVER, 80) for t in range(300)], "normal")
    findings = finding(100, last_seen=3e7), finding(200, last_seen=last_seen, connections=20)
    run = Replayed(quiet, *findings, rows=10, between=lambda detector: detector.close(1))
    assert run.shown("id", "follows") == [("1", None), ("2", "1")]


def test_a_flood_of_small_incidents_is_folded_and_a_loud_source_still_stands_out():
    small = [(n / 100, f"10.{n >> 8}.{n & 255}.1", outsider(n), 80) for n in range(20_000)]
    sweep = [(150 + n / 10, HOST, f"10.200.0.{n}", 445) for n in range(200)]
    run = Replayed(traffic(small), traffic(sweep))
    assert len(run.incidents) < 250
    assert sum(incident["alerts"] for incident in run.incidents) == 20_200
    assert (HOST, "medium") in run.shown("src", "priority")


def test_top_talkers_and_counts_outlast_the_lists():
    rng = np.random.default_rng(0)
    sources = [outsider(n) if n < 5000 or rng.random() < 0.9 else PEER for n in range(30_000)]
    rows = [(n / 1000, source, SERVER, 80) for n, source in enumerate(sources)]
    (incident,) = Replayed(traffic(rows, "neptune")).incidents
    assert incident["sources"] == pytest.approx(len(set(sources)), rel=0.05)
    assert incident["top_sources"][0]["address"] == PEER
    assert incident["top_sources"][0]["count"] == pytest.approx(sources.count(PEER), rel=0.05)
    assert incident["unlisted"] == ["src"]


def test_labels_are_counted_by_attack_incident_and_host():
    missed = traffic([(50, "10.0.0.6", "192.0.2.66", 80)], "normal", "upload")
    false = traffic([(n, "10.0.0.7", SERVER, 445) for n in range(20)], label="normal")
    scan = traffic([(9000 + n, PEER, SERVER, n) for n in range(20)], label="scan")
    run = Replayed(calls(activity="normal", label="beacon"), missed, false, scan, finding(600))
    figures = run.detector.evaluation(run.detector.host_quality())["by_incident"]
    assert figures["attacks"] == {"caught": 2, "missed": 1, "median_seconds_to_detect": 300}
    assert figures["hosts"] == {
        "caught": 1,
        "missed": 1,
        "median_seconds_to_detect": 600,
        "false": 1,
    }
    assert (figures["true_incidents"], figures["false_incidents"]) == (2, 1)
    assert figures["false_above_low_a_day"] == pytest.approx(1, rel=0.01)
    assert Replayed(calls()).detector.host_quality() is None


def test_a_findings_incident_holds_every_target_of_its_alerts():
    first = traffic([(n, HOST, PEER, 443) for n in range(20)])
    moved = traffic([(100 + n, HOST, "192.0.2.5", 443) for n in range(20)])
    run = Replayed(first, moved, finding(10, key="name"), finding(50, dst="192.0.2.5", key="name"))
    assert run.shown("dst", "port", "alerts") == [("192.0.2.4/31", 443, 40)]


def test_a_scanners_next_host_is_an_incident_of_its_own():
    parts = []
    for start, target in ((0, SERVER), (2000, "10.0.0.10")):
        facts = {"key": "scan", "activity": "scan", "direction": "internal"}
        parts += [traffic([(start + n, HOST, target, n) for n in range(99)])]
        parts += [finding(start + 30, dst=target, port=None, **facts)]
    assert Replayed(*parts).shown("dst", "alerts") == [(SERVER, 99), ("10.0.0.10", 99)]


@pytest.mark.parametrize(("last_seen", "incidents"), [(1000, 1), (9000, 2)])
def test_an_ended_incident_has_a_successor_only_if_its_subject_acts_again(last_seen, incidents):
    findings = finding(1000, quiet_s=600), finding(9000, last_seen=last_seen)
    assert len(Replayed(calls(activity="normal"), *findings).incidents) == incidents
