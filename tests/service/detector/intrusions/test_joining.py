import random

import pytest

from flowgauge.service.detector.claims import Claim
from flowgauge.service.detector.hosts import rank_hosts
from flowgauge.service.detector.identities import Asset, Site
from flowgauge.service.detector.intrusions.telling import Intrusions
from tests.intruding import (
    OTHER_PEER,
    PEER,
    SERVER,
    A,
    B,
    C,
    D,
    described,
    finding,
    lateral,
    used_by,
)
from tests.storing import DAY

THIRD_PEER = "192.0.2.3"


def told(*incidents, site=None, look_back=None, **statuses):
    return list(
        Intrusions(described(*incidents, **statuses), site or Site(), look_back or used_by())
    )


def victims(*incidents, **more):
    """The affected hosts of each intrusion."""
    found = told(*incidents, **more)
    return sorted([host.key for host in one.hosts if host.state == "affected"] for one in found)


def two_hosts():
    return [
        finding(1, A, priority="medium"),
        lateral(2, A, B, at=10),
        finding(3, B, OTHER_PEER, at=12),
        finding(4, A, THIRD_PEER, 20, "upload", priority="medium"),
    ]


def test_a_host_that_was_reached_and_then_acts_is_the_second_victim_in_any_order():
    site = Site(
        [Asset(B, "files")],
        claims=[
            Claim(A, "name", "desk-1", "dhcp", DAY, DAY),
            Claim(A, "user", "ada", "kerberos", DAY - 60, DAY - 60),
            Claim(B, "name", "liar", "dhcp", DAY, DAY),
        ],
    )
    (one,) = told(*two_hosts(), site=site)
    assert [(h.name, h.reached_from) for h in one.hosts] == [("desk-1", None), ("files", A)]
    assert [step.technique for step in one.steps] == ["T1071", "T1021", "T1071", "T1048"]
    assert (one.id, one.priority, one.stage) == ("a-1", "high", "exfiltration")
    assert one.story == (
        "Two machines were probably compromised on 15 November 2023, with activity from 00:00 to "
        "00:21 UTC. It began on desk-1 (10.0.0.1), where the account ada was in use. That machine "
        "kept in touch with 203.0.113.7, reached into files (10.0.0.2) and sent data out to "
        "192.0.2.3. Next came files (10.0.0.2). That machine kept in touch with 198.51.100.9. "
        "What to do: isolate these machines, reset that account and block 3 addresses."
    )
    assert "ada" not in one.summary
    assert [(m.lane, m.to_lanes) for m in one.picture.marks] == [
        (0, [2]),
        (0, [1]),
        (1, [3]),
        (0, [4]),
    ]
    assert told(*random.Random(0).sample(two_hosts(), 4), site=site) == [one]


def test_it_takes_a_grave_incident_or_two_stages():
    weak = finding(1, A, priority="medium")
    assert victims(weak, finding(2, A, OTHER_PEER, priority="medium")) == []
    assert (
        victims(weak, finding(2, A, activity="upload", priority="medium", basis="connections"))
        == []
    )
    assert victims(weak, finding(2, A, activity="upload", priority="medium")) == [[A]]
    assert victims(weak, n1="attack") == [[A]]
    assert victims(finding(1, A), n1="normal") == []


@pytest.mark.parametrize(
    ("technique", "taken"),
    [("T1595", []), ("T1498", []), ("T1110", []), ("T1110.001", [[A]]), ("T1505.003", [[A]])],
)
def test_an_attack_from_outside_takes_a_host_only_if_it_is_a_way_in(technique, taken):
    attack = finding(1, A, A, src=PEER, direction="inbound", technique=technique)
    assert victims(attack, n1="attack") == taken


def test_a_rare_peer_joins_hosts_and_a_common_one_does_not_and_is_not_blocked():
    shared = [finding(1, A), finding(2, B, at=5)]
    (one,) = told(*shared, look_back=used_by(**{PEER: 1}))
    assert one.observables[0].who_else == "10.0.9.0 since 2023-11-14 00:00:00Z"
    apart = told(*shared, look_back=used_by(**{PEER: 30}))
    assert [(one.observables, one.left_out[0].others_total) for one in apart] == [([], 30)] * 2
    outbreak = [finding(n, f"10.0.1.{n}") for n in range(40)]
    (one,) = told(*outbreak, look_back=used_by(**{PEER: 5}))
    assert (len(one.hosts), len(one.picture.lanes)) == (40, 13)


def test_all_the_hosts_of_an_outbreak_are_affected_and_it_is_one_step():
    hosts = [f"10.0.1.{n}" for n in (9, *range(10, 30))]
    (one,) = told(finding(1, hosts[0], None, activity="outbreak", hosts=hosts, targets=500))
    assert [(host.key, host.state) for host in one.hosts] == [(host, "affected") for host in hosts]
    assert (len(one.steps), one.incidents) == (1, ["a-1"])
    ranked = rank_hosts(described(finding(1, A, activity="outbreak", hosts=hosts)))
    assert [host.risk for host in ranked] == [86] * len(hosts)


