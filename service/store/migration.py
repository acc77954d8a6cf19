"""Brings a store's file to today's version, in one transaction: whole, or not at all.

`schema/2.sql` makes the tables of version 2, and each `schema/3-TOPIC.sql` changes them for version
3. A new file goes through the same scripts as an old one, so the two cannot differ.
"""

import json
import logging
import sqlite3
from collections.abc import Callable
from pathlib import Path

import numpy as np

from flowgauge.service.detector.hosts import RANKED_FIELDS
from flowgauge.service.state import version1
from flowgauge.service.state.codec import unpack_as
from flowgauge.service.state.documents.incidents import Incident
from flowgauge.service.store.kept import Layout
from flowgauge.service.store.summaries.migration import move_summaries
from flowgauge.service.store.writing import write_document

VERSION = 3

_KEPT_ROW_1 = np.dtype(
    [
        ("key", version1.LAYOUTS["Key"]),
        ("score", version1.LAYOUTS["Score"]),
        ("features", "<f8", len(version1.FEATURES)),
    ],
    align=True,
)
_LAYOUT_1 = Layout.of(_KEPT_ROW_1, version1.FEATURES, [*version1.FEATURES, "duration", "dst_port"])
# The kept connections, which are most of the file, are only told which layout they have.
_SET_ASIDE_1 = f"""
ALTER TABLE connections ADD COLUMN layout DEFAULT {_LAYOUT_1.id};
ALTER TABLE connections ADD COLUMN flow_id;
DROP INDEX incidents_latest;
DROP INDEX incidents_largest;
ALTER TABLE incidents RENAME TO incidents_1;
"""

logger = logging.getLogger(__name__)


def upgrade(database: sqlite3.Connection, version: int) -> None:
    """Version 0 is an empty file."""
    if version:
        logger.info("upgrading the view from version %d", version)
    scripts = [_SET_ASIDE_1] if version == 1 else []
    for later in range(version + 1, VERSION + 1):
        paths = sorted(Path(__file__).with_name("schema").glob(f"{later}*.sql"))
        scripts += [path.read_text() for path in paths]
    with database:
        database.executescript("\n".join(["BEGIN;", *scripts]))
        for written_by, move in _MOVES:
            if version in written_by:
                move(database)
        database.execute(f"PRAGMA user_version = {VERSION}")


def _rewrite_incidents(database: sqlite3.Connection) -> None:
    _LAYOUT_1.save(database)
    for (body,) in database.execute("SELECT body FROM incidents_1 ORDER BY rowid"):
        write_document(database, unpack_as(Incident, body))
    database.execute("DROP TABLE incidents_1")


def _widen_briefs(database: sqlite3.Connection) -> None:
    """With the fields by which incidents are joined into intrusions."""

    def brief(body: bytes) -> str:
        fields = vars(unpack_as(Incident, body))
        return json.dumps({name: fields[name] for name in RANKED_FIELDS})

    database.create_function("brief_of", 1, brief)
    database.execute("UPDATE incidents SET brief = brief_of(body)")


# What SQL cannot do, and for which versions. It runs after the scripts, so on today's tables.
_MOVES: list[tuple[set[int], Callable[[sqlite3.Connection], None]]] = [
    ({1}, _rewrite_incidents),
    ({2}, _widen_briefs),
    ({0, 1, 2}, move_summaries),
]
