"""Tests a channel against the gates that the patterns declare. A gate only saves work."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from flowgauge.feature_extractor.base.compiled import F64, I32, I64, Array, Flag, Struct, inner
from flowgauge.feature_extractor.base.records import LOGIN_SUCCEEDED
from flowgauge.feature_extractor.base.services import TCP
from flowgauge.service.detector.behaviour.ports import DNS_PORT, ORDINARY
from flowgauge.service.detector.behaviour.tracking.rows import MOST_MARKS, Channel, Host, Rhythm

# The first few only grow, so a channel is reviewed when one reaches a gate, and as it doubles.
_GROWING = ("longest_s", "peak_packets", "queries", "connections", "uploaded", "received")
MEASURES = (
    *_GROWING, "calls", "span_s", "timer", "timed_s", "likeness", "failure_rate", "sent",
    "direction", "protocol", "port", "application", "odd_ports_called", "is_dns", "is_guessed",
    "is_listed", "is_named", "is_odd_service",
)  # fmt: skip
(
    _LONGEST_S, _PEAK_PACKETS, _QUERIES, _CONNECTIONS, _UPLOADED, _RECEIVED, CALLS, _SPAN_S, _TIMER,
    TIMED_S, _LIKENESS, _FAILURE_RATE, _SENT, _DIRECTION, _PROTOCOL, _PORT, _APPLICATION,
    _ODD_PORTS_CALLED, _IS_DNS, _IS_GUESSED, _IS_LISTED, _IS_NAMED, _IS_ODD_SERVICE, _FIRST_MARK,
) = range(len(MEASURES) + 1)  # fmt: skip


class Bound(Struct):
    """One condition of a gate."""

    pattern: I64  # its bit
    least: F64
    most: F64
    measure: I32
    ends_gate: Flag


def bounds_of(
    gates_by_pattern: Sequence[Sequence[Mapping[str, object]]], marks: Sequence[str]
) -> Array:
    """All gates in one array. A pattern's bit is its position, and a mark's count is a measure."""
    rows = [
        (1 << position, *_range(limits), [*MEASURES, *marks].index(name), at == len(gate))
        for position, gates in enumerate(gates_by_pattern)
        for gate in gates
        for at, (name, limits) in enumerate(gate.items(), start=1)
    ]
    return np.array(rows, Bound.dtype)


def _range(limits: object) -> tuple[object, ...]:
    return limits if isinstance(limits, tuple) else (limits, math.inf)


def lowest_of(bounds: Array) -> Array:
    """For each measure, the lowest value above 0 that some gate asks for."""
    lowest, asked = np.full(len(MEASURES) + MOST_MARKS, np.inf), bounds[bounds["least"] > 0]
    np.minimum.at(lowest, asked["measure"], asked["least"])
    return lowest


@inner
def extent(channel: Channel, lowest: Array) -> float:
    """At least 1 once the channel may pass a gate that does not rest on its calls."""
    share: float = max(
        max(channel.longest_s / lowest[_LONGEST_S], channel.peak_packets / lowest[_PEAK_PACKETS]),
        max(
            channel.queries / lowest[_QUERIES],
            max(channel.connections, channel.requests) / lowest[_CONNECTIONS],
        ),
        (channel.uploaded + channel.uploading) / lowest[_UPLOADED],
        channel.received / lowest[_RECEIVED],
    )
    return share


@inner
def _measure_size(channel: Channel, rhythm: Rhythm, values: Array) -> None:
    values[_LONGEST_S], values[_PEAK_PACKETS] = channel.longest_s, channel.peak_packets
    values[_QUERIES], values[_CONNECTIONS] = (
        channel.queries,
        max(channel.connections, channel.requests),
    )
    values[_UPLOADED], values[CALLS] = channel.uploaded + channel.uploading, channel.calls
    values[_SPAN_S] = channel.activity.last_seen - channel.activity.first_seen
    values[_TIMER], values[TIMED_S] = rhythm.evidence, rhythm.period_s * channel.calls
    values[_LIKENESS], values[_FAILURE_RATE] = rhythm.size_likeness, channel.failure_rate
    values[_SENT], values[_RECEIVED] = channel.sent, channel.received


@inner
def measure(channel: Channel, rhythm: Rhythm, host: Host, values: Array) -> None:
    """Fill in the channel's `MEASURES`, and then its marks."""
    ends = channel.ends
    _measure_size(channel, rhythm, values)
    values[_DIRECTION], values[_PROTOCOL], values[_PORT] = ends.direction, ends.protocol, ends.port
    values[_APPLICATION], values[_ODD_PORTS_CALLED] = channel.application, host.odd_port_bits
    values[_IS_NAMED] = channel.is_peer_named
    is_odd = channel.is_unrecognised or not channel.uses & ORDINARY
    values[_IS_ODD_SERVICE] = is_odd and ends.protocol == TCP and channel.failure_rate < 1
    for position in range(MOST_MARKS):
        values[_FIRST_MARK + position] = channel.marks[position]
    values[_IS_DNS] = ends.port == DNS_PORT and (channel.queries > 0 or ends.protocol != TCP)
    values[_IS_GUESSED], values[_IS_LISTED] = channel.login == LOGIN_SUCCEEDED, channel.is_listed


@inner
def passed(bounds: Array, values: Array) -> int:
    """The bits of the patterns that have a gate which these measures pass."""
    patterns, is_within = 0, True
    for bound in bounds:
        is_within = is_within and bound.least <= values[bound.measure] <= bound.most
        if bound.ends_gate:
            patterns |= bound.pattern * is_within
            is_within = True
    return patterns