def test_our_own_names_and_well_known_services_join_nothing_and_are_never_blocked():
    own = finding(
        1, A, SERVER, direction="internal", hosts=[A, SERVER], names=["dc.made-up-name.com"]
    )
    popular = [finding(n, host, names=["www.google.com"]) for n, host in ((2, A), (3, B))]
    found = told(own, *popular, finding(4, B, "8.8.8.8"))
    assert [(len(one.hosts), one.observables) for one in found] == [(1, [])] * 2


def test_a_name_behind_a_cdn_is_blocked_and_its_address_is_not():
    (one,) = told(finding(1, A, "104.16.0.1", names=["made-up-name.com"]))
    assert [found.value for found in one.observables] == ["made-up-name.com"]


def test_a_doubtful_peer_joins_only_hosts_that_are_taken_anyway():
    doubtful = [
        finding(n, host, THIRD_PEER, priority="medium") for n, host in enumerate([A, B, C], 3)
    ]
    assert victims(finding(1, A), finding(2, B, OTHER_PEER), *doubtful) == [[A, B]]


def test_two_domains_at_one_address_are_two_peers_and_a_common_name_spares_its_address():
    one, other = (
        finding(1, A, names=["a.made-up-name.com"]),
        finding(2, B, names=["b.made-up-name.net"]),
    )
    assert victims(one, other) == [[A], [B]]
    assert victims(one, finding(2, B, OTHER_PEER, names=["b.made-up-name.com"])) == [[A, B]]
    assert told(one, look_back=used_by(**{"a.made-up-name.com": 9}))[0].observables == []


def test_a_server_that_two_intruders_reach_does_not_glue_them():
    both = [
        finding(1, A),
        finding(2, B, OTHER_PEER),
        lateral(3, A, SERVER, 5),
        lateral(4, B, SERVER, 9),
    ]
    assert victims(*both) == [[A], [B]]
    assert victims(*both, finding(5, SERVER, THIRD_PEER, at=11)) == [[A], [B, SERVER]]
    assert victims(*both, finding(5, SERVER, THIRD_PEER, at=-30)) == [[A], [B], [SERVER]]


@pytest.mark.parametrize("sees_clients", [True, False])
def test_a_resolver_that_passes_on_two_tunnels_does_not_glue_them(sees_clients):
    def tunnel(number, host, resolver, domain):
        direction = "internal" if resolver == SERVER else "outbound"
        return finding(
            number, host, resolver, 0, "dns_tunnel", names=[domain], port=53, direction=direction
        )

    passed_on = [
        tunnel(1, SERVER, PEER, "made-up-name.com"),
        tunnel(2, SERVER, PEER, "made-up-name.net"),
    ]
    if sees_clients:
        found = told(
            *passed_on,
            tunnel(3, A, SERVER, "made-up-name.com"),
            tunnel(4, B, SERVER, "made-up-name.net"),
        )
    else:
        found = told(
            *passed_on, site=Site(claims=[Claim(SERVER, "role", "resolver", "dns", DAY, DAY)])
        )
    assert [[h.key for h in one.hosts] for one in found] == (
        [[A], [B]] if sees_clients else [[SERVER]] * 2
    )
    assert [[o.value for o in one.observables] for one in found] == [
        ["made-up-name.com"],
        ["made-up-name.net"],
    ]


def test_reaching_back_does_not_change_who_was_first():
    there_and_back = [
        lateral(1, A, B, 0),
        finding(2, B, at=1),
        lateral(3, B, A, 2),
        finding(4, A, at=3),
    ]
    assert victims(*there_and_back) == [[A, B]]


def test_a_closed_intrusion_or_a_quiet_week_ends_a_story():
    assert victims(finding(1, A), finding(2, A, at=8 * 1440)) == [[A], [A]]
    found = told(finding(1, A), finding(2, A, at=5), n1="closed")
    assert [(one.id, one.status) for one in found] == [("a-2", "open"), ("a-1", "closed")]


def test_a_victim_outside_is_not_blocked_and_alerts_alone_are_no_step():
    flood = finding(2, A, OTHER_PEER, activity="flood")
    (one,) = told(
        finding(1, A), flood, finding(3, A, SERVER, priority="medium", basis="connections")
    )
    assert [o.value for o in one.observables] == [PEER]
    assert ([s.incident for s in one.related], one.incidents) == (["a-3"], ["a-1", "a-2", "a-3"])


def test_suspicion_passes_back_along_lateral_steps_and_a_verdict_raises_both_sides():
    def ranked(*incidents, **statuses):
        return {host.key: host for host in rank_hosts(described(*incidents, **statuses))}

    path = [lateral(1, A, B, 0), lateral(2, B, C, 5), lateral(4, C, D, 9)]
    assert {host.priority for host in ranked(*path).values()} == {"medium"}
    suspected = ranked(*path, finding(3, C, at=7))
    assert [suspected[host].priority for host in (A, B, C, D)] == ["high"] * 3 + ["medium"]
    assert "; 10.0.0.3 was then probably compromised" in suspected[B].summary
    confirmed = ranked(*path, finding(3, C, at=7), n3="attack")
    assert confirmed[D].priority == "high"
    assert all(confirmed[host].risk > suspected[host].risk for host in (A, B, D))
