"""KDD's two windows: the last two seconds, and the last 255 connections.

A connection counts in the tallies of its responder, of its port, of the two together, and of the
responder with its source port. Whether the two together are new tells how many distinct ports a
responder has, and the reverse. Both windows share each tally, so it is looked up once.
"""

from typing import Annotated

from flowgauge.feature_extractor.base.chains import remove
from flowgauge.feature_extractor.base.compiled import I8, I16, I32, I64, Struct, hot, inner
from flowgauge.feature_extractor.base.hashing import KEY_WORDS, keyed, scramble
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.windows.openings import Opening
from flowgauge.feature_extractor.windows.outcome import REJ_ERROR, SYN_ERROR
from flowgauge.feature_extractor.windows.tallies import find_or_add, percent

MOST_BY_COUNT = 255
_TWO_SECONDS, _LAST_255 = range(2)
_SPAN_NS, _CAPACITY = (2 * SECOND, 1 << 62), (511, MOST_BY_COUNT)
_HOST, _PORT, _HOST_AND_PORT, _HOST_AND_SOURCE_PORT = range(4)
_RING, _BUCKETS = 512, 1 << 13


class Counts(Struct):
    """Within one window."""

    connections: I16
    distinct: I16
    syn_errors: I16
    rej_errors: I16


class Tally(Struct):
    """The connections that have a key."""

    high: I64
    low: I64
    kind: I32
    bucket: I32
    next: I32
    previous: I32
    counts: Annotated[list[Counts], 2]  # by window


class Entry(Struct):
    """A connection, as the numbers of its tallies."""

    time_ns: I64
    tallies: Annotated[list[I16], 4]
    outcome: I8


class KddWindows(Struct):
    """A ring of entries, and a hash table of tallies."""

    added: I64
    oldest: Annotated[list[I64], 2]  # by window
    ring: Annotated[list[Entry], _RING]
    hash_key: Annotated[list[I64], KEY_WORDS]
    used: I64
    free: I64
    buckets: Annotated[list[I16], _BUCKETS]
    items: Annotated[list[Tally], 4 * _RING + 1]


@hot
def _counts(windows: KddWindows, entry: Entry, window: int, kind: int) -> Counts:
    return windows.items[entry.tallies[kind]].counts[window]


@hot
def _count(windows: KddWindows, entry: Entry, window: int, step: int) -> None:
    """Count a connection in (step 1) or out (step -1)."""
    pair = _counts(windows, entry, window, _HOST_AND_PORT)
    comes_or_goes = pair.connections == 0 or pair.connections + step == 0
    pair.connections += step
    _counts(windows, entry, window, _HOST_AND_SOURCE_PORT).connections += step
    for kind in (_HOST, _PORT):
        counts = _counts(windows, entry, window, kind)
        counts.connections += step
        counts.distinct += step * comes_or_goes
        counts.syn_errors += step * (entry.outcome & SYN_ERROR != 0)
        counts.rej_errors += step * (entry.outcome & REJ_ERROR != 0)


@hot
def _drop_oldest(windows: KddWindows, window: int) -> None:
    entry = windows.ring[windows.oldest[window] % _RING]
    _count(windows, entry, window, -1)
    windows.oldest[window] += 1
    if windows.oldest[window] <= windows.oldest[1 - window]:  # it has left both
        for kind in range(4):
            counts = windows.items[entry.tallies[kind]].counts
            if counts[_TWO_SECONDS].connections | counts[_LAST_255].connections == 0:
                remove(windows, entry.tallies[kind])


@hot
def _slide(windows: KddWindows, window: int, now_ns: int) -> None:
    """Drop what is too old, and make room for one more."""
    while windows.oldest[window] < windows.added:
        age_ns = now_ns - windows.ring[windows.oldest[window] % _RING].time_ns
        has_room = windows.added - windows.oldest[window] < _CAPACITY[window]
        if has_room and age_ns <= _SPAN_NS[window]:
            return
        _drop_oldest(windows, window)


@inner
def empty_kdd(windows: KddWindows) -> None:
    """Count every connection out."""
    for window in range(2):
        while windows.oldest[window] < windows.added:
            _drop_oldest(windows, window)


@hot
def _join(windows: KddWindows, entry: Entry, kind: int, high: int, low: int) -> None:
    mixed = scramble(keyed(windows.hash_key, 0, high) + keyed(windows.hash_key, 1, low))
    entry.tallies[kind] = find_or_add(windows, (mixed + kind) % _BUCKETS, kind, high, low)


@hot
def _variety(counts: Counts) -> int:
    return percent(counts.distinct, counts.connections) if counts.distinct > 1 else 0


@hot
def _share_of_host(windows: KddWindows, entry: Entry, window: int, kind: int) -> int:
    part, host = _counts(windows, entry, window, kind), _counts(windows, entry, window, _HOST)
    return percent(part.connections, host.connections)


@hot
def _read_two_seconds(windows: KddWindows, entry: Entry, values: list[I32]) -> None:
    host = _counts(windows, entry, _TWO_SECONDS, _HOST)
    port = _counts(windows, entry, _TWO_SECONDS, _PORT)
    values[0] = host.connections
    values[1] = port.connections
    values[2] = percent(host.syn_errors, host.connections)
    values[3] = percent(port.syn_errors, port.connections)
    values[4] = percent(host.rej_errors, host.connections)
    values[5] = percent(port.rej_errors, port.connections)
    values[6] = _share_of_host(windows, entry, _TWO_SECONDS, _HOST_AND_PORT)
    values[7] = _variety(host)
    values[8] = _variety(port)


@hot
def _read_last_255(windows: KddWindows, entry: Entry, values: list[I32]) -> None:
    host = _counts(windows, entry, _LAST_255, _HOST)
    port = _counts(windows, entry, _LAST_255, _PORT)
    values[9] = host.connections
    values[10] = port.connections
    values[11] = _share_of_host(windows, entry, _LAST_255, _HOST_AND_PORT)
    values[12] = _variety(host)
    values[13] = _share_of_host(windows, entry, _LAST_255, _HOST_AND_SOURCE_PORT)
    values[14] = _variety(port)
    values[15] = percent(host.syn_errors, host.connections)
    values[16] = percent(port.syn_errors, port.connections)
    values[17] = percent(host.rej_errors, host.connections)
    values[18] = percent(port.rej_errors, port.connections)


@inner
def add_to_kdd(windows: KddWindows, new: Opening, port: int, values: list[I32]) -> None:
    """Add the next connection, and fill in its first values, in the order of `schema.WINDOW`."""
    _slide(windows, _TWO_SECONDS, new.time_ns)
    _slide(windows, _LAST_255, new.time_ns)
    entry = windows.ring[windows.added % _RING]
    entry.time_ns, entry.outcome = new.time_ns, new.outcome
    windows.added += 1
    _join(windows, entry, _HOST, new.dst.high, new.dst.low)
    _join(windows, entry, _PORT, 0, port)
    _join(windows, entry, _HOST_AND_PORT, entry.tallies[_HOST], port)
    _join(windows, entry, _HOST_AND_SOURCE_PORT, entry.tallies[_HOST], new.src.port)
    _count(windows, entry, _TWO_SECONDS, 1)
    _count(windows, entry, _LAST_255, 1)
    _read_two_seconds(windows, entry, values)
    _read_last_255(windows, entry, values)
