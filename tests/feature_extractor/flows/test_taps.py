"""What taps and mirror ports do to a capture changes no record."""

import pytest
from scapy.layers.inet import GRE, ICMP, IP, UDP, fragment
from scapy.layers.l2 import Dot1Q
from scapy.layers.vxlan import VXLAN

from flowgauge.feature_extractor.base.records import ORIGINATOR_UNSEEN, RESPONDER_UNSEEN
from flowgauge.feature_extractor.flows.extractor import ONE_SIDED, Extractor
from tests.traffic import (
    CLIENT,
    ETHERNET,
    SERVER,
    Conversation,
    datagram,
    extract,
    ip,
    pick,
    records_of,
    timed,
)

SUMMARY = "src_ip flag src_bytes dst_bytes"
V6 = {"client": "2001:db8::1", "server": "2001:db8::2"}


def session(port, lines, **options):
    """The server speaks first, and the two take turns."""
    talk = Conversation(port, **options)
    opening = talk.open()
    return opening + [talk.send(1 - n % 2, payload=t) for n, t in enumerate(lines)] + talk.close()


def lookup(client=CLIENT, server=SERVER, port=40000):
    return [datagram(client, server, port, 53), datagram(server, client, 53, port, size=30)]


SCENES = {
    "web": session(80, [b"", b"GET / HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n"]),
    "ftp": session(
        21, [b"220 a\r\n", b"USER guest\r\n", b"331 b\r\n", b"PASS c\r\n", b"230 d\r\n"]
    ),
    "pop": session(110, [b"+OK\r\n", b"PASS a\r\n", b"-ERR\r\n", b"QUIT\r\n", b"+OK\r\n"]),
    "refused": Conversation(port=9999).script("c:S s:RA"),
    "half open": Conversation().script("c:S s:SA c:R"),
    "client resets": Conversation().script("c:S s:SA c:A c:PA:5 s:PA:7 c:RA"),
    "server resets": Conversation().script("c:S s:SA c:A c:PA:5 s:PA:7 s:RA"),
    "server closes": Conversation().script("c:S s:SA c:A c:PA:5 s:PA:7 s:FA c:FA s:A"),
    "lookup": lookup(),
}


def skewed(packets, seconds, start=1):
    times = (start + 0.01 * n + seconds * (p[1].src == SERVER) for n, p in enumerate(packets))
    return sorted(zip(times, packets, strict=True), key=lambda pair: pair[0])


def without_duration(rows):
    return [{name: value for name, value in row.items() if name != "duration"} for row in rows]


@pytest.mark.parametrize("scene", SCENES)
def test_the_two_directions_clocks_may_differ(scene):
    clean = extract(skewed(SCENES[scene], 0))
    for seconds in (-0.5, -0.035, -0.015, 0.015, 0.035, 0.5):
        rows = extract(skewed(SCENES[scene], seconds))
        assert without_duration(rows) == without_duration(clean), seconds
        if scene not in ("refused", "half open", "lookup"):  # in which nothing bounds the delay
            assert rows[0]["duration"] == pytest.approx(clean[0]["duration"], abs=0.011)


def test_skew_that_differs_by_host_keeps_the_order_of_starts():
    def link(skews):
        talks = [Conversation(client=f"10.0.1.{n}").whole() for n in range(len(skews))]
        parts = [skewed(talk, skews[n], 1 + 0.1 * n) for n, talk in enumerate(talks)]
        return sorted((pair for part in parts for pair in part), key=lambda pair: pair[0])

    assert extract(link([0.5, -0.2, -0.5, 0.1, -0.4])) == extract(link([0] * 5))


@pytest.mark.parametrize("lags", [[1e-5], [1e-5, 2e-5], [0.03], [0.02, 0.05, 0.09]])
def test_copies_count_once(lags):
    pieces = fragment(ETHERNET / ip(id=9) / UDP(sport=40001) / bytes(900), 400)
    packets = [*Conversation(**V6).whole(), *SCENES["ftp"], *lookup(**V6), *pieces]
    packets += [ETHERNET / ip(id=0) / ICMP(seq=number) for number in range(2)]
    copied = sorted((time + lag, frame) for time, frame in timed(packets) for lag in (0, *lags))
    assert extract(copied) == extract(packets)


def test_a_broadcast_may_be_copied_by_every_port():
    broadcast = datagram(dst="10.0.0.255")
    broadcast.dst = "ff:ff:ff:ff:ff:ff"
    assert pick(extract(timed([broadcast] * 24, step=1e-6)), "src_packets") == [1]


@pytest.mark.parametrize(
    ("packets", "step"),
    [
        ([ETHERNET / ip(id=n) / UDP(sport=40000) for n in range(1, 4)], 1e-5),
        ([datagram(*V6.values())] * 3, 0.02),
        ([datagram()] * 3, 0.2),
        ([datagram()] * 5, 0.06),
        ([datagram()] * 20, 1e-5),
        ([ETHERNET / ip() / ICMP()] * 20, 1e-5),
        (Conversation(**V6).script("c:S") * 3, 0.2),
    ],
)
def test_what_is_really_sent_again_counts_again(packets, step):
    assert sum(pick(extract(timed(packets, step)), "src_packets")) == len(packets)


