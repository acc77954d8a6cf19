"""Kept connections: alerts, questions for the review queue, and near misses."""

import json
from typing import Any

from pydantic import BaseModel, Field

from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.schema import FEATURES
from flowgauge.feature_extractor.base.services import PROTOCOL_NAMES
from flowgauge.service.outputs.eve import reasons_json
from flowgauge.service.state.documents.incidents import QUESTION
from flowgauge.service.store.kept import scored_from
from flowgauge.service.store.store import Store
from flowgauge.service.store.wireshark import display_filter

_VERDICT = "(SELECT nullif(label, '') FROM verdicts WHERE id = subject)"


class Reason(BaseModel):
    feature: str
    value: float | str | None
    text: str


class Connection(BaseModel):
    """It does not say whether it was drawn at random: knowing would bias which get verdicts."""

    subject: str = Field(description="Its name in a verdict")
    id: int
    incident: str | None
    ts: float | None
    src_ip: str | None
    src_port: int | None
    dst_ip: str | None
    dst_port: int | None
    community_id: str | None
    probability: float
    alert: bool
    activity: str
    reasons: list[Reason]
    label: str | None = Field(description="What a labelled replay says that it is")
    verdict: str | None
    filter: str | None = Field(description="For Wireshark")
    features: dict[str, int | float | str | None]


def of_incident(store: Store, incident: str, limit: int, offset: int = 0) -> list[Connection]:
    rows = "SELECT rowid FROM connections WHERE incident = ? ORDER BY rowid LIMIT ? OFFSET ?"
    return _read(store, f"rowid IN ({rows}) ORDER BY rowid", incident, limit, offset)


def of_run(store: Store, run: str, role: int, limit: int, offset: int = 0) -> list[Connection]:
    """The latest first. Questions leave the list once they have a verdict."""
    unanswered = f"AND {_VERDICT} IS NULL" if role == QUESTION else ""
    condition = f"run = ? AND role = ? {unanswered} ORDER BY rowid DESC LIMIT ? OFFSET ?"
    return _read(store, condition, run, role, limit, offset)


def _read(store: Store, condition: str, *values: object) -> list[Connection]:
    query = f"SELECT subject, incident, {_VERDICT}, names, body FROM connections WHERE {condition}"
    if not (rows := store.rows(query, *values)):
        return []
    subjects, incidents, verdicts, names, bodies = zip(*rows, strict=True)
    scored = scored_from(names, bodies)
    table, scores = to_table(scored.records), scored.scores
    reasons = reasons_json(table, scores["reasons"]).to_pylist()
    protocols = scored.records.keys["ip_protocol"].tolist()
    return [
        Connection(
            **record,
            subject=subjects[row],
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
