"""Puts each kind of document in its table."""

import functools
import json
from collections.abc import Iterable, Sequence
from sqlite3 import Connection

import numpy as np

from flowgauge.feature_extractor.base.addresses import address_range, packed_addresses
from flowgauge.service.detector.hosts import RANKED_FIELDS
from flowgauge.service.outputs.flow_ids import flow_ids
from flowgauge.service.state.codec import pack
from flowgauge.service.state.documents.base import Document, Removal
from flowgauge.service.state.documents.channels import Channels, Omissions, Sightings
from flowgauge.service.state.documents.claims import Claims
from flowgauge.service.state.documents.incidents import (
    ALERT,
    Connections,
    Incident,
    Participants,
    Silence,
    incident_id,
)
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.state.documents.sensors import Change, Slice
from flowgauge.service.state.documents.triage import Action, Notice
from flowgauge.service.state.messages.learning import connection_subject
from flowgauge.service.state.priorities import PRIORITIES
from flowgauge.service.store import look_back
from flowgauge.service.store.bulk import insert_columns
from flowgauge.service.store.claims import add_claims
from flowgauge.service.store.kept import LAYOUT, rows_of
from flowgauge.service.store.status import STATUS_FACTS, last_step
from flowgauge.service.store.summaries.listing import add_fresh

UNLISTED_BITS = {"src": 1, "dst": 2, "port": 4}

_STATUS = f"status_of({STATUS_FACTS.format('?1')})"
_FOLLOWS = """coalesce(?18, (SELECT follows FROM incidents WHERE id = ?1), (
    SELECT id FROM incidents WHERE status = 'closed' AND sensor = ?2 AND subject = ?17
    AND seen < ?6 AND id != ?1 ORDER BY seen DESC))"""
_WRITE_INCIDENT = f"REPLACE INTO incidents VALUES (?1{', ?' * 16}, {_STATUS}, {_FOLLOWS}, ?19, ?20)"

_TABLES_BY_SENSOR = (
    *("documents", "slices", "verdicts", "silences"),
    *("incidents", "connections", "omissions", "sightings", "claims"),
    *("fresh_summaries", "summary_files", "evictions"),
)


@functools.singledispatch
def _write(document: Document, database: Connection) -> None:
    kind = f"change:{document.subject}" if isinstance(document, Change) else document.kind
    facts = kind, document.sensor, document.id, document.time
    _replace(database, "documents", *facts, pack(document))


def write_document(database: Connection, document: Document) -> None:
    """Within the caller's transaction."""
    _write(document, database)


@_write.register
def _removal(removal: Removal, database: Connection) -> None:
    for table in _TABLES_BY_SENSOR:
        database.execute(f"DELETE FROM {table} WHERE sensor = ?", (removal.sensor,))
    _write.dispatch(Document)(removal, database)


@_write.register
def _slice(piece: Slice, database: Connection) -> None:
    facts = piece.sensor, piece.id, piece.time, piece.run, piece.span, piece.start
    _replace(database, "slices", *facts, pack(piece))


@_write.register
def _verdict(verdict: Verdict, database: Connection) -> None:
    facts = verdict.id, verdict.sensor, verdict.time, verdict.run, verdict.moment, verdict.label
    score = verdict.probability, verdict.alert, verdict.chance
    _replace(database, "verdicts", *facts, *score, pack(verdict))
    _update_status(database, [verdict.id])


@_write.register
def _silence(silence: Silence, database: Connection) -> None:
    _replace(database, "silences", silence.id, silence.sensor, silence.time, silence.rule)
    _update_status(database, [silence.id])


@_write.register
def _action(action: Action, database: Connection) -> None:
    facts = action.id, round(action.time, 3), action.who
    for incident in action.incidents:
        if name := action.taken_after(last_step(database, incident)):
            _replace(database, "actions", incident, *facts, name, action.note)
    _update_status(database, action.incidents)


@_write.register
def _notice(notice: Notice, database: Connection) -> None:
    for incident, priority in notice.incidents.items():
        facts = None if notice.facts is None else json.dumps(notice.facts.get(incident, []))
        _replace(database, "notices", incident, notice.recipient, PRIORITIES.index(priority), facts)


@_write.register
def _incident(incident: Incident, database: Connection) -> None:
    fields = vars(incident)
    unlisted = sum(UNLISTED_BITS[end] for end in incident.unlisted)
    facts = incident.id, incident.sensor, incident.time, incident.run
    span = incident.first_seen or 0, incident.last_seen or 0
    weight = PRIORITIES.index(incident.priority), incident.probability, incident.alerts
    said = [incident.activity, *incident.activities, *incident.names, incident.summary]
    words = "\n".join(dict.fromkeys(said)) + (f"\t{incident.protocol}" if incident.protocol else "")
    src = _span(incident.src, incident.sources)
    dst = _span(incident.dst, incident.targets)
    subject = f"{incident.src} {incident.dst} {incident.port} {incident.activity}"
    brief = json.dumps({name: fields[name] for name in RANKED_FIELDS})
    found_by = words.lower(), unlisted, incident.port, *src, *dst, subject, incident.follows
    database.execute(_WRITE_INCIDENT, (*facts, *span, *weight, *found_by, brief, pack(incident)))
    if incident.finding:  # its connections need not have alerted, so they may be in no other list
        talkers = [*incident.top_sources, *incident.top_targets]
        values = [_range(t.address)[0] for t in talkers] + [p.port for p in incident.top_ports]
        _add_participants(database, [incident.id] * len(values), values)


@_write.register
def _participants(joined: Participants, database: Connection) -> None:
    addresses, ports = joined.addresses.reshape(-1, 3), joined.ports.reshape(-1, 2)
    numbers = np.concatenate([addresses[:, 0], ports[:, 0]]).tolist()
    values = packed_addresses(*addresses[:, 1:].T).tolist() + ports[:, 1].tolist()
    _add_participants(database, [incident_id(joined.run, number) for number in numbers], values)


@_write.register
def _connections(kept: Connections, database: Connection) -> None:
    keys, run = kept.records.keys, kept.run
    columns: tuple[Sequence[object], ...] = (
        [connection_subject(run, connection) for connection in keys["id"].tolist()],
        *([shared] * len(keys) for shared in (kept.role, kept.sensor, run, kept.time)),
        [incident_id(run, n) if kept.role == ALERT else None for n in kept.incidents.tolist()],
        *look_back.packed_ends(keys),
        keys["dst_port"].tolist(),
        *rows_of(kept),
        [LAYOUT.id] * len(keys),
        flow_ids(keys).tolist(),
    )
    LAYOUT.save(database)
    insert_columns(database, "REPLACE INTO connections", columns)


_write.register(Channels, add_fresh)
_write.register(Claims, add_claims)
_write.register(Sightings, look_back.add_sightings)
_write.register(Omissions, look_back.add_omissions)

_range = functools.lru_cache(4096)(address_range)


def _span(network: str | None, count: int) -> tuple[bytes | None, ...]:
    """The first and last address that one end of an incident can have."""
    first, last = _range(network)
    if first == last and count > bool(network):
        return _range("::/0")  # no network is given that holds them all
    return first, last


def _replace(database: Connection, table: str, *values: object) -> None:
    database.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(values))})", values)


def _update_status(database: Connection, incidents: Iterable[str]) -> None:
    query = f"UPDATE incidents SET status = {_STATUS} WHERE id = ?1"
    database.executemany(query, zip(incidents, strict=True))


def _add_participants(database: Connection, incidents: list[str], values: Sequence[object]) -> None:
    insert_columns(database, "INSERT OR IGNORE INTO participants", [incidents, values])
