"""Logs as sensors, shippers and rotation really leave them. All rows are synthetic."""

import gzip
import json

import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import ORIGINATOR_UNSEEN, RESPONDER_UNSEEN
from tests.logs import conn, dns, event, flow_event, json_lines, read_whole, tsv
from tests.traffic import pick

EVE = [event(0.5, "tls", tls={"sni": "a.example"}), flow_event(0), flow_event(9, 2)]
ZEEK = [dns(0, "a.example"), conn(1.5), conn(2.5)]
WRAPPERS = {
    "syslog": lambda row: f"Mar  1 21:20:00 fw suricata[42]: {json.dumps(row)}",
    "rfc 5424": lambda row: f"<174>1 2026-03-01T21:20:00Z fw suricata 42 - - {json.dumps(row)}",
    "no space": lambda row: f"<13>Mar  1 21:20:00 fw suricata:{json.dumps(row, sort_keys=True)}",
    "fluentd": lambda row: f"2026-03-01T21:20:00Z\tids.eve\t{json.dumps(row)}",
    "docker": lambda row: json.dumps({"log": json.dumps(row) + "\n", "stream": "stdout"}),
    "search hit": lambda row: json.dumps({"_index": "ids", "_source": row}),
    "filebeat target": lambda row: json.dumps({"@timestamp": "x", "suricata": {"eve": row}}),
    "filebeat": lambda row: json.dumps({"@metadata": {"a": 1}, "message": json.dumps(row)}),
    "filebeat json": lambda row: json.dumps({"json": row, "log": {"offset": 1}}),
    "ecs": lambda row: json.dumps({"event": {"original": json.dumps(row)}, "message": "Misc"}),
}


@pytest.mark.parametrize("rows", [EVE, ZEEK], ids=["eve", "zeek"])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapped_row_is_the_same_row(wrapper, rows, write):
    wrapped = "".join(WRAPPERS[wrapper](row) + "\n" for row in rows)
    assert read_whole(write(wrapped)) == read_whole(write(json_lines(rows)))


def test_ecs_without_the_original_is_refused_by_name(write):
    with pytest.raises(InputError, match=r"Elastic's ECS.*preserve_original_event"):
        read_whole(
            write(json_lines([{"@timestamp": 1, "suricata": {"eve": {"event_type": "flow"}}}]))
        )


def test_corelights_reduced_logs(write):
    reduced = tsv(ZEEK[:1], "dns_red") + json_lines([{"_path": "conn_red"} | r for r in ZEEK[1:]])
    assert read_whole(write(reduced)) == read_whole(write(json_lines(ZEEK)))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_tsv_log_after_copytruncate(pack, write, tmp_path):
    write(tsv([conn(0.5)]), "conn.log.1")
    rows = "".join(tsv(ZEEK[1:]).splitlines(keepends=True)[3:])
    write(pack(bytes(600_000) + rows.encode()), "conn.log")
    rows, _, summary = read_whole(tmp_path)
    assert pick(rows, "source_id") == ["C0.5", "C1.5", "C2.5"]
    assert (summary.events, summary.warnings) == ({"NUL bytes passed over": 600_000}, [])


def test_nuls_after_a_crash_cost_only_the_row_that_they_cut(write):
    rows, _, summary = read_whole(
        write(json_lines([conn(0), conn(1)])[:-9] + "\0" * 99 + json_lines(ZEEK))
    )
    assert (pick(rows, "source_id"), summary.skipped_rows) == (
        ["C0", "C1.5", "C2.5"],
        {"damaged": 1},
    )


def test_a_flow_without_flags_keeps_its_bytes(write):
    rows, *_ = read_whole(write(json_lines([flow_event(0, flags=("00", "00"))])))
    assert pick(rows, "flag src_bytes dst_bytes") == [("OTH", 600, 500)]


def test_packets_with_bad_checksums_are_unseen_and_no_failures(write):
    silent = {"orig_pkts": 0, "orig_bytes": 0, "conn_state": "OTH"}
    calls = [
        conn(0, history="C", resp_pkts=0, **silent),
        conn(1, history="^hCadf", **silent),
        conn(2, history="Cd", proto="udp", **silent),
        conn(3, history="Sc", resp_pkts=0, conn_state="S0"),
        conn(4, history="ShACDadFf"),
    ]
    rows, _, summary = read_whole(write(tsv(calls)))
    assert pick(rows, "unseen") == [*[ORIGINATOR_UNSEEN] * 3, RESPONDER_UNSEEN, 0]
    assert (set(pick(rows, "serror_rate")), pick(rows, "src_bytes")[:3]) == ({0}, [None] * 3)
    assert "-C" in summary.warnings[0]
