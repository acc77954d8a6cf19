"""Synthetic attacks of each kind, and the ordinary traffic that looks like them."""

import random

import pytest

from benchmarks.synthetic import NXDOMAIN, START, Attacks, Call, Lookup, records_of
from flowgauge.feature_extractor.base.schema import ROW
from flowgauge.feature_extractor.base.services import ICMP, UDP
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.behaviour.context import Context
from flowgauge.service.detector.behaviour.learner import FindingLearner
from tests.behaving import HOST, RESOLVER, SERVER, browsing, every


@pytest.mark.parametrize(
    ("attack", "arguments", "activity", "priority"),
    [
        ("beacon", (2, 0.5, 0, 400), "beacon", "medium"),
        ("beacon", (4 * 3600, 0.5, 0.1), "beacon", "medium"),
        ("beacon", (60, 0.2, 0, 60, "moving"), "beacon", "medium"),
        ("beacon", (60, 0.2, 0, 60, "inbound"), "beacon", "medium"),
        ("beacon", (60, 0.2, 0, 60, "internal"), "beacon", "medium"),
        ("polling", (30,), "polling", "medium"),
        ("long_session", (12 * 3600,), "long_session", "medium"),
        ("dead_server", (60,), "dead_server", "medium"),
        ("upload", (5e9,), "upload", "medium"),
        ("upload", (5e8, 200), "upload", "medium"),
        ("dga", (60,), "dga", "high"),
        ("dns_tunnel", (1, 60, 600), "dns_tunnel", "high"),
        ("dns_commands", (30,), "dns_commands", "high"),
        ("scan", (600,), "scan", "medium"),
        ("scan", (600, 50, True), "scan", "medium"),
        ("flood", (200,), "flood", "high"),
        ("lateral_movement", (3600,), "lateral_movement", "medium"),
        ("guessed_login", (40,), "guessed_login", "high"),
        ("guessed_login", (6, True), "guessed_login", "high"),
    ],
)
def test_each_kind_is_one_finding(hunt, attack, arguments, activity, priority):
    attacks = Attacks(HOST, START + 1200, has_names=True)
    attacks.calls, attacks.lookups = browsing()
    getattr(attacks, attack)(*arguments)
    (finding,) = hunt(attacks.records())
    assert (finding.activity, finding.priority, finding.hosts[0]) == (activity, priority, HOST)


def test_the_summary_holds_the_evidence(hunt):
    calls, lookups = browsing()
    (finding,) = hunt(records_of(calls + every(5, 289, port=8443), lookups))
    assert finding.summary == (
        "10.0.0.7 called 192.0.2.4:8443 every 5 s for 24 minutes; "
        "it was called by address, not by name; port 8443 is unusual across the Internet; "
        "no other host uses that address and port"
    )
    assert (finding.priority, finding.connections) == ("high", 289)
    assert finding.calls.starts == [START + 5 * n for n in range(289 - 32, 289)]


@pytest.mark.parametrize(("is_looked_up", "priority"), [(True, None), (False, "high")])
def test_a_well_known_name_hides_nothing_unless_it_was_looked_up(hunt, is_looked_up, priority):
    calls, lookups = browsing()
    calls += [Call(START, f"10.0.1.{n}", "198.51.100.200", name="www.big.com") for n in range(60)]
    lookups += [Lookup(START, HOST, RESOLVER, "www.big.com", answer=SERVER)] * is_looked_up
    findings = hunt(records_of(calls + every(60, 200, name="www.big.com"), lookups))
    assert next((finding.priority for finding in findings), None) == priority


@pytest.mark.parametrize("period", [2, 45, 3600])
def test_a_beacon_is_reported_within_15_calls_or_10_minutes(period):
    attacks = Attacks()
    attacks.beacon(period, jitter=0.3, calls=400)
    findings = Behaviour().observe(attacks.records(), FindingLearner()).findings
    first = next(finding for finding in findings if finding.activity == "beacon")
    assert first.priority == "medium"
    assert first.time <= max(attacks.calls[14].ts + 1, START + 600)


def test_calls_that_come_in_bursts_or_out_of_order_are_still_a_beacon(hunt):
    calls = every(300, 30) + [call._replace(ts=call.ts + 4) for call in every(300, 30)]
    calls[7] = calls[7]._replace(duration=2000)
    (finding,) = hunt(records_of(calls))
    assert "every 300 s" in finding.summary


def _at_random():
    draw = random.Random(0)
    return [
        Call(
            START + draw.uniform(0, 86_400),
            HOST,
            f"192.0.2.{peer}",
            received=draw.expovariate(1e-4),
        )
        for peer in range(1, 200)
        for _ in range(40)
    ]


