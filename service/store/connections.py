"""Kept connections: alerts, questions for the review queue, and near misses."""

import json
from typing import Any

from pydantic import BaseModel, Field

from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.records import NAME, SOURCE_ID
from flowgauge.feature_extractor.base.schema import FEATURES
from flowgauge.feature_extractor.base.services import PROTOCOL_NAMES
from flowgauge.service.outputs.reasons import reasons_json
from flowgauge.service.state.documents.incidents import QUESTION
from flowgauge.service.store.kept import COLUMNS, scored_of
from flowgauge.service.store.store import NotFoundError, Store
from flowgauge.service.store.wireshark import display_filter

MOST_COUNTED = 10_000
_VERDICT = "(SELECT nullif(label, '') FROM verdicts WHERE id = subject)"


class Reason(BaseModel):
    """A feature that raised a score."""

    feature: str
    value: float | str | None
    text: str


class Connection(BaseModel):
    """It does not say whether it was drawn at random: knowing would bias which get verdicts."""

    subject: str = Field(description="Its name in a verdict")
    sensor: str
    id: int
    incident: str | None
    ts: float | None
    src_ip: str | None
    src_port: int | None
    dst_ip: str | None
    dst_port: int | None
    community_id: str | None
    name: str | None = Field(description="The responder's. It is text from the network")
    source_id: str | None = Field(description="Zeek's uid, or Suricata's flow_id")
    probability: float
    alert: bool
    activity: str
    reasons: list[Reason]
    label: str | None = Field(description="What a labelled replay says that it is")
    verdict: str | None
    filter: str | None = Field(description="For Wireshark")
    features: dict[str, int | float | str | None]


def of_incident(store: Store, incident: str, limit: int, offset: int = 0) -> list[Connection]:
    """The earliest first."""
    rows = "SELECT rowid FROM connections WHERE incident = ? ORDER BY rowid LIMIT ? OFFSET ?"
    return _read(store, f"rowid IN ({rows}) ORDER BY rowid", incident, limit, offset)


def of_run(store: Store, run: str, role: int, limit: int, offset: int = 0) -> list[Connection]:
    """The latest first. Questions leave the list once they have a verdict."""
    return _read(store, f"{_of_run(role)} ORDER BY rowid DESC LIMIT ? OFFSET ?", run, limit, offset)


def count_of_run(store: Store, run: str, role: int) -> int:
    """How many `of_run` has, up to `MOST_COUNTED`."""
    listed = f"SELECT 1 FROM connections WHERE {_of_run(role)} LIMIT {MOST_COUNTED}"
    return int(store.rows(f"SELECT count(*) FROM ({listed})", run)[0][0])


def connection_called(store: Store, subject: str) -> Connection:
    """Raises `NotFoundError` if it is not stored."""
    if not (found := _read(store, "subject = ? ORDER BY role LIMIT 1", subject)):
        raise NotFoundError(f"no connection {subject!r} is stored")
    return found[0]


def subject_of(store: Store, sensor: str, flow_id: int, run: str | None = None) -> str:
    """The latest kept connection with an alert's `flow_id`."""
    query = (
        "SELECT subject FROM connections INDEXED BY connections_by_flow "
        "WHERE flow_id = ? AND sensor = ? AND run = ifnull(?, run) ORDER BY rowid DESC LIMIT 1"
    )
    if not (found := store.rows(query, flow_id, sensor, run)):
        raise NotFoundError(f"no connection with the flow_id {flow_id} is stored")
    return str(found[0][0])


def _of_run(role: int) -> str:
    return f"run = ? AND role = {role}" + (f" AND {_VERDICT} IS NULL" if role == QUESTION else "")


def _read(store: Store, condition: str, *values: object) -> list[Connection]:
    columns = f"sensor, subject, incident, {_VERDICT}, {COLUMNS}"
    if not (rows := store.rows(f"SELECT {columns} FROM connections WHERE {condition}", *values)):
        return []
    sensors, subjects, incidents, verdicts, *_ = zip(*rows, strict=True)
    scored = scored_of(rows)
    names, source_ids = (scored.records.text(column).to_pylist() for column in (NAME, SOURCE_ID))
    table, scores = to_table(scored.records), scored.scores
    reasons = reasons_json(table, scores["reasons"]).to_pylist()
    protocols = scored.records.keys["ip_protocol"].tolist()
    return [
        Connection(
            **record | {"name": names[row], "source_id": source_ids[row]},
            subject=subjects[row],
            sensor=sensors[row],
            incident=incidents[row],
            verdict=verdicts[row],
            probability=scores["probability"][row],
            alert=bool(scores["alert"][row]),
            activity=scored.activities[row],
            reasons=json.loads(reasons[row]) if scores["alert"][row] else [],
            filter=_filter(record, PROTOCOL_NAMES.get(protocols[row])),
            features={column.name: record[column.name] for column in FEATURES},
        )
        for row, record in enumerate(table.to_pylist())
    ]


def _filter(record: dict[str, Any], protocol: str | None) -> str | None:
    ends, ports = [record["src_ip"], record["dst_ip"]], [record["src_port"], record["dst_port"]]
    return display_filter(ends, protocol, ports, record["ts"])
