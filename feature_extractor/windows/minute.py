"""The window of the last minute, which sees a scan even on a link that swamps KDD's windows.

A connection counts in the tallies of its source, of its responder, of that pair, and of the pair
with its port. Whether a pair is new tells how many distinct partners each end has.
"""

from typing import Annotated

from flowgauge.feature_extractor.base.chains import END, allocate, link, remove
from flowgauge.feature_extractor.base.compiled import I32, I64, NONE, Flag, Struct, hot, inner
from flowgauge.feature_extractor.base.hashing import KEY_WORDS, keyed, scramble
from flowgauge.feature_extractor.base.prefetch import ROWS_AHEAD, prefetch
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.windows.openings import Opening
from flowgauge.feature_extractor.windows.outcome import FAILED
from flowgauge.feature_extractor.windows.tallies import find_or_add, percent

MINUTE_NS, MOST_IN_A_MINUTE = 60 * SECOND, 1 << 19
_SOURCE, _HOST, _PAIR, _PAIR_AND_PORT = range(4)
_FEWEST_BUCKETS, _GROWTH_BITS, _MOST_GROWTH_BITS = 1 << 13, 3, 9


class Tally(Struct):
    """The connections that have a key."""

    high: I64
    low: I64
    kind: I32
    bucket: I32
    next: I32
    previous: I32
    connections: I32
    distinct: I32
    failures: I32
    first_child: I32  # a source's first pair, or a pair's first port; these are in no bucket


class Entry(Struct):
    """A connection, as the numbers of its tallies."""

    time_ns: I64
    tallies: Annotated[list[I32], 4]
    has_failed: Flag


class MinuteWindow(Struct):
    """A ring of entries, and a hash table of tallies that uses more buckets as it fills."""

    added: I64
    oldest: I64
    crowded_out: I64  # connections that left early because it was full
    growth_bits: I64
    hash_key: Annotated[list[I64], KEY_WORDS]
    used: I64
    free: I64
    ring: Annotated[list[Entry], MOST_IN_A_MINUTE]
    buckets: Annotated[list[I32], _FEWEST_BUCKETS << _MOST_GROWTH_BITS]
    items: Annotated[list[Tally], 4 * MOST_IN_A_MINUTE + 1]


@hot
def _bucket_of(window: MinuteWindow, kind: int, high: int, low: int) -> int:
    mixed = scramble(keyed(window.hash_key, 0, high) + keyed(window.hash_key, 1, low))
    return (mixed + kind) & ((_FEWEST_BUCKETS << window.growth_bits) - 1)


@inner
def _use_more_buckets(window: MinuteWindow) -> None:
    for bucket in range(_FEWEST_BUCKETS << window.growth_bits):
        window.buckets[bucket] = END
    window.growth_bits += _GROWTH_BITS
    for number in range(1, window.used + 1):
        tally = window.items[number]
        if tally.bucket != NONE:
            link(window, number, _bucket_of(window, tally.kind, tally.high, tally.low))


@hot
def _tally(window: MinuteWindow, entry: Entry, kind: int) -> Tally:
    return window.items[entry.tallies[kind]]


@hot
def _comes_or_goes(tally: Tally, step: int) -> bool:
    tally.connections += step
    return tally.connections == 0 or tally.connections == step


@hot
def _count(window: MinuteWindow, entry: Entry, step: int) -> None:
    """Count a connection in (step 1) or out (step -1)."""
    pair = _tally(window, entry, _PAIR)
    pair.distinct += step * _comes_or_goes(_tally(window, entry, _PAIR_AND_PORT), step)
    partners = step * _comes_or_goes(pair, step)
    for kind in (_SOURCE, _HOST):
        end = _tally(window, entry, kind)
        end.connections += step
        end.distinct += partners
        end.failures += step * entry.has_failed


@hot
def _drop_oldest(window: MinuteWindow) -> None:
    entry = window.ring[window.oldest % MOST_IN_A_MINUTE]
    window.oldest += 1
    _count(window, entry, -1)
    for kind in range(4):
        tally = _tally(window, entry, kind)
        if tally.connections == 0:
            if tally.bucket == NONE:  # a first child, whose `high` is its parent's number
                window.items[tally.high].first_child = END
            remove(window, entry.tallies[kind])


