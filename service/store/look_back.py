"""Adds hourly summaries and hardware addresses to those that are stored."""

from sqlite3 import Connection

import numpy as np

from flowgauge.feature_extractor.base.addresses import packed_addresses
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.state.documents.channels import FIGURES, Channels, Omissions, Sightings
from flowgauge.service.store.bulk import insert_columns
from flowgauge.service.store.terms import backwards

_KEY = "src, dst, port, protocol, name"
_SPAN_AND_FIGURES = ("first_seen", "last_seen", *FIGURES)
_VALUES = ", ".join(f"arriving.{name}" for name in _SPAN_AND_FIGURES)
_WIDEN = """first_seen = min(first_seen, excluded.first_seen),
    last_seen = max(last_seen, excluded.last_seen)"""
_ADD = ", ".join([_WIDEN, *(f"{name} = {name} + excluded.{name}" for name in FIGURES)])

# The rows wait in a plain table and are merged by a few statements. A statement for each row
# would copy every page that it touches to a journal of its own.
_WAITING_TABLE = (
    f"CREATE TEMP TABLE IF NOT EXISTS arriving ({_KEY}, hour, {', '.join(_SPAN_AND_FIGURES)})"
)
_LAST_ROWS = """SELECT (SELECT ifnull(max(id), 0) FROM channels),
    (SELECT ifnull(max(rowid), 0) FROM hours)"""
_MERGE = (
    f"""INSERT INTO channels
        SELECT NULL, :sensor, {_KEY}, :run, {_VALUES}, round(last_seen - hour + 1) FROM arriving
        WHERE true ON CONFLICT DO UPDATE SET {_ADD}, reach_s = max(reach_s, excluded.reach_s)""",
    f"""INSERT INTO hours SELECT id, hour, :time, {_VALUES}
        FROM arriving CROSS JOIN channels INDEXED BY channels_by_src USING ({_KEY})
        WHERE run = :run ON CONFLICT DO UPDATE SET {_ADD}""",
    # The triggers in schema/2.sql take the same sizes off again.
    """UPDATE look_back_size SET bytes = bytes
        + (SELECT 70 * count(*) FROM hours WHERE rowid > :last_hour)
        + (SELECT total(210 + 4 * length(name)) FROM channels WHERE id > :last_channel)""",
    """INSERT INTO channel_ids SELECT :sensor, min(id), max(id) FROM channels
        WHERE id > :last_channel GROUP BY NULL
        ON CONFLICT DO UPDATE SET
            first = min(first, excluded.first), last = max(last, excluded.last)
    """,
    "INSERT OR IGNORE INTO names SELECT name FROM arriving WHERE name > ''",
    "DELETE FROM arriving",
)


def add_channels(more: Channels, database: Connection) -> None:
    """To each channel, and to its hour."""
    rows = more.summaries
    columns = (
        *packed_ends(rows),
        rows["port"].tolist(),
        rows["protocol"].tolist(),
        np.array(list(map(backwards, more.names)), object)[rows["name"]].tolist(),
        *(rows[name].tolist() for name in ("hour", *_SPAN_AND_FIGURES)),
    )
    database.execute(_WAITING_TABLE)
    insert_columns(database, "INSERT INTO arriving", columns)
    values = {"sensor": more.sensor, "run": more.run, "time": int(more.time)}
    values["last_channel"], values["last_hour"] = database.execute(_LAST_ROWS).fetchone()
    for statement in _MERGE:
        database.execute(statement, values)


def add_sightings(more: Sightings, database: Connection) -> None:
    """Widens the span in which each address was seen with each hardware address."""
    rows = more.sightings
    columns = (
        [more.sensor] * len(rows),
        packed_addresses(rows["high"], rows["low"]).tolist(),
        rows["mac"].tolist(),
        [more.time] * len(rows),
        rows["first_seen"].tolist(),
        rows["last_seen"].tolist(),
    )
    update = f"ON CONFLICT DO UPDATE SET time = excluded.time, {_WIDEN}"
    insert_columns(database, "INSERT INTO sightings", columns, update)


def add_omissions(more: Omissions, database: Connection) -> None:
    """To each hour's count."""
    database.executemany(
        "INSERT INTO omissions VALUES (?, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET count = count + excluded.count",
        ((more.sensor, hour, more.time, count) for hour, count in more.counts.items()),
    )


def remove_channels(sensor: str, database: Connection) -> None:
    """A channel goes with its last hour."""
    database.execute(
        "DELETE FROM hours WHERE channel IN (SELECT id FROM channel_ids CROSS JOIN channels "
        "USING (sensor) WHERE sensor = ? AND id BETWEEN first AND last)",
        (sensor,),
    )
    database.execute("DELETE FROM channel_ids WHERE sensor = ?", (sensor,))


def packed_ends(rows: Array) -> list[list[bytes]]:
    """The sources and the targets, as the store has addresses."""
    return [packed_addresses(rows[f"{e}_high"], rows[f"{e}_low"]).tolist() for e in ("src", "dst")]
