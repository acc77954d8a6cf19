"""How far back an answer can see."""

from collections.abc import Sequence

from flowgauge.service.store.channel_models import ChannelSearch, Coverage
from flowgauge.service.store.sensors import all_sensors
from flowgauge.service.store.store import Store
from flowgauge.service.store.summaries.listing import Part
from flowgauge.service.store.summaries.selection import Selection


def coverage_of(
    store: Store, query: ChannelSearch, selection: Selection, left_out: Sequence[Part]
) -> Coverage:
    """The period that was asked for, less what was never seen, has gone or was left out."""
    since, until = query.period
    ((evicted_until,),) = store.rows(
        "SELECT max(last_seen) FROM evictions "
        "WHERE sensor = ifnull(?, sensor) AND last_seen >= ? AND first_seen < ?",
        *(query.sensor or None, since, until),
    )
    sensors = [query.sensor] if query.sensor else [status.sensor for status in all_sensors(store)]
    coverage = Coverage(sensors=sensors, evicted_until=evicted_until, too_wide=bool(left_out))
    if read := [*selection.files, *selection.fresh, *left_out]:
        since = max(since, min(part.first_seen for part in read))
        until = min(until, max(part.last_seen for part in read))
        if left_out and left_out[0].last_seen > selection.files[0].last_seen:  # the later ones
            until = min(until, max(since, min(file.first_seen for file in left_out)))
        elif left_out:
            since = max(since, left_out[0].last_seen)
        if evicted_until is not None and since < evicted_until <= until:
            since = evicted_until
        if since <= until:
            coverage.since, coverage.until = since, until
    return coverage


def history_sizes(store: Store) -> Sequence[tuple[str, int, float | None, int]]:
    """For each sensor: its files' bytes, its earliest traffic, and the summaries evicted."""
    return store.rows(
        """SELECT sensor, sum(bytes), min(first_seen), sum(evicted) FROM (
            SELECT sensor, bytes, first_seen, 0 AS evicted FROM summary_files
            UNION ALL SELECT sensor, 0, first_seen, 0 FROM fresh_summaries
            UNION ALL SELECT sensor, 0, NULL, rows FROM evictions) GROUP BY sensor"""
    )
