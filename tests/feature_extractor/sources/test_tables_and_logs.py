import json

import pytest

from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import COLUMNS, KDD_FEATURES, MINUTE, WINDOW
from flowgauge.feature_extractor.base.writers import table_writer
from flowgauge.feature_extractor.reading import Reading
from scripts.build_feature_docs import PAGE, current_page
from tests.traffic import CLIENT, EPOCH, SERVER, Conversation, datagram, pcap, pick, read, syn

NAMES = [column.name for column in KDD_FEATURES]
ROW = "2,tcp,http,SF,181,5450" + ",0" * 16 + ",8,8" + ",0.25" * 7 + ",9,9" + ",0.50" * 8
TABLE = f"{ROW},normal.\n{ROW.replace('http', 'IRC')},smurf.\n"
HEADER = ",".join(NAMES)
FORMS = {
    "nsl-kdd": TABLE.replace(".\n", ",21\n"),
    "header": f"{HEADER},class\n{TABLE}",
    "title and empty rows": f"My export\n\n{HEADER},Label\n\n{TABLE}{',' * 41}\n",
    "title without a header": f"KDD Cup 1999, 10 percent{',' * 40}\n{TABLE}",
    "foreign header": ",".join(f"V{n}" for n in range(42)) + f"\n{TABLE}",
    "numbered columns": ",".join(map(str, range(42))) + f"\n{TABLE}",
    "a row of dashes": f"{HEADER},label\n{'-,' * 41}-\n{TABLE}",
    "full-width letters": TABLE.replace("tcp", "\uff54\uff43\uff50"),
    "windows": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "upper case": f"{HEADER},label\n{TABLE}".upper(),
    "semicolons": TABLE.replace(",", ";").replace("0.", "0,"),
    "tabs": TABLE.replace(",", "\t"),
    "spaces after commas": TABLE.replace(",", ", "),
    "trailing separator": TABLE.replace("\n", ",\n"),
    "arff": "@relation x\n"
    + "".join(f"@attribute '{n}' real\n" for n in [*NAMES, "class"])
    + f"@data\n% note\n{TABLE}",
}


def test_a_kdd_table_lacks_what_it_lacks(write):
    rows, _ = read(write(TABLE))
    assert pick(rows, "service src_bytes serror_rate label ts src_ip repeat_count") == [
        ("http", 181, 0.25, "normal", None, None, None),
        ("IRC", 181, 0.25, "smurf", None, None, None),
    ]


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it_reads_the_same(form, write):
    assert read(write(FORMS[form], "other"))[0] == read(write(TABLE))[0]


def test_a_few_columns_in_any_order_and_an_unknown_service(write):
    rows, _ = read(write("flag,note,service,src_bytes\nS0,x,QUIC,?\n"))
    assert pick(rows, "flag service src_bytes count label") == [("S0", "quic", None, None, None)]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (ROW.replace("181", "lots") + ",normal", "line 4: src_bytes 'lots' is not a number"),
        (ROW.replace("181", "-5") + ",normal", "line 4: src_bytes '-5' is negative"),
        (ROW.replace("5450", "5.450") + ",normal", "line 4: dst_bytes '5.450' is ambiguous"),
        ("#N/A" + ROW[1:] + ",normal", "line 4: duration '#N/A' is not a number"),
        ("1,tcp,http", "line 4 has 3 cells, not 42"),
        ("x" * 2**21, "a line is longer than"),
    ],
    ids=range(6),
)
def test_a_bad_row_is_named(bad, cause, write):
    with pytest.raises(InputError, match=cause):
        read(write(f"{TABLE}\n{bad}\n{TABLE}"))


@pytest.mark.parametrize("flag", ["", "XX"])
def test_a_first_row_of_unknown_state_is_no_title(flag, write):
    odd = f"{ROW.replace('SF', flag)},normal.\n"
    rows, _ = read(write(f"My export\n{odd}{TABLE}"))
    assert pick(rows, "flag src_bytes") == [(flag.lower() or None, 181), ("SF", 181), ("SF", 181)]


@pytest.mark.parametrize("first", [ROW[:30], ROW[-30:], f"0,0,{ROW},normal"])
def test_a_damaged_first_row_is_named(first, write):
    with pytest.raises(InputError, match=r"line 1 has \d+ cells, not 42"):
        read(write(f"{first}\n{TABLE}"))


def convert(source, target, layout=None):
    with table_writer(target, to_table(Records.blank(0)), layout) as write_table:
        for records in Reading([source]):
            write_table(to_table(records.finished()))
    return target


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_our_own_output_reads_back_the_same(suffix, write, tmp_path):
    packets = [*Conversation().whole(), datagram("2001:db8::1", "2001:db8::2"), syn(dport=1)]
    awkward = TABLE.replace("smurf.", '"=cmd(""a,b"")"')
    for source in (write(pcap(packets), "capture"), write(awkward, "table")):
        assert read(convert(source, tmp_path / f"out.{suffix}"))[0] == read(source)[0]


def test_a_label_cannot_become_a_formula(write, tmp_path):
    text = convert(write(TABLE.replace("smurf", "=1+1")), tmp_path / "out.csv").read_text()
    assert text.endswith(",'=1+1\n")


def test_the_kdd_layout_is_the_original(write, tmp_path):
    assert convert(write(TABLE), tmp_path / "out", "kdd").read_text() == TABLE


