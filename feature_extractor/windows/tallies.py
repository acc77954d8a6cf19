"""Counters by key. One exists only while a window holds a connection that it counts."""

from typing import Annotated

from flowgauge.feature_extractor.base.chains import END, allocate, link
from flowgauge.feature_extractor.base.compiled import I32, I64, Struct, hot
from flowgauge.feature_extractor.base.hashing import KEY_WORDS, keyed, scramble

MAX_TALLIES = (1 << 21) + (1 << 13)
_FEW_BUCKETS, _MANY_BUCKETS = 1 << 13, 1 << 22


class Tally(Struct):
    high: I64
    low: I64
    kind: I32
    bucket: I32
    next: I32
    previous: I32
    connections: I32
    distinct: I32
    syn_errors: I32
    rej_errors: I32
    failures: I32


class Tallies(Struct):
    hash_key: Annotated[list[I64], KEY_WORDS]
    used: I64
    free: I64
    buckets: Annotated[list[I32], _FEW_BUCKETS + _MANY_BUCKETS]
    items: Annotated[list[Tally], MAX_TALLIES]


@hot
def bucket_of(tallies: Tallies, crowded: bool, kind: int, high: int, low: int) -> int:
    """Keys of the `crowded` window have buckets of their own, so the rest stay in the cache."""
    # `high` is often the number of another tally. Left out of the mixing, its low bits send
    # neighbours to neighbouring buckets, and still cannot be made to collide.
    mixed = keyed(tallies.hash_key, 0, high >> 4) + keyed(tallies.hash_key, 1, low)
    spot = scramble(mixed) + 16 * kind + (high & 15)
    return _FEW_BUCKETS + spot % _MANY_BUCKETS if crowded else spot % _FEW_BUCKETS


@hot
def find_or_add(tallies: Tallies, crowded: bool, kind: int, high: int, low: int) -> int:
    bucket = bucket_of(tallies, crowded, kind, high, low)
    number = tallies.buckets[bucket]
    while number != END:
        tally = tallies.items[number]
        if tally.low == low and tally.high == high and tally.kind == kind:
            return number
        number = tally.next
    number = allocate(tallies)
    tally = tallies.items[number]
    tally.high, tally.low, tally.kind = high, low, kind
    link(tallies, number, bucket)
    return number
