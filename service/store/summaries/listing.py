"""What the view says of the summaries: which are fresh, which files count, and what was evicted."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby, takewhile
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

import pyarrow as pa

from flowgauge.service.state.codec import pack, unpack_as
from flowgauge.service.state.documents.channels import Channels
from flowgauge.service.store.summaries.files import QUERIED, table_of

_DAY_S = 86400


class Part(NamedTuple):
    """Some summaries of one run: a file, or a row of `fresh_summaries`."""

    name: Any  # the file's, within the folder; or the row's id
    sensor: str
    run: str
    time: float
    first_seen: float
    last_seen: float
    rows: int
    bytes: int = 0
    checksum: int = 0
    written: float = 0

    @property
    def shelf(self) -> tuple[str, str, float]:
        """Only parts with the same one are merged, so that all in a file expires within a day."""
        return self.sensor, self.run, self.time // _DAY_S


_FACTS = "sensor, run, time, first_seen, last_seen, rows"
FILES = "SELECT * FROM summary_files ORDER BY time, first_seen"
FRESH = f"SELECT id, {_FACTS} FROM fresh_summaries ORDER BY id"


def folder_of(view: Path) -> Path:
    """Where that SQLite file's summaries are."""
    return view.with_suffix(".history")


def first_within(parts: Sequence[Part], most_rows: float) -> Sequence[Part]:
    """At least one, if there is any."""
    fitting = takewhile(lambda rows: rows <= most_rows, accumulate(part.rows for part in parts))
    return parts[: len(list(fitting)) or 1]


def add_fresh(more: Channels, database: Connection) -> None:
    """Searches see them from this commit on."""
    if len(rows := more.summaries):
        span = float(rows["first_seen"].min()), float(rows["last_seen"].max())
        database.execute(
            f"INSERT INTO fresh_summaries ({_FACTS}, body) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (more.sensor, more.run, more.time, *span, len(rows), pack(more)),
        )


def bodies_of(fresh: Iterable[Part]) -> str:
    """SQL for what `fresh_table` takes."""
    ids = ", ".join(str(part.name) for part in fresh)
    return f"SELECT body FROM fresh_summaries WHERE id IN ({ids})"


def fresh_table(bodies: Iterable[Sequence[bytes]]) -> pa.Table:
    """As one table."""

    def run_of(document: Channels) -> tuple[str, str]:
        return document.sensor, document.run

    documents = sorted((unpack_as(Channels, body) for (body,) in bodies), key=run_of)
    tables = [table_of(list(own)) for _, own in groupby(documents, run_of)]
    return pa.concat_tables([QUERIED.empty_table(), *tables])


def note_eviction(database: Connection, file: Part) -> None:
    """Takes the file off the list, and remembers what searches can no longer see."""
    if database.execute("DELETE FROM summary_files WHERE name = ?", (file.name,)).rowcount:
        database.execute(
            """INSERT INTO evictions VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                time = max(time, excluded.time), rows = rows + excluded.rows,
                first_seen = min(first_seen, excluded.first_seen),
                last_seen = max(last_seen, excluded.last_seen)""",
            (file.sensor, file.time, file.first_seen, file.last_seen, file.rows),
        )
