"""What holds for every parser: under cuts, restarts, loss, floods and damage."""

import random
from base64 import b64encode
from functools import cache

import numpy as np
import pytest
from scapy.layers.inet import ICMP

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.flows.extractor import Extractor
from flowgauge.feature_extractor.protocols.drafts import EVENTS_A_SEGMENT
from flowgauge.feature_extractor.protocols.state import MAX_DIALOGUES
from flowgauge.service.state.codec import pack, unpack
from flowgauge.service.state.soundness import sound_records
from tests import protocols as say
from tests.mutations import ROUNDS, of_bytes
from tests.protocols import SECRET, conversations, said, talk
from tests.traffic import ETHERNET, contents, events_of, frames, ip, records_of

TCP_HEADERS, UDP_HEADERS = 54, 42  # with those of Ethernet and IP


@cache
def link(size=1460):
    return [bytes(packet) for conversation in conversations(size) for packet in conversation]


def all_bytes(stored):
    if isinstance(stored, dict | list | tuple):
        return b"".join(map(all_bytes, stored.values() if isinstance(stored, dict) else stored))
    return stored.tobytes() if isinstance(stored, np.ndarray) else repr(stored).encode()


@pytest.mark.parametrize("size", [1460, 13])
def test_segments_may_be_cut_anywhere(size):
    def without_files(events):  # which are told by as many first bytes as one segment has
        return [event for event in events if event["kind"] != "file"]

    kinds = {event["kind"] for event in said(link(size))} | {"file"}
    assert kinds == {"http", "tls", "file", "smb", "rpc", "ntlm", "kerberos", "ldap", "ftp"}
    assert without_files(said(link(size))) == without_files(said(link()))


def test_no_secret_is_stored_or_told_and_restarts_change_nothing():
    packets = list(link(70))
    packets[3:5] = packets[4], packets[3]  # so that a cookie waits for the segment before it
    assert SECRET in packets[3]
    sent, extractor, batches = frames(packets), Extractor(batch_rows=3), []
    for row in range(len(sent)):
        batches += [*extractor.feed(sent[row : row + 1]), *extractor.flush()]
        state = extractor.state()
        assert SECRET[:4] not in all_bytes(state), row
        assert SECRET[-4:] not in all_bytes(state), row
        if row % 7 == 3:
            extractor = Extractor.restored(unpack(pack(state)))
    records = Records.concat([*batches, *extractor.finish()])
    assert contents(records) == contents(records_of(packets))
    assert SECRET[:4].decode() not in str(contents(records))


def is_part_of(event, truths):
    return any(event.items() <= truth.items() for truth in truths)


def test_loss_gives_fewer_events_and_no_wrong_one():
    def told(packets, **options):
        events = events_of(records_of(packets, **options))
        for event in events:
            del event["row"], event["ts"]
            if event["kind"] == "rpc" and "interface" not in event:  # its bind was lost
                assert event.pop("operation") in ("12", "19")
        return [event for event in events if event["kind"] != "exchange"]

    packets = link(120)
    truths = told(packets)
    views = [(packets, snap) for snap in (60, 96, 128, 160)]
    views += [([p for p in packets if p[29] == host], 9999) for host in (1, 2)]
    for number in range(ROUNDS):
        chance, share = random.Random(number), 0.03 * (1 + number % 10)
        views += [([packet for packet in packets if chance.random() > share], 9999)]
    for number, (seen, snap) in enumerate(views):
        events = told(seen, snap=snap)
        assert [event for event in events if not is_part_of(event, truths)] == [], number


def test_a_start_in_mid_stream_reads_from_the_next_message():
    turns = (
        say.request(b"/a"),
        say.response(200, bytes(3000)),
        say.request(b"/b"),
        say.response(404),
    )
    (event,) = said(talk(*turns, opens=False)[2:])
    assert (event["path"], event["status"]) == ("/b", 404)


