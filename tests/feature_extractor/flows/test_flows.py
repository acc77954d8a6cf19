import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet import ICMP, TCP, UDP, fragment
from scapy.layers.inet6 import IPv6ExtHdrFragment, fragment6

from flowgauge.feature_extractor.base.records import CLOSED, OPEN, Records
from flowgauge.feature_extractor.flows.extractor import Extractor
from tests.traffic import (
    CLIENT,
    EPOCH,
    ETHERNET,
    SERVER,
    Conversation,
    datagram,
    extract,
    frames,
    ip,
    pick,
    rows_of,
    syn,
    timed,
)

OPENING = "c:S s:SA c:A c:PA:5 "
SUMMARY = "src_ip flag src_bytes dst_bytes"


@pytest.mark.parametrize(
    ("flag", "script"),
    [
        ("S0", "c:S"),
        ("S1", OPENING),
        ("SF", OPENING + "c:FA s:FA c:A"),
        ("SF", OPENING + "c:FA c:R s:FA"),
        ("S2", OPENING + "c:FA"),
        ("S3", OPENING + "s:FA"),
        ("REJ", "c:S s:RA"),
        ("RSTO", OPENING + "c:R"),
        ("RSTR", OPENING + "s:R"),
        ("RSTOS0", "c:S c:R"),
        ("RSTRH", "s:SA s:R"),
        ("SH", "c:S c:F"),
        ("SHR", "s:FA"),
        ("OTH", "c:A s:A"),
    ],
)
def test_states_are_zeeks(flag, script):
    assert pick(extract(Conversation().script(script)), "src_ip flag") == [(CLIENT, flag)]


def test_a_slow_two_sided_close_is_one_connection():
    talk = Conversation()
    packets = [*talk.script(OPENING + "c:FA s:A"), (40, talk.send(1, "FA")), talk.send(0, "A")]
    assert pick(extract(packets), SUMMARY) == [(CLIENT, "SF", 5, 0)]


@pytest.mark.parametrize("offset", [-3000, 3000, 3_000_000_000])
@pytest.mark.parametrize("stray_first", [False, True])
def test_a_second_syn_ack_with_another_sequence_number_adds_no_bytes(offset, stray_first):
    talk = Conversation()
    opening = talk.script("c:S s:SA")
    stray = opening[1].copy()
    stray[TCP].seq += offset
    opening.insert(1 if stray_first else 2, stray)
    packets = [*opening, *talk.script("c:A c:PA:100 s:PA:200"), *talk.close()]
    assert pick(extract(packets), SUMMARY) == [(CLIENT, "SF", 100, 200)]


@given(
    st.lists(st.integers(1, 300), min_size=1, max_size=8),
    st.sampled_from([1000, 2**32 - 150]),
    st.booleans(),
    st.randoms(use_true_random=True),
)
def test_each_byte_counts_once_however_repeated_or_reordered(
    sizes, first_seq, with_handshake, random
):
    talk = Conversation(first_seq=first_seq)
    opening = talk.open()
    segments = [talk.send(0, "PA", bytes(size)) for size in sizes]
    segments += random.choices(segments, k=3)
    random.shuffle(segments)
    packets = opening * with_handshake + segments + talk.close()
    assert pick(extract(packets), SUMMARY) == [(CLIENT, "SF", sum(sizes), 0)]


@pytest.mark.parametrize("swapped", range(7))
def test_swapping_two_neighbours_changes_nothing(swapped):
    packets = Conversation().whole()
    packets[swapped : swapped + 2] = packets[swapped + 1], packets[swapped]
    assert pick(extract(packets), SUMMARY) == [(CLIENT, "SF", 100, 200)]


def test_missed_bytes_count_only_once_acknowledged():
    talk = Conversation()
    packets = talk.open() + talk.script("c:PA:10 c:PA:20 c:PA:40")
    del packets[4]
    assert pick(extract(packets), "src_bytes") == [50]
    assert pick(extract([*packets, talk.send(1, "A")]), "src_bytes") == [70]


def test_a_short_snap_length_keeps_the_sizes_and_leaves_content_missing():
    rows = extract(Conversation().whole(), snap=54)
    assert pick(rows, SUMMARY + " logged_in") == [(CLIENT, "SF", 100, 200, None)]


@pytest.mark.parametrize("first_seq", [1000, 77777])
def test_reused_ports_make_a_new_connection(first_seq):
    packets = timed(Conversation().whole() + Conversation(first_seq=first_seq).whole(), step=0.02)
    assert pick(extract(packets), SUMMARY) == [(CLIENT, "SF", 100, 200)] * 2


def test_a_capture_that_starts_with_the_servers_data():
    assert pick(extract(Conversation().whole()[4:]), SUMMARY) == [(CLIENT, "SF", 0, 200)]


@pytest.mark.parametrize("group", ["255.255.255.255", "10.0.0.255", "224.0.0.251"])
def test_a_broadcast_address_is_never_the_originator(group):
    assert pick(extract([datagram(SERVER, group, 67, 68)]), "src_ip") == [SERVER]


