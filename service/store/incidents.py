"""Finds incidents."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from flowgauge.feature_extractor.base.addresses import address_range
from flowgauge.service.state.codec import unpack
from flowgauge.service.state.documents.incidents import Incident
from flowgauge.service.state.suppression import Suppression
from flowgauge.service.store.store import NotFoundError, Store
from flowgauge.service.store.wireshark import display_filter

Triage = Literal["open", "attack", "normal", "suppressed"]

MOST_COUNTED = 10_000
_AFTERMATH = 300  # seconds after its last connection began; no later incident is that near
_COLUMNS = "status, (SELECT nullif(label, '') FROM verdicts WHERE id = incidents.id), body"
# An end with many addresses is searched among the connections that were kept.
_HAS_ADDRESS = """({0}_first >= ? AND {0}_last <= ? OR {0}_last >= ? AND {0}_first <= ? AND EXISTS (
    SELECT 1 FROM connections WHERE incident = incidents.id AND {0} BETWEEN ? AND ?))"""
_HAS_PORT = """(port = ? OR port IS NULL AND EXISTS (
    SELECT 1 FROM connections WHERE incident = incidents.id AND connections.port = ?))"""


class TriagedIncident(Incident):
    status: Triage
    verdict: str | None
    filter: str | None = Field(description="For Wireshark")


class IncidentQuery(BaseModel):
    sensor: str | None = None
    run: str | None = None
    status: Triage | None = None
    search: Annotated[str, Field(max_length=200)] = Field(
        "", description="Addresses, networks, ports and parts of activities; all must match"
    )
    order: Literal["latest", "largest"] = "latest"
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    offset: Annotated[int, Field(ge=0, le=MOST_COUNTED)] = 0


def search(store: Store, query: IncidentQuery) -> tuple[list[TriagedIncident], int]:
    """A page, and how many match, up to `MOST_COUNTED`."""
    conditions = [("1", ()), *_conditions(query)]
    where = " AND ".join(text for text, _ in conditions)
    order = "time DESC, seen DESC" if query.order == "latest" else "alerts DESC, seen DESC"
    # One row of text, since each further row would wait its turn for the GIL.
    ((listed,),) = store.rows(
        f"SELECT group_concat(rowid) FROM (SELECT rowid FROM incidents "
        f"INDEXED BY incidents_{query.order} WHERE {where} ORDER BY {order} LIMIT {MOST_COUNTED})",
        *(value for _, values in conditions for value in values),
    )
    matching = listed.split(",") if listed else []
    page = ",".join(matching[query.offset : query.offset + query.limit])
    rows = store.rows(f"SELECT {_COLUMNS} FROM incidents WHERE rowid IN ({page}) ORDER BY {order}")
    return [_triaged(*row) for row in rows], len(matching)


def incident_called(store: Store, incident: str) -> TriagedIncident:
    if not (rows := store.rows(f"SELECT {_COLUMNS} FROM incidents WHERE id = ?", incident)):
        raise NotFoundError(f"there is no incident {incident!r}")
    return _triaged(*rows[0])


def covered_by(store: Store, sensor: str, rule: Suppression) -> list[str]:
    """The latest incidents without a verdict whose alerts the rule would all have silenced."""
    terms = filter(None, [rule.network, None if rule.port is None else str(rule.port)])
    query = IncidentQuery(sensor=sensor, status="open", search=" ".join(terms))
    candidates, _ = search(store, query.model_copy(update={"limit": MOST_COUNTED}))
    return [incident.id for incident in candidates if incident.is_covered_by(rule)]


def silenced_by(store: Store, rule: str) -> list[str]:
    return [incident for (incident,) in store.rows("SELECT id FROM silences WHERE rule = ?", rule)]


def _conditions(query: IncidentQuery) -> Iterator[tuple[str, tuple[object, ...]]]:
    for column in ("sensor", "run", "status"):
        if value := getattr(query, column):
            yield f"{column} = ?", (value,)
    for word in query.search.lower().split():
        if word.isdecimal() and len(word) <= 5:
            yield _HAS_PORT, (int(word),) * 2
            continue
        try:
            span = address_range(word)
        except ValueError:
            yield "instr(activities, ?)", (word,)
        else:
            yield f"({_HAS_ADDRESS.format('src')} OR {_HAS_ADDRESS.format('dst')})", span * 6


def _triaged(status: Triage, verdict: str | None, body: bytes) -> TriagedIncident:
    facts = unpack(body)
    ends = [facts["src"], facts["dst"]]
    until = facts["last_seen"] and facts["last_seen"] + _AFTERMATH
    packets = display_filter(ends, facts["protocol"], [facts["port"]], facts["first_seen"], until)
    return TriagedIncident(**facts, status=status, verdict=verdict, filter=packets)