FIELDS = """ts id.orig_h id.orig_p id.resp_h id.resp_p proto duration orig_bytes resp_bytes
conn_state history orig_pkts orig_ip_bytes resp_pkts"""
LOGGED = [
    [EPOCH + 1.0, CLIENT, 40000, SERVER, 53, "udp", None, None, None, "S0", "D", 1, 38, 0],
    [EPOCH + 0.5, CLIENT, 40000, SERVER, 1, "tcp", None, None, None, "S0", "S", 1, 40, 0],
    [EPOCH + 0.0, CLIENT, 40000, SERVER, 80, "tcp", 0.07, 100, 200, "SF", "ShADdFf", 5, 300, 3],
    [
        EPOCH + 2.0,
        CLIENT,
        0,
        SERVER,
        0,
        "unknown_transport",
        None,
        None,
        None,
        "OTH",
        None,
        1,
        40,
        0,
    ],
]
CAPTURED = [*Conversation().whole(), (0.5, syn(dport=1)), (1.0, datagram())]
SHARED = "id ts community_id duration service flag src_packets dst_packets " + " ".join(
    column.name for column in WINDOW + MINUTE
)
ZEEK_LOGS = {
    "tsv": "\n".join(
        "\t".join("-" if cell is None else str(cell) for cell in row)
        for row in [["#separator"], ["#fields", *FIELDS.split()], *LOGGED, ["#close"]]
    ),
    "json": "\n".join(
        json.dumps({n: v for n, v in zip(FIELDS.split(), row, strict=True) if v is not None})
        for row in LOGGED
    ),
}


@pytest.mark.parametrize("form", ZEEK_LOGS)
def test_an_unsorted_zeek_log_gives_the_captures_records(form, write):
    rows, summary = read(write(ZEEK_LOGS[form], "conn.log"))
    names = SHARED + " src_bytes dst_bytes"
    assert pick(rows, names) == pick(read(write(pcap(CAPTURED)))[0], names)
    assert set(pick(rows, "hot logged_in wrong_fragment")) == {(None, None, None)}
    assert summary.skipped_rows == {"not TCP, UDP or ICMP": 1}


def test_suricatas_flow_events_give_the_captures_records(write):
    def flow(port, proto, start, end, packets, sizes, flags=None):
        times = {"start": f"2023-11-14T23:13:{start}+0100", "end": f"2023-11-14T23:13:{end}+0100"}
        counts = dict(
            zip(
                ["pkts_toserver", "pkts_toclient", "bytes_toserver", "bytes_toclient"],
                packets + sizes,
                strict=True,
            )
        )
        tcp = {"tcp": {"tcp_flags_ts": flags[0], "tcp_flags_tc": flags[1]}} if flags else {}
        ends = {"src_ip": CLIENT, "src_port": 40000, "dest_ip": SERVER, "dest_port": port}
        return {"event_type": "flow", "proto": proto, "flow": times | counts, **ends, **tcp}

    events = [
        {"event_type": "stats", "stats": {"uptime": 3}},
        flow(53, "UDP", "21.000000", "21.000000", [1, 0], [52, 0]),
        flow(1, "TCP", "20.500000", "20.500000", [1, 0], [74, 0], ["02", "00"]),
        flow(80, "TCP", "20.000000", "20.070000", [5, 3], [430, 398], ["1b", "1b"]),
    ]
    rows, _ = read(write("\n".join(map(json.dumps, events)), "eve.json"))
    names = SHARED + " src_bytes dst_bytes"
    assert pick(rows, names) == pick(read(write(pcap(CAPTURED)))[0], names)


@pytest.mark.parametrize(
    ("path", "normal", "attacks", "unlabelled"),
    [
        ("nsl-kdd/KDDTest+.txt.gz", 9711, 12833, 0),
        ("nsl-kdd/KDDTest+.arff.gz", 9711, 12833, 0),
        ("kdd99/corrected.gz", 60593, 250436, 0),
        ("kyoto/20061101.txt.xz", 338, 3323, 0),
        ("kyoto/201501_sampled.txt.xz", 10000, 10000, 0),
        ("gurekdd/example-10-rows.list", 6, 4, 0),
        ("bnat/test_w1.csv.xz", 14960, 6040, 0),
        ("ctu-50/ctu-normal-40-day1.conn.log.labeled.gz", 1402, 4201, 60),
        ("ctu-other/ctu-sme-11-win-excerpt.conn.log.labeled.gz", 44, 719, 3),
        ("iot-23/CTU-IoT-Malware-Capture-34-1.conn.log.labeled.gz", 1923, 21222, 0),
        ("iot-23/CTU-IoT-Malware-Capture-20-1.conn.log.labeled.csv.gz", 3193, 16, 0),
    ],
)
def test_public_records_have_their_publishers_counts(path, normal, attacks, unlabelled, data):
    records = Records.concat(list(Reading([data / "records" / path])))
    assert (records.is_attack.sum(), (~records.is_labelled).sum()) == (attacks, unlabelled)
    assert len(records) == normal + attacks + unlabelled


def test_the_docs_describe_every_column_as_the_schema_does():
    page = PAGE.read_text()
    assert page == current_page(), "run `make generated`"
    assert all(f"| `{column.name}` |" in page for column in COLUMNS)
