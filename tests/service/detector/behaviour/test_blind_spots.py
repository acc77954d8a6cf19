"""What popularity, changing addresses, proxies and wrong clocks must not hide."""

import pytest

from benchmarks.synthetic import START, Call, Lookup, records_of
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.behaviour.context import Context
from flowgauge.service.detector.behaviour.learner import FindingLearner
from tests.behaving import DAY, HOST, RESOLVER, SERVER, browsing, every, said, traffic, verdicts


def office(count):
    hosts = [f"10.0.{1 + n // 200}.{1 + n % 200}" for n in range(count)]
    calls, lookups = zip(*map(browsing, hosts), strict=True)
    return hosts, [c for own in calls for c in own], [one for own in lookups for one in own]


@pytest.mark.parametrize("count", [3, 10, 40])
def test_an_outbreak_is_told_once_with_all_its_hosts(hunt, count):
    hosts, calls, lookups = office(count)
    calls += [c for n, host in enumerate(hosts) for c in every(60, 40, 2000 + n, src=host)]
    findings = hunt(records_of(calls, lookups))
    (outbreak,) = [finding for finding in findings if finding.activity == "outbreak"]
    assert (outbreak.priority, set(outbreak.hosts)) == ("high", set(hosts))
    assert len(findings) == 3  # the first two hosts were told of before there was an outbreak


def test_a_worm_is_one_outbreak(hunt):
    hosts, calls, lookups = office(30)
    for n, host in enumerate(hosts):
        targets = (f"10.0.9.{m}" for m in range(1, 60))
        calls += [
            Call(START + 2000 + 60 * n + m, host, dst, 445, 0, 0, flag="S0")
            for m, dst in enumerate(targets)
        ]
    findings = hunt(records_of(calls, lookups))
    (outbreak,) = [finding for finding in findings if finding.priority == "high"]
    assert (outbreak.activity, set(outbreak.hosts)) == ("outbreak", set(hosts))


def test_a_rollout_of_named_software_stays_quiet(hunt):
    hosts, calls, lookups = office(30)
    name = "agent.vendor-software.com"
    calls += [
        c for n, host in enumerate(hosts) for c in every(60, 40, 2000 + n, src=host, name=name)
    ]
    lookups.append(Lookup(START + 1999, hosts[0], RESOLVER, name, answer=SERVER))
    assert hunt(records_of(calls, lookups)) == []


@pytest.mark.parametrize(("size", "found"), [(5e10, [("upload", "medium")]), (2e8, [])])
def test_volume_counts_at_a_service_that_everyone_uses(hunt, size, found):
    hosts, calls, lookups = office(30)
    upload = Call(START + 5000, hosts[0], "198.51.100.3", sent=size, name="www.site3.com")
    assert verdicts(hunt(records_of([*calls, upload], lookups))) == found


def with_hardware(calls, mac=0x020000000001):
    records = records_of(calls)
    records.keys["src_mac"] = mac
    return records


@pytest.mark.parametrize("address", ["10.0.1.{}", "fd00::{}"])
def test_a_machine_with_a_new_address_each_day_is_not_its_own_neighbours(address):
    calls = [c for day in range(12) for c in every(600, 40, day * DAY, src=address.format(day + 1))]
    behaviour, learner = Behaviour(max_channels=1000), FindingLearner()
    findings = behaviour.observe(with_hardware(calls), learner).findings + behaviour.finish(learner)
    assert len({finding.key for finding in findings}) == 1
    last = findings[-1]
    assert (last.src, last.connections) == (address.format(12), 480)
    assert last.probability > 0.5
    assert "shared_peer" not in last.example.inputs


def test_hosts_behind_a_router_stay_apart(hunt):
    calls = [c for n in (1, 2) for c in every(60, 200, n, src=f"10.0.1.{n}", dst=f"192.0.2.{n}")]
    assert sorted(f.key.split()[0] for f in hunt(with_hardware(calls))) == ["10.0.1.1", "10.0.1.2"]


def test_another_machine_that_takes_the_address_has_a_past_of_its_own(hunt):
    first, second = (
        with_hardware(every(60, 30)),
        with_hardware(every(60, 20, 5000, port=80), 0x020000000002),
    )
    assert [f.connections for f in hunt(Records.concat([first, second]))] == [30, 20]


def test_a_host_that_is_also_seen_behind_a_router_is_one_machine(hunt):
    records = with_hardware(every(60, 60))
    records.keys["src_mac"][1::2] = 0x020000000002
    assert [finding.connections for finding in hunt(records)] == [60]


def test_hosts_that_have_left_a_peer_stop_excusing_it(hunt):
    name = {"name": "www.rare-site.net"}
    calls = [Call(START, f"10.0.1.{n}", SERVER, **name) for n in range(1, 7)]
    (finding,) = hunt(records_of(calls + every(3600, 24 * 16, 60, **name)))
    assert "no other host" in finding.summary


@pytest.mark.parametrize("context", [None, Context(bad_networks={SERVER: "feed.txt"})])
def test_a_beacon_through_a_proxy_is_a_beacon_to_its_target(hunt, context):
    calls = every(60, 100, dst="10.0.0.8", port=3128)
    events = [said(call, "http", method="CONNECT", name=SERVER, name_port=8443) for call in calls]
    (finding,) = hunt(traffic(calls, events), context)
    assert (finding.activity, finding.priority) == ("beacon", "high")
    assert (finding.dst, finding.port, finding.connections) == (SERVER, 8443, 100)
    assert ("feed.txt" in finding.summary) == bool(context)


def test_lateral_movement_names_its_targets(hunt):
    targets = ["10.0.1.4", "10.0.1.6"]
    calls = [Call(START + port, HOST, dst, port) for dst in targets for port in (135, 445, 5985)]
    (finding,) = hunt(records_of(calls))
    assert finding.hosts == [HOST, *targets]
    assert "reached 10.0.1.4 and 10.0.1.6" in finding.summary


def test_lateral_movement_to_servers_is_judged(hunt):
    servers = [f"10.0.2.{n}" for n in range(1, 9)]
    calls = [Call(START, "10.0.1.1", server, 80) for server in servers]
    calls += [Call(START + port, HOST, server, port) for server in servers for port in (22, 3389)]
    assert [finding.activity for finding in hunt(records_of(calls))] == ["lateral_movement"]


def test_a_row_that_is_a_year_ahead_does_not_silence_its_channel():
    behaviour, learner = Behaviour(max_channels=1000), FindingLearner()
    for calls in (every(60, 30), every(1, 1, 365 * DAY), every(60, 30, 1800)):
        findings = behaviour.observe(records_of(calls), learner).findings
    assert findings[-1].activity == "beacon"
    assert findings[-1].last_seen < START + 3601
