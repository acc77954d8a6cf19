"""An incident takes an attack's name only if what happened fits it."""

import pytest

from flowgauge.feature_extractor.base.records import APPLICATIONS
from flowgauge.feature_extractor.base.services import ICMP, UDP
from tests.alerting import Replayed, traffic
from tests.service.sensor.test_silencer import silencer

DESK, SERVER = "10.0.0.5", "10.0.0.9"
ONE_PORT = lambda port: [(n, DESK, SERVER, port) for n in range(30)]  # noqa: E731
MANY_PORTS = lambda first: [(n, DESK, SERVER, first + n) for n in range(30)]  # noqa: E731
PEERS = [(n, DESK, f"198.51.100.{n}", 6881) for n in range(30)]
PINGS = {"ip_protocol": ICMP, "src_port": 8, "dst_port": 0}
REPEATED = {"repeat_count": 30, "dst_conn_count": 30, "src_bytes": 900, "dst_bytes": 1500}
FAN = {"src_host_fanout": 30, "src_port_fanout": 1}


def judged(rows, activity, features, probability=0.7, **keys):
    scored = traffic(rows, activity, **features)
    scored.scores["probability"] = probability
    for name, value in keys.items():
        scored.records.keys[name] = value
    (incident,) = Replayed(scored).shown("activity", "priority")
    return incident


@pytest.mark.parametrize(
    ("rows", "activity", "features", "keys"),
    [
        pytest.param(ONE_PORT(88), "guess_passwd", REPEATED, {}, id="Kerberos"),
        pytest.param(ONE_PORT(3128), "guess_passwd", REPEATED, {}, id="a proxy"),
        pytest.param(ONE_PORT(389), "neptune", REPEATED, {}, id="LDAP"),
        pytest.param(MANY_PORTS(50000), "portsweep", {"dst_bytes": 3000}, {}, id="passive FTP"),
        pytest.param(MANY_PORTS(50000), "portsweep", {"src_bytes": 1}, {}, id="keep-alives"),
        pytest.param(MANY_PORTS(33434), "portsweep", {}, {"ip_protocol": UDP}, id="traceroute"),
        pytest.param(
            MANY_PORTS(50000), "portsweep", {}, {"ip_protocol": UDP, "src_port": 1900}, id="SSDP"
        ),
        pytest.param(PEERS, "portsweep", {"dst_host_srv_count": 9}, PINGS, id="a few pings"),
        pytest.param(PEERS, "portsweep", FAN | {"src_failure_rate": 0.6}, {}, id="peers"),
    ],
)
def test_everyday_traffic_is_only_unusual(rows, activity, features, keys):
    assert judged(rows, activity, features, **keys) == ("unusual", "low")


@pytest.mark.parametrize(
    ("rows", "activity", "features", "keys"),
    [
        (ONE_PORT(22), "guess_passwd", REPEATED, {}),
        (ONE_PORT(902), "guess_passwd", REPEATED, {"application": APPLICATIONS.index("ssh")}),
        (ONE_PORT(8021), "guess_passwd", REPEATED | {"num_failed_logins": 1}, {}),
        (ONE_PORT(80), "neptune", {"dst_conn_count": 30, "dst_bytes": 0}, {}),
        (MANY_PORTS(33434), "portsweep", {"src_bytes": 0}, {}),
        (MANY_PORTS(2000), "portsweep", {}, {"ip_protocol": UDP}),
        (PEERS, "portsweep", {"dst_host_srv_count": 90}, PINGS),
        (PEERS, "portsweep", FAN | {"src_failure_rate": 0.95}, {}),
    ],
)
def test_attacks_keep_their_name_and_priority(rows, activity, features, keys):
    assert judged(rows, activity, features, **keys) == (activity, "medium")


def test_what_the_classifier_is_sure_of_is_worth_a_look_without_a_name():
    assert judged(ONE_PORT(443), "guess_passwd", REPEATED, 0.95) == ("unusual", "medium")


@pytest.mark.parametrize("activity", ["guess_passwd", "unusual"])
def test_a_rule_for_either_name_silences_it(activity):
    calls = traffic(ONE_PORT(88), "guess_passwd", **REPEATED)
    assert not Replayed(calls, rules=silencer(activity=activity)).incidents
