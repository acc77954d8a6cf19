import csv
import ipaddress
import shutil
import struct
import subprocess
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.dns import DNS, DNSQR, DNSRR
from scapy.layers.inet import UDP, fragment

from flowgauge.feature_extractor.base.records import APPLICATIONS, NAME, Records
from flowgauge.feature_extractor.flows.extractor import Extractor
from flowgauge.feature_extractor.sources.captures import read_frames
from flowgauge.feature_extractor.text.source import Source
from flowgauge.service.state.soundness import sound_records
from tests.traffic import (
    CLIENT,
    EPOCH,
    ETHERNET,
    SERVER,
    Conversation,
    datagram,
    frames,
    ip,
    records_of,
    timed,
)


def sized(width, content):
    return len(content).to_bytes(width) + content


def client_hello(name, record_bytes=16384):
    extensions = b"\x00\x33" + sized(2, bytes(1300))
    if name:
        extensions += b"\x00\x00" + sized(2, sized(2, b"\x00" + sized(2, name)))
    body = b"\x03\x03" + bytes(32) + sized(1, bytes(32)) + sized(2, b"\x13\x01") + sized(1, b"\x00")
    hello = b"\x01" + sized(3, body + sized(2, extensions))
    pieces = (hello[at : at + record_bytes] for at in range(0, len(hello), record_bytes))
    return b"".join(b"\x16\x03\x01" + sized(2, piece) for piece in pieces)


def said(message, port=4444, cuts=()):
    talk, ends = Conversation(port), [0, *cuts, len(message)]
    opening = talk.open()
    return opening + [talk.send(0, payload=message[a:b]) for a, b in pairwise(ends)]


def name_in(packets, extractor=None):
    return records_of(packets, extractor).text(NAME).to_pylist()


REQUEST = b"GET /secret?q HTTP/1.1\r\nX-Host: no\r\nhOST:  Cdn.Example.net:8080\r\n\r\n"
GREETINGS = [client_hello(b"CDN.example.net."), client_hello(b"cdn.example.net", 7), REQUEST]


@pytest.mark.parametrize("message", GREETINGS, ids=["tls", "tls in small records", "http"])
def test_a_server_name_is_found_on_any_port_however_it_is_cut(message):
    for cuts in ([], range(len(message) - 40, len(message)), [8, 9, 44]):
        packets = said(message, cuts=cuts)
        assert name_in([*packets, (1, packets[3])]) == ["cdn.example.net"]


@pytest.mark.parametrize(
    ("message", "name"),
    [
        (client_hello(b"") + client_hello(b"later.example"), None),
        (client_hello(b"a" * 255), None),
        (client_hello(b"\x1b[2J\xff.example"), "\\x1b[2j\\xff.example"),
        (b"GET / HTTP/1.0\r\n\r\nHost: body.example\r\n", None),
        (b"GET / HTTP/1.1\r\nHost: 192.0.2.1:80\r\n", None),
        (b"GET / HTTP/1.1\r\nHost: [::1]\r\n", None),
        (b"GET / HTTP/1.1\r\nHost: a.example/private\r\n", "a.example"),
    ],
    ids=range(7),
)
def test_only_a_name_is_taken_for_one(message, name):
    assert name_in(said(message)) == [name]


@pytest.mark.parametrize(
    ("packets", "application"),
    [
        (said(GREETINGS[0]), "tls"),
        (said(REQUEST), "http"),
        (said(b"SSH-2.0-x\r\n", 443), "ssh"),
        (said(b"NICK bot\r\n"), "irc"),
        (said(b"\x00\x00\x00\x45\xfeSMB"), "other"),
        (said(b"whoami\n", 443), "unrecognised"),
        (said(b"in the middle of a stream")[3:], ""),
        (Conversation().open(), ""),
        ([datagram(dport=443, size=0) / b"\xc3\x00\x00\x00\x01\x08"], "quic"),
        ([datagram(dport=123, size=0) / b"\x23" / bytes(47)], "ntp"),
        ([datagram(size=0) / b"this is not DNS at all"], "unrecognised"),
        ([datagram(size=0) / DNS()], "dns"),
    ],
)
def test_the_application_is_told_by_payload(packets, application):
    assert APPLICATIONS[records_of(packets).keys["application"][0]] == application


def test_hardware_addresses_are_each_senders_own():
    question, answer, broadcast = datagram(), datagram(SERVER, CLIENT, 53, 40000), datagram(dport=9)
    answer.src, broadcast.dst = "f2:00:00:00:00:03", "ff:ff:ff:ff:ff:ff"
    keys = records_of([question, answer, broadcast]).keys
    assert keys[["src_mac", "dst_mac"]].tolist() == [
        (2 << 40 | 1, 0xF2 << 40 | 3),
        (2 << 40 | 1, 0),
    ]


def query(name, number=1, kind="A"):
    return DNS(id=number, qd=DNSQR(qname=name, qtype=kind))


def response(name, number=1, rcode=0):
    answers = [
        DNSRR(rrname=name, type="CNAME", rdata="cdn.example"),
        DNSRR(rrname="cdn.example", rdata="192.0.2.7"),
        DNSRR(rrname="cdn.example", type="AAAA", rdata="2001:db8::7"),
    ]
    an = [] if rcode else answers
    return DNS(id=number, qr=1, rcode=rcode, qd=DNSQR(qname=name), an=an).compress()


def over_udp(message, port=53):
    if message.qr:
        return ETHERNET / ip(SERVER, CLIENT) / UDP(sport=port, dport=40000) / bytes(message)
    return ETHERNET / ip() / UDP(sport=40000, dport=port) / bytes(message)


