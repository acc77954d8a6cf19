import struct

from hypothesis import given, settings
from hypothesis import strategies as st

from flowgauge.feature_extractor.base.schema import MINUTE
from tests.traffic import Conversation, extract, pick, syn

SYN = bytes(syn())


def segment(src, dst, sport, dport, flags):
    """Far quicker than scapy, for thousands of packets."""
    return (
        SYN[:26]
        + struct.pack(">IIHH", src, dst, sport, dport)
        + SYN[38:47]
        + bytes([flags])
        + SYN[48:]
    )


def share(part, whole):
    return int(100 * len(part) / len(whole) + 0.5) / 100


def reference(rows, at):
    """The definitions, plainly and slowly."""
    row, past = rows[at], rows[: at + 1]

    def within(seconds):
        return [other for other in past if round(row["ts"] - other["ts"], 5) <= seconds]

    def same(group, *names):
        return [other for other in group if all(other[name] == row[name] for name in names)]

    def distinct(group, name):
        return {other[name] for other in group}

    def variety(group, name):
        return share(distinct(group, name), group) if len(distinct(group, name)) > 1 else 0

    def flagged(group, *flags):
        return share([other for other in group if other["flag"] in flags], group)

    expected = {}
    for prefix, window in [("", within(2)[-511:]), ("dst_host_", past[-255:])]:
        host, port = same(window, "dst_ip"), same(window, "dst_port")
        values = {
            "count": len(host),
            "srv_count": len(port),
            "serror_rate": flagged(host, "S0"),
            "srv_serror_rate": flagged(port, "S0"),
            "rerror_rate": flagged(host, "REJ"),
            "srv_rerror_rate": flagged(port, "REJ"),
            "same_srv_rate": share(same(host, "dst_port"), host),
            "diff_srv_rate": variety(host, "dst_port"),
            "srv_diff_host_rate": variety(port, "dst_ip"),
        }
        expected |= {prefix + name: value for name, value in values.items()}
    source, target = same(within(60), "src_ip"), same(within(60), "dst_ip")
    return expected | {
        "dst_host_same_src_port_rate": share(same(host, "src_port"), host),
        "src_conn_count": len(source),
        "src_host_fanout": len(distinct(source, "dst_ip")),
        "src_port_fanout": len(distinct(same(source, "dst_ip"), "dst_port")),
        "src_failure_rate": flagged(source, "S0", "REJ"),
        "dst_conn_count": len(target),
        "dst_host_fanin": len(distinct(target, "src_ip")),
        "dst_failure_rate": flagged(target, "S0", "REJ"),
        "repeat_count": len(same(source, "dst_ip", "dst_port")),
    }


@settings(max_examples=12)
@given(st.sampled_from([0.002, 0.05, 1.0]), st.integers(1, 6), st.randoms(use_true_random=True))
def test_windows_agree_with_a_plain_reference(longest_gap, hosts, random):
    packets, time = [], 0
    ends = [(src, sport) for src in range(100, 110) for sport in range(30000, 30100)]
    for src, sport in random.sample(ends, 650):
        time += round(random.uniform(0.001, longest_gap), 3)
        dst, dport = random.randint(1, hosts), random.randint(20, 20 + hosts)
        packets.append((time, segment(src, dst, sport, dport, 0x02)))
        for answer, ours in random.choice([[], [(0x14, None)], [(0x12, 0x10)]]):
            packets.append((time, segment(dst, src, dport, sport, answer)))
            packets += [(time, segment(src, dst, sport, dport, ours))] if ours else []
    rows = extract(packets)
    assert len(rows) == 650
    for at in range(0, len(rows), 7):
        expected = reference(rows, at)
        assert {name: rows[at][name] for name in expected} == expected


def test_an_error_class_is_fixed_five_seconds_in():
    late_reset, half_open = Conversation(client_port=1), Conversation(client_port=2)
    packets = [*late_reset.open(), *half_open.script("c:S s:SA"), (20, late_reset.send(1, "R"))]
    assert pick(extract(packets), "flag rerror_rate serror_rate") == [
        ("RSTR", 0, 0),
        ("S1", 0, 0.5),
    ]


def test_a_busy_link_hides_a_scan_from_kdds_windows_but_not_from_ours():
    scan = [(port / 100, segment(1, 2, 40000, port, 0x02)) for port in range(1, 301)]
    others = [
        (n / 5000, segment(1000 + n, 10**6 + n % 900, 40000, 443, 0x02)) for n in range(15000)
    ]
    quiet, busy = extract(scan), [r for r in extract(sorted(scan + others)) if r["dst_port"] < 443]
    assert (quiet[-1]["dst_host_count"], busy[-1]["dst_host_count"]) == (255, 5)
    names = " ".join(column.name for column in MINUTE)
    assert pick(busy, names) == pick(quiet, names)
