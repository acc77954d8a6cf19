import contextlib
import json
import random
import subprocess

import pyarrow.csv
import pyarrow.parquet
import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.sources.flow_tables import parts
from flowgauge.feature_extractor.text import tables
from tests import mutations
from tests.traffic import CLIENT, SERVER, Conversation, datagram, pcap, pick, read, syn

ARGUS = f"""\
StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,sTos,dTos,TotPkts,TotBytes,SrcBytes,SrcPkts,Label
2023/11/14 22:13:20.5,4,tcp,{SERVER},999,   ->,{CLIENT},5000,SPA_SA,0,,4,364,298,3,flow=From-Normal
2023/11/14 22:13:21.0,0,tcp,{CLIENT},40001,   ->,{SERVER},23,S_RA,0,0,2,108,54,1,flow=From-Botnet-V1
2023/11/14 22:13:22.0,0,icmp,{CLIENT},0x0303,   ->,{SERVER},0x97af,URP,0,,1,70,70,1,flow=Background
2023/11/14 22:13:23.0,0,arp,{CLIENT},,  who,{SERVER},,CON,,,2,120,60,1,flow=Background
2023/11/14 22:13:26.5,1,tcp,{SERVER},999,   ->,{CLIENT},5000,FA_FPA,0,,2,182,66,1,flow=From-Normal
"""
FLOWS = [  # seconds, duration, protocol, two ends, flags, packets and bytes
    (20, 2, 6, SERVER, 80, CLIENT, 40000, "...AP.SF", 3, 1056),
    (20, 2, 6, CLIENT, 40000, SERVER, 80, "...AP.SF", 4, 308),
    (21, 0, 6, SERVER, 5555, CLIENT, 999, "...A.R..", 1, 40),
    (21, 0, 6, CLIENT, 999, SERVER, 5555, "......S.", 1, 40),
    (23, 0, 6, CLIENT, 999, SERVER, 5555, "......S.", 1, 40),
    (24, 0, 17, SERVER, 53, CLIENT, 40000, "........", 1, 78),
    (24, 0, 17, CLIENT, 40000, SERVER, 53, "........", 1, 38),
    (25, 0, 1, CLIENT, 0, SERVER, 2048, "........", 1, 84),
]
PAIRED = [
    (CLIENT, 80, "http", "SF", 100, 900),
    (CLIENT, 5555, "other", "REJ", 0, 0),
    (CLIENT, 5555, "other", "S0", 0, 0),
    (CLIENT, 53, "domain_u", "SF", 10, 50),
    (CLIENT, 0, "eco_i", "SF", 64, 0),
]
SHOWN = "src_ip dst_port service flag src_bytes dst_bytes"


def nfdump_csv(flows=FLOWS):
    names = {6: "TCP", 17: "UDP", 1: "ICMP"}
    lines = [
        f"2023-11-14 22:13:{second},{duration}.000,{names[protocol]},{','.join(map(str, rest))}\n"
        for second, duration, protocol, *rest in flows
    ]
    footer = "Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n8,1,1,1,1,1\n"
    return "".join(["ts,td,pr,sa,sp,da,dp,flg,ipkt,ibyt\n", *lines, footer])


def nfdump_objects():
    fields = "proto src4_addr src_port dst4_addr dst_port tcp_flags in_packets in_bytes"
    for second, duration, *rest in FLOWS:
        times = {"first": second, "last": second + duration}
        flow = {name: f"2023-11-14T22:13:{time}.000" for name, time in times.items()}
        flow |= dict(zip(fields.split(), rest, strict=True))
        if flow["proto"] == 1:
            del flow["src_port"], flow["dst_port"]
            flow |= {"icmp_type": 8, "icmp_code": 0}
        yield flow


NFDUMP = {
    "csv": nfdump_csv(),
    "carriage returns": nfdump_csv().replace("\n", "\r"),
    "two outputs": nfdump_csv(FLOWS[:3]) + nfdump_csv(FLOWS[3:]),
    "json": json.dumps(list(nfdump_objects()), indent="\t"),
    "ndjson": "\n".join(map(json.dumps, nfdump_objects())),
}
UWF = f"""\
resp_pkts,service,protocol,duration,conn_state,dest_ip,orig_pkts,dest_port,orig_bytes,datetime,resp_bytes,src_port,ts,src_ip,mitre_attack_tactics
1,,tcp,0.5,REJ,{SERVER},1,23,0,2023-11-14T22:13:20Z,0,40000,1.7E9,{CLIENT},Reconnaissance
1,dns,udp,0.5,SF,{SERVER},1,53,10,2023-11-14T22:13:21Z,50,40000,1.700000001E9,{CLIENT},none
"""
TON_IOT = f"""\
ts,src_ip,src_port,dst_ip,dst_port,proto,service,duration,src_bytes,dst_bytes,conn_state,src_pkts,dst_pkts,label,type
1700000000,{CLIENT},40000,{SERVER},23,tcp,-,0.5,0,0,REJ,1,1,1,reconnaissance
1700000001,{CLIENT},40000,{SERVER},53,udp,dns,0.5,10,50,SF,1,1,0,normal
"""


def test_argus_rows_of_one_connection_are_joined(write):
    rows, summary = read(write(ARGUS))
    assert pick(rows, f"{SHOWN} duration label") == [
        (SERVER, 5000, "other", "SF", 100, 50, 7, "normal"),
        (CLIENT, 23, "telnet", "REJ", 0, 0, 0, "botnet"),
        (CLIENT, 3, "urp_i", "SF", 36, 0, 0, None),
    ]
    assert summary.skipped_rows == {"not TCP, UDP or ICMP": 1}


