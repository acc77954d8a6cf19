import ipaddress
import struct

import communityid
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III
from scapy.contrib.geneve import GENEVE
from scapy.contrib.gtp import GTP_U_Header, GTPPDUSessionContainer
from scapy.contrib.mpls import MPLS
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrHopByHop
from scapy.layers.l2 import ARP, GRE, CookedLinux, CookedLinuxV2, Dot1AD, Dot1Q, Ether, Loopback
from scapy.layers.ppp import PPP, PPPoE
from scapy.layers.vxlan import VXLAN

from flowgauge.feature_extractor.flows.extractor import Extractor
from tests.traffic import CLIENT, ETHERNET, SERVER, datagram, extract, ip, pick, syn

OUTER = ETHERNET / IP(src="192.0.2.1", dst="192.0.2.2")
WRAPPINGS = {
    "ethernet": (1, ETHERNET),
    "vlan": (1, ETHERNET / Dot1Q()),
    "qinq": (1, ETHERNET / Dot1AD() / Dot1Q()),
    "mpls": (1, ETHERNET / MPLS(s=0) / MPLS()),
    "pppoe": (1, ETHERNET / PPPoE() / PPP()),
    "ppp": (9, PPP()),
    "sll": (113, CookedLinux()),
    "sll2": (276, CookedLinuxV2()),
    "loopback": (0, Loopback()),
    "gre": (1, OUTER / GRE(key_present=1, chksum_present=1)),
    "gre bridging": (1, OUTER / GRE(proto=0x6558) / ETHERNET),
    "erspan 1": (1, OUTER / GRE(proto=0x88BE) / ETHERNET),
    "erspan 2": (1, OUTER / GRE(proto=0x88BE, seqnum_present=1) / ERSPAN_II() / ETHERNET),
    "erspan 3": (1, OUTER / GRE(proto=0x22EB) / ERSPAN_III() / ETHERNET),
    "vxlan": (1, OUTER / UDP(sport=50000, dport=4789) / VXLAN(flags=8) / ETHERNET),
    "geneve": (1, OUTER / UDP(sport=50000, dport=6081) / GENEVE() / ETHERNET),
    "gtp": (1, OUTER / UDP() / GTP_U_Header(gtp_type=255)),
    "gtp 5g": (1, OUTER / UDP() / GTP_U_Header(gtp_type=255) / GTPPDUSessionContainer()),
    "ip in ip": (1, OUTER),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize(("src", "dst"), [(CLIENT, SERVER), ("2001:db8::1", "2001:db8::2")])
def test_the_innermost_connection_is_reported(wrapping, src, dst):
    link_type, outside = WRAPPINGS[wrapping]
    packet = outside / ip(src, dst) / UDP(sport=40000, dport=53) / bytes(33)
    rows = extract([packet], link_type=link_type)
    assert pick(rows, "src_ip dst_ip dst_port src_bytes") == [(src, dst, 53, 33)]


@pytest.mark.parametrize("order", "<>")
def test_nflog_in_either_byte_order(order):
    inner = bytes(ip() / UDP(sport=40000) / b"abc")
    prefix = struct.pack(order + "HH", 7, 10) + b"ab\0\0"
    frame = bytes([2, 0, 0, 0]) + prefix + struct.pack(order + "HH", len(inner) + 4, 9) + inner
    assert pick(extract([frame], link_type=239), "src_bytes") == [3]


def test_ppi_names_the_link_that_follows_it():
    frames = [struct.pack("<2xHI4x", 12, link) + bytes(datagram(size=3)) for link in (1, 105)]
    extractor = Extractor()
    assert pick(extract(frames, extractor, link_type=192), "src_bytes") == [3]
    assert extractor.skipped == {"unsupported link type": 1}


@st.composite
def packets(draw):
    version = draw(st.sampled_from([4, 6]))
    addresses = st.ip_addresses(network="0.0.0.0/1" if version == 4 else "2000::/3").map(str)
    network = ip(draw(addresses), draw(addresses))
    if version == 4:
        network.options = [IPOption_NOP()] * draw(st.integers(0, 9))
    elif draw(st.booleans()):
        network = network / IPv6ExtHdrHopByHop() / IPv6ExtHdrDestOpt()
    ports = {"sport": draw(st.integers(10000, 65535)), "dport": draw(st.integers(10, 1023))}
    ping = (
        ICMP(type=draw(st.sampled_from([0, 8, 3, 11])), code=1)
        if version == 4
        else ICMPv6EchoRequest()
    )
    tcp = TCP(**ports, options=[("MSS", 1)] * draw(st.integers(0, 5)))
    transport = draw(st.sampled_from([tcp, UDP(**ports), ping]))
    return bytes(ETHERNET / network / transport / draw(st.binary(max_size=80))), draw(
        st.integers(0, 9)
    )


@given(packets())
def test_decoding_agrees_with_scapy_and_community_id_with_its_reference(packet):
    frame, padding = packet
    dissected = Ether(frame)
    network = dissected[1]
    (row,) = extract([frame + bytes(padding)])
    if layer := dissected.getlayer(TCP) or dissected.getlayer(UDP):
        ports = layer.sport, layer.dport
        protocol, header = (6, 4 * layer.dataofs) if TCP in dissected else (17, 8)
    else:
        layer = dissected.getlayer(ICMP) or dissected[ICMPv6EchoRequest]
        ports, protocol, header = (layer.type, layer.code), 58 if IPv6 in dissected else 1, 0
    ends = [
        ipaddress.ip_address(text)
        for text in (row["src_ip"], row["dst_ip"], network.src, network.dst)
    ]
    assert ends[:2] == ends[2:]
    assert (row["src_port"], row["dst_port"]) == ports
    assert row["src_bytes"] == len(layer.original) - header
    flow = communityid.FlowTuple(protocol, network.src, network.dst, *ports)
    assert row["community_id"] == communityid.CommunityID().calc(flow)


def test_every_skipped_packet_has_its_reason():
    nested = ETHERNET
    for _ in range(70):
        nested = nested / Dot1Q()
    extractor = Extractor()
    skipped = [
        ETHERNET / ARP(psrc=CLIENT, hwsrc=ETHERNET.src),
        ETHERNET / ip(proto=132) / bytes(20),
        bytes(syn())[:40],
        ETHERNET / ip(ihl=2) / UDP(),
        nested / ip() / UDP(),
    ]
    assert extract(skipped, extractor) == []
    assert extractor.skipped == {
        "not IP": 1,
        "not TCP, UDP or ICMP": 1,
        "headers cut short": 1,
        "malformed header": 1,
        "too many nested headers": 1,
    }


def test_a_tunnel_port_alone_makes_no_tunnel():
    rows = extract([datagram(dport=port, size=60) for port in (4789, 6081, 2152)])
    assert pick(rows, "dst_port src_bytes") == [(4789, 60), (6081, 60), (2152, 60)]


def test_an_offloaded_segment_has_its_size_from_the_wire():
    segment = bytes(
        ETHERNET / ip(len=0, chksum=0) / TCP(sport=40000, flags="PA", chksum=0)
    ) + bytes(90_000)
    assert pick(extract([segment]), "src_bytes") == [90_000]


def test_a_length_field_cannot_invent_bytes():
    liar = ETHERNET / ip(len=60000) / UDP(sport=40000, len=50000) / bytes(10)
    assert pick(extract([liar]), "src_bytes") == [10]


@given(
    st.lists(
        st.tuples(st.sampled_from(list(WRAPPINGS.values())), st.randoms(use_true_random=True)),
        max_size=20,
    )
)
def test_damaged_packets_are_all_accounted_for_and_invent_no_bytes(cases):
    damaged = []
    for (_, outside), random in cases:
        frame = bytearray(bytes(outside / ip() / TCP(dport=23, flags="PA") / b"su\r\nroot"))
        for _ in range(3):
            frame[random.randrange(len(frame))] = random.choice(
                [0, 1, 32, 44, 255, random.randrange(256)]
            )
        damaged.append(bytes(frame[: random.randrange(len(frame) * 3)]))
    rows = extract(damaged)
    assert sum(row["src_bytes"] + row["dst_bytes"] for row in rows) <= sum(map(len, damaged))
