"""Adds hardware addresses, and counts of what no summary holds, to those that are stored."""

from sqlite3 import Connection

from flowgauge.feature_extractor.base.addresses import packed_addresses
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.state.documents.channels import Omissions, Sightings
from flowgauge.service.store.bulk import insert_columns

_WIDEN = """first_seen = min(first_seen, excluded.first_seen),
    last_seen = max(last_seen, excluded.last_seen)"""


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


def packed_ends(rows: Array) -> list[list[bytes]]:
    """The sources and the targets, as the store has addresses."""
    return [packed_addresses(rows[f"{e}_high"], rows[f"{e}_low"]).tolist() for e in ("src", "dst")]
