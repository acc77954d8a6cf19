"""The loop over a batch's connections, DNS queries and events."""

import math
from typing import NamedTuple

from flowgauge.feature_extractor.base.compiled import NONE, Array, Floats, inner, kernel
from flowgauge.feature_extractor.base.prefetch import prefetch_columns, prefetch_later
from flowgauge.service.detector.behaviour.tracking.calls import from_home, from_outside
from flowgauge.service.detector.behaviour.tracking.connections import (
    SOURCES_A_MINUTE,
    read_connection,
)
from flowgauge.service.detector.behaviour.tracking.events import follow_tunnel, take_event
from flowgauge.service.detector.behaviour.tracking.machines import note_hardware
from flowgauge.service.detector.behaviour.tracking.queries import note_answers, take_query
from flowgauge.service.detector.behaviour.tracking.review import put_up_for_review, review_due
from flowgauge.service.detector.behaviour.tracking.rows import (
    INBOUND,
    INTERNAL,
    MOST_DUE,
    OUTBOUND,
    Progress,
    Tables,
)

_SPOOFED_SOURCES = 200  # in a minute, at one target


class Batch(NamedTuple):
    """Records, DNS queries and events, laid out for `update`."""

    keys: Array
    features: Floats  # only `FEATURES_READ`
    src_is_home: Array
    dst_is_home: Array
    is_listed: Array  # the far end's address is on an indicator list
    name_of: Array  # each record's position in `names`, whose first is blank
    names: Array
    queries: Array
    answers: Array  # addresses, each a row of two halves
    events: Array
    to_review: Array  # channels, and fanouts negated, whether they are due or not


@inner
def _read_record(batch: Batch, progress: Progress) -> bool:
    """False if it is nothing to track."""
    row, connection = progress.row, progress.connection
    prefetch_later(batch.keys, row)
    prefetch_columns(batch.features, row)
    src_is_home, dst_is_home = batch.src_is_home[row], batch.dst_is_home[row]
    if not src_is_home and not dst_is_home:
        return False
    if not read_connection(batch.keys[row], batch.features, row, connection):
        return False
    connection.ends.direction = (INTERNAL if dst_is_home else OUTBOUND) if src_is_home else INBOUND
    connection.is_listed = batch.is_listed[row] or batch.names[batch.name_of[row]].is_listed
    progress.cause, progress.now = row, connection.now
    is_spoofed = connection.is_failed and batch.features[SOURCES_A_MINUTE, row] > _SPOOFED_SOURCES
    return bool(src_is_home or not is_spoofed)


@inner
def _take_record(tables: Tables, batch: Batch, progress: Progress) -> None:
    connection, mac = progress.connection, batch.keys[progress.row].src_mac
    if connection.ends.direction == INBOUND:
        from_outside(tables, connection, batch.names[0])
        return
    if mac:
        note_hardware(tables, mac, connection)
    if connection.ends.direction == INTERNAL and tables.tunnels.lookup.header[0].used:
        follow_tunnel(tables, batch.keys[progress.row].src_port, connection)
    from_home(tables, connection, batch.names[batch.name_of[progress.row]])


@inner
def _time_of_next(rows: Array, done: int, record: int) -> float:
    """Of the queries or events that come before this record."""
    return rows[done].ts if done < len(rows) and rows[done].row <= record else math.inf


@kernel
def update(tables: Tables, batch: Batch) -> bool:
    """Go on from where `tables.progress` stands. False if the candidates filled up first."""
    progress: Progress = tables.progress[0]
    while progress.candidates + MOST_DUE <= len(tables.candidates):
        progress.row, progress.due_count = progress.record, 0
        progress.cause = progress.event_at_hand = NONE
        query_time = _time_of_next(batch.queries, progress.query, progress.record)
        event_time = _time_of_next(batch.events, progress.event, progress.record)
        if event_time < query_time:
            event = batch.events[progress.event]
            take_event(tables, event, batch.names[event.name])
            progress.event += 1
        elif query_time != math.inf:
            query = batch.queries[progress.query]
            if query.src_is_home:
                take_query(tables, query, batch.names[query.name], progress)
                note_answers(tables, query, batch.answers)
            progress.query += 1
        elif progress.record < len(batch.keys):
            if _read_record(batch, progress):
                _take_record(tables, batch, progress)
            progress.record += 1
        elif progress.reviewed < len(batch.to_review):
            put_up_for_review(progress, batch.to_review[progress.reviewed])
            progress.reviewed += 1
        else:
            return True
        review_due(tables, progress)
    return False
