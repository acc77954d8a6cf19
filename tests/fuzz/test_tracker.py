"""Senseless packets among few hosts, so that they meet in flows and take every path."""

import struct
from itertools import islice

import numpy as np

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.flows.extractor import Extractor
from flowgauge.service.state.soundness import sound_records
from tests.traffic import contents, frames

PAYLOADS = [
    b"",
    b"",
    b"USER root\r\n",
    b"GET / HTTP/1.1\r\nHost: a.example\r\n",
    b"\x16\x03\x01\x00\x30\x01\x00\x00\x2c" + bytes(20),
    *(bytes([0, 1, flags, 0, 0, 1, *bytes(6)]) + b"\x01a\0\0\x01\0\x01" for flags in (0, 0x80)),
]
FLAGS = [0x02, 0x02, 0x12, 0x12, 0x10, 0x18, 0x18, 0x11, 0x04, 0x14, 0x03]
GAPS = [0, 0, 0, 1e-4, 1e-4, 1e-4, 0.01, 0.01, 0.01, 0.01, 0.2, 0.2, -0.1]


def senseless(chance):
    pick = chance.choice
    protocol, ends = (
        pick([6, 6, 6, 17, 1]),
        [(1, pick([1025, 1026])), (2, pick([21, 53, 80, 999, 9999]))],
    )
    (src, src_port), (dst, dst_port) = ends[:: pick([1, -1])]
    numbers = [pick([0, 1, 1, 12, 40, 9000, 2**32 - 1]) for _ in range(2)]
    header = struct.pack(">HHIIBB6x", src_port, dst_port, *numbers, 0x50, pick(FLAGS))
    body = (header if protocol == 6 else header[:4] + bytes(4)) + pick(PAYLOADS)
    fragment, tag = (
        pick([0] * 20 + [0x2000, 1, 3]),
        pick([b"", b"", b"\x81\0\0\x01", b"\x81\0\0\x02"]),
    )
    fields = 20 + len(body), pick([0, 1, 2]), fragment, pick([63, 64]), protocol, src, dst
    return bytes(12) + tag + b"\x08\0\x45\0" + struct.pack(">HHHBB2xII", *fields) + body


def soup(chance):
    time, packets = 10.0, []
    for _ in range(300):
        frame = senseless(chance)
        for _ in range(chance.choice([1] * 12 + [2, 10])):
            time += chance.choice(GAPS) + (chance.random() < 0.01) * chance.choice(
                [5, 70, 4000, -9]
            )
            packets.append((time, frame))
    return frames(packets)


def tracked(link, cuts, max_flows):
    extractor, batches = Extractor(max_flows, batch_rows=100), []
    for start, end in zip([0, *cuts], [*cuts, len(link)], strict=True):
        batches += [*extractor.feed(link[start:end]), *extractor.flush()]
        if end in cuts[:2]:
            extractor = Extractor.restored(extractor.state())
    return sound_records(Records.concat([*batches, *extractor.finish()])), extractor.skipped


def test_every_packet_counts_once_whatever_the_cuts_and_restarts(rounds):
    for chance in islice(rounds, 0, None, 4):  # a round here costs four of the others
        link, max_flows = soup(chance), chance.choice([4, 16, 1000])
        records, skipped = tracked(link, [], max_flows)
        cut, _ = tracked(link, sorted(chance.sample(range(len(link)), 6)), max_flows)
        assert contents(cut) == contents(records)
        finished = records.finished()
        assert np.nansum(finished.features[-2:]) + sum(skipped.values()) == len(link)
        assert sorted(finished.keys["id"]) == list(range(len(finished)))
