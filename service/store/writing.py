"""Puts each kind of document in its table."""

import sqlite3

from flowgauge.feature_extractor.base.addresses import address_range, packed_addresses
from flowgauge.service.state.codec import pack
from flowgauge.service.state.documents.base import Document, Removal
from flowgauge.service.state.documents.incidents import (
    ALERT,
    Connections,
    Incident,
    Silence,
    incident_id,
)
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.state.documents.sensors import Change, Slice
from flowgauge.service.state.messages.learning import connection_subject
from flowgauge.service.store.kept import rows_of

_STATUS = """coalesce(
    (SELECT iif(label = 'normal', 'normal', 'attack') FROM verdicts WHERE id = ?1 AND label != ''),
    (SELECT 'suppressed' FROM silences WHERE id = ?1 AND rule IS NOT NULL),
    'open')"""


def write_document(database: sqlite3.Connection, document: Document) -> None:
    def replace(table: str, *values: object) -> None:
        database.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(values))})", values)

    d = document
    if isinstance(d, Removal):
        for table in ("documents", "slices", "verdicts", "silences", "incidents", "connections"):
            database.execute(f"DELETE FROM {table} WHERE sensor = ?", (d.sensor,))
    if isinstance(d, Connections):
        _write_connections(database, d)
    elif isinstance(d, Incident):
        facts = d.id, d.sensor, d.time, d.run, d.last_seen or 0
        traits = d.alerts, "\n".join(d.activities), d.port
        ranges = *address_range(d.src), *address_range(d.dst)
        query = f"REPLACE INTO incidents VALUES (?1, ?, ?, ?, ?, {_STATUS}{', ?' * 8})"
        database.execute(query, (*facts, *traits, *ranges, pack(d)))
    elif isinstance(d, Slice):
        replace("slices", d.sensor, d.id, d.time, d.run, d.span, d.start, pack(d))
    elif isinstance(d, Verdict):
        facts = d.id, d.sensor, d.time, d.run, d.moment
        replace("verdicts", *facts, d.label, d.probability, d.alert, d.chance, pack(d))
    elif isinstance(d, Silence):
        replace("silences", d.id, d.sensor, d.time, d.rule)
    else:
        kind = f"{d.kind}:{d.subject}" if isinstance(d, Change) else d.kind
        replace("documents", kind, d.sensor, d.id, d.time, pack(d))
    if isinstance(d, Verdict | Silence):
        database.execute(f"UPDATE incidents SET status = {_STATUS} WHERE id = ?1", (d.id,))


def _write_connections(database: sqlite3.Connection, kept: Connections) -> None:
    keys, run = kept.records.keys, kept.run
    columns = (
        [connection_subject(run, connection) for connection in keys["id"].tolist()],
        [incident_id(run, n) if kept.role == ALERT else None for n in kept.incidents.tolist()],
        packed_addresses(keys["src_high"], keys["src_low"]).tolist(),
        packed_addresses(keys["dst_high"], keys["dst_low"]).tolist(),
        keys["dst_port"].tolist(),
        *rows_of(kept),
    )
    shared = kept.role, kept.sensor, run, kept.time
    database.executemany(
        f"REPLACE INTO connections VALUES (?{', ?' * 10})",
        ((subject, *shared, *rest) for subject, *rest in zip(*columns, strict=True)),
    )