def lookups(packets):
    rows = records_of(packets).dns.to_pylist()
    return [(row["name"], row["rcode"], list(map(address, row["answers"]))) for row in rows]


def address(packed):
    parsed = ipaddress.IPv6Address(packed)
    return str(parsed.ipv4_mapped or parsed)


ANSWERED = ("a.example", 0, ["192.0.2.7", "2001:db8::7"])


def test_every_query_of_a_connection_gives_a_row_with_its_response():
    asked = [query("A.example"), query("b.example", 2), query("c.example", 2)]
    packets = [*map(over_udp, [*asked, response("b.example", 2, 3), response("a.example")])]
    packets += [(1, packets[2]), over_udp(query("printer.local"), 5353)]
    assert lookups(packets) == [("b.example", 3, []), ANSWERED, *[("c.example", -1, [])] * 2]
    row = records_of(packets).dns.to_pylist()[1]
    assert (row["ts"], row["src_low"] & 0xFF, row["dst_low"] & 0xFF, row["type"]) == (
        EPOCH,
        1,
        2,
        1,
    )


def test_a_response_that_comes_first_alone_or_in_fragments_gives_one_row():
    question, answer = over_udp(query("a.example")), over_udp(response("a.example"))
    for packets in ([answer, (0.5, question)], [answer], [question, *fragment(answer, 48)]):
        assert lookups(packets) == [ANSWERED]


def test_dns_over_tcp():
    talk, second = Conversation(port=53), bytes(query("b.example", 2))
    packets = talk.open()
    packets += [talk.send(0, payload=sized(2, bytes(query("a.example"))) + len(second).to_bytes(2))]
    packets += [talk.send(0, payload=second)]
    answers = sized(2, bytes(response("a.example"))) + sized(2, bytes(response("b.example", 2, 3)))
    packets += [talk.send(1, payload=answers)]
    assert lookups([*packets, (1, packets[-1])]) == [ANSWERED, ("b.example", 3, [])]


def test_queries_come_while_their_connection_is_open():
    extractor = Extractor(batch_rows=5)
    packets = [over_udp(make("a.example", n)) for n in range(6) for make in (query, response)]
    (batch,) = extractor.feed(frames(packets))
    assert (len(batch), len(batch.dns)) == (0, 6)


def test_only_a_run_of_records_keeps_its_queries():
    records = records_of([over_udp(query("a.example"), port) for port in (53, 54, 55)])
    assert (len(records[:3]), len(records[:3].dns)) == (3, 1)
    assert (len(records[::2]), records[::2].dns) == (2, None)


def test_names_can_be_turned_off():
    records = records_of([*said(REQUEST), over_udp(query("a.example"))], Extractor(names=False))
    assert (records.metadata, records.dns, records.events) == (None, None, None)
    assert (Extractor(names=False).shows, "http" in Extractor().shows) == ([], True)


SOUND = [
    timed(packets)
    for packets in (
        *(said(message) for message in GREETINGS),
        said(sized(2, bytes(response("a.example"))), 53),
        [over_udp(query("a.example")), over_udp(response("a.example"))],
    )
]


@given(st.randoms(use_true_random=True))
def test_damaged_payloads_give_sound_and_printable_names(random):
    packets = []
    for number in range(300):
        for _, sound in random.choice(SOUND):
            frame = bytearray(sound.replace(struct.pack(">H", 40000), (2000 + number).to_bytes(2)))
            for _ in range(random.randrange(4)):
                at = random.choice([random.randrange(42, 140), -random.randrange(1, 40)])
                frame[at % len(frame)] = random.choice([0, 1, 63, 0xC0, 255, random.randrange(256)])
            packets.append(frame[: random.randrange(42, 4 * len(frame))])
    records = sound_records(records_of(packets))
    names = records.dns["name"].to_pylist() + records.text(NAME).drop_null().to_pylist()
    assert all(name.isascii() and name.isprintable() for name in names)


def tshark(path, wanted, *fields):
    command = ["tshark", "-nr", path, "-Y", f"({wanted}) && !icmp", "-T", "fields"]
    command += [word for field in fields for word in ("-e", field)]
    return list(csv.reader(subprocess.check_output(command, text=True).splitlines(), "excel-tab"))


def test_names_agree_with_tshark(data, needs):
    needs(shutil.which("tshark"), "tshark is not installed")
    path, extractor = data / "captures/labelled/benign-ndpi-apps/anyconnect-vpn.pcap", Extractor()
    with Source(path) as source:
        batches = [batch for lot in read_frames(source) for batch in extractor.feed(lot)]
    records = Records.concat([*batches, *extractor.finish()])
    fields = "tls.handshake.extensions_server_name http.host dns.qry.name dns.flags.rcode dns.a"
    wanted = "(udp.srcport == 53 && dns) || tls.handshake.type == 1 || (tcp && http.host)"
    rows = tshark(path, wanted, *fields.split())
    hosts = {(sni or host).partition(":")[0].lower() for sni, host, *_ in rows}
    assert set(records.text(NAME).drop_null().to_pylist()) == {
        h for h in hosts if h.strip(".0123456789")
    }
    ours = Counter(
        (row["name"], row["rcode"], ",".join(a for a in map(address, row["answers"]) if "." in a))
        for row in records.dns.to_pylist()
        if row["rcode"] >= 0
    )
    assert len(ours) > 10
    assert ours == Counter((name.lower(), int(code), a) for *_, name, code, a in rows if name)