def test_udp_is_a_conversation_and_icmp_a_message():
    reply = datagram(SERVER, CLIENT, 53, 40000, size=30)
    pings = [ETHERNET / ip() / ICMP(seq=number) / bytes(56) for number in range(2)]
    rows = extract([datagram(), reply, *pings, (61, datagram())])
    assert pick(rows, "service flag src_bytes dst_bytes") == [
        ("domain_u", "SF", 10, 30),
        *[("eco_i", "SF", 64, 0)] * 2,
        ("domain_u", "SF", 10, 0),
    ]


def test_services_land_and_urgent():
    urgent = Conversation(port=6667).script("c:S s:SA c:UA:1 c:UA:1")
    packets = [
        syn(dport=999),
        syn(dport=9999),
        syn(sport=20, dport=5555),
        syn(SERVER, SERVER, 80, 80),
    ]
    assert pick(extract(packets + urgent), "service land urgent") == [
        ("private", 0, 0), ("other", 0, 0), ("ftp_data", 0, 0), ("http", 1, 0), ("IRC", 0, 2),
    ]  # fmt: skip


@pytest.mark.parametrize("jump", [-EPOCH, -3600, -1])
@pytest.mark.parametrize("for_good", [True, False])
def test_a_clock_that_steps_back_splits_nothing(jump, for_good):
    packets = [
        (time + jump * (at >= 4 if for_good else at == 4), frame)
        for at, (time, frame) in enumerate(timed(Conversation().whole()))
    ]
    (row,) = extract(packets)
    assert pick([row], SUMMARY) == [(CLIENT, "SF", 100, 200)]
    assert 0 <= row["duration"] < 1


def test_a_jump_forward_loses_no_bytes_and_later_connections_still_end():
    packets = timed(Conversation().whole())
    packets[4] = (10**8, packets[4][1])
    rows = extract([*packets, (10, datagram()), (100, datagram())])
    assert [sum(pick(rows, name)) for name in ("src_bytes", "dst_bytes")] == [120, 200]
    assert pick(rows[-2:], "ts") == [EPOCH + 10, EPOCH + 100]


def test_an_idle_connection_leaves_without_another_packet():
    extractor = Extractor()
    assert not [*extractor.feed(frames([syn()])), *extractor.tick(EPOCH + 4)]
    assert pick(rows_of(extractor.tick(EPOCH + 6)), "flag") == ["S0"]


def test_a_scan_cannot_outgrow_the_flow_table():
    extractor = Extractor(max_flows=20)
    talk = Conversation(port=22).whole()
    scan = [syn(dport=port) for port in range(100, 300)]
    rows = extract(timed([*talk[:4], *scan, *talk[4:]], step=0.001), extractor)
    assert pick(rows, "flag") == ["SF"] + ["S0"] * 200
    assert extractor.events["connections ended early by a full flow table"] >= 180


def test_a_long_connection_has_an_interim_record_each_minute_that_it_changes():
    talk = Conversation()
    packets = [*talk.open(), (70, talk.send(0, "PA", b"x")), (250, talk.send(0, "R"))]
    extractor = Extractor()
    keys = Records.concat([*extractor.feed(frames(packets)), *extractor.finish()]).keys
    assert keys["stage"].tolist() == [OPEN, OPEN, CLOSED]
    assert (keys["completed"] - EPOCH).tolist() == [60, 120, 255]


def fragments_of(version):
    message = UDP(sport=40000, dport=53) / bytes(3000)
    if version == 4:
        return fragment(ETHERNET / ip() / message, 1000)
    return fragment6(
        ETHERNET / ip("2001:db8::1", "2001:db8::2") / IPv6ExtHdrFragment() / message, 1280
    )


@given(st.sampled_from([4, 6]), st.randoms(use_true_random=True))
def test_fragments_in_any_order_and_repeated_are_one_datagram(version, random):
    pieces = fragments_of(version)
    random.shuffle(pieces)
    doubled = timed([piece for piece in pieces for _ in range(2)], step=0.001)
    assert pick(extract(doubled), "dst_port src_bytes wrong_fragment") == [(53, 3000, 0)]


def test_an_incomplete_datagram_gives_what_came():
    first, second, *_ = fragments_of(4)
    assert pick(extract([first, second]), "src_bytes") == [1992]
    assert extract([second]) == []


def test_a_tcp_header_cut_into_fragments():
    assert pick(extract(fragment(syn(), 8)), "flag dst_port") == [("S0", 80)]


def test_teardrop_and_ping_of_death_are_wrong_fragments():
    teardrop = [
        ETHERNET / ip(flags="MF") / UDP(sport=40000, len=36) / bytes(28),
        ETHERNET / ip(frag=3, proto=17) / bytes(4),
    ]
    oversize = [
        ETHERNET / ip(id=2, flags="MF") / ICMP() / bytes(1472),
        ETHERNET / ip(id=2, frag=8180, proto=1) / bytes(1480),
    ]
    assert pick(extract(teardrop + oversize), "wrong_fragment") == [2, 1]


def test_endless_fragments_are_capped_and_counted():
    extractor = Extractor()
    firsts = [ETHERNET / ip(id=n, flags="MF") / UDP(sport=10000 + n) / bytes(8) for n in range(600)]
    assert len(extract(timed(firsts, step=0.001), extractor)) == 600
    assert extractor.events["datagrams given up on by a full fragment table"] > 300