def test_argus_states_stand_in_for_flags(write):
    rows, _ = read(
        write(ARGUS.replace("SPA_SA", "CON").replace("FA_FPA", "FIN").replace("S_RA", "RST"))
    )
    assert pick(rows, "flag")[:2] == ["SF", "REJ"]


@pytest.mark.parametrize("form", NFDUMP)
def test_nfdump_pairs_one_way_flows(form, write):
    rows, summary = read(write(NFDUMP[form]))
    assert pick(rows, SHOWN) == PAIRED
    assert (pick(rows, "duration")[0], summary.skipped_rows) == (2, {})


def test_flows_without_flags_get_likely_states(write):
    header = "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n"
    flows = [
        *FLOWS[:2],
        *(
            (21, 0, 6, *ends, "", 1, 40)
            for ends in [
                (SERVER, 23, CLIENT, 4000),
                (CLIENT, 4000, SERVER, 23),
                (CLIENT, 4000, SERVER, 24),
            ]
        ),
    ]
    lines = [f"2023-11-14 22:13:{f[0]}.000,{','.join(map(str, f[1:7] + f[8:]))},1\n" for f in flows]
    rows, _ = read(write(header + "".join(lines)))
    assert pick(rows, "dst_port flag") == [(80, "SF"), (23, "REJ"), (24, "S0")]


def test_parts_are_joined_across_lots(write, monkeypatch):
    header, *lines = ARGUS.splitlines(keepends=True)
    pairs = [line.replace(",999,", f",{port},") for port in range(99) for line in lines[::4]]
    monkeypatch.setattr(parts, "_PARTS_AT_ONCE", 20)
    monkeypatch.setattr(tables, "_CHUNK_CHARACTERS", 200)
    assert pick(read(write(header + "".join(pairs)))[0], "duration") == [7] * 99


@pytest.mark.parametrize("table", [UWF, TON_IOT], ids=["UWF-ZeekData22", "TON_IoT"])
def test_zeek_rows_under_other_names(table, write):
    path = write(table)
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(path), parquet := path.with_suffix(".parquet"))
    for file in (path, parquet):
        assert pick(read(file)[0], "protocol_type flag dst_bytes dst_conn_count label") == [
            ("tcp", "REJ", 0, 1, "reconnaissance"),
            ("udp", "SF", 50, 2, "normal"),
        ]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (ARGUS.replace("TotBytes", "Flgs"), "lack the column totbytes; use `ra -n"),
        (TON_IOT.replace("ts,", "row,", 1), "without the column ts"),
        (b"\x0c\xa5\x02\x00" + bytes(99), "binary format; use `TZ=UTC nfdump"),
    ],
    ids=range(3),
)
def test_what_cannot_be_read_gets_advice(content, advice, write):
    with pytest.raises(InputError, match=advice):
        read(write(content))


def test_the_real_meters_agree_with_the_packets(write, tmp_path, program):
    refused = Conversation(23).script("c:S s:RA")
    capture = write(pcap([*Conversation().whole(), *refused, datagram(), syn(dport=24)]))
    fields = "stime dur proto saddr sport dir daddr dport state pkts bytes sbytes spkts"
    (flows := tmp_path / "flows").mkdir()

    def output(name, *words):
        return subprocess.run([program(name), *words], check=True, capture_output=True).stdout

    output("argus", "-X", "-r", capture, "-w", tmp_path / "argus")
    output("nfpcapd", "-r", capture, "-w", flows)
    ra = ["-X", "-n", "-u", "-L0", "-Z", "b", "-c", ",", "-r", tmp_path / "argus", "-s"]
    outputs = [output("nfdump", "-R", flows, "-o", form) for form in ("csv", "json")]
    expected = sorted(pick(read(capture)[0], "src_ip dst_port flag src_packets dst_packets"))
    for content in [*outputs, output("ra", *ra, *fields.split())]:
        rows, _ = read(write(content, "table"))
        assert sorted(pick(rows, "src_ip dst_port flag src_packets dst_packets")) == expected


@pytest.mark.parametrize("table", [ARGUS, UWF, NFDUMP["csv"], NFDUMP["json"]], ids=range(4))
def test_a_damaged_table_is_read_or_refused(table, write):
    chance, survived = random.Random(1), 0
    for _ in range(mutations.ROUNDS):
        with contextlib.suppress(InputError):
            survived += bool(read(write(mutations.of_text(table.encode(), chance)))[0])
    assert survived


@pytest.mark.parametrize(
    "text",
    [
        nfdump_csv().replace("2023-11-14 22:13:", "45244.925"),
        nfdump_csv().replace("2023-11-14 22:13:24", "45244"),
        nfdump_csv().replace(",", ";").replace("2023-11-14 22:13:", "45244,925"),
        ARGUS.replace(".5,", ",").replace(".0,", ",").replace("2023/11/14 22:13:", "45244.925"),
    ],
    ids=["nfdump", "some rows", "decimal comma", "argus"],
)
def test_a_spreadsheets_day_numbers_are_refused(text, write):
    with pytest.raises(InputError, match=r"line \d: \w+ '45244.*spreadsheet's day number"):
        read(write(text))


def test_seconds_from_a_clock_that_started_at_1970_are_no_day_numbers(write):
    text = ARGUS.replace("2023/11/14 22:13:21", "9").replace("2023/11/14 22:13:", "452")
    assert len(read(write(text))[0]) == len(read(write(ARGUS))[0])
