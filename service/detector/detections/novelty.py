"""Remembers who has met whom, for the fields that say what is new and what is shared."""

from typing import Any, NamedTuple

import numpy as np

from flowgauge.feature_extractor.base.compiled import (
    F64,
    I32,
    I64,
    Array,
    Flag,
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

DAY_S = 86_400
MEMORY_S = 30 * DAY_S
MOST_REMEMBERED = 1_000_000
FIELDS = ("new_channel", "new_pair", "new_peer", "peer_hosts", "days_watched")
_PERIOD_S = 14 * DAY_S  # hosts are counted anew in each, so that the count can fall
_PAIR, _PEER = -2, -3  # tags; a channel's is its protocol and port


class Meeting(Struct):
    """One row of a batch. The peer is an address, or a domain's hash in both halves."""

    host_high: I64
    host_low: I64
    peer_high: I64
    peer_low: I64
    service: I64
    ts: F64
    is_inbound: Flag
    has_data: Flag


class Novel(Struct):
    """What is known of a row, with the row itself counted."""

    new_channel: Flag
    new_pair: Flag
    new_peer: Flag
    peer_hosts: I32


class _Met(Struct):
    first: F64
    period: I32  # in which a pair was last counted, or of a peer's count
    hosts: I32
    hosts_before: I32


class Wanted(NamedTuple):
    """Each costs a look-up for every row, so only what a rule reads is kept."""

    channels: bool
    pairs: bool
    peers: bool


class Novelty:
    """For one log source."""

    def __init__(self) -> None:
        self.table = new_table(_Met, MOST_REMEMBERED, MEMORY_S)
        self._since: float | None = None

    def observe(self, meetings: Array, fields: set[str]) -> dict[str, Array]:
        """The values of `FIELDS`, of which those in `fields` are right."""
        counts_hosts = "peer_hosts" in fields
        wanted = Wanted(
            channels="new_channel" in fields,
            pairs=counts_hosts or "new_pair" in fields,
            peers=counts_hosts or "new_peer" in fields,
        )
        novel = Novel.zeros(len(meetings))
        _meet_all(self.table, meetings, novel, *wanted)
        if self._since is None:
            self._since = float(meetings["ts"][0])
        days = np.maximum(meetings["ts"] - self._since, 0) / DAY_S
        return {name: novel[name] for name in FIELDS[:-1]} | {"days_watched": days}

    def state(self) -> dict[str, Any]:
        """As plain values and arrays, for a snapshot."""
        return {"table": table_state(self.table), "since": self._since}

    def restore(self, state: dict[str, Any]) -> None:
        """Take back what `state` gave."""
        restore_table(self.table, state["table"])
        self._since = state["since"]


@kernel
def _meet_all(
    table: Table, meetings: Array, novel: Array, channels: bool, pairs: bool, peers: bool
) -> None:
    for row in range(len(meetings)):
        meeting, known = meetings[row], novel[row]
        high, low, pair = meeting.host_high, meeting.host_low, 0
        if channels:
            channel = _met(table, meeting, high, low, meeting.service)
            known.new_channel = _is_new(table, channel, meeting)
        if pairs:
            pair = _met(table, meeting, high, low, _PAIR)
            known.new_pair = _is_new(table, pair, meeting)
        if peers:
            peer = _met(table, meeting, 0, 0, _PEER)
            known.new_peer = _is_new(table, peer, meeting)
            known.peer_hosts = _hosts(table, pair, peer, meeting)


@inner
def _met(table: Table, meeting: Meeting, high: int, low: int, tag: int) -> int:
    """Its row, or 0. A probe is not remembered, or it would hide the session that follows it."""
    tag, now = 2 * tag + meeting.is_inbound, meeting.ts
    if not meeting.has_data:
        number = search(table.lookup, high, low, meeting.peer_high, meeting.peer_low, tag)
        return number if now - table.lookup.slots[number].seen_at <= MEMORY_S else 0
    number = claim(table, high, low, meeting.peer_high, meeting.peer_low, tag, now)
    table.rows[number].first = min(table.rows[number].first or now, now)
    establish(table.lookup, number)
    return number


@inner
def _is_new(table: Table, number: int, meeting: Meeting) -> bool:
    """The first is new each time that it is seen: while it is open, or in a second replay."""
    return not number or table.rows[number].first >= meeting.ts


@inner
def _hosts(table: Table, pair_number: int, peer_number: int, meeting: Meeting) -> int:
    pair: _Met = table.rows[pair_number]
    peer: _Met = table.rows[peer_number]
    period = int(meeting.ts // _PERIOD_S) + 1
    if peer_number and period > peer.period:
        peer.hosts_before = peer.hosts if period == peer.period + 1 else 0
        peer.period, peer.hosts = period, 0
    if pair_number and meeting.has_data and pair.period != peer.period:
        peer.hosts_before += pair.period < peer.period - 1  # it now counts both periods' hosts
        pair.period, peer.hosts = peer.period, peer.hosts + 1
    return max(peer.hosts_before, 1)
