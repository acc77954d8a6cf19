"""Takes what is over a table's limit from the sensors that have the most of it."""

import sqlite3
from collections.abc import Mapping


def cut_largest(
    database: sqlite3.Connection, table: str, excess: int, among: str = "1", age: str = "rowid"
) -> int:
    """Deletes so many of the rows that meet `among`, each sensor's oldest. Returns how many."""
    counts = database.execute(f"SELECT sensor, count(*) FROM {table} WHERE {among} GROUP BY sensor")
    cuts = _cuts(dict(counts), excess)
    database.executemany(
        f"DELETE FROM {table} WHERE rowid IN ("
        f"SELECT rowid FROM {table} WHERE sensor = ? AND {among} ORDER BY {age} LIMIT ?)",
        cuts.items(),
    )
    return sum(cuts.values())


def _cuts(counts: Mapping[str, int], excess: int) -> dict[str, int]:
    """The smallest choose first: each keeps all it has, or an equal share of the room left."""
    room, cuts = max(sum(counts.values()) - excess, 0), {}
    for place, sensor in enumerate(sorted(counts, key=counts.__getitem__)):
        kept = min(counts[sensor], room // (len(counts) - place))
        room -= kept
        if kept < counts[sensor]:
            cuts[sensor] = counts[sensor] - kept
    return cuts
