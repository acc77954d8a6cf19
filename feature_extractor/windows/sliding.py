"""Three sliding windows over connections in order of start: KDD's two, and the last minute.

Each connection counts in four tallies of a window: two groups, their intersection, and one
more. Whether an intersection is new tells how many distinct partners each group has.

|         | FIRST     | SECOND      | BOTH              | EXTRA                     |
|---------|-----------|-------------|-------------------|---------------------------|
| KDD's   | responder | port        | responder, port   | responder, source port *  |
| minute  | source    | responder   | source, responder | source, responder, port   |

* Only among the last 255.
"""

from typing import Annotated

from flowgauge.feature_extractor.base.chains import remove
from flowgauge.feature_extractor.base.compiled import I8, I32, I64, Floats, Struct, hot, inner
from flowgauge.feature_extractor.base.prefetch import prefetch
from flowgauge.feature_extractor.base.schema import FIRST_WINDOW, MINUTE, WINDOW
from flowgauge.feature_extractor.base.services import service_port
from flowgauge.feature_extractor.capture.frames import SECOND as ONE_SECOND
from flowgauge.feature_extractor.decode.packet import Endpoint
from flowgauge.feature_extractor.windows.tallies import Tallies, Tally, bucket_of, find_or_add

# How a connection began, as bits.
SYN_ERROR, REJ_ERROR, FAILED = 1, 2, 4
SETTLING_TIME = 5 * ONE_SECOND  # after its first packet, a connection's outcome is fixed

TWO_SECONDS, LAST_255, LAST_MINUTE = range(3)
FIRST, SECOND, BOTH, EXTRA = range(4)
HISTORY = 1 << 19
MINUTE_NS, MOST_BY_COUNT = 60 * ONE_SECOND, 255
_SPAN = (2 * ONE_SECOND, 1 << 62, MINUTE_NS)
_CAPACITY = (511, MOST_BY_COUNT, HISTORY)

# Kept as whole numbers until a record is written: rates are in hundredths.
VALUES = len(WINDOW + MINUTE)
DIVISORS = tuple(100.0 if column.kind == "rate" else 1.0 for column in WINDOW + MINUTE)


class Entry(Struct):
    time: I64
    tallies: Annotated[list[I32], 3 * 4]
    outcome: I8


class Windows(Struct):
    added: I64
    crowded_out: I64  # connections that left the minute early because it was full
    oldest: Annotated[list[I64], 3]
    history: Annotated[list[Entry], HISTORY]
    tallies: Tallies


@hot
def _tally(windows: Windows, entry: Entry, window: int, role: int) -> Tally:
    return windows.tallies.items[entry.tallies[4 * window + role]]


@hot
def _count(windows: Windows, entry: Entry, window: int, step: int) -> None:
    """Count a connection in (step 1) or out (step -1)."""
    for role in range(EXTRA if window == TWO_SECONDS else EXTRA + 1):
        tally = _tally(windows, entry, window, role)
        appears = tally.connections == 0
        tally.connections += step
        tally.syn_errors += step if entry.outcome & SYN_ERROR else 0
        tally.rej_errors += step if entry.outcome & REJ_ERROR else 0
        tally.failures += step if entry.outcome & FAILED else 0
        if appears or tally.connections == 0:
            if role == BOTH:
                _tally(windows, entry, window, FIRST).distinct += step
                _tally(windows, entry, window, SECOND).distinct += step
            elif role == EXTRA and window == LAST_MINUTE:
                _tally(windows, entry, window, BOTH).distinct += step
        if tally.connections == 0:
            remove(windows.tallies, entry.tallies[4 * window + role])


@hot
def _slide(windows: Windows, window: int, now: int) -> None:
    """Drop what is too old, and make room for one more."""
    while windows.oldest[window] < windows.added:
        entry = windows.history[windows.oldest[window] % HISTORY]
        if now - entry.time <= _SPAN[window]:
            if windows.added - windows.oldest[window] < _CAPACITY[window]:
                return
            windows.crowded_out += window == LAST_MINUTE
        _count(windows, entry, window, -1)
        windows.oldest[window] += 1


@inner
def empty(windows: Windows) -> None:
    """Count every connection out."""
    for window in range(3):
        for number in range(windows.oldest[window], windows.added):
            _count(windows, windows.history[number % HISTORY], window, -1)
        windows.oldest[window] = 0
    windows.added = 0


@hot
def _join(windows: Windows, entry: Entry, window: int, role: int, high: int, low: int) -> int:
    kind = 4 * window + role
    entry.tallies[kind] = find_or_add(windows.tallies, window == LAST_MINUTE, kind, high, low)
    return entry.tallies[kind]