@hot
def _slide(window: MinuteWindow, now_ns: int) -> None:
    """Drop what is too old, and make room for one more."""
    while window.oldest < window.added:
        if now_ns - window.ring[window.oldest % MOST_IN_A_MINUTE].time_ns <= MINUTE_NS:
            if window.added - window.oldest < MOST_IN_A_MINUTE:
                return
            window.crowded_out += 1
        _drop_oldest(window)
    window.oldest = window.added = 0  # so that a quiet link never touches the rest of the ring


@inner
def empty_minute(window: MinuteWindow) -> None:
    """Count every connection out."""
    while window.oldest < window.added:
        _drop_oldest(window)


@hot
def expect(window: MinuteWindow, coming: Opening) -> None:
    """Fetch the memory that a coming connection will need, and those that are about to leave."""
    if window.growth_bits > _GROWTH_BITS:  # or else it is all in the processor's cache
        prefetch(window.buckets, _bucket_of(window, _SOURCE, coming.src.high, coming.src.low))
        later = window.ring[(window.oldest + ROWS_AHEAD) % MOST_IN_A_MINUTE]
        sooner = window.ring[(window.oldest + ROWS_AHEAD // 2) % MOST_IN_A_MINUTE]
        for kind in range(4):
            prefetch(window.items, later.tallies[kind])
        prefetch(window.buckets, _tally(window, sooner, _SOURCE).bucket)
        prefetch(window.items, window.items[window.free].next)


@hot
def _join(window: MinuteWindow, entry: Entry, kind: int, high: int, low: int) -> None:
    entry.tallies[kind] = find_or_add(window, _bucket_of(window, kind, high, low), kind, high, low)


@hot
def _join_child(window: MinuteWindow, entry: Entry, kind: int, parent_kind: int, low: int) -> None:
    """Most sources have one peer and most pairs one port, so the first child needs no hashing."""
    parent, high = _tally(window, entry, parent_kind), entry.tallies[parent_kind]
    if parent.connections == 0:
        parent.first_child = allocate(window)
        child = window.items[parent.first_child]
        child.high, child.low, child.bucket = high, low, NONE
    if parent.first_child != END and window.items[parent.first_child].low == low:
        entry.tallies[kind] = parent.first_child
    else:
        _join(window, entry, kind, high, low)


@hot
def _read(window: MinuteWindow, entry: Entry, values: list[I32]) -> None:
    source, host = _tally(window, entry, _SOURCE), _tally(window, entry, _HOST)
    values[19] = source.connections
    values[20] = source.distinct
    values[21] = _tally(window, entry, _PAIR).distinct
    values[22] = percent(source.failures, source.connections)
    values[23] = host.connections
    values[24] = host.distinct
    values[25] = percent(host.failures, host.connections)
    values[26] = _tally(window, entry, _PAIR_AND_PORT).connections


@inner
def add_to_minute(window: MinuteWindow, new: Opening, port: int, values: list[I32]) -> None:
    """Add the next connection, and fill in its last values, in the order of `schema.MINUTE`."""
    _slide(window, new.time_ns)
    is_crowded = 4 * window.used > _FEWEST_BUCKETS << window.growth_bits
    if is_crowded and window.growth_bits < _MOST_GROWTH_BITS:
        _use_more_buckets(window)
    entry = window.ring[window.added % MOST_IN_A_MINUTE]
    entry.time_ns, entry.has_failed = new.time_ns, new.outcome & FAILED != 0
    window.added += 1
    _join(window, entry, _SOURCE, new.src.high, new.src.low)
    _join(window, entry, _HOST, new.dst.high, new.dst.low)
    _join_child(window, entry, _PAIR, _SOURCE, entry.tallies[_HOST])
    _join_child(window, entry, _PAIR_AND_PORT, _PAIR, port)
    _count(window, entry, 1)
    _read(window, entry, values)
