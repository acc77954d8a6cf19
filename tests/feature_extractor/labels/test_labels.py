from datetime import UTC, datetime

import pytest
from scapy.layers.inet import ICMP, IP

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.text.times import parse_offset
from tests.traffic import (
    CLIENT,
    EPOCH,
    ETHERNET,
    SERVER,
    Conversation,
    datagram,
    pcap,
    pick,
    read,
    syn,
)

OTHER = "192.168.7.7"  # EPOCH is 2023-11-14 22:13:20 UTC
PACKETS = [
    (0, syn(dport=22)),
    (100, syn(dport=23)),
    (200, syn(OTHER, dport=80)),
    (300, datagram("2001:db8::1", "2001:db8::2")),
]


@pytest.fixture
def label(write):
    def label(text, packets=PACKETS, offset=None):
        rows, summary = read(write(pcap(packets)), labels=write(text, "labels"), offset=offset)
        return "".join((name or "-")[0] for name in pick(rows, "label")), summary

    return label


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (f"src_ip,start,end,label\n{CLIENT},{EPOCH + 50},{EPOCH + 250},scan\n,,,normal", "nsnn"),
        ("src_ip,label\n192.168.0.0/16,xss\n2001:db8::/32,yes", "--xa"),
        (f"ip,label\n{SERVER},xss", "xxx-"),
        ("dst_port,protocol,label\n22-23,TCP,xss\n*,udp,yes", "xx-a"),
        ("port,label\n23,flood\nany,recon", "rfrr"),
        ("start,label\n2023-11-14T23:15:00+01:00,xss", "-xxx"),
        ("start,label\n14.11.2023 22:15,xss", "-xxx"),
        ("start,label\n11/14/2023 10:15:00 PM,xss", "-xxx"),
        ("start,end,label\n2023-11-14,2023-11-14,xss", "xxxx"),
        ("start,end,label\n2023-11-14 22:15,2023-11-14 22:16,xss", "-xx-"),
        ("start,end,label\n2023-11-14 22:15,2023-11-14 22:16:39,xss", "-x--"),
        ("My labels\n\nLabel;Source IP;Comment\r\n\r\nBENIGN;10.0.0.1;ours\r\n;;\r\n", "nn--"),
    ],
)
def test_rules(rules, expected, label):
    assert label(rules)[0] == expected


def test_the_unmatched_are_counted(label):
    _, summary = label("dst_port,label\n22,xss\n999,yes")
    assert (summary.labels.unmatched_labels, summary.unlabelled_connections) == (1, 3)


def test_an_offset_moves_rules_that_name_no_zone(label):
    assert label("start,label\n2023-11-14 23:15,xss", offset=3600)[0] == "-xxx"
    assert label("start,label\n2023-11-14 22:15Z,xss", offset=3600)[0] == "-xxx"


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("src_ip,dst_prot,label\n,22,xss", "unknown column 'dst_prot'"),
        ("src_ip,label\n10.0.0.1,xss\n10.0.0.256,xss", "line 3: src_ip '10.0.0.256'"),
        ("port,label\n70000,xss", "line 2: port '70000'"),
        ("start,label\n01/02/2024 10:00,xss", "line 2: .* may be day or month first"),
        ("start,label\n10:00,xss", "line 2: start '10:00'"),
        (f"start,end,label\n{EPOCH},{EPOCH - 1},xss", "before the start"),
        ("start,label\n45244.9,xss", "spreadsheet's day numbers"),
        ("port,label\n22,", "label '' is missing"),
        ("what is this", "not a DARPA list"),
    ],
)
def test_bad_rules_are_refused(rules, cause, label):
    with pytest.raises(InputError, match=f"labels: .*{cause}"):
        label(rules)


def clock(seconds, form):
    return datetime.fromtimestamp(EPOCH + seconds, UTC).strftime(form)


def darpa(seconds, port, name="-", hours=-5):
    start = clock(seconds + 3600 * hours, "%m/%d/%Y %H:%M:%S")
    return f"1 {start} 00:00:01 x 40000 {port} 010.000.000.001 {SERVER} {int(name != '-')} {name}\n"


@pytest.mark.parametrize("hours", [-5, 0, 5.5])
def test_a_session_lists_time_zone_is_found(hours, label):
    labels, summary = label(
        darpa(0, 22, hours=hours) + darpa(100, 23, "guess", hours) + darpa(9, 9)
    )
    assert labels == "ng--"
    assert (summary.labels.offset_seconds, summary.labels.unmatched_labels) == (hours * 3600, 1)