@cache
def samples():
    """For each parser: sound packets, the length of their headers, and the kind that they give."""
    http, tls, smb2, smb1, rpc, kerberos, ldap, ftp = conversations()
    mail = talk(b"", b"220 hi\r\n", b"EHLO a\r\n", b"250 ok\r\n", b"MAIL FROM:<a@b>\r\n")
    logon = b"Authorization: NTLM %b\r\n" % b64encode(say.ntlm())
    streams = {
        "http": http, "tls": tls, "smb 2": smb2, "smb 1": smb1, "rpc": rpc, "kerberos": kerberos,
        "ldap": ldap, "ftp": ftp, "mail": mail, "file": talk(b"", say.PROGRAM),
        "ntlm in http": talk(say.request(headers=logon)),
    }  # fmt: skip
    lease = bytes(12) + b"\x0a\0\0\7" + bytes(220) + bytes.fromhex("638253633501030c0161ff")
    name = b"\0\0\x29\x10" + bytes(8) + b" " + b"EB" * 15 + b"AA" + bytes(19) + b"\x0a\0\0\1"
    answer = bytes.fromhex("000084000000000100000000016100000100010000000000040a000001")
    datagrams = {
        "kerberos over udp": say.datagram(say.kerberos_request(), 5000, 88),
        "ldap over udp": say.datagram(say.ldap_search(), 5000, 389),
        "dhcp": say.datagram(lease, 68, 67),
        "netbios": say.datagram(name, 137, 137),
        "mdns": say.datagram(answer, 5353, 5353),
        "icmp": ETHERNET / ip() / ICMP() / (SECRET * 4),
    }
    return {name: (list(map(bytes, sent)), TCP_HEADERS) for name, sent in streams.items()} | {
        name: ([bytes(packet)], UDP_HEADERS) for name, packet in datagrams.items()
    }


@pytest.mark.parametrize("parser", samples())
def test_damaged_messages_give_sound_events_and_spoil_no_other(parser):
    (sound, headers), extractor, packets = samples()[parser], Extractor(), []
    for number in range(10 * ROUNDS):
        chance, client = random.Random(number), b"\x0b" + number.to_bytes(3)
        for packet in sound:
            head, payload = packet[:headers], packet[headers:]
            if payload and chance.random() < max(0.3, 1 / len(sound)):
                payload = of_bytes(payload, chance)[: len(payload)]
            packets.append((head + payload).replace(b"\x0a\0\0\1", client))
    events = events_of(sound_records(records_of(packets + sound, extractor)))
    texts = [value for event in events for value in event.values() if isinstance(value, str)]
    assert all(text.isascii() and text.isprintable() and len(text) < 256 for text in texts)
    expected = said(sound)
    assert parser.split()[0] in {event["kind"] for event in expected}
    assert all(is_part_of(event, events) for event in expected)
    if parser in ("http", "tls", "smb 2", "rpc", "kerberos", "ldap"):
        counted = {name.split()[0] for name in extractor.events if "malformed" in name}
        assert parser.split()[0].upper() in counted


def test_one_packet_gives_only_so_many_events():
    extractor = Extractor()
    events = said(talk(b"GET / HTTP/1.1\n\n" * 1000, size=20000), extractor=extractor)
    assert len(events) == EVENTS_A_SEGMENT + 1  # the last comes with the record
    assert extractor.events == {"events beyond the most for one packet": 1000 - len(events)}


def test_a_client_with_too_many_connections_crowds_out_no_other():
    first, count = bytes(talk(say.request(), opens=False)[0]), MAX_DIALOGUES // 2 + 10
    flood = [(0, first[:34] + (2000 + n).to_bytes(2) + first[36:]) for n in range(count)]
    extractor = Extractor()
    records = records_of(flood + talk(say.request(), client="10.0.0.9"), extractor)
    clients = records.events.filter(np.asarray(records.events["kind"]) == "http")["src_low"]
    assert np.bincount(clients.to_numpy() & 0xFF)[[1, 9]].tolist() == [count - 10, 1]
    assert extractor.events["connections not parsed for want of room"] == 10
