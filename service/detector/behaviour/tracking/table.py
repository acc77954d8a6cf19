"""A hash table with a cap, an expiry and two tiers.

A row is on probation until it is established. Only rows on probation make way for new ones, so
one-off probes cannot flush what is established. Row 0 stays blank, and ends every chain.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from flowgauge.feature_extractor.base.compiled import (
    F64,
    I32,
    I64,
    Array,
    Flag,
    Struct,
    hot,
    inner,
    kernel,
)
from flowgauge.feature_extractor.base.hashing import KEY_WORDS, keyed, rekey, scramble
from flowgauge.feature_extractor.base.structs import clear

PROBATION_S = 13 * 3600  # a four-hour beacon, with jitter, may miss one call
_ESTABLISHED_SHARE = 0.75


class Slot(Struct):
    """A row's key: two addresses, either of which may be a hash or 0, and a tag."""

    src_high: I64
    src_low: I64
    dst_high: I64
    dst_low: I64
    tag: I64
    seen_at: F64
    next: I32
    is_established: Flag


class Header(Struct):
    """A table's secret hash key and its counters."""

    hash_key: Annotated[list[I64], KEY_WORDS]
    expiry_s: F64  # of established rows
    used: I64
    established: I64
    cursor: I64  # goes round, looking for a row to reuse
    evicted: I64  # before they had expired


class Index(NamedTuple):
    """From a key to the number of its row, by chained hashing."""

    header: Array
    buckets: Array
    slots: Array


class Table(NamedTuple):
    """Row `n` belongs to the key in `lookup.slots[n]`."""

    lookup: Index
    rows: Array


def new_table(row: type[Struct], limit: int, expiry_s: float) -> Table:
    """With room for `limit` rows."""
    header = Header.zeros(1)
    rekey(header["hash_key"][0])
    header["expiry_s"] = expiry_s
    buckets = np.zeros(1 << limit.bit_length(), np.int32)
    return Table(Index(header, buckets, Slot.zeros(limit + 1)), row.zeros(limit + 1))


def table_state(table: Table) -> dict[str, Any]:
    """The rows in use and their keys, for a snapshot."""
    header = Header.within(table.lookup.header)
    slots = table.lookup.slots[: header.used + 1].copy()
    slots["next"] = 0  # the chains depend on the secret hash key
    return {
        "slots": slots,
        "rows": table.rows[: len(slots)],
        "cursor": int(header.cursor),
        "evicted": int(header.evicted),
    }


def restore_table(table: Table, state: dict[str, Any]) -> None:
    """Fill a new table from `table_state`, and rebuild its index."""
    header, count = Header.within(table.lookup.header), len(state["slots"])
    table.lookup.slots[:count], table.rows[:count] = state["slots"], state["rows"]
    header.used, header.cursor, header.evicted = count - 1, state["cursor"], state["evicted"]
    header.established = int(state["slots"]["is_established"].sum())
    if header.used:
        _link_all(table.lookup)


@kernel
def _link_all(index: Index) -> None:
    for number in range(1, index.header[0].used + 1):
        _link(index, number)


@hot
def _bucket(index: Index, a: int, b: int, c: int, d: int, tag: int) -> int:
    key = index.header[0].hash_key
    total = keyed(key, 0, a) + keyed(key, 1, b) + keyed(key, 2, c) + keyed(key, 3, d)
    return scramble(total + keyed(key, 4, tag)) & (len(index.buckets) - 1)


@inner
def _bucket_of(index: Index, slot: Slot) -> int:
    return _bucket(index, slot.src_high, slot.src_low, slot.dst_high, slot.dst_low, slot.tag)


@inner
def _link(index: Index, number: int) -> None:
    bucket = _bucket_of(index, index.slots[number])
    index.slots[number].next = index.buckets[bucket]
    index.buckets[bucket] = number


@inner
def _unlink(index: Index, number: int) -> None:
    slots, bucket = index.slots, _bucket_of(index, index.slots[number])
    previous = index.buckets[bucket]
    if previous == number:
        index.buckets[bucket] = slots[number].next
        return
    while slots[previous].next != number:
        previous = slots[previous].next
    slots[previous].next = slots[number].next


@hot
def _has_expired(index: Index, slot: Slot, now: float) -> bool:
    expiry_s: float = index.header[0].expiry_s if slot.is_established else PROBATION_S
    return now - slot.seen_at > expiry_s


@inner
def _free_slot(index: Index, now: float) -> int:
    """An expired row if the cursor meets one, else an unused one, else one on probation."""
    header: Header = index.header[0]
    is_full, looks = header.used == len(index.slots) - 1, 0
    # Two looks for each new row, or the cursor would never get past the newest.
    while is_full or looks < min(header.used, 2):
        header.cursor, looks = header.cursor % header.used + 1, looks + 1
        slot = index.slots[header.cursor]
        has_expired = _has_expired(index, slot, now)
        if has_expired or (is_full and not slot.is_established):
            header.evicted += not has_expired
            _unlink(index, header.cursor)
            return header.cursor
    header.used += 1
    return header.used


@hot
def search(index: Index, a: int, b: int, c: int, d: int, tag: int) -> int:
    """The number of the row with this key, or that of the blank row."""
    number: int = index.buckets[_bucket(index, a, b, c, d, tag)]
    while number:
        slot = index.slots[number]
        is_same = slot.src_low == b and slot.dst_low == d and slot.tag == tag
        if is_same and slot.src_high == a and slot.dst_high == c:
            break
        number = slot.next
    return number


@inner
def _claim(index: Index, a: int, b: int, c: int, d: int, tag: int, now: float) -> int:
    """The number of the row with this key, negated if the row begins anew."""
    number = search(index, a, b, c, d, tag)
    slot: Slot = index.slots[number]
    if number and not _has_expired(index, slot, now):
        slot.seen_at = max(slot.seen_at, now)
        return number
    if not number:
        number = _free_slot(index, now)
        slot = index.slots[number]
        slot.src_high, slot.src_low, slot.dst_high, slot.dst_low, slot.tag = a, b, c, d, tag
        _link(index, number)
    index.header[0].established -= slot.is_established
    slot.seen_at, slot.is_established = now, False
    return -number


@inner
def claim(table: Table, a: int, b: int, c: int, d: int, tag: int, now: float) -> int:
    """The number of the row with this key, which is blank if it is new."""
    number = _claim(table.lookup, a, b, c, d, tag, now)
    if number < 0:
        clear(table.rows[-number])
    return abs(number)


@inner
def establish(index: Index, number: int) -> None:
    """End the row's probation, unless three quarters of the table are established."""
    header, slot = index.header[0], index.slots[number]
    if not slot.is_established and header.established + 2 < _ESTABLISHED_SHARE * len(index.slots):
        slot.is_established = True
        header.established += 1
