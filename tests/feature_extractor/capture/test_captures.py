import gzip
import lzma
import struct
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.text.source import zstd
from tests.traffic import EPOCH, Conversation, datagram, ip, pcap, pick, read, timed

PACKETS = timed(Conversation().whole() + [datagram(sport=40000 + n) for n in range(5)])


def block(kind, body, order):
    body += bytes(-len(body) % 4)
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + length + body + length


def pcapng(packets, order="<", digits=6, link_types=(105, 1)):
    """One section, whose packets are all on its last interface."""
    blocks = [(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))]
    blocks += [(1, struct.pack(order + "HHIHHB", link, 0, 0, 9, 1, digits)) for link in link_types]
    blocks.append((4, b"a block of names"))
    for time, frame in packets:
        ticks = divmod(EPOCH * 10**digits + round(time * 10**digits), 2**32)
        header = struct.pack(order + "IIIII", len(link_types) - 1, *ticks, len(frame), len(frame))
        blocks.append((6, header + frame))
    return b"".join(block(kind, body, order) for kind, body in blocks)


FORMS = {
    "big-endian": pcap(PACKETS, order=">"),
    "nanosecond": pcap(PACKETS, magic=0xA1B23C4D),
    "modified": pcap(PACKETS, magic=0xA1B2CD34),
    "pcapng": pcapng(PACKETS),
    "two sections": pcapng(PACKETS[:4], ">", 9) + pcapng(PACKETS[4:], "<", 3, [1]),
    "gzip": gzip.compress(pcap(PACKETS)),
    "xz": lzma.compress(pcapng(PACKETS)),
    "zstd": zstd.compress(pcap(PACKETS)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_records(form, write):
    rows, summary = read(write(FORMS[form], "other"))
    assert rows == read(write(pcap(PACKETS)))[0]
    assert (len(rows), summary.packets, summary.warnings) == (6, 13, [])


def test_a_folder_of_rotated_files_is_one_stream(write, tmp_path):
    whole = read(write(pcap(PACKETS), ".whole"))[0]
    for name, part in [("cap9", PACKETS[:4]), ("cap10", PACKETS[4:]), ("cap11", [])]:
        write(pcap(part), name)
    write("notes", "README")
    rows, summary = read(tmp_path)
    assert rows == whole
    assert "README: not a capture" in summary.warnings[0]


@pytest.mark.parametrize("whole", [pcap, pcapng])
def test_a_file_cut_off_gives_all_before_the_cut_and_says_where(whole, write):
    rows, summary = read(write(whole(PACKETS)[:-9]))
    assert len(rows) == 5
    assert f"cut off at byte {len(whole(PACKETS[:-1])):,}; the 12 packets" in summary.warnings[0]


@pytest.mark.parametrize("module", [gzip, lzma, zstd])
def test_a_compressed_file_cut_off(module, write):
    packed = module.compress(pcap([(n, PACKETS[-1][1]) for n in range(30000)]))
    _, summary = read(write(packed[: len(packed) * 3 // 4]))
    assert 15000 < summary.packets < 30000
    assert "compressed data is damaged or cut off" in summary.warnings[0]


def test_an_absurd_length_ends_the_reading(write):
    rows, summary = read(write(pcap(PACKETS) + struct.pack("<IIII", 0, 0, 2**31, 2**31)))
    assert len(rows) == 6
    assert "damaged: a packet claims more than" in summary.warnings[0]


def test_raw_ip_is_read_and_wifi_is_refused_by_name(write):
    assert pick(read(write(pcap([ip() / datagram()[2]], link_type=101)))[0], "dst_port") == [53]
    with pytest.raises(InputError, match=r"input: link type 105 \(IEEE802_11\) is not supported"):
        read(write(pcap(PACKETS, link_type=105)))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (bytes(range(256)), "not a pcap"),
        (pcap([])[:10], "cut off in its header"),
        (pcap(PACKETS)[:50], "cut off at byte 24, so no packet"),
        (pcap([]) + b"\xff" * 99, "damaged: a packet claims"),
        (pcapng(PACKETS[:1])[:-9], "cut off at byte .*, so no packet"),
    ],
    ids=range(6),
)
def test_bad_input_names_the_file_and_the_cause(content, cause, write):
    with pytest.raises(InputError, match=f"bad: .*{cause}"):
        read(write(content, "bad"))


@given(st.sampled_from([pcap, pcapng]), st.randoms(use_true_random=True))
def test_a_damaged_file_is_read_in_part_or_refused(write, whole, random):
    damaged = bytearray(whole(PACKETS))
    for _ in range(6):
        damaged[random.randrange(4, len(damaged))] = random.choice([0, 255, random.randrange(256)])
    try:
        rows, summary = read(write(damaged))
    except InputError:
        return
    counted = sum(filter(None, pick(rows, "src_packets") + pick(rows, "dst_packets")))
    assert counted + sum(summary.skipped_packets.values()) == summary.packets


def test_public_captures_have_as_many_packets_as_their_descriptions_say(data):
    folder = data / "captures/formats/pcapng-test-generator"
    for big in sorted(folder.glob("be/*.pcapng")):
        lines = big.with_suffix(".txt").read_text().split("Block sequence")[0].splitlines()
        expected = sum(
            int(line.split(":")[1]) for line in lines if line.strip()[:4] in ("EPB:", "SPB:")
        )
        rows, summary = read(big)
        assert (summary.packets, summary.warnings) == (expected, []), big.name
        assert rows == read(folder / "le" / big.name)[0]


def test_public_link_types_and_fragments_all_give_connections(data):
    paths = sorted((data / "captures/formats").glob("[lm]*/*"))
    assert [path.name for path in paths if not read(path)[0]] == ["linuxsll-arp.pcap"]


def test_tcp_rows_agree_with_zeek(data):
    names = "src_ip src_port dst_ip dst_port flag src_bytes dst_bytes"
    agreeing = logged = 0
    for log in (data / "captures/zeek").glob("*/conn.log"):
        lines = [line.split("\t") for line in log.read_text().splitlines()]
        fields = next(line[1:] for line in lines if line[0] == "#fields")
        zeeks = Counter(
            (
                z["id.orig_h"],
                int(z["id.orig_p"]),
                z["id.resp_h"],
                int(z["id.resp_p"]),
                z["conn_state"],
                *(int(z[f"{side}_bytes"].replace("-", "0")) for side in ("orig", "resp")),
            )
            for z in (dict(zip(fields, line, strict=True)) for line in lines if line[0][0] != "#")
            if z["proto"] == "tcp"
        )
        if zeeks and "half-duplex" not in log.parent.name:  # where we infer, and Zeek does not
            agreeing += (zeeks & Counter(pick(read(log.with_name("trace.pcap"))[0], names))).total()
            logged += zeeks.total()
    assert logged > 90
    assert agreeing / logged >= 0.95