OUTER = ETHERNET / IP(src="192.0.2.1", dst="192.0.2.2")
NETWORKS = {
    "vlan": lambda n: ETHERNET / Dot1Q(vlan=n),
    "inner vlan": lambda n: ETHERNET / Dot1Q(vlan=5) / Dot1Q(vlan=n),
    "vxlan": lambda n: OUTER / UDP(sport=50000, dport=4789) / VXLAN(flags=8, vni=n) / ETHERNET,
    "gre": lambda n: OUTER / GRE(key_present=1, key=n),
    "ip in ip": lambda n: ETHERNET / IP(src="192.0.2.1", dst=f"192.0.2.{n}"),
}


@pytest.mark.parametrize("kind", NETWORKS)
def test_the_same_addresses_in_two_networks_are_two_connections(kind):
    packets = [*Conversation().whole(), *lookup()]
    both = [NETWORKS[kind](number) / packet[IP] for packet in packets for number in (10, 20)]
    expected = [(CLIENT, "SF", 100, 200)] * 2 + [(CLIENT, "SF", 10, 30)] * 2
    assert pick(extract(both), SUMMARY) == expected


@pytest.mark.parametrize("client_side", [ETHERNET, ETHERNET / Dot1Q(vlan=20)])
def test_the_two_directions_may_be_tagged_differently(client_side):
    packets = [*Conversation().whole(), *lookup()]
    tagged = [
        (client_side if p[IP].src == CLIENT else NETWORKS["vlan"](10)) / p[IP] for p in packets
    ]
    assert extract(tagged) == extract(packets)


def test_a_packet_routed_from_one_mirrored_vlan_to_another_counts_once():
    packets, both = [*Conversation().whole(), *lookup()], []
    for time, packet in zip(range(99), packets, strict=False):
        for hop, vlan in enumerate((10, 20) if packet[IP].src == CLIENT else (20, 10)):
            both.append((time / 100 + hop / 1000, ETHERNET / Dot1Q(vlan=vlan) / packet[IP]))
            both[-1][1].ttl -= hop
    assert extract(both) == extract(packets)


def sent_by(sender, packets):
    return [
        (time, frame)
        for (time, frame), p in zip(timed(packets, 1), packets, strict=True)
        if p[1].src == sender
    ]


@pytest.mark.parametrize(
    ("sender", "unseen", "missing"),
    [(CLIENT, RESPONDER_UNSEEN, "dst_packets"), (SERVER, ORIGINATOR_UNSEEN, "src_packets")],
)
@pytest.mark.parametrize("scene", ["web", "server closes"])
def test_one_direction_tells_of_the_other(scene, sender, unseen, missing):
    extractor, names = Extractor(), f"{SUMMARY} logged_in serror_rate src_failure_rate"
    packets = sent_by(sender, SCENES[scene])
    rows = extract(packets, extractor)
    assert pick(rows, "flag src_bytes dst_bytes") == pick(
        extract(SCENES[scene]), "flag src_bytes dst_bytes"
    )
    if scene == "web":
        assert pick(rows, names) == pick(extract(SCENES[scene]), names)
    assert (pick(rows, missing), records_of(packets).keys["unseen"]) == ([None], [unseen])
    assert extractor.events == {ONE_SIDED: 1}
    assert "only one direction was captured of 1 of 1" in extractor.warnings[0]


def test_what_only_the_missing_direction_would_show_is_missing():
    rows = extract(sent_by(CLIENT, SCENES["ftp"]))
    assert pick(rows, "num_failed_logins logged_in hot") == [(None, None, 0)]


def test_silence_is_a_failure_only_on_a_link_that_shows_answers():
    talks = [p for port in range(3) for p in Conversation(client_port=40000 + port).whole()]
    packets, names = [*talks, datagram()], "dst_bytes dst_packets src_failure_rate"
    assert pick(extract(packets), names)[-1] == (0, 0, 0.25)
    assert pick(extract(sent_by(CLIENT, packets)), names)[-1] == (None, None, 0)


def test_a_scan_is_still_a_scan_from_either_side():
    talks = [p for port in range(3) for p in Conversation(client_port=40000 + port).whole()]
    refusal = Conversation(port=9999).script("c:S s:RA")
    refusal[1].seq = 0
    packets = talks + refusal + Conversation(port=22).script("c:S s:SA")
    assert pick(extract(sent_by(CLIENT, packets)), "flag")[3:] == ["S0", "S0"]
    assert pick(extract(sent_by(SERVER, packets)), "src_ip flag")[3:] == [
        (CLIENT, "REJ"),
        (CLIENT, "S1"),
    ]
