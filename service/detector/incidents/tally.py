"""Counts an incident's sources, targets or ports: exactly at first, then in bounded memory."""

from typing import Any, Self

import numpy as np

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import NONE, Array, hot, inner, kernel
from flowgauge.service.detector.incidents.alerts import Alert
from flowgauge.service.detector.incidents.backoff import is_worth_a_line
from flowgauge.service.detector.incidents.tables import mix

SOURCES, TARGETS, PORTS = range(3)
MOST_LISTED = 2048

_HIGH, _LOW, _COUNT, _VOTES = range(4)  # a value's columns; a port is a low half
_USED = _COUNT  # in `head`, whose halves are the bits in which any value differs from the first
_LATE_PLACES, _REGISTER_BITS = 64, 12


class Tally:
    """Past `MOST_LISTED` values, a HyperLogLog counts the rest, and a vote finds the commonest."""

    def __init__(self, facet: int, room: int = 2) -> None:
        self._facet, self._head = facet, np.zeros(3, np.int64)
        self._values = np.zeros((0, 3), np.int64)
        self._late, self._registers = np.zeros((0, 4), np.int64), np.zeros(0, np.uint8)
        self._make_room(room)

    @property
    def listed(self) -> Array:
        """The high and low half of each value, in order of arrival."""
        return self._values[: self._head[_USED], :_COUNT]

    @property
    def differing(self) -> list[int]:
        """The bits in which any value differs from the first."""
        return list(self._head[:_USED].tolist())

    @property
    def is_whole(self) -> bool:
        """Whether every value is listed."""
        return not len(self._registers)

    def add(self, alerts: Array) -> None:
        """Also marks the alerts whose target or port is news."""
        while len(alerts := alerts[self._count(alerts) :]):
            if len(self._values) < MOST_LISTED:
                self._make_room(min(4 * len(self._values), MOST_LISTED))
            else:
                self._late = np.zeros((_LATE_PLACES, 4), np.int64)
                self._registers = np.zeros(1 << _REGISTER_BITS, np.uint8)

    def distinct(self) -> int:
        """Within about 2% if not all are listed."""
        if self.is_whole:
            return len(self.listed)
        size, empty = len(self._registers), np.count_nonzero(self._registers == 0)
        rest = 0.7213 * size**2 / np.exp2(-self._registers.astype(float)).sum()
        if empty and rest < 2.5 * size:
            rest = size * np.log(size / empty)
        return max(int(round(MOST_LISTED + rest, -2)), MOST_LISTED + 1)

    def commonest(self, count: int) -> list[list[int]]:
        """The high half, the low half and the count. One that came late may be undercounted."""
        values = self._values[: self._head[_USED]]
        if not self.is_whole:
            values = np.concatenate([values, self._late[self._late[:, _COUNT] > 1, :_VOTES]])
        return list(values[np.argsort(-values[:, _COUNT], kind="stable")[:count]].tolist())

    def state(self) -> dict[str, Any]:
        """As plain values and arrays, for a snapshot."""
        state = {"facet": self._facet, "values": self._values[: self._head[_USED]]}
        state["differing"] = self.differing
        return state if self.is_whole else state | {"late": self._late, "sketch": self._registers}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """The reverse of `state`."""
        tally = cls(state["facet"])
        tally._values, tally._head[:] = state["values"], [*state["differing"], len(state["values"])]
        tally._make_room(max(1 << (len(tally._values) - 1).bit_length(), 2))
        if "late" in state:
            tally._late, tally._registers = state["late"].copy(), state["sketch"].copy()
        return tally

    def _make_room(self, room: int) -> None:
        former, self._values = self._values, np.zeros((room, 3), np.int64)
        self._values[: len(former)], self._index = former, np.zeros(4 * room, np.int16)
        if len(former):
            _fill_index(self._values, self._index, len(former))

    def _count(self, alerts: Array) -> int:
        tables = self._head, self._values, self._index, self._late, self._registers
        return _count(alerts, self._facet, *tables)


@kernel
def _count(
    alerts: Array,
    facet: int,
    head: Array,
    values: Array,
    index: Array,
    late: Array,
    registers: Array,
) -> int:
    """Returns how many it counted: all of them, unless it needs more room."""
    for position, alert in enumerate(alerts):
        high, low = _value_of(alert, facet)
        if high == NO_ADDRESS and low == NONE:
            continue
        hashed = mix(mix(mix(0, high), low), 0)
        place = _place_of(values, index, high, low, hashed)
        if index[place]:
            values[index[place] - 1, _COUNT] += 1
            continue
        if head[_USED] < len(values):
            row = values[head[_USED]]
            row[_HIGH], row[_LOW], row[_COUNT] = high, low, 1
            index[place] = head[_USED] = head[_USED] + 1
            alert.is_news |= facet != SOURCES and is_worth_a_line(head[_USED])
        elif len(registers):
            _vote(late[hashed & (_LATE_PLACES - 1)], high, low)
            _note(registers, hashed)
        else:
            return position
        head[_HIGH] |= high ^ values[0, _HIGH]
        head[_LOW] |= low ^ values[0, _LOW]
    return len(alerts)


@kernel
def _fill_index(values: Array, index: Array, used: int) -> None:
    for row in range(used):
        high, low = values[row, _HIGH], values[row, _LOW]
        index[_place_of(values, index, high, low, mix(mix(mix(0, high), low), 0))] = row + 1


@hot
def _value_of(alert: Alert, facet: int) -> tuple[int, int]:
    if facet == PORTS:
        return NO_ADDRESS if alert.port == NONE else 0, int(np.int64(alert.port))
    return (alert.src_high, alert.src_low) if facet == SOURCES else (alert.dst_high, alert.dst_low)


@hot
def _place_of(values: Array, index: Array, high: int, low: int, hashed: int) -> int:
    """Where the index has the value, or else the free place where it belongs."""
    place = hashed & (len(index) - 1)
    while index[place]:
        if values[index[place] - 1, _LOW] == low and values[index[place] - 1, _HIGH] == high:
            break
        place = (place + 1) & (len(index) - 1)
    return place


@hot
def _vote(holder: Array, high: int, low: int) -> None:
    """Boyer and Moore's majority vote, among the values that share a place."""
    if holder[_HIGH] == high and holder[_LOW] == low:
        holder[_COUNT] += 1
        holder[_VOTES] += 1
    elif holder[_VOTES]:
        holder[_VOTES] -= 1
    else:
        holder[_HIGH], holder[_LOW], holder[_COUNT], holder[_VOTES] = high, low, 1, 1


@inner
def _note(registers: Array, hashed: int) -> None:
    register, rest, zeros = hashed & (len(registers) - 1), hashed >> _REGISTER_BITS, 1
    while not rest & 1 and zeros < 64 - _REGISTER_BITS:
        rest, zeros = rest >> 1, zeros + 1
    registers[register] = max(registers[register], zeros)
