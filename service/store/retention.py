"""Keeps the store within its limits of age and size, a bounded amount at a time."""

import sqlite3
from dataclasses import dataclass

from flowgauge.service.state.documents.learning import MOST_VERSIONS

_MOST_ROWS = {"incidents": 500_000, "slices": 5_000_000}
_AT_A_TIME = 50_000
_OUTCOME_LIFE = 86400


@dataclass(frozen=True)
class Retention:
    days: int
    connections: int


def prune(database: sqlite3.Connection, now: float, retention: Retention) -> None:
    oldest = now - retention.days * 86400
    most_rows = _MOST_ROWS | {"connections": retention.connections}
    for table in ("connections", "incidents", "slices", "verdicts", "silences"):
        _prune_table(database, table, oldest, most_rows.get(table))
    _prune_documents(database, now, oldest)


def _prune_table(database: sqlite3.Connection, table: str, oldest: float, most: int | None) -> None:
    # A changed row is written anew, so the order of row ids is that of age.
    first = f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} ORDER BY rowid LIMIT ?)"
    ((count,),) = database.execute(f"SELECT count(*) FROM {table}")
    if most and count > most:
        database.execute(first, (min(count - most, _AT_A_TIME),))
    is_old = f"SELECT 1 FROM (SELECT time FROM {table} ORDER BY rowid LIMIT 1) WHERE time < ?"
    if database.execute(is_old, (oldest,)).fetchone():
        database.execute(f"{first} AND time < ?", (_AT_A_TIME, oldest))


def _prune_documents(database: sqlite3.Connection, now: float, oldest: float) -> None:
    database.execute(
        "DELETE FROM documents WHERE rowid IN (SELECT rowid FROM documents "
        "WHERE kind != 'status' AND time < iif(kind = 'outcome', ?, ?))",
        (now - _OUTCOME_LIFE, oldest),
    )
    database.execute(
        "DELETE FROM documents WHERE rowid IN (SELECT rowid FROM ("
        "  SELECT rowid, row_number() OVER (PARTITION BY kind, sensor ORDER BY time DESC) AS age"
        "  FROM documents WHERE kind IN ('model', 'version')) WHERE age > ?)",
        (MOST_VERSIONS,),
    )
