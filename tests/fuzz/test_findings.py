"""Inputs that once got past a parser, and those that only a limit stops."""

import gzip
import lzma
import struct

import pytest
from scapy.layers.inet import UDP

from flowgauge.feature_extractor.base.errors import InputError
from tests.traffic import ETHERNET, datagram, extract, ip, pcap, read

CAPTURE = pcap([datagram()])
COLUMNS = "ts,duration,count,src_bytes\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (COLUMNS + "1,1e30,1,1", "too large"),
        (COLUMNS + "1,1,1,1e30", "too large"),
        (COLUMNS + "9999-12-31,1,1,1", "between 1970 and 2255"),
        ("service,count,hot\n" + "s" * 101 + ",1,1", "at most 100"),
        (COLUMNS + "1" * 2_000_000, "longer than"),
        (
            COLUMNS[:-1] + ",label\n" + "".join(f"1,1,1,1,a{n}\n" for n in range(10_002)),
            "different labels",
        ),
        (gzip.compress(CAPTURE + bytes(40 << 20)), "compression bomb"),
        (lzma.compress(COLUMNS.encode() + b" " * 999 * 40_000, preset=0), "bomb|longer than"),
    ],
    ids=range(8),
)
def test_an_input_is_refused(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read(write(content))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("protocol,label\n" + "9" * 20 + ",x", "not tcp"),
        ("port,label\n" + "1,x\n" * 100_001, "rules"),
    ],
    ids=range(2),
)
def test_labels_are_refused(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read(write(CAPTURE), labels=write(content, "labels"))


def test_an_absurd_length_keeps_what_came_before(write):
    rows, summary = read(
        write(CAPTURE + struct.pack("<IIII", 0, 0, 2**32 - 1, 2**32 - 1) + bytes(99))
    )
    assert len(rows) == 1
    assert "damaged" in summary.warnings[0]


def test_a_zeek_log_of_other_protocols_alone_is_refused(write):
    fields = "#fields ts id.orig_h id.orig_p id.resp_h id.resp_p proto conn_state"
    log = f"{fields}\n1 10.0.0.1 0 10.0.0.2 0 unknown_transport OTH\n".replace(" ", "\t")
    with pytest.raises(InputError, match="none of its connections is TCP, UDP or ICMP"):
        read(write(log))


def test_endless_fragments_are_all_accounted_for():
    first = bytes(ETHERNET / ip(flags="MF") / UDP() / bytes(8))
    packets = [(n / 1e5, first[:18] + n.to_bytes(2) + first[20:]) for n in range(3000)]
    assert sum(row["src_packets"] for row in extract(packets)) == 3000


@pytest.mark.parametrize(
    "content",
    [
        "label,remark,frame\nscan,,1\n",
        "protocol,label\n17.0,scan\n",
        "1 11/14/2023 22:13:20 00:00:01 domain/u 40000 53 10.0.0.1 10.0.0.2 1 scan,\n",
    ],
)
def test_labels_as_other_tools_save_them(write, content):
    rows, _ = read(write(CAPTURE), labels=write(content, "labels"))
    assert rows[0]["label"] == "scan"
