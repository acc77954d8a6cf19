"""Turns a script into records, as a sensor with this feed would have made them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from flowgauge.eval.drill import survey
from flowgauge.eval.drill.overlay import Layer
from flowgauge.eval.drill.script import HOST, Call, Event, Lookup, Script
from flowgauge.feature_extractor.base import schema, services
from flowgauge.feature_extractor.base.addresses import address_range, parse_address
from flowgauge.feature_extractor.base.compiled import Array, kernel
from flowgauge.feature_extractor.base.events import events_from
from flowgauge.feature_extractor.base.records import (
    APPLICATIONS,
    CLOSED,
    DNS_QUERIES,
    NAME,
    OPEN,
    WHOLE,
    Records,
)
from flowgauge.feature_extractor.base.services import protocol_code, service_code
from flowgauge.feature_extractor.content.applications import SHELL, STRATUM, UNRECOGNISED

_SEGMENT_BYTES, _HANDSHAKE_PACKETS = 1400, 3
_SHOWN_OPEN_S, _MOST_SHOWINGS = 60, 30
_DATES = ("not_before", "not_after")


def rendered(script: Script, host: str, start: float) -> Layer:
    """All that any feed could show of it, on this host and from this time on."""
    records = _with_showings(_records(script.calls, host, start))
    dns = _queries(script.lookups, host, start) if script.lookups else None
    events = _events(script.events, host, start) if script.events else None
    said = [start + event.call.ts + event.after_s for event in script.events]
    asked = [start + lookup.ts for lookup in script.lookups]
    return Layer(records, dns, np.array(asked), events, np.array(said))


def as_shown(layer: Layer, feed: survey.Feed) -> Layer:
    """Without what this feed would not show."""
    records, shows = layer.records[np.arange(len(layer.records))], feed.shows
    if survey.OPEN_ONES not in shows:
        records = records.finished()
        records.keys["stage"] = WHOLE
    records.keys["login"] *= survey.LOGINS in shows
    applications = records.keys["application"]
    if survey.PAYLOAD not in shows:
        applications[np.isin(applications, (SHELL, STRATUM))] = UNRECOGNISED
    applications *= survey.APPLICATIONS in shows
    if survey.CONTENT not in shows:
        records.features[schema.WRONG_FRAGMENT : schema.FIRST_WINDOW] = np.nan
    if survey.PACKET_COUNTS not in shows:
        records.features[schema.SRC_PACKETS :] = np.nan
    names = pa.table({NAME: records.text(NAME)}) if survey.NAMES in shows else None
    layer = layer._replace(records=replace(records, metadata=names))
    if survey.DNS not in shows:
        layer = layer._replace(dns=None, asked_at=np.empty(0))
    if events := layer.events:
        kept = np.isin(events["kind"].to_numpy(), list(shows))
        layer = layer._replace(events=events.filter(kept), said_at=layer.said_at[kept])
    return layer


def _records(calls: list[Call], host: str, start: float) -> Records:
    column: dict[str, Any] = dict(zip(Call._fields, zip(*calls, strict=True), strict=True))
    records = Records.blank(len(calls))
    keys, features = records.keys, records.features
    for name, values in _ends(column["src"], column["dst"], host).items():
        keys[name] = values
    keys["id"], keys["ts"] = range(len(calls)), np.add(column["ts"], start)
    keys["completed"] = keys["ts"] + column["duration"]
    keys["src_port"], keys["dst_port"] = column["src_port"], column["port"]
    keys["ip_protocol"], keys["login"] = column["protocol"], column["login"]
    keys["application"] = [APPLICATIONS.index(name) for name in column["application"]]
    features[: schema.FIRST_WINDOW] = 0
    features[schema.DURATION] = column["duration"]
    features[schema.FLAG] = [services.FLAGS.index(flag) for flag in column["flag"]]
    features[[schema.SRC_BYTES, schema.DST_BYTES]] = np.round([column["sent"], column["received"]])
    payload = np.ceil(features[[schema.SRC_BYTES, schema.DST_BYTES]] / _SEGMENT_BYTES)
    is_session = (keys["ip_protocol"] == services.TCP) & payload.any(axis=0)
    features[schema.SRC_PACKETS :] = payload + is_session * (
        _HANDSHAKE_PACKETS + payload[::-1] // 2
    )
    features[schema.SRC_PACKETS] = features[schema.SRC_PACKETS].clip(1)
    features[schema.DST_PACKETS] += features[schema.FLAG] == services.REJ
    _name_services(keys, features)
    return replace(records, metadata=pa.table({NAME: pa.array(column["name"], pa.string())}))


@kernel
def _name_services(keys: Array, features: Array) -> None:
    for row in range(len(keys)):
        key = keys[row]
        features[schema.PROTOCOL, row] = protocol_code(key.ip_protocol)
        features[schema.SERVICE, row] = service_code(key.ip_protocol, key.src_port, key.dst_port)


def _with_showings(records: Records) -> Records:
    """A long connection is also shown while it is open, with its share of the bytes so far."""
    durations = records.features[schema.DURATION]
    parts, is_long = [records], durations > 2 * _SHOWN_OPEN_S
    amounts = [
        schema.DURATION,
        schema.SRC_BYTES,
        schema.DST_BYTES,
        schema.SRC_PACKETS,
        schema.DST_PACKETS,
    ]
    for row in np.flatnonzero(is_long).tolist():
        showings = min(int(durations[row] // _SHOWN_OPEN_S), _MOST_SHOWINGS)
        part = records[np.full(showings - 1, row)]
        part.features[amounts] = np.ceil(part.features[amounts] * np.arange(1, showings) / showings)
        part.keys["completed"] = part.keys["ts"] + part.features[schema.DURATION]
        part.features[schema.FLAG, part.keys["ip_protocol"] == services.TCP] = services.S1
        part.keys["stage"] = OPEN
        parts.append(part)
    records.keys["stage"][is_long] = CLOSED
    return Records.concat(parts)


def _queries(lookups: list[Lookup], host: str, start: float) -> pa.Table:
    ts, servers, names, types, rcodes, answers = zip(*lookups, strict=True)
    columns = _ends([HOST] * len(ts), servers, host) | {
        "row": np.zeros(len(ts), np.int32),
        "ts": np.add(ts, start),
        "dst_port": [53] * len(ts),
        "name": names,
        "type": types,
        "rcode": rcodes,
        "answers": [[address_range(answer)[0]] if answer else [] for answer in answers],
    }
    return pa.table(columns, DNS_QUERIES)


def _events(events: list[Event], host: str, start: float) -> pa.Table:
    calls = [event.call for event in events]
    names = {name for event in events for name in event.details}
    details = {name: [event.details.get(name) for event in events] for name in names}
    for name in names.intersection(_DATES):
        details[name] = [seconds and start + seconds for seconds in details[name]]
    ends = {
        "row": np.zeros(len(events), np.int32),
        "ts": [start + e.call.ts + e.after_s * (e.kind != "exchange") for e in events],
        "kind": [event.kind for event in events],
        "src_port": [call.src_port for call in calls],
        "dst_port": [call.port for call in calls],
        "ip_protocol": [call.protocol for call in calls],
    }
    addresses = _ends([call.src for call in calls], [call.dst for call in calls], host)
    return events_from(ends | addresses | details)


def _ends(sources: Any, targets: Any, host: str) -> dict[str, Any]:
    columns = {}
    for end, addresses in (("src", sources), ("dst", targets)):
        halves = np.array([parse_address(host if a == HOST else a) for a in addresses], np.int64)
        columns[f"{end}_high"], columns[f"{end}_low"] = halves.T.copy()
    return columns
