import pytest
from scapy.layers.dhcp import BOOTP, DHCP
from scapy.layers.dns import DNS, DNSRR
from scapy.layers.inet import ICMP
from scapy.layers.netbios import NBNSHeader, NBNSRegistrationRequest

from flowgauge.feature_extractor.base.records import APPLICATIONS, OPEN
from tests.protocols import PROGRAM, client_hello, datagram, said, server_hello, talk
from tests.traffic import CLIENT, ETHERNET, SERVER, Conversation, events_of, ip, pick, records_of


def sources(packets):
    events = events_of(records_of(packets))
    return [(event["via"], event["machine"], event["src_low"] & 0xFF) for event in events]


def dhcp(kind, *options, **fields):
    options = [("message-type", kind), *options, "end"]
    message = bytes(BOOTP(xid=5, chaddr=b"abcdef", **fields) / DHCP(options=options))
    ends = (67, 68, SERVER) if kind == "ack" else (68, 67, "0.0.0.0")
    return datagram(message, *ends, "255.255.255.255")


def test_a_lease_names_its_address():
    wish = ("hostname", b"Desk7.site"), ("requested_addr", "10.0.0.77")
    assert sources([dhcp("request", *wish, ("server_id", SERVER))]) == [("dhcp", "desk7", 77)]
    assert sources([dhcp("discover", *wish), dhcp("request", *wish)]) == []
    assert sources([dhcp("request", *wish), dhcp("ack", yiaddr="10.0.0.78")]) == [
        ("dhcp", "desk7", 78)
    ]


def test_a_machine_names_only_itself():
    def registration(name, address, group=0):
        request = NBNSRegistrationRequest(QUESTION_NAME=name, NB_ADDRESS=address, G=group)
        return datagram(bytes(NBNSHeader(OPCODE=5) / request), 137, 137)

    def answer(name, address):
        return datagram(bytes(DNS(qr=1, qd=[], an=DNSRR(rrname=name, rdata=address))), 5353, 5353)

    packets = [registration("DESK7", CLIENT), registration("SITE", CLIENT, group=1)]
    packets += [
        registration("OTHER", SERVER),
        answer("Mac.local", CLIENT),
        answer("x.local", SERVER),
    ]
    assert sources(packets) == [("netbios", "desk7", 1), ("mdns", "mac", 1)]


@pytest.mark.parametrize(
    ("payload", "is_odd"),
    [
        (b"abcdefghijklmnopqrstuvwabcdefghi", False),
        (b"\x91\x13\x55\x60\0\0\0\0\x22\x47\x0b\0\0\0\0\0" + bytes(range(16, 56)), False),
        (b"\xab\xcd" * 36, False),
        (b"", False),
        (b"uid=0(root) gid=0(root) groups=0(root)", True),
        (bytes(1000), True),
    ],
    ids=range(6),
)
def test_only_a_ping_that_no_system_sends_is_an_event(payload, is_odd):
    events = said([ETHERNET / ip() / ICMP() / payload, ETHERNET / ip() / ICMP(type=0) / payload])
    assert events == [{"kind": "icmp", "request_bytes": len(payload)}] * is_odd


def test_mail_is_seen_in_clear_and_before_tls():
    greeting = b"", b"220 hi\r\n", b"EHLO a\r\n", b"250 ok\r\n"
    assert said(talk(*greeting, b"QUIT\r\n")) == []
    assert said(talk(*greeting, b"MAIL FROM:<a@b>\r\n", b"250\r\n", b"STOR x\r\n")) == [
        {"kind": "mail"}
    ]
    turns = b"STARTTLS\r\n", b"220 go\r\n", client_hello(), server_hello()
    assert pick(said(talk(*greeting, *turns)), "kind") == ["mail", "tls"]


def test_ftp_names_the_files_on_its_data_connections():
    passive = b"PASV\r\n", b"227 Entering Passive Mode (10,0,0,2,195,80)\r\n", b"STOR /in/a.exe\r\n"
    active = b"PORT 10,0,0,1,195,81\r\n", b"200 ok\r\n", b"RETR b.sh\r\n"
    packets = talk(b"", b"220 hi\r\n", *passive, b"150 go\r\n", *active)
    packets += talk(PROGRAM, port=50000, size=100)
    packets += talk(b"#!/bin/sh\n", port=50001, client_port=20, client=SERVER, server=CLIENT)
    stored, *files = said(packets)
    assert stored == {"kind": "ftp", "method": "STOR", "file_name": "a.exe"}
    assert pick(files, "file_type file_name file_bytes is_upload via") == [
        ("executable", "a.exe", 300, True, "ftp"),
        ("script", "b.sh", 10, False, "ftp"),
    ]


def test_a_program_sent_without_a_protocol():
    events = said(talk(b"", len(PROGRAM).to_bytes(4, "little") + PROGRAM))
    assert events == [{"kind": "file", "file_type": "executable", "is_upload": False, "via": "tcp"}]


@pytest.mark.parametrize(
    ("turns", "application"),
    [
        ([b'{"id": 1, "method": "mining.subscribe", "params": []}\n'], "stratum"),
        ([b'{"method":"login","params":{"login":"x","pass":"x","agent":"y"}}\n'], "stratum"),
        ([b'{"method":"login","params":{"login":"x"}}\n'], "unrecognised"),
        ([b"Microsoft Windows [Version 10.0]\r\n"], "shell"),
        ([b"", b"id\n", b"uid=33(www) gid=33(www)\n"], "shell"),
        ([b"ann@desk:~$ "], "shell"),
        ([b"", b"ann@desk:~$ ", b"ls\n"], "unrecognised"),
        ([b"AMQP\0\0\x09\x01"], "other"),
    ],
)
def test_miners_and_reverse_shells_are_recognised(turns, application):
    assert APPLICATIONS[records_of(talk(*turns)).keys["application"][0]] == application


def test_an_unrecognised_connection_has_its_turns():
    packets = talk(b"", b"\xee" * 5, b"\xee" * 3000, b"\xee" * 7)
    (whole,) = said([*packets, packets[-2]], "exchange")
    assert whole.pop("turn_times") == pytest.approx([0.03, 0.04, 0.07])
    assert whole == {
        "kind": "exchange",
        "server_spoke_first": True,
        "turns": 3,
        "turn_bytes": [-5, 3000, -7],
    }
    without_the_client = [packet for packet in packets if packet.sport == 4444]
    assert pick(said(without_the_client, "exchange"), "turn_bytes") == [[-5, 3000, -7]]
    assert "server_spoke_first" not in said(packets[4:], "exchange")[0]


def test_a_beacon_inside_tls_shows_while_the_connection_is_open():
    conversation = Conversation(443)
    packets = [*conversation.open(), conversation.send(0, payload=client_hello())]
    packets += [conversation.send(1, payload=server_hello())]
    assert said(packets, "exchange") == []
    packets += [
        (5 * n, conversation.send(0, payload=b"\x17\3\3" + bytes(97))) for n in range(1, 50)
    ]
    records = records_of(packets)
    shapes = [event for event in events_of(records) if event["kind"] == "exchange"]
    assert pick(shapes, "row") == list(range(len(records)))
    assert records.keys["stage"][0] == OPEN
    assert (shapes[-1]["turns"], shapes[-1]["turn_bytes"]) == (51, [100] * 32)
    assert shapes[-1]["turn_times"] == pytest.approx(range(90, 250, 5))
