"""Finds the rows that meet a condition."""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.detections.columns import Column
from flowgauge.service.detector.detections.rows import Rows
from flowgauge.service.detector.home import Networks
from flowgauge.service.state.detections import Condition, Test

_COMPARISONS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}
_SIEVE_CHARACTERS = 10_000  # of one expression, well within what RE2 will compile

Sieves = dict[str, list[str]]  # by field


def sieves_for(conditions: Iterable[Condition]) -> Sieves:
    """All the expressions for a field, joined. One pass with them clears most of its values."""
    patterns: dict[str, list[str]] = defaultdict(list)
    for test in (test for condition in conditions for test in condition.tests()):
        if test.operator == "matches":
            patterns[test.field] += test.values
    return {name: _joined(tuple(dict.fromkeys(some))) for name, some in patterns.items()}


def passing(test: Test, column: Column, among: Array | None = None) -> Array:
    """Marks the column's values that pass. An expression is tried only at the positions `among`."""
    match test.operator:
        case "is":
            wanted = pa.array(test.values, pa.string())
            return _marks(pc.is_in(column.lower_text, wanted))
        case "matches":
            if among is None:
                return _matching(column.text, _joined(test.values))
            marked = np.zeros(len(column.values), bool)
            if len(among):
                marked[among] = _matching(column.text.take(among), _joined(test.values))
            return marked
        case "within":
            return _networks(test.values).hold(*column.halves)
        case "eq":
            return np.isin(column.numbers, _numbers(test.values))
        case comparison:
            compare = _COMPARISONS[comparison]
            marks = (compare(column.numbers, number) for number in _numbers(test.values))
            return _any(marks)


class Matcher:
    """For one source's rows of one batch. Rules share its tests' results."""

    def __init__(self, rows: Rows, sieves: Sieves) -> None:
        self._rows, self._sieves = rows, sieves
        self._results: dict[Test, Array] = {}
        self._sieved: dict[tuple[str, Column], Array] = {}

    def meeting(self, condition: Condition | Test) -> Array:
        """Marks the rows. A test of a field that a row lacks fails."""
        if isinstance(condition, Test):
            if (result := self._results.get(condition)) is None:
                result = self._results[condition] = self._passing(condition)
            return result
        first, *others = condition.parts
        marked = self.meeting(first)
        for part in others:
            if condition.join != "all":
                marked = marked | self.meeting(part)
            elif marked.any():
                marked = marked & self.meeting(part)
        return ~marked if condition.join == "none" else marked

    def _passing(self, test: Test) -> Array:
        if test.operator == "exists":
            return self._rows.column(test.field).is_present()
        marks = (
            column.rows_with(passing(test, column, self._candidates(test, column)))
            for column in self._rows.spellings(test.field)
        )
        return _any(marks)

    def _candidates(self, test: Test, column: Column) -> Array | None:
        if test.operator != "matches":
            return None
        if (key := (test.field, column)) not in self._sieved:
            self._sieved[key] = np.flatnonzero(_matching(column.text, self._sieves[test.field]))
        return self._sieved[key]


def _matching(texts: pa.Array, expressions: Sequence[str]) -> Array:
    marks = (_marks(pc.match_substring_regex(texts, each)) for each in expressions)
    return _any(marks)


def _any(marks: Iterable[Array]) -> Array:
    return np.asarray(functools.reduce(operator.or_, marks))


def _marks(booleans: pa.Array) -> Array:
    return np.asarray(booleans.fill_null(False).to_numpy(zero_copy_only=False))


@functools.lru_cache(1 << 12)
def _joined(patterns: tuple[str, ...]) -> list[str]:
    expressions = [""]
    for pattern in patterns:
        if expressions[-1] and len(expressions[-1]) + len(pattern) > _SIEVE_CHARACTERS:
            expressions.append("")
        expressions[-1] += f"|(?:{pattern})"
    return [expression[1:] for expression in expressions]


@functools.lru_cache(1 << 12)
def _networks(values: tuple[str, ...]) -> Networks:
    return Networks(values)


@functools.lru_cache(1 << 12)
def _numbers(values: tuple[str, ...]) -> Array:
    return np.array(values, np.float64)
