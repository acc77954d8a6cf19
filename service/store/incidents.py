"""Finds incidents."""

import json
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from flowgauge.service.state.codec import unpack_as
from flowgauge.service.state.documents.incidents import Incident
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.state.documents.triage import ActionName
from flowgauge.service.state.priorities import PRIORITIES, Priority
from flowgauge.service.store.drills import IS_REAL
from flowgauge.service.store.status import LAST_STEP, IncidentStatus, explainer
from flowgauge.service.store.store import NotFoundError, Store
from flowgauge.service.store.terms import (
    SERVICE_PORTS,
    Moment,
    Terms,
    address_text,
    read_terms,
)
from flowgauge.service.store.wireshark import display_filter
from flowgauge.service.store.writing import UNLISTED_BITS

MOST_COUNTED = 10_000
MOST_POSSIBLE = 20  # listed

_FILTER_MARGIN_S = 300  # after its last connection began; no later incident is that near
_TAB = "\t"
_ORDERS = {
    "latest": "time DESC, seen DESC",
    "largest": "alerts DESC, seen DESC",
    "urgent": "priority DESC, probability DESC, seen DESC",
}
_ACTION = "json_object('action', action, 'who', who, 'time', time, 'note', note)"
_COLUMNS = f"""status, follows,
    (SELECT id FROM incidents AS later WHERE later.follows = incidents.id ORDER BY seen),
    (SELECT {_ACTION} FROM actions WHERE incident = incidents.id ORDER BY rowid DESC),
    (SELECT body FROM verdicts WHERE id = incidents.id AND label != ''),
    (SELECT rule FROM silences WHERE id = incidents.id),
    body"""

# Each `{}` is the number of a parameter. The ranges come first, since they need no look-up.
_END_WITHIN = "{end}_first >= {first} AND {end}_last <= {last}"
_END_MEETS = "{end}_last >= {first} AND {end}_first <= {last}"
_LISTED = """EXISTS (SELECT 1 FROM participants
    WHERE incident = incidents.id AND value BETWEEN {first} AND {last})"""
_KEPT = """EXISTS (SELECT 1 FROM connections
    WHERE incident = incidents.id AND connections.{end} BETWEEN {first} AND {last})"""
_HAS_ADDRESS = f"{_END_WITHIN} OR {_END_MEETS} AND ({_LISTED} OR {_KEPT})"
_MAY_HAVE_ADDRESS = f"{_END_MEETS} AND unlisted & {{bit}}"
_HAS_PORT = f"""port = {{first}} OR port IS NULL AND ({_LISTED} OR EXISTS (
    SELECT 1 FROM connections WHERE incident = incidents.id AND connections.port = {{first}}))"""


class TakenAction(BaseModel):
    """One step of triage."""

    action: ActionName
    who: str
    time: float
    note: str


class TriagedIncident(Incident):
    """An incident, with what has been done about it."""

    status: IncidentStatus
    verdict: str | None
    verdict_by: str | None
    verdict_time: float | None
    last_action: TakenAction | None
    explained_by: str | None = Field(
        None, description="The subject of the verdict that explains it; empty if several do"
    )
    acts_again: str | None = Field(description="The incident in which its subject acted again")
    filter: str | None = Field(description="For Wireshark")


class IncidentQuery(BaseModel):
    """Every condition must hold."""

    sensor: str | None = None
    run: str | None = None
    status: list[IncidentStatus] = Field(default=[], description="Any of these")
    priority: list[Priority] = Field(default=[], description="Any of these")
    host: Annotated[str, Field(max_length=60)] | None = Field(
        default=None, description="Among its `hosts`"
    )
    search: Annotated[str, Field(max_length=300)] = Field(
        default="",
        description="Addresses, networks, ports, and words of activities, names and summaries",
    )
    since: Moment | None = Field(default=None, description="On the traffic's clock")
    until: Moment | None = None
    order: Literal["latest", "largest", "urgent"] = "latest"
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    offset: Annotated[int, Field(ge=0, le=MOST_COUNTED)] = 0


class FoundIncidents(BaseModel):
    """A page of the incidents that match, and those that the search cannot rule out."""

    items: list[TriagedIncident]
    total: int = Field(description=f"Counted up to {MOST_COUNTED:,}")
    possible: list[TriagedIncident] = Field(
        description="More took part in these than were listed, and what was sought may have"
    )
    possible_total: int


