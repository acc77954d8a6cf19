"""Version 2 kept the summaries in the tables `channels` and `hours`. They become fresh ones."""

from itertools import groupby
from sqlite3 import Connection
from typing import Any

import numpy as np

from flowgauge.service.state.documents.channels import HOUR_S, Channels, HourlySummary
from flowgauge.service.store.summaries.listing import add_fresh

_AT_A_TIME = 20_000
_FIGURES = ("connections", "unanswered", "queries", "src_bytes", "dst_bytes", "duration_s")
_NUMBERS = ("port", "protocol", "hour", "first_seen", "last_seen", *_FIGURES)
_KEY = "src, dst, name, port, protocol"
_HOURS = f"""SELECT sensor, run, time, {_KEY}, {", ".join(f"hours.{n}" for n in _NUMBERS[2:])}
    FROM hours CROSS JOIN channels ON id = channel ORDER BY hours.rowid"""
# A channel remembered when it began after that hour had gone. An empty summary says the same.
_BEGINNINGS = f"""SELECT sensor, run, min(time), {_KEY},
        CAST(channels.first_seen / {HOUR_S} AS INTEGER) * {HOUR_S},
        channels.first_seen, channels.first_seen {", 0" * len(_FIGURES)}
    FROM channels CROSS JOIN hours ON id = channel
    GROUP BY id HAVING channels.first_seen < min(hours.first_seen)"""


def move_summaries(database: Connection) -> None:
    """Within the migration's transaction."""
    for query in (_BEGINNINGS, _HOURS):
        cursor = database.execute(query)
        while rows := cursor.fetchmany(_AT_A_TIME):
            for _, alike in groupby(sorted(rows, key=_stored_together), _stored_together):
                add_fresh(_channels(list(alike)), database)
    for table in ("hours", "channels", "channel_ids", "names", "look_back_size"):
        database.execute(f"DROP TABLE {table}")


def _stored_together(row: Any) -> tuple[str, str, int]:
    return row[0], row[1], row[2] // 86400


def _channels(rows: list[Any]) -> Channels:
    sensors, runs, times, sources, targets, names, *numbers = zip(*rows, strict=True)
    summaries = HourlySummary.zeros(len(rows))
    for end, packed in (("src", sources), ("dst", targets)):
        halves = np.frombuffer(b"".join(packed), ">i8")
        summaries[f"{end}_high"], summaries[f"{end}_low"] = halves[0::2], halves[1::2]
    for name, values in zip(_NUMBERS, numbers, strict=True):
        summaries[name] = values
    backwards, summaries["name"] = np.unique(np.array(names, object), return_inverse=True)
    return Channels(
        sensor=sensors[0],
        id="",
        time=max(times),
        run=runs[0],
        summaries=summaries,
        names=[name[-2::-1] for name in backwards],
    )