ORDINARY = {
    "calls at random": _at_random(),
    "time": every(64, 200, port=123, protocol=UDP, sent=48, received=48),
    "keep-alives": every(300, 200, port=8883, flag="OTH", sent=31, received=31),
    "updates on every host": [c for n in range(1, 60) for c in every(900, 30, src=f"10.0.1.{n}")],
    "monitoring": [c for n in range(1, 30) for c in every(60, 30, dst=f"10.0.1.{n}", port=9100)],
    "a video call": every(1, 1, port=8801, protocol=UDP, duration=7200, sent=4e8, received=8e8),
    "a download": every(1, 1, sent=2e6, received=5e9, duration=300),
    "guessing from outside": every(
        30, 500, src=SERVER, dst=HOST, port=22, sent=1200, received=2400
    ),
    "unasked replies": [
        Call(START + n / 100, HOST, f"192.0.{n // 200}.{n % 200}", 80, 0, 0, flag="SHR")
        for n in range(5000)
    ],
    "a ping to a public resolver": every(
        60, 200, dst="8.8.8.8", protocol=ICMP, sent=64, received=64
    ),
    "a cloud's metadata": every(60, 200, dst="169.254.169.254", port=80),
    "a well-known updater": every(900, 40, name="update.microsoft.com"),
    "traceroute": [
        Call(START + n, HOST, SERVER, 33434 + n, 32, 0, 0, "S0", protocol=UDP) for n in range(60)
    ],
    "mail polling": every(300, 20, port=993, sent=900, received=3000)[::3]
    + every(1, 1, 7000, port=993, received=90_000),
    "file sharing": [
        call._replace(
            ts=call.ts + n * 3, flag="S0" if n % 2 else "SF", sent=900 * (n % 2 == 0), received=0
        )
        for n in range(120)
        for call in every(120, 15 if n > 60 else 1, dst=f"100.64.{n}.9", port=20_000 + 37 * n)
    ],
    "a file server": [
        call
        for n in range(1, 9)
        for port in (88, 135, 445, 5985)
        for call in every(1, 1, src=f"10.0.1.{n}", dst="10.0.0.2", port=port)
    ],
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_traffic_is_no_finding(hunt, name):
    assert hunt(records_of(ORDINARY[name])) == []


def test_more_bytes_than_the_packets_could_carry_are_no_upload(hunt):
    records = records_of(every(1, 1, sent=2e9))
    assert [finding.activity for finding in hunt(records)] == ["upload"]
    records.features[ROW["src_packets"]] = 9
    assert hunt(records) == []


def test_ordinary_lookups_are_no_finding(hunt):
    names = [f"r{n}---edge-{n * 7919:x}.video.example.com" for n in range(300)]
    calls = [
        Call(START + n * n, HOST, SERVER, name=name, received=n**3) for n, name in enumerate(names)
    ]
    lookups = [Lookup(call.ts, HOST, "192.0.2.53", call.name) for call in calls]
    for n in range(300):
        for name in (f"{n}.2.0.192.in-addr.arpa", f"printer{n}.lan", f"probe{n}"):
            lookups.append(Lookup(START + n, HOST, "192.0.2.53", name, rcode=NXDOMAIN))
    assert hunt(records_of(calls, lookups)) == []


def test_blocklists_and_filtered_names_are_no_finding(hunt):
    asked = [(HOST, f"{n}.{n * 7 % 251}.0.198.zen.blocklist.net") for n in range(200)]
    words = [
        f"{a}{b}.com"
        for a in ("ad", "stat", "track", "banner")
        for b in ("center", "net", "store", "server", "line")
    ]
    asked += [(f"10.0.1.{host}", name) for name in words for host in (1, 2)]
    lookups = [
        Lookup(START + 60 * n, host, RESOLVER, name, rcode=NXDOMAIN)
        for n, (host, name) in enumerate(asked)
    ]
    assert hunt(records_of([], lookups)) == []


def test_a_scan_from_outside_is_background(hunt):
    probes = [Call(START + 90 * n, SERVER, HOST, n, 0, 0, flag="S0") for n in range(1, 300)]
    assert [(f.activity, f.priority) for f in hunt(records_of(probes))] == [("scan", "low")]


def test_weak_findings_with_one_peer_add_up(hunt):
    beacon = every(240, 200, src=SERVER, dst=HOST, port=80)
    session = every(1, 1, src=SERVER, dst=HOST, port=22, duration=40_000)
    assert [finding.priority for finding in hunt(records_of(beacon))] == ["medium"]
    assert "high" in [finding.priority for finding in hunt(records_of(beacon + session))]


def test_a_host_is_judged_by_its_role(hunt):
    attacks = Attacks()
    attacks.scan(1, 200)
    attacks.beacon(60)
    findings = hunt(attacks.records(), Context(roles={"10.0.0.0/29": ["scanner"]}))
    assert [finding.activity for finding in findings] == ["beacon"]


@pytest.mark.parametrize(
    "context",
    [
        Context(bad_networks={"192.0.2.0/24": "feed.txt"}),
        Context(bad_domains={"bad.net": "feed.txt"}),
    ],
)
def test_one_call_to_a_listed_peer_is_a_finding(hunt, context):
    (finding,) = hunt(records_of(every(1, 1, name="WWW.Bad.net:443") + browsing()[0]), context)
    assert (finding.activity, finding.priority) == ("indicator", "high")
    assert finding.summary.endswith("the peer is listed in feed.txt")


@pytest.mark.parametrize("listed", ["bad.net", "bad.bit"])
def test_a_listed_name_needs_no_public_suffix(hunt, listed):
    context, name = Context(bad_domains={listed: "feed.txt"}), f"www.{listed}"
    lookup = Lookup(START, HOST, RESOLVER, name, rcode=NXDOMAIN)
    (asked,) = hunt(records_of(browsing()[0], [lookup]), context)
    (called,) = hunt(records_of(every(1, 1, name=name) + browsing()[0]), context)
    assert [(one.activity, one.name) for one in (asked, called)] == [("indicator", name)] * 2


@pytest.mark.parametrize("across", ["ports", "hosts"])
def test_a_scan_that_is_repeated_for_days_is_no_dead_server(hunt, across):
    def probe(ts, n):
        target = ("10.0.1.9", 2000 + n) if across == "ports" else (f"10.0.1.{n + 1}", 2000)
        return Call(ts + n / 10, HOST, *target, sent=0, received=0, flag="S0")

    calls = [probe(START + 3000 * turn, n) for turn in range(70) for n in range(30)]
    assert {finding.activity for finding in hunt(records_of(calls))} == {"scan"}
