"""Synthetic packets for tests. They exist only as bytes."""

import struct
from itertools import count

import numpy as np
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.records import NAME, Records
from flowgauge.feature_extractor.capture.frames import Frame, Frames
from flowgauge.feature_extractor.flows.extractor import Extractor
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.reading import Reading

EPOCH = 1_700_000_000
CLIENT, SERVER = "10.0.0.1", "10.0.0.2"
ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


def ip(src=CLIENT, dst=SERVER, **fields):
    return (IPv6 if ":" in src else IP)(src=src, dst=dst, **fields)


def datagram(src=CLIENT, dst=SERVER, sport=40000, dport=53, size=10):
    return ETHERNET / ip(src, dst) / UDP(sport=sport, dport=dport) / bytes(size)


def syn(src=CLIENT, dst=SERVER, sport=40000, dport=80):
    return ETHERNET / ip(src, dst) / TCP(sport=sport, dport=dport)


class Conversation:
    """Keeps the sequence numbers of a TCP connection."""

    def __init__(self, port=80, client_port=40000, first_seq=1000, client=CLIENT, server=SERVER):
        self.ends = [(client, client_port), (server, port)]
        self.seq = [first_seq, 5000]
        self.ip_ids = count(1)

    def send(self, side, flags="PA", payload=b""):
        (src, sport), (dst, dport) = self.ends[side], self.ends[1 - side]
        seq, ack = self.seq[side] % 2**32, self.seq[1 - side] % 2**32
        self.seq[side] += len(payload) + ("S" in flags or "F" in flags)
        segment = TCP(sport=sport, dport=dport, flags=flags, seq=seq, ack=ack)
        network = ip(src, dst) if ":" in src else ip(src, dst, id=next(self.ip_ids))
        return ETHERNET / network / segment / payload

    def script(self, text):
        """`c:S s:SA c:PA:10` is a SYN, its answer, and ten bytes from the client."""
        steps = ((*step.split(":"), 0) for step in text.split())
        return [self.send("cs".index(s[0]), s[1], bytes(int(s[2]))) for s in steps]

    def open(self):
        return self.script("c:S s:SA c:A")

    def close(self):
        return self.script("c:FA s:FA c:A")

    def whole(self):
        return self.open() + self.script("c:PA:100 s:PA:200") + self.close()


def timed(packets, step=0.01):
    """(seconds, bytes) from packets, some of which may be such pairs already."""
    time, pairs = -step, []
    for packet in packets:
        time, packet = packet if isinstance(packet, tuple) else (time + step, packet)
        pairs.append((time, bytes(packet)))
    return pairs


def pcap(packets, link_type=1, order="<", magic=0xA1B2C3D4):
    ticks = 10**9 if magic == 0xA1B23C4D else 10**6
    padding = bytes(8 if magic == 0xA1B2CD34 else 0)
    parts = [struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, 65535, link_type)]
    for time, frame in timed(packets):
        seconds, fraction = divmod(round(time * ticks), ticks)
        header = struct.pack(order + "IIII", EPOCH + seconds, fraction, len(frame), len(frame))
        parts += [header, padding, frame]
    return b"".join(parts)


def frames(packets, link_type=1, snap=10**6):
    pairs = timed(packets)
    index, at = Frame.zeros(len(pairs)), 0
    for row, (time, frame) in enumerate(pairs):
        nanoseconds = EPOCH * 10**9 + round(time * 10**9)
        index[row] = (nanoseconds, at, min(len(frame), snap), len(frame), link_type, 0)
        at += len(frame)
    return Frames(np.frombuffer(bytearray(b"".join(f for _, f in pairs)), np.uint8), index)


def rows_of(batches):
    return to_table(Records.concat(list(batches)).finished()).sort_by("id").to_pylist()


def records_of(packets, extractor=None, **options):
    extractor = extractor or Extractor(batch_rows=500)
    return Records.concat([*extractor.feed(frames(packets, **options)), *extractor.finish()])


def events_of(records):
    """Each with only the columns that it has a value in."""
    rows = records.events.to_pylist() if records.events else []
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def contents(records):
    """All that a batch says, in a form that can be compared."""
    dns = records.dns and records.dns.to_pylist()
    features = np.nan_to_num(records.features, nan=-1).T.tolist()
    return records.keys.tolist(), features, records.text(NAME).to_pylist(), dns, events_of(records)


def extract(packets, extractor=None, **options):
    """Rows in order of start. Every packet must be accounted for."""
    extractor = extractor or Extractor(batch_rows=500)
    rows = rows_of([records_of(packets, extractor, **options)])
    in_rows = sum((row["src_packets"] or 0) + (row["dst_packets"] or 0) for row in rows)
    assert in_rows + sum(extractor.skipped.values()) == len(packets)
    return rows


def read(*paths, labels=None, offset=None):
    reading = Reading(paths, open_labels(labels, offset) if labels else None)
    return rows_of(reading), reading.summary


def pick(rows, names):
    names = names.split()
    return [
        row[names[0]] if len(names) == 1 else tuple(row[name] for name in names) for row in rows
    ]
