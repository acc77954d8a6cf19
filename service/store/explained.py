"""Finds the stored incidents that a change of verdicts may explain, or cease to."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.addresses import address_range, packed_addresses
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.detector.classifier.verdicts import Judged
from flowgauge.service.detector.scored import Scored
from flowgauge.service.detector.suppressing import covered_by_each
from flowgauge.service.state.documents.incidents import EXPLAINED
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.state.documents.sensors import Status
from flowgauge.service.state.messages.learning import Candidate, Review
from flowgauge.service.store.incidents import incidents_called
from flowgauge.service.store.kept import COLUMNS, scored_of
from flowgauge.service.store.store import Store

MOST_REVIEWED = 10_000  # incidents, after one change
_A_MESSAGE, _CONNECTIONS = 100, 128  # incidents, and connections of each
_WAITING = ("open", "acknowledged")
_AT_AN_END = "?{0} BETWEEN {1}_first AND {1}_last"


def touched_by(store: Store, verdict: Verdict) -> list[str]:
    """By their hosts, their peer or, if it holds for everyone, their kind. The latest first."""
    values: list[object] = []

    def bound(value: object) -> int:
        values.append(value)
        return len(values)

    tests = [f"id IN (SELECT id FROM silences WHERE rule = ?{bound(EXPLAINED + verdict.id)})"]
    judged = Judged.of(verdict.id, verdict.label, verdict.records, verdict.everywhere)
    side = "dst" if judged.exemptions["is_target"].any() else "src"
    hosts = packed_addresses(judged.exemptions["high"], judged.exemptions["low"])
    tests += [_AT_AN_END.format(bound(host), side) for host in set(hosts.tolist())]
    if len(verdict.records) and verdict.effect and verdict.effect.scope == "everyone":
        ports = json.dumps(np.unique(verdict.records.keys["dst_port"]).tolist())
        tests += [f"port IN (SELECT value FROM json_each(?{bound(ports)}))"]
        if verdict.outline:
            tests += [f"instr(words, ?{bound(verdict.outline.activity)})"]
    if example := verdict.example:
        who = example.peer or example.host
        try:
            at = bound(address_range(who)[0])
            tests += [f"src_first = ?{at} OR dst_first = ?{at}"]
        except ValueError:
            tests += [f"instr(words, ?{bound(who)})"]
    statuses = {NORMAL: _WAITING, "": (*_WAITING, "explained")}.get(verdict.label, ("explained",))
    return _latest(store, verdict.sensor, statuses, " OR ".join(tests), *values)


def all_unjudged(store: Store, sensor: str) -> list[str]:
    """For a change that may touch any. The latest first."""
    return _latest(store, sensor, (*_WAITING, "explained"), "1")


def explained_by(store: Store, subject: str) -> list[str]:
    """The incidents that the verdict on this subject has resolved."""
    query = """SELECT id FROM silences JOIN incidents USING (id)
        WHERE rule = ? AND status = 'explained'"""
    return [incident for (incident,) in store.rows(query, EXPLAINED + subject)]


def among(store: Store, incidents: Sequence[str]) -> list[str]:
    """Those of them that are explained."""
    query = """SELECT id FROM incidents
        WHERE id IN (SELECT value FROM json_each(?)) AND +status = 'explained'"""
    return [incident for (incident,) in store.rows(query, json.dumps(incidents))]


def reviews(store: Store, sensor: Status, subject: str, ids: Sequence[str]) -> Iterator[Review]:
    """The messages that have the sensor look at these incidents again."""
    for start in range(0, len(ids), _A_MESSAGE):
        incidents = incidents_called(store, ids[start : start + _A_MESSAGE])
        kept, counts = kept_of(store, [incident.id for incident in incidents], _CONNECTIONS)
        explained = [incident for incident in incidents if incident.status == "explained"]
        in_force = sensor.suppressions if explained else []
        covering = covered_by_each((active.rule for active in in_force), explained)
        rules = {
            incident.id: active.id
            for active, marks in zip(in_force, covering, strict=True)
            for incident in compress(explained, marks)
        }
        candidates = [
            Candidate(
                incident=incident.id,
                connections=count,
                example=incident.finding.example if incident.finding else None,
                explained_by=incident.explained_by,
                rule=rules.get(incident.id),
            )
            for incident, count in zip(incidents, counts, strict=True)
        ]
        if candidates:
            records = replace(kept.records, metadata=None)
            yield Review(
                sensor=sensor.sensor, subject=subject, candidates=candidates, records=records
            )


def kept_of(store: Store, incidents: Sequence[str], most: int) -> tuple[Scored, list[int]]:
    """Each incident's kept alerts, evenly thinned to at most so many, and how many those are."""
    query = f"SELECT {COLUMNS} FROM connections WHERE incident = ? ORDER BY rowid"
    rows: list[Any] = []
    counts = []
    for incident in incidents:
        own = store.rows(query, incident)
        rows += (own := own[:: 1 + max(len(own) - 1, 0) // most])
        counts.append(len(own))
    return scored_of(rows), counts


def _latest(
    store: Store, sensor: str, statuses: Sequence[str], test: str, *values: object
) -> list[str]:
    query = f"""SELECT id FROM incidents INDEXED BY incidents_latest
        WHERE sensor = ?{len(values) + 1} AND status IN ({", ".join(map(repr, statuses))})
        AND ({test}) ORDER BY time DESC LIMIT {MOST_REVIEWED}"""
    return [incident for (incident,) in store.rows(query, *values, sensor)]