def test_an_ambiguous_time_zone_is_refused_until_given(label):
    hourly = [(0, syn()), (3600, syn())]
    with pytest.raises(InputError, match=r"ambiguous.*--label-offset"):
        label(darpa(0, 80, "xss"), hourly)
    assert label(darpa(0, 80, "xss"), hourly, offset=-6 * 3600)[0] == "-x"


def test_cic_flows_with_a_twelve_hour_clock_minutes_and_the_day_first(label):
    days = -10 * 86400  # 4 November, which could be read as 11 April
    packets = [
        (days + hour * 3600, syn(dport=port)) for hour, port in [(-9, 22), (-3, 23), (-2, 22)]
    ]
    text = "Flow ID, Source IP, Source Port, Destination IP, Destination Port,"
    text += " Protocol, Timestamp, Flow Duration, Label\n"
    for (time, packet), name in zip(packets, ["BENIGN", "PortScan", "DDoS"], strict=True):
        start = clock(time - 3 * 3600, "%d/%m/%Y %I:%M")
        text += f"x,{SERVER},{packet.dport},{CLIENT},40000,6,{start},3,{name}\n"
    assert label(text, packets)[0] == "npd"


@pytest.mark.parametrize(("tcp", "icmp"), [(6, 0), (2048, 2048)])
def test_flow_meters_own_ways_with_the_protocol(tcp, icmp, label):
    ping = ETHERNET / IP(src=CLIENT, dst=SERVER) / ICMP()
    text = "src_ip,dst_ip,src_port,dst_port,protocol,timestamp,label\n"
    text += f"{CLIENT},{SERVER},40000,22,{tcp},{EPOCH},benign\n"
    text += f"{CLIENT},{SERVER},0,0,{icmp},{EPOCH + 9},sweep\n"
    assert label(text, [(0, syn(dport=22)), (9, ping)])[0] == "ns"


@pytest.mark.parametrize("last", ["\t", "   "])
def test_a_labelled_zeek_log_labels_its_capture(last, label):
    def line(*cells):
        return "\t".join(map(str, cells[:-2])) + last + last.join(cells[-2:]) + "\n"

    ends = ["id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p"]
    text = "#path\tconn\n" + line("#fields", "ts", *ends, "proto", "label", "detailed-label")
    text += line(EPOCH, CLIENT, 40000, SERVER, 22, "tcp", "Benign", "-")
    text += line(EPOCH + 100, CLIENT, 40000, SERVER, 23, "tcp", "Malicious", "Okiru")
    assert label(text)[0] == "no--"


def test_a_flow_meters_table_is_named_where_it_cannot_be_used(label, write):
    columns = "Dst Port,Protocol,Timestamp,Flow Duration,Flow IAT Mean,SYN Flag Count,Label\n"
    with pytest.raises(InputError, match="CICFlowMeter table has no addresses"):
        label(columns)
    with pytest.raises(InputError, match=r"CICFlowMeter table.*this file with --labels"):
        read(write("Src IP," + columns))


def test_unsw_flows(label):
    def row(seconds, port, category):
        cells = [CLIENT, 40000, SERVER, port, "tcp", "REQ", 0.1, *[0] * 21, EPOCH + seconds]
        return ",".join(map(str, [*cells, *[0] * 18, category, int(bool(category))])) + "\n"

    assert label(row(0, "0x0016", "") + row(100, 23, " Fuzzers"))[0] == "nf--"


def test_an_attack_late_in_a_long_connection_labels_it(label):
    talk = Conversation(23)
    packets = [*talk.open(), (200, talk.send(0)), (250, talk.send(0, "R"))]
    labels, summary = label(darpa(0, 23) + darpa(200, 23, "xss"), packets)
    assert (labels, summary.labels.unmatched_labels) == ("x", 0)


def test_one_attacking_packet_labels_its_connection(label):
    packets = [*Conversation().whole(), datagram(), syn(dport=1)]
    labels, summary = label("".join(f"{n};{int(n == 4)}\n" for n in [*range(1, 10), 99]), packets)
    assert (labels, summary.labels.unmatched_labels) == ("an-", 1)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("-5", -18000),
        ("+05:30", 19800),
        ("-0500", -18000),
        ("UTC+1", 3600),
        ("3600", 3600),
        ("-3s", -3),
    ],
)
def test_offsets(text, seconds):
    assert parse_offset(text) == seconds


def test_every_darpa_label_finds_its_connection(data):
    folder = data / "captures/labelled/darpa1998-sample"
    rows, summary = read(folder / "sample_data01.tcpdump", labels=folder / "tcpdump.list")
    assert (summary.labels.labels, summary.labels.unmatched_labels) == (295, 0)
    assert summary.labels.offset_seconds == -5 * 3600
    assert sum(name not in (None, "normal") for name in pick(rows, "label")) == 39