@hot
def _percent(part: int, whole: int) -> int:
    return int(100 * part / whole + 0.5)


@hot
def _variety(tally: Tally) -> int:
    return _percent(tally.distinct, tally.connections) if tally.distinct > 1 else 0


@hot
def _read_two_seconds(windows: Windows, entry: Entry, values: list[I32]) -> None:
    host = _tally(windows, entry, TWO_SECONDS, FIRST)
    port = _tally(windows, entry, TWO_SECONDS, SECOND)
    values[0] = host.connections
    values[1] = port.connections
    values[2] = _percent(host.syn_errors, host.connections)
    values[3] = _percent(port.syn_errors, port.connections)
    values[4] = _percent(host.rej_errors, host.connections)
    values[5] = _percent(port.rej_errors, port.connections)
    values[6] = _percent(_tally(windows, entry, TWO_SECONDS, BOTH).connections, host.connections)
    values[7] = _variety(host)
    values[8] = _variety(port)


@hot
def _read_last_255(windows: Windows, entry: Entry, values: list[I32]) -> None:
    host = _tally(windows, entry, LAST_255, FIRST)
    port = _tally(windows, entry, LAST_255, SECOND)
    values[9] = host.connections
    values[10] = port.connections
    values[11] = _percent(_tally(windows, entry, LAST_255, BOTH).connections, host.connections)
    values[12] = _variety(host)
    values[13] = _percent(_tally(windows, entry, LAST_255, EXTRA).connections, host.connections)
    values[14] = _variety(port)
    values[15] = _percent(host.syn_errors, host.connections)
    values[16] = _percent(port.syn_errors, port.connections)
    values[17] = _percent(host.rej_errors, host.connections)
    values[18] = _percent(port.rej_errors, port.connections)


@hot
def _read_last_minute(windows: Windows, entry: Entry, values: list[I32]) -> None:
    source = _tally(windows, entry, LAST_MINUTE, FIRST)
    host = _tally(windows, entry, LAST_MINUTE, SECOND)
    values[19] = source.connections
    values[20] = source.distinct
    values[21] = _tally(windows, entry, LAST_MINUTE, BOTH).distinct
    values[22] = _percent(source.failures, source.connections)
    values[23] = host.connections
    values[24] = host.distinct
    values[25] = _percent(host.failures, host.connections)
    values[26] = _tally(windows, entry, LAST_MINUTE, EXTRA).connections


@hot
def expect(windows: Windows, src: Endpoint) -> None:
    """Warm the memory that a coming connection will need, and those about to leave the minute."""
    tallies, oldest = windows.tallies, windows.oldest[LAST_MINUTE]
    kind = 4 * LAST_MINUTE
    prefetch(tallies.buckets, bucket_of(tallies, True, kind + FIRST, src.high, src.low))
    later, sooner = windows.history[(oldest + 8) % HISTORY], windows.history[(oldest + 3) % HISTORY]
    for role in range(4):
        prefetch(tallies.items, later.tallies[kind + role])
        prefetch(tallies.buckets, tallies.items[sooner.tallies[kind + role]].bucket)


@inner
def observe(
    windows: Windows,
    time: int,
    src: Endpoint,
    dst: Endpoint,
    protocol: int,
    outcome: int,
    values: list[I32],
) -> None:
    """Add the next connection, and fill in its `values` in the order of the schema."""
    for window in range(3):
        _slide(windows, window, time)
    entry = windows.history[windows.added % HISTORY]
    entry.time, entry.outcome = time, outcome
    windows.added += 1
    port = protocol << 16 | service_port(protocol, src.port, dst.port)
    for window in (TWO_SECONDS, LAST_255):
        host = _join(windows, entry, window, FIRST, dst.high, dst.low)
        _join(windows, entry, window, SECOND, 0, port)
        _join(windows, entry, window, BOTH, host, port)
    _join(windows, entry, LAST_255, EXTRA, host, src.port)
    source = _join(windows, entry, LAST_MINUTE, FIRST, src.high, src.low)
    host = _join(windows, entry, LAST_MINUTE, SECOND, dst.high, dst.low)
    pair = _join(windows, entry, LAST_MINUTE, BOTH, source, host)
    _join(windows, entry, LAST_MINUTE, EXTRA, pair, port)
    for window in range(3):
        _count(windows, entry, window, 1)
    _read_two_seconds(windows, entry, values)
    _read_last_255(windows, entry, values)
    _read_last_minute(windows, entry, values)


@inner
def write_windows(values: list[I32], features: Floats, column: int) -> None:
    for at in range(VALUES):
        features[FIRST_WINDOW + at, column] = values[at] / DIVISORS[at]
