"""Keeps the store within its limits of age and size, a bounded amount at a time."""

import sqlite3
from dataclasses import dataclass

from flowgauge.service.state.documents.learning import MOST_VERSIONS
from flowgauge.service.state.priorities import PRIORITIES
from flowgauge.service.store.shares import cut_largest

_MOST_INCIDENTS = 500_000
_MOST_ROWS = {"slices": 5_000_000, "sightings": 200_000, "claims": 500_000}
_AT_A_TIME = 50_000
_OUTCOME_LIFE_S = 86400
_FIRST_ROWS = "DELETE FROM {0} WHERE rowid IN (SELECT rowid FROM {0} ORDER BY rowid LIMIT ?)"


@dataclass(frozen=True)
class Retention:
    """How long things are kept, and how many."""

    days: int
    connections: int
    summaries_mb: int = 4096


def prune(database: sqlite3.Connection, now: float, retention: Retention) -> None:
    """The oldest go first. Space is taken from the sensors that have the most."""
    _limit_incidents(database)
    oldest = now - retention.days * 86400
    most_rows = _MOST_ROWS | {"connections": retention.connections}
    for table in (
        "connections",
        "incidents",
        "slices",
        "verdicts",
        "silences",
        "sightings",
        "claims",
    ):
        _prune_table(database, table, oldest, most_rows.get(table))
    database.execute("DELETE FROM omissions WHERE time < ?", (oldest,))
    _prune_documents(database, now, oldest)


def _limit_incidents(database: sqlite3.Connection) -> None:
    """No number of incidents can push out a more urgent one."""
    ((count,),) = database.execute("SELECT count(*) FROM incidents")
    excess = min(count - _MOST_INCIDENTS, _AT_A_TIME)
    for rank in range(len(PRIORITIES)):
        if excess > 0:
            excess -= cut_largest(
                database, "incidents", excess, f"priority = {rank}", "time, rowid"
            )


def _prune_table(database: sqlite3.Connection, table: str, oldest: float, most: int | None) -> None:
    # A changed row is written anew, so the order of row ids is that of age.
    first = _FIRST_ROWS.format(table)
    if most and (count := database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]) > most:
        cut_largest(database, table, min(count - most, _AT_A_TIME))
    is_old = f"SELECT 1 FROM (SELECT time FROM {table} ORDER BY rowid LIMIT 1) WHERE time < ?"
    if database.execute(is_old, (oldest,)).fetchone():
        database.execute(f"{first} AND time < ?", (_AT_A_TIME, oldest))


def _prune_documents(database: sqlite3.Connection, now: float, oldest: float) -> None:
    database.execute(
        "DELETE FROM documents WHERE rowid IN (SELECT rowid FROM documents "
        "WHERE kind NOT IN ('status', 'context') AND time < iif(kind = 'outcome', ?, ?))",
        (now - _OUTCOME_LIFE_S, oldest),
    )
    database.execute(
        "DELETE FROM documents WHERE rowid IN (SELECT rowid FROM ("
        "  SELECT rowid, row_number() OVER (PARTITION BY kind, sensor ORDER BY time DESC) AS age"
        "  FROM documents WHERE kind IN ('model', 'version')) WHERE age > ?)",
        (MOST_VERSIONS,),
    )
