"""Brings a store's file to today's version, in one transaction: whole, or not at all."""

import logging
import sqlite3
from pathlib import Path

import numpy as np

from flowgauge.service.state import version1
from flowgauge.service.state.codec import unpack_as
from flowgauge.service.state.documents.incidents import Incident
from flowgauge.service.store.kept import Layout
from flowgauge.service.store.writing import write_document

VERSION = 2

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
    schema = Path(__file__).with_name("schema.sql").read_text()
    with database:
        database.executescript(f"BEGIN; {_SET_ASIDE_1 if version == 1 else ''} {schema}")
        if version == 1:
            logger.info("upgrading the view from version 1")
            _LAYOUT_1.save(database)
            for (body,) in database.execute("SELECT body FROM incidents_1 ORDER BY rowid"):
                write_document(database, unpack_as(Incident, body))
            database.execute("DROP TABLE incidents_1")
