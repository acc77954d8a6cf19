"""Alerts and findings as Suricata-style EVE JSON.

Every field has one type, and one that the input lacks is left out, so that a SIEM can map the
fields from the first line that it sees.
"""

import functools
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.arrow import named, to_table
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import NAME, SOURCE_ID
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6, PROTOCOL_NAMES
from flowgauge.feature_extractor.base.writers import decimals, json_objects, write_lines
from flowgauge.service.detector.classifier.families import family_of
from flowgauge.service.detector.classifier.inputs import INPUTS
from flowgauge.service.detector.incidents.alerts import INBOUND
from flowgauge.service.detector.incidents.findings import protocol_of
from flowgauge.service.detector.incidents.lines import AlertLines, FindingLine, Lines
from flowgauge.service.detector.techniques import TACTICS, technique_called, usual_technique
from flowgauge.service.outputs.flow_ids import flow_ids
from flowgauge.service.outputs.reasons import reasons_json
from flowgauge.service.state.names import is_drill
from flowgauge.service.state.priorities import PRIORITIES

ALERT_VERSION = 2
_SEVERITY_OF_PRIORITY = {"high": 1, "medium": 2, "low": 3}
_FIRST_SIGNATURE, _SIGNATURES = 1_000_000, 1_000_000  # the range set aside for local rules
_compact = json.JSONEncoder(separators=(",", ":")).encode
_WORDED_AT_ONCE = 5000  # lines
_VOLUMES = {"src_packets", "dst_packets", "src_bytes", "dst_bytes"}


class Origin(NamedTuple):
    """Of lines written by the service."""

    sensor: str
    run: str


def eve_lines(lines: Lines, origin: Origin | None = None) -> pa.Array:
    """One JSON object for each line, in order."""
    findings = pa.array([_of_finding(line, origin) for line in lines.findings], pa.string())
    alerts = [_of_alerts(lines.alerts, origin)] if len(lines.alerts) else []
    return pa.concat_arrays([*alerts, findings]).take(lines.order())


@contextmanager
def eve_writer(file: BinaryIO, is_watched: bool) -> Iterator[Callable[[Lines], None]]:
    """Wording one line costs nearly as much as a thousand, so they wait unless it `is_watched`."""
    held, enough = list[Lines](), 1 if is_watched else _WORDED_AT_ONCE

    def write(lines: Lines, is_last: bool = False) -> None:
        held.extend([lines] if len(lines) else [])
        if held and (is_last or sum(map(len, held)) >= enough):
            write_lines(file, eve_lines(Lines.concat(held)))
            file.flush()
            held.clear()

    yield write
    write(Lines(AlertLines()), is_last=True)


def _of_alerts(lines: AlertLines, origin: Origin | None) -> pa.Array:
    connections, notes = lines.connections, lines.notes
    records, scores = connections.records, connections.scores
    reasons = {INPUTS[reason].name for reason in set(scores["reasons"].ravel().tolist())}
    table, started = to_table(records, reasons | _VOLUMES), _timestamps(records.keys["ts"])
    codes, positions = np.unique(scores["activity"], return_inverse=True)

    def by_activity(describe: Callable[[str], object]) -> pa.Array:
        names = (connections.activities[code] for code in codes)
        described = [_compact(describe(name)) for name in names]
        return pa.array(described, pa.binary()).take(positions)

    numbers = pa.array(np.ascontiguousarray(notes["incident"])).cast(pa.string())
    ours = {
        "version": ALERT_VERSION,
        "kind": "connection",
        "count": pa.array(np.ascontiguousarray(notes["count"])),
        **({"run": origin.run} if origin else {}),
        **({"drill": True} if _is_drilled(origin) else {}),
        "incident": pc.binary_join_element_wise(f"{origin.run}-" if origin else "", numbers, ""),
        "priority": named(notes["priority"], [*PRIORITIES]),
        "record_id": table["id"],
        "source_id": records.text(SOURCE_ID).dictionary_encode(),
        "name": records.text(NAME).dictionary_encode(),
        "probability": decimals(pa.array(np.ascontiguousarray(scores["probability"]))),
        "threshold": decimals(pa.array(np.ascontiguousarray(notes["threshold"]))),
        "activity": by_activity(str),
        "family": by_activity(family_of),
        "reasons": reasons_json(table, scores["reasons"], category_key="category"),
    }
    event = {
        "timestamp": started,
        "flow_id": pa.array(flow_ids(records.keys)),
        "event_type": "alert",
        **({"host": origin.sensor} if origin else {}),
        **_ends(table, records.keys["ip_protocol"]),
        "community_id": table["community_id"],
        "direction": named(notes["is_reply"], ["to_server", "to_client"]),
        "alert": _signatures(lines, origin),
        "flow": {
            "pkts_toserver": table["src_packets"],
            "pkts_toclient": table["dst_packets"],
            "bytes_toserver": table["src_bytes"],
            "bytes_toclient": table["dst_bytes"],
            "start": started,
            "alerted": True,
        },
        "flowgauge": ours,
    }
    return json_objects(event, omit_nulls=True)


