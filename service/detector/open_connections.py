"""Makes the interim records of a long connection add up to one score and at most one alert."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np

from flowgauge.feature_extractor.base.chains import END, allocate, link, remove
from flowgauge.feature_extractor.base.compiled import (
    F64,
    I16,
    I32,
    I64,
    NONE,
    Array,
    Flag,
    Struct,
    inner,
    kernel,
)
from flowgauge.feature_extractor.base.hashing import KEY_WORDS, keyed, rekey, scramble
from flowgauge.feature_extractor.base.prefetch import prefetch_later
from flowgauge.feature_extractor.base.records import OPEN, WHOLE
from flowgauge.feature_extractor.flows.table import MAX_FLOWS
from flowgauge.service.detector.classifier.inputs import WIDTH, aligned
from flowgauge.service.detector.classifier.scoring import Score

_BUCKETS = 1 << 18
_DROPPED_AT_ONCE = MAX_FLOWS // 16
_STORED = ("id", "probability", "activity", "alerted", "inputs")


class Peak(Struct):
    """A connection's highest score so far, and the inputs that gave it."""

    id: I64
    updated: I64  # the table's `updates` at its latest record
    probability: F64
    bucket: I32
    next: I32
    previous: I32
    activity: I16
    alerted: Flag
    inputs: Annotated[list[I16], WIDTH]


class Peaks(Struct):
    """A hash table by id."""

    hash_key: Annotated[list[I64], KEY_WORDS]
    count: I64
    updates: I64
    used: I64
    free: I64
    buckets: Annotated[list[I32], _BUCKETS]
    items: Annotated[list[Peak], MAX_FLOWS + 2]


class OpenConnections:
    """Holds as many as a flow table. A sender that died leaves some, and the stalest go."""

    def __init__(self) -> None:
        self._load({"id": np.empty(0, np.int64)})

    def state(self) -> dict[str, Array]:
        """Named columns, the stalest first."""
        peaks = self._in_use()
        live = np.flatnonzero(peaks["bucket"] != NONE)
        order = live[np.argsort(peaks["updated"][live])]
        return {name: peaks[name][order] for name in _STORED}

    @classmethod
    def restored(cls, state: dict[str, Array], input_names: Sequence[str]) -> Self:
        """From a `state` whose inputs had these names."""
        connections = cls()
        connections._load(state | {"inputs": aligned(state["inputs"], input_names)})
        return connections

    @staticmethod
    def from_version1(rows: Sequence[Sequence[Any]], width: int) -> dict[str, Array]:
        """A `state`, from a list of rows whose inputs were bytes."""
        state = {
            name: np.array([row[at] for row in rows], Peak.dtype[name])
            for at, name in enumerate(_STORED[:-1])
        }
        inputs = np.frombuffer(b"".join(row[-1] for row in rows), np.int16)
        return state | {"inputs": inputs.reshape(-1, width)}

    def rename_activities(self, numbers: Sequence[int]) -> None:
        """For another model, which gives each of the former activities this number."""
        activities = self._in_use()["activity"]
        activities[:] = np.take(numbers, activities, mode="clip")

    def merge(self, keys: Array, inputs: Array, scores: Array, raises: Array) -> dict[int, Array]:
        """Give long connections their highest score yet, and mark the rows that raise an alert.

        Returns, by row, the inputs behind each asked-about score that an interim record gave.
        """
        asked = np.flatnonzero(scores["asked"])
        earlier = np.full((len(asked), WIDTH), NONE, np.int16)
        batch = keys, inputs, scores, raises, asked, earlier
        row = 0
        while (row := _merge(self._table, *batch, row)) < len(keys):  # full, so drop the stalest
            self._load({name: column[_DROPPED_AT_ONCE:] for name, column in self.state().items()})
        return {int(asked[at]): earlier[at] for at in np.flatnonzero(earlier[:, 0] != NONE)}

    def _in_use(self) -> Array:
        return np.asarray(self._table["items"][0, 1 : self._table["used"][0] + 1])

    def _load(self, columns: dict[str, Array]) -> None:
        self._table, count = Peaks.zeros(1), len(columns["id"])
        rekey(self._table["hash_key"][0])
        for name, column in columns.items():
            self._table["items"][name][0, 1 : count + 1] = column
        if count:
            _link_all(self._table, count)


@inner
def _bucket(table: Peaks, connection: int) -> int:
    """Ids come in order, so neighbours keep to neighbouring buckets."""
    return (scramble(keyed(table.hash_key, 0, connection >> 6)) + (connection & 63)) % _BUCKETS


@inner
def _add(table: Peaks, connection: int) -> int:
    number = allocate(table)
    table.count += 1
    table.items[number].id = connection
    link(table, number, _bucket(table, connection))
    return number


@kernel
def _link_all(tables: Array, count: int) -> None:
    table: Peaks = tables[0]
    for number in range(1, count + 1):
        _add(table, table.items[number].id)
        table.items[number].updated = table.updates = number


@inner
def _find_or_add(table: Peaks, connection: int, activity: int) -> int:
    number = table.buckets[_bucket(table, connection)]
    while number != END and table.items[number].id != connection:
        number = table.items[number].next
    if number == END:
        number = _add(table, connection)
        peak = table.items[number]
        peak.probability, peak.activity, peak.alerted = -1, activity, False
    table.updates += 1
    table.items[number].updated = table.updates
    return number


@inner
def _share_peak(peak: Peak, score: Score, inputs: Array) -> None:
    if score.alert and not peak.alerted:
        peak.alerted, peak.activity = True, score.activity
    if score.probability >= peak.probability:
        peak.probability = score.probability
        for feature in range(WIDTH):
            peak.inputs[feature] = inputs[feature]
    score.probability, score.alert, score.activity = peak.probability, peak.alerted, peak.activity


@kernel
def _merge(
    tables: Array,
    keys: Array,
    inputs: Array,
    scores: Array,
    raises: Array,
    asked: Array,
    earlier: Array,
    start: int,
) -> int:
    """Returns the row that it reached: the end, unless the table is full."""
    table: Peaks = tables[0]
    question = 0
    for row in range(start, len(keys)):
        prefetch_later(keys, row)
        key, score = keys[row], scores[row]
        raises[row] = score.alert
        if key.stage == WHOLE:
            continue
        if table.count > MAX_FLOWS:
            return row
        number = _find_or_add(table, key.id, score.activity)
        peak = table.items[number]
        raises[row] &= not peak.alerted
        if score.asked and score.probability < peak.probability:
            while asked[question] < row:
                question += 1
            for feature in range(WIDTH):
                earlier[question, feature] = peak.inputs[feature]
        _share_peak(peak, score, inputs[row])
        if key.stage != OPEN:
            remove(table, number)
            table.count -= 1
    return len(keys)
