from flowgauge.service.detector.hosts import HALF_LIFE_S, rank_hosts
from flowgauge.service.detector.identities import Asset, Sighting, Site
from tests.storing import DAY, incident

A, B, C = "10.0.0.1", "10.0.0.2", "10.0.0.3"
MAC, OTHER_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"


def ranked(*incidents, **context):
    return rank_hosts(map(vars, incidents), **context)


def test_weak_findings_add_up_and_repeats_and_background_do_not():
    weak = {"priority": "medium", "probability": 0.6}
    varied = [incident(n, A, activity=name, **weak) for n, name in enumerate("abc")]
    repeats = [incident(n, B, **weak) for n in range(10, 60)]
    probes = [incident(n, C, priority="low", activity=str(n)) for n in range(100, 200)]
    hosts = ranked(
        *probes, *repeats, *varied, incident(9, "10.0.0.9"), incident(8, "10.0.0.8", **weak)
    )
    assert [host.address for host in hosts] == ["10.0.0.9", A, B, "10.0.0.8", C]
    assert hosts[1].summary == "10.0.0.1 did thing 0; and 2 more incidents (b, c)"


def test_risk_fades_by_the_traffics_clock_but_never_to_nothing():
    fresh, older, ancient = (
        ranked(incident(), clocks={"a": DAY + 60 + halves * HALF_LIFE_S})[0].risk
        for halves in (0, 1, 100)
    )
    assert (fresh, older, ancient) == (86, 43, 22)


def test_the_same_traffic_replayed_counts_once_and_resolved_incidents_not_at_all():
    assert ranked(incident(), incident(run="b"))[0].risk == ranked(incident())[0].risk
    assert rank_hosts([vars(incident()) | {"status": "closed"}]) == []


def test_a_target_ranks_below_its_attacker_and_a_sweeps_targets_not_at_all():
    assert [host.address for host in ranked(incident(hosts=[B, A]))] == [B, A]
    assert [host.address for host in ranked(incident(hosts=[B, A], targets=150))] == [B]


def test_a_sensor_is_a_site():
    hosts = ranked(incident(), incident(sensor="branch", run="b"))
    assert [(host.sensor, host.address) for host in hosts] == [("branch", A), ("s", A)]


def test_a_hardware_address_joins_leases_and_ipv6():
    site = Site(
        sightings=[
            Sighting(DAY, DAY + 100, A, MAC),
            Sighting(DAY + 200, DAY + 300, B, MAC),
            Sighting(DAY, DAY + 300, "fd00::1", MAC),
            Sighting(DAY + 200, DAY + 300, A, OTHER_MAC),
        ]
    )
    earlier, later = incident(1, A), incident(2, A, last_seen=DAY + 250)
    joined, successor = ranked(earlier, later, incident(3, "fd00::1"), sites={"s": site})
    assert (joined.addresses, joined.incidents) == ([B, "fd00::1", A], ["a-1", "a-3"])
    assert joined.basis == f"the hardware address {MAC}"
    assert (successor.addresses, successor.incidents, successor.basis) == ([A], ["a-2"], None)


def test_a_routers_hardware_address_joins_nothing():
    site = Site(sightings=[Sighting(DAY, DAY + 100, A, MAC), Sighting(DAY + 50, DAY + 150, B, MAC)])
    assert site.host_at(A).addresses == (A,)


def test_the_asset_file_joins_by_name_and_gives_roles_by_network():
    assets = [Asset(A, "mail"), Asset(B, "Mail"), Asset("10.0.0.0/24", "lab", ("scanner",))]
    site = Site(assets, [Sighting(DAY, DAY, B, MAC), Sighting(DAY, DAY, "fd00::1", MAC)])
    host = site.host_at("fd00::1")
    assert host == site.host_called("MAIL") == site.host_at(A)
    assert (host.addresses, host.name, host.roles) == ((A, B, "fd00::1"), "mail", ("scanner",))
    assert host.basis == f"the asset file and the hardware address {MAC}"
    assert (site.host_at(C).name, site.host_at(C).roles) == (None, ("scanner",))


def test_addresses_that_follow_each_other_within_seconds_are_behind_a_router():
    site = Site(sightings=[Sighting(DAY, DAY + 2, A, MAC), Sighting(DAY + 9, DAY + 9, B, MAC)])
    assert site.host_at(A).addresses == (A,)
