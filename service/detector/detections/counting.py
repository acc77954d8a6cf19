"""Sigma's correlations: counts of rows, or of distinct values, by group in a sliding window."""

from typing import Annotated, Any

import numpy as np

from flowgauge.feature_extractor.base.compiled import I32, I64, Array, Struct, inner, kernel
from flowgauge.service.detector.behaviour.tracking.table import (
    Table,
    claim,
    establish,
    new_table,
    restore_table,
    table_state,
)
from flowgauge.service.state.detections import Correlation

STEPS = 60  # by which the window slides through its span
MOST_GROUPS, MOST_VALUES = 65_536, 262_144
_PLACES = STEPS + 1  # with the step that has only begun
_STRAY_S = 86_400  # a group whose time is so far ahead has had a wrong timestamp


class _Group(Struct):
    latest: I64  # step
    total: I64
    counts: Annotated[list[I32], _PLACES]  # a ring, by step


class _Value(Struct):
    step: I64  # in which it is counted


class Counts:
    """For one correlation."""

    def __init__(self, correlation: Correlation) -> None:
        self.correlation, expiry_s = correlation, 2.0 * correlation.span_s
        self.groups = new_table(_Group, MOST_GROUPS, expiry_s)
        self.values = new_table(_Value, MOST_VALUES if correlation.distinct else 1, expiry_s)

    def add(self, times: Array, groups: Array, values: Array | None) -> Array:
        """For each row, its group's count with it. Groups and values come as hashes."""
        totals, step_s = np.zeros(len(times), np.int64), self.correlation.span_s / STEPS
        values = groups[:0] if values is None else values
        _add_all(self.groups, self.values, times, groups, values, step_s, totals)
        return totals

    def state(self) -> dict[str, Any]:
        """As plain values and arrays, for a snapshot."""
        return {"groups": table_state(self.groups), "values": table_state(self.values)}

    def restore(self, state: dict[str, Any]) -> None:
        """Take back what `state` gave."""
        restore_table(self.groups, state["groups"])
        restore_table(self.values, state["values"])


@kernel
def _add_all(
    groups: Table, seen: Table, times: Array, keys: Array, values: Array, step_s: float, out: Array
) -> None:
    for row in range(len(times)):
        now = times[row]
        number, step = claim(groups, keys[row], 0, 0, 0, 0, now), int(now / step_s) + _PLACES
        establish(groups.lookup, number)
        group = groups.rows[number]
        if step > group.latest or (group.latest - step - STEPS) * step_s > _STRAY_S:
            _slide(group, step)
        if not _is_in_window(group, step):
            continue
        if len(values):
            number = claim(seen, keys[row], values[row], 0, 0, 0, now)
            establish(seen.lookup, number)
            _count_value(group, seen.rows[number], step)
        else:
            _count(group, step, 1)
        out[row] = group.total


@inner
def _slide(group: _Group, step: int) -> None:
    passed = step - group.latest if 0 < step - group.latest < _PLACES else _PLACES
    for back in range(passed):
        _count(group, step - back, -group.counts[(step - back) % _PLACES])
    group.latest = step


@inner
def _count_value(group: _Group, value: _Value, step: int) -> None:
    """A value counts in the latest step that had it."""
    if _is_in_window(group, value.step) and group.counts[value.step % _PLACES]:
        step = max(step, value.step)
        _count(group, value.step, -1)
    value.step = step
    _count(group, step, 1)


@inner
def _is_in_window(group: _Group, step: int) -> bool:
    return group.latest - _PLACES < step <= group.latest


@inner
def _count(group: _Group, step: int, change: int) -> None:
    group.counts[step % _PLACES] += change
    group.total += change
