"""Groups a rule's matches by subject, limits the subjects, and says when one is worth a finding."""

from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.compiled import (
    F64,
    I8,
    I32,
    I64,
    Array,
    Struct,
    inner,
    kernel,
)
from flowgauge.service.detector.behaviour.tracking.table import (
    Table,
    claim,
    establish,
    new_table,
    restore_table,
    search,
    table_state,
)
from flowgauge.service.detector.detections.novelty import DAY_S, Meeting

MOST_A_HOST, MOST_A_RULE = 8, 500  # new subjects in a day
REPEAT_S = 3600
_ROWS = 8192

# A subject is one host with one peer and port, or else what a limit has left over.
CHANNEL, HOST, RULE = range(3)
_FOLD, _ALLOWANCE = -2, -3  # tags; a channel's is its protocol and port


class Subject(Struct):
    """A row of the table. An allowance uses only `matches`, for the subjects begun in its day."""

    number: I32  # of its row
    scope: I8
    matches: I64
    first_seen: F64
    last_seen: F64
    peak: I64  # of a correlation's count
    told: I64  # `matches`, at its latest finding
    told_at: F64


class Subjects:
    """For one rule."""

    def __init__(self) -> None:
        self.table = new_table(Subject, _ROWS, DAY_S)

    def add(
        self, meetings: Array, is_counted: Array, totals: Array, has_peers: bool
    ) -> tuple[Array, Array]:
        """The positions of the matches that are due a finding, and their subjects at the time."""
        due, subjects = np.zeros(len(meetings), np.int64), Subject.zeros(len(meetings))
        count = _add_all(self.table, meetings, is_counted, totals, has_peers, due, subjects)
        return due[:count], subjects[:count]

    def untold(self) -> Array:
        """Those that have matched since their latest finding, which they are now taken to get."""
        rows = self.table.rows[: self.table.lookup.header["used"][0] + 1]
        is_untold = (rows["told"] > 0) & (rows["matches"] > rows["told"])
        rows["told"][is_untold] = rows["matches"][is_untold]
        return np.asarray(rows[is_untold])

    def state(self) -> dict[str, Any]:
        """As plain values and arrays, for a snapshot."""
        return table_state(self.table)

    def restore(self, state: dict[str, Any]) -> None:
        """Take back what `state` gave."""
        restore_table(self.table, state)


@kernel
def _add_all(
    table: Table,
    meetings: Array,
    is_counted: Array,
    totals: Array,
    has_peers: bool,
    due: Array,
    out: Array,
) -> int:
    count = 0
    for row in range(len(meetings)):
        now, subject = meetings[row].ts, table.rows[_subject(table, meetings[row], has_peers)]
        subject.matches += is_counted[row]
        subject.peak = max(subject.peak, totals[row])
        subject.first_seen = min(subject.first_seen, now) if subject.told else now
        subject.last_seen = max(subject.last_seen, now)
        if subject.matches >= 10 * subject.told or now - subject.told_at >= REPEAT_S:
            subject.told, subject.told_at = max(subject.matches, 1), now
            due[count], out[count] = row, subject
            count += 1
    return count


@inner
def _subject(table: Table, meeting: Meeting, has_peers: bool) -> int:
    high, low, now = meeting.host_high, meeting.host_low, meeting.ts
    peer_high, peer_low, service = meeting.peer_high, meeting.peer_low, meeting.service
    if has_peers and (
        _is_active(table, search(table.lookup, high, low, peer_high, peer_low, service), now)
        or (_has_room(table, 0, 0, now, MOST_A_RULE) and _admits(table, high, low, now))
    ):
        return _kept(table, claim(table, high, low, peer_high, peer_low, service, now), CHANNEL)
    if _is_active(table, search(table.lookup, high, low, 0, 0, _FOLD), now):
        return _kept(table, claim(table, high, low, 0, 0, _FOLD, now), HOST)
    if _has_room(table, 0, 0, now, MOST_A_RULE):
        _allowance(table, 0, 0, now).matches += 1
        return _kept(table, claim(table, high, low, 0, 0, _FOLD, now), HOST)
    return _kept(table, claim(table, 0, 0, 0, 0, _FOLD, now), RULE)


@inner
def _admits(table: Table, high: int, low: int, now: float) -> bool:
    """Takes a new channel out of its host's allowance and the rule's."""
    if not _has_room(table, high, low, now, MOST_A_HOST):
        return False
    _allowance(table, high, low, now).matches += 1
    _allowance(table, 0, 0, now).matches += 1
    return True


@inner
def _has_room(table: Table, high: int, low: int, now: float, most: int) -> bool:
    return _allowance(table, high, low, now).matches < most


@inner
def _allowance(table: Table, high: int, low: int, now: float) -> Subject:
    number = claim(table, high, low, int(now // DAY_S), 0, _ALLOWANCE, now)
    establish(table.lookup, number)
    allowance: Subject = table.rows[number]
    return allowance


@inner
def _is_active(table: Table, number: int, now: float) -> bool:
    return number != 0 and now - table.lookup.slots[number].seen_at <= DAY_S


@inner
def _kept(table: Table, number: int, scope: int) -> int:
    establish(table.lookup, number)
    table.rows[number].number, table.rows[number].scope = number, scope
    return number
