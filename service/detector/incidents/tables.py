"""The bounded tables behind grouping: open incidents, the keys that lead to them, and rate meters.

A look-up tries a fixed number of places, so whoever chooses the addresses cannot slow it down.
"""

from typing import NamedTuple

import numpy as np

from flowgauge.feature_extractor.base.compiled import (
    F64,
    I8,
    I32,
    I64,
    Array,
    Flag,
    Struct,
    hot,
    inner,
)
from flowgauge.feature_extractor.base.prefetch import prefetch
from flowgauge.feature_extractor.base.structs import clear

MOST_OPEN = 1 << 13
NO_SLOT = 0  # the slot that is never used
MINUTE_MS, HOUR_MS, DAY_MS = 60_000, 3_600_000, 86_400_000

_LINKS_AN_INCIDENT, _LINK_PLACES, _SLOTS_TRIED = 4, 4, 64
SITE_METERS = 16  # these come first, and are never displaced


class IncidentRow(Struct):
    """What decides whether an alert joins an open incident. Keys are its first alert's."""

    number: I64
    channel: I64
    pair: I64
    service: I64
    last_source: I64
    last_channel: I64
    opened_ms: I64
    last_ms: I64
    ends_ms: I64  # unless it acts again by then
    alerts: I64
    source_streak: I64  # alerts in a row from the last source
    channel_streak: I64
    minute: I64
    flooding: I32  # alerts of that minute that count towards a flood
    rivals: I32  # sources that had their own incident at its service before it
    splits: I8  # how often its source's alerts have been parted to make it
    reason: I8
    finding_rank: I8  # the priority of its latest finding, from 1
    is_crowd: Flag
    takes_any_port: Flag
    has_many_pairs: Flag
    has_many_services: Flag
    has_many_channels: Flag
    is_fold: Flag


class Link(Struct):
    """From a key to an incident. It is stale once the slot holds another number."""

    key: I64
    number: I64
    slot: I32


class Meter(Struct):
    """A leaky bucket."""

    key: I64
    at_ms: I64
    level: F64


class Tables(NamedTuple):
    """All of grouping's state."""

    incidents: Array
    links: Array
    meters: Array
    counters: Array  # the last incident's number, and the last slot that was tried


def new_tables(most_open: int = MOST_OPEN) -> Tables:
    """With nothing open. The size is a power of two."""
    links, meters = Link.zeros(_LINKS_AN_INCIDENT * most_open), Meter.zeros(SITE_METERS + most_open)
    return Tables(IncidentRow.zeros(most_open), links, meters, np.zeros(2, np.int64))


@hot
def mix(key: int, word: int) -> int:
    """A hash of a key and one more word."""
    value = (np.uint64(key) + np.uint64(word) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return int(np.int64(value ^ (value >> np.uint64(32))))


@hot
def expect(tables: Tables, key: int) -> None:
    """Have the memory fetched that `find` will need."""
    first = key & (len(tables.links) - _LINK_PLACES)
    prefetch(tables.links, first)
    prefetch(tables.links, first + _LINK_PLACES - 1)


@hot
def find(tables: Tables, key: int, now_ms: int) -> int:
    """The slot of the open incident that the key leads to, or `NO_SLOT`."""
    first = key & (len(tables.links) - _LINK_PLACES)
    for place in range(first, first + _LINK_PLACES):
        link = tables.links[place]
        if link.key == key:
            return link.slot if _ends_ms(tables, link) > now_ms else NO_SLOT
    return NO_SLOT


@inner
def bind(tables: Tables, key: int, slot: int) -> None:
    """Make the key lead to this incident, in place of the link whose incident ends first."""
    chosen = first = key & (len(tables.links) - _LINK_PLACES)
    for place in range(first, first + _LINK_PLACES):
        if tables.links[place].key == key:
            chosen = place
            break
        if _ends_ms(tables, tables.links[place]) < _ends_ms(tables, tables.links[chosen]):
            chosen = place
    link = tables.links[chosen]
    link.key, link.number, link.slot = key, tables.incidents[slot].number, slot


@hot
def _ends_ms(tables: Tables, link: Link) -> int:
    incident = tables.incidents[link.slot]
    return int(incident.ends_ms) if incident.number == link.number else 0


@inner
def new_slot(tables: Tables, now_ms: int) -> int:
    """A blank incident's slot. In a full table it ends one: a finding's only as a last resort."""
    incidents, chosen = tables.incidents, NO_SLOT
    for _ in range(_SLOTS_TRIED):
        slot = tables.counters[1] = tables.counters[1] % (len(incidents) - 1) + 1
        if incidents[slot].ends_ms <= now_ms:
            chosen = slot
            break
        if chosen == NO_SLOT or _is_worth_less(incidents[slot], incidents[chosen]):
            chosen = slot
    clear(incidents[chosen])
    tables.counters[0] += 1
    incidents[chosen].number, incidents[chosen].opened_ms = tables.counters[0], now_ms
    return chosen


@inner
def _is_worth_less(incident: IncidentRow, other: IncidentRow) -> bool:
    return (incident.finding_rank, incident.last_ms) < (other.finding_rank, other.last_ms)


@hot
def meter_of(tables: Tables, key: int) -> Meter:
    """A newcomer takes the place of whichever key it collides with."""
    meter: Meter = tables.meters[SITE_METERS + (key & (len(tables.incidents) - 1))]
    if meter.key != key:
        meter.key, meter.level = key, 0
    return meter


@hot
def overflows(meter: Meter, now_ms: int, size: int, leak_ms: int) -> bool:
    """Add one to a bucket that loses one every `leak_ms`, and say whether it is over its size."""
    level = max(meter.level - (now_ms - meter.at_ms) / leak_ms, 0.0) + 1
    meter.level, meter.at_ms = min(level, size + 1.0), now_ms
    return level > size
