"""Keeps what the traffic says of home hosts."""

import json
from collections.abc import Iterable
from sqlite3 import Connection
from typing import TYPE_CHECKING

from flowgauge.service.detector.claims import Claim
from flowgauge.service.state.documents.claims import Claims

if TYPE_CHECKING:
    from flowgauge.service.store.store import Store

_FIELDS = "address, kind, value, basis, first_seen, last_seen"
# A changed row is written anew, since rows are let go in the order of their ids.
_ADD = f"""REPLACE INTO claims (sensor, time, {_FIELDS})
    SELECT ?1, ?2, ?3, ?4, ?5, ?6,
        min(?7, ifnull(min(first_seen), ?7)), max(?8, ifnull(max(last_seen), ?8))
    FROM claims WHERE (sensor, address, kind, value, basis) = (?1, ?3, ?4, ?5, ?6)"""


def add_claims(more: Claims, database: Connection) -> None:
    """Widens the span in which each was made."""
    database.executemany(_ADD, ((more.sensor, more.time, *claim) for claim in more.claims))


def claims_about(store: "Store", sensor: str, addresses: Iterable[str] | None) -> list[Claim]:
    """Without `addresses`, about all."""
    among = (
        "address IN (SELECT value FROM json_each(?2))" if addresses is not None else "?2 IS NULL"
    )
    # One row of text, since each further row would wait its turn for the GIL.
    ((listed,),) = store.rows(
        f"SELECT json_group_array(json_array({_FIELDS})) FROM claims WHERE sensor = ?1 AND {among}",
        sensor,
        None if addresses is None else json.dumps(list(addresses)),
    )
    return [Claim(*row) for row in json.loads(listed)]