def _signatures(lines: AlertLines, origin: Origin | None) -> pa.Array:
    """Each is worded once, however many lines have it."""
    notes, connections = lines.notes, lines.connections
    columns = connections.scores["activity"], notes["priority"], notes["direction"] == INBOUND
    shape = len(connections.activities), len(PRIORITIES), 2
    kinds, positions = np.unique(np.ravel_multi_index(columns, shape), return_inverse=True)
    worded = []
    for code, rank, is_inbound in zip(*np.unravel_index(kinds, shape), strict=True):
        activity = connections.activities[code]
        technique = usual_technique(activity, "inbound" if is_inbound else "unknown")
        worded.append(_compact(_signature(activity, PRIORITIES[rank], technique, origin)))
    return pa.array(worded, pa.binary()).take(positions)


def _ends(table: pa.Table, protocols: Array) -> dict[str, Any]:
    """A record keeps an ICMP message's type and code in its ports."""
    is_icmp = pa.array(np.isin(protocols, (ICMP, ICMPV6)))
    names = [PROTOCOL_NAMES.get(number) for number in range(max(PROTOCOL_NAMES) + 1)]
    return {
        "src_ip": table["src_ip"],
        "src_port": pc.if_else(is_icmp, None, table["src_port"]),
        "dest_ip": table["dst_ip"],
        "dest_port": pc.if_else(is_icmp, None, table["dst_port"]),
        "proto": named(protocols, names),
        "icmp_type": pc.if_else(is_icmp, table["src_port"], None),
        "icmp_code": pc.if_else(is_icmp, table["dst_port"], None),
    }


def _of_finding(line: FindingLine, origin: Origin | None) -> str:
    finding = line.finding
    protocol = PROTOCOL_NAMES.get(protocol_of(finding))
    technique = finding.technique or usual_technique(finding.activity, finding.direction)
    ours = {
        "version": ALERT_VERSION,
        "kind": "finding",
        "count": 0,
        "run": origin and origin.run,
        "drill": _is_drilled(origin) or None,
        "incident": f"{origin.run}-{line.incident}" if origin else str(line.incident),
        "priority": finding.priority,
        "source_id": finding.source_id,
        "name": finding.name,
        "probability": float(finding.probability),
        "threshold": float(line.threshold),
        "activity": finding.activity,
        "family": family_of(finding.activity),
        "summary": finding.summary,
        "connections": int(finding.connections),
        "artifacts": finding.artifacts or None,
        "reasons": [
            {"feature": item.name, "value": round(float(item.weight), 3), "text": item.text}
            for item in finding.evidence
        ],
    }
    event = {
        "timestamp": _timestamp(finding.time),
        "event_type": "alert",
        "host": origin and origin.sensor,
        "src_ip": finding.src,
        "dest_ip": finding.dst,
        "dest_port": None if protocol_of(finding) in (ICMP, ICMPV6) else finding.port,
        "proto": protocol,
        "alert": _signature(finding.activity, finding.priority, technique, origin),
        "flow": {"start": _timestamp(finding.first_seen), "alerted": True},
        "flowgauge": _known(ours),
    }
    return _compact(_known(event))


def _known(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _is_drilled(origin: Origin | None) -> bool:
    return bool(origin and is_drill(origin.run))


@functools.lru_cache(1 << 10)
def _signature(
    activity: str, priority: str, technique: str | None, origin: Origin | None
) -> dict[str, object]:
    return {
        "action": "allowed",
        "gid": 1,
        "signature_id": _FIRST_SIGNATURE + zlib.crc32(activity.encode()) % _SIGNATURES,
        "rev": 1,
        "signature": "DRILL " * _is_drilled(origin) + f"flowgauge: likely {activity}",
        "category": family_of(activity),
        "severity": _SEVERITY_OF_PRIORITY[priority],
        **({"metadata": _metadata(technique)} if technique else {}),
    }


def _metadata(key: str) -> dict[str, list[str]]:
    """As Suricata logs a rule's: each value in a list, and no space in any."""
    name, tactic = (technique := technique_called(key)).name, technique.tactic
    values = {"mitre_technique_id": key, "mitre_technique_name": name.replace(":", "")}
    if tactic:
        values |= {"mitre_tactic_id": TACTICS[tactic], "mitre_tactic_name": tactic.title()}
    return {field: [value.replace(" ", "_")] for field, value in values.items()}


def _timestamp(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S.%f%z}"


def _timestamps(seconds: Array) -> pa.Array:
    micros = pa.array(
        (np.nan_to_num(seconds) * 1e6).round().astype(np.int64), mask=np.isnan(seconds)
    )
    text = pc.replace_substring(micros.cast(pa.timestamp("us")).cast(pa.string()), " ", "T")
    return pc.binary_join_element_wise(text, "+0000", "")