class _Where:
    """Conditions, and their numbered parameters."""

    def __init__(self, query: IncidentQuery, terms: Terms) -> None:
        self.values: list[object] = []
        host = read_terms(query.host or "")
        self.is_search = bool(terms or host or query.since or query.until)
        plain = " AND ".join(["1", *self._plain(query, terms, host)])
        tests = list(self._participation(terms))
        certain = " AND ".join(["1", *(f"({has})" for has, _ in tests)])
        possible = " AND ".join(f"({may} OR {has})" for has, may in tests)
        self.certain = f"{plain} AND {certain}"
        self.possible = f"unlisted AND {plain} AND {possible} AND ({certain}) IS NOT 1"
        self.may_be_uncertain = bool(tests)

    def _plain(self, query: IncidentQuery, terms: Terms, host: Terms) -> Iterator[str]:
        choices: dict[str, Sequence[object]] = {
            "sensor": [query.sensor] if query.sensor else [],
            "run": [query.run] if query.run else [],
            "status": list(set(query.status)),
            "priority": [PRIORITIES.index(priority) for priority in set(query.priority)],
        }
        for column, values in choices.items():
            if values:
                yield f"{column} IN ({', '.join(map(self._bind, values))})"
        if not (query.sensor or query.run):
            yield IS_REAL
        if query.since is not None:
            yield f"seen >= {self._bind(query.since)}"
        if query.until is not None:
            yield f"began < {self._bind(query.until)}"
        for word in terms.words:
            ports = ", ".join(map(str, SERVICE_PORTS.get(word, ())))
            yield f"(instr(words, {self._bind(word)}) OR port IN ({ports}))"
        for protocol in terms.protocols:  # one that is not known may be this
            yield f"(words GLOB {self._bind(f'*{_TAB}*{protocol}')} OR NOT instr(words, '{_TAB}'))"
        if host:
            address = host.ranges[0][0] if host.ranges else None
            own, listed = self._bind(address), self._bind(address and address_text(address))
            yield f"({own} BETWEEN src_first AND src_last OR {own} BETWEEN dst_first AND dst_last)"
            yield f"{listed} IN (SELECT value FROM json_each(brief, '$.hosts'))"

    def _participation(self, terms: Terms) -> Iterator[tuple[str, str]]:
        """For each term, the test that it took part, and the test that it may have."""
        for port in map(self._bind, terms.ports):
            yield _HAS_PORT.format(first=port, last=port), f"unlisted & {UNLISTED_BITS['port']}"
        for first, last in (map(self._bind, span) for span in terms.ranges):
            has, may = (
                " OR ".join(
                    test.format(end=end, first=first, last=last, bit=UNLISTED_BITS[end])
                    for end in ("src", "dst")
                )
                for test in (_HAS_ADDRESS, _MAY_HAVE_ADDRESS)
            )
            yield has, may

    def _bind(self, value: object) -> str:
        self.values.append(value)
        return f"?{len(self.values)}"


def search(store: Store, query: IncidentQuery) -> FoundIncidents:
    """Every part of the answer is of one moment, however fast incidents are being rewritten."""
    where, order = _Where(query, read_terms(query.search)), _ORDERS[query.order]
    index = "latest" if where.is_search else query.order

    def matching(condition: str) -> list[str]:
        # One row of text, since each further row would wait its turn for the GIL.
        ((listed,),) = store.rows(
            f"SELECT group_concat(rowid) FROM (SELECT rowid FROM incidents INDEXED BY "
            f"incidents_{index} WHERE {condition} ORDER BY {order} LIMIT {MOST_COUNTED})",
            *where.values,
        )
        return listed.split(",") if listed else []

    def read(rows: list[str]) -> list[TriagedIncident]:
        return incidents_where(store, f"rowid IN ({','.join(rows)}) ORDER BY {order}")

    with store.frozen():
        certain = matching(where.certain)
        possible = matching(where.possible) if where.may_be_uncertain else []
        return FoundIncidents(
            items=read(certain[query.offset : query.offset + query.limit]),
            total=len(certain),
            possible=read(possible[:MOST_POSSIBLE]),
            possible_total=len(possible),
        )


