"""Synthetic rows of Zeek's and Suricata's logs."""

import json
from datetime import UTC, datetime

from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.records import NAME, SIGNATURE, SOURCE_ID, Records
from flowgauge.feature_extractor.reading import Reading

START, CLIENT, SERVER, RESOLVER = 1_700_000_000, "10.0.0.5", "192.0.2.7", "10.0.0.1"


def ends(src, dst, port):
    return {"id.orig_h": src, "id.orig_p": 40000, "id.resp_h": dst, "id.resp_p": port}


def conn(at, uid=None, src=CLIENT, dst=SERVER, port=443, **changes):
    return {
        "ts": START + at, "uid": uid or f"C{at}", **ends(src, dst, port), "proto": "tcp",
        "service": "ssl", "duration": 0.25, "orig_bytes": 300, "resp_bytes": 2000,
        "conn_state": "SF", "history": "ShADadFf", "orig_pkts": 6, "orig_ip_bytes": 620,
        "resp_pkts": 5, "resp_ip_bytes": 2268,
    } | changes  # fmt: skip


def dns(at, query, answers=(), src=CLIENT, port=53, rcode=0):
    asked = {"trans_id": 7, "query": query, "qtype": 1, "rcode": rcode, "answers": list(answers)}
    return {"ts": START + at, "uid": "Cdns", **ends(src, RESOLVER, port), **asked}


def beside(row, **fields):
    """A row of another log about the same connection."""
    same = {name: value for name, value in row.items() if name == "uid" or name[:3] == "id."}
    return {"ts": row["ts"] + 0.1, **same, **fields}


def tsv(rows, path="conn"):
    def cell(value):
        if isinstance(value, bool):
            return "FT"[value]
        if isinstance(value, list):
            return ",".join(value) or "(empty)"
        return "-" if value is None else str(value)

    head = ["#separator \\x09", f"#path\t{path}", "\t".join(["#fields", *rows[0]])]
    body = ["\t".join(map(cell, row.values())) for row in rows]
    return "\n".join([*head, *body, "#close\t2023-11-14-23-00-00", ""])


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def iso(at):
    return datetime.fromtimestamp(START + at, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f+0000")


def event(at, kind, flow_id=1, **fields):
    identity = {"timestamp": iso(at), "flow_id": flow_id, "event_type": kind, "proto": "TCP"}
    return (
        identity
        | {"src_ip": CLIENT, "src_port": 40000, "dest_ip": SERVER, "dest_port": 443}
        | fields
    )


def flow_event(at, flow_id=1, packets=(6, 5), flags=("1b", "1b"), **fields):
    flow = {"start": iso(at), "end": iso(at + 1)}
    for way, count in zip(("toserver", "toclient"), packets, strict=True):
        flow |= {f"pkts_{way}": count, f"bytes_{way}": 166 * count}
    tcp = {"tcp_flags_ts": flags[0], "tcp_flags_tc": flags[1]}
    return event(at + 60, "flow", flow_id, flow=flow, tcp=tcp, **fields)


def whole(batches):
    """All that the records say, in a form that compares."""
    records = Records.concat(list(batches))
    rows = to_table(records).to_pylist()
    columns = {name: records.text(name).to_pylist() for name in (SOURCE_ID, NAME, SIGNATURE)}
    for name in ("stage", "unseen", "login", "application", "src_mac", "dst_mac"):
        columns[name] = records.keys[name].tolist()
    for at, row in enumerate(rows):
        row |= {name: column[at] for name, column in columns.items()}
    return rows, [] if records.dns is None else records.dns.to_pylist()


def read_whole(*inputs, **options):
    reading = Reading(inputs, **options)
    return *whole(reading), reading.summary