def hosts_with(store: Store, terms: Terms, statuses: Sequence[str]) -> set[tuple[str, str]]:
    """The sensors and addresses of the hosts of the incidents that match."""
    where = _Where(IncidentQuery.model_validate({"status": statuses}), terms)
    ((listed,),) = store.rows(
        f"""SELECT json_group_array(DISTINCT json_array(sensor, value)) FROM (
            SELECT sensor, brief FROM incidents INDEXED BY incidents_latest WHERE {where.certain}
        ), json_each(brief, '$.hosts')""",
        *where.values,
    )
    return set(map(tuple, json.loads(listed)))


def incidents_where(store: Store, condition: str, *values: object) -> list[TriagedIncident]:
    """`condition` is SQL about the table `incidents`."""
    rows = store.rows(f"SELECT {_COLUMNS} FROM incidents WHERE {condition}", *values)
    return [_triaged(*row) for row in rows]


def incidents_called(store: Store, ids: Sequence[str]) -> list[TriagedIncident]:
    """Those of them that are stored, in the same order."""
    found = incidents_where(store, "id IN (SELECT value FROM json_each(?))", json.dumps(ids))
    by_id = {incident.id: incident for incident in found}
    return [by_id[incident] for incident in dict.fromkeys(ids) if incident in by_id]


def incident_called(store: Store, incident: str) -> TriagedIncident:
    """Raises `NotFoundError` if it is not stored."""
    if not (found := incidents_where(store, "id = ?", incident)):
        raise NotFoundError(f"there is no incident {incident!r}")
    return found[0]


def actions_on(store: Store, incident: str) -> list[TakenAction]:
    """The oldest first."""
    rows = store.rows(f"SELECT {_ACTION} FROM actions WHERE incident = ? ORDER BY rowid", incident)
    return [TakenAction.model_validate_json(action) for (action,) in rows]


def last_steps(store: Store, ids: Sequence[str]) -> dict[str, TakenAction]:
    """The last action other than a note, on each of them that has had one."""
    query = f"SELECT value, (SELECT {_ACTION} {LAST_STEP.format('value')}) FROM json_each(?)"
    rows = store.rows(query, json.dumps(ids))
    return {incident: TakenAction.model_validate_json(step) for incident, step in rows if step}


def open_counts(store: Store) -> dict[tuple[str, Priority], int]:
    """How many incidents nobody has looked at yet, by sensor and priority."""
    rows = store.rows(
        "SELECT sensor, priority, count(*) FROM incidents INDEXED BY incidents_urgent "
        "WHERE status = 'open' GROUP BY sensor, priority"
    )
    return {(sensor, PRIORITIES[rank]): count for sensor, rank, count in rows}


def verdict_fields(verdict: Verdict | None) -> dict[str, Any]:
    """Those of a `TriagedIncident`."""
    if not verdict or not verdict.label:
        return {"verdict": None, "verdict_by": None, "verdict_time": None}
    given = verdict.given or verdict.time
    return {"verdict": verdict.label, "verdict_by": verdict.who, "verdict_time": given}


def packet_filter(incident: Incident) -> str | None:
    """Picks its packets out of a capture."""
    # Of a domain's changing addresses only the latest is given.
    is_one_of_many = "dst" in incident.unlisted and "/" not in (incident.dst or "")
    ends, until = [incident.src, None if is_one_of_many else incident.dst], incident.last_seen
    ports, until = [incident.port], until and until + _FILTER_MARGIN_S
    return display_filter(ends, incident.protocol, ports, incident.first_seen, until)


def _triaged(
    status: IncidentStatus,
    follows: str | None,
    acts_again: str | None,
    action: str | None,
    verdict: bytes | None,
    rule: str | None,
    body: bytes,
) -> TriagedIncident:
    incident = unpack_as(Incident, body)
    facts = {"status": status, "follows": follows, "acts_again": acts_again}
    facts["explained_by"] = explainer(status, rule)
    last = {"last_action": action and json.loads(action), "filter": packet_filter(incident)}
    judged = verdict_fields(unpack_as(Verdict, verdict) if verdict else None)
    return TriagedIncident.model_validate(vars(incident) | facts | last | judged)
