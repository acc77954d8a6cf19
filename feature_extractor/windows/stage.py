"""The one windows stage. Connections come in any order, and each is answered at once.

The stage keeps recent connections sorted by start. While new ones come in order, the windows just
slide on. For a late one they are emptied, and filled again from the history around its start.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from flowgauge.feature_extractor.base import schema, services
from flowgauge.feature_extractor.base.compiled import I32, I64, NONE, Array, Struct, inner, kernel
from flowgauge.feature_extractor.base.hashing import rekey
from flowgauge.feature_extractor.base.prefetch import ROWS_AHEAD, prefetch_later, prefetch_row
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.structs import copy
from flowgauge.feature_extractor.windows.kdd import MOST_BY_COUNT, KddWindows, add_to_kdd, empty_kdd
from flowgauge.feature_extractor.windows.minute import (
    MINUTE_NS,
    MOST_IN_A_MINUTE,
    MinuteWindow,
    add_to_minute,
    empty_minute,
    expect,
)
from flowgauge.feature_extractor.windows.openings import LoggedFlow, Opening, openings_of
from flowgauge.feature_extractor.windows.values import DIVISORS, VALUES

HISTORY_ROWS = 1 << 18
_TRIM_EVERY = 1 << 17


class Windows(Struct):
    """The windows, and where in the history they stand."""

    kept: I64  # rows of the history in use
    next_row: I64  # the row of the history that the windows would take next
    answered: I64
    late: I64
    kdd: KddWindows
    minute: MinuteWindow


class WindowTables(NamedTuple):
    """All that `answer` works on."""

    windows: Array
    history: Array  # of `Opening`, sorted by start
    history_rows: int


class WindowStage:
    """Gives each connection its window features, from those that were given before it.

    The result does not depend on how the connections are cut into batches. Beside the last
    minute, about `history_rows` connections are kept to answer late ones from.
    """

    def __init__(self, history_rows: int = HISTORY_ROWS) -> None:
        self._history_rows = history_rows
        self._history = Opening.zeros(max(history_rows, MOST_IN_A_MINUTE) + _TRIM_EVERY)
        self._windows = Windows.zeros(1)
        for window in ("kdd", "minute"):
            rekey(self._windows[window]["hash_key"][0])
        self.tables = WindowTables(self._windows, self._history, history_rows)

    @property
    def late(self) -> int:
        """Connections that began within the minute before one that had been answered already."""
        return int(self._windows["late"][0])

    @property
    def crowded_out(self) -> int:
        """Connections that left the minute window early because it was full."""
        return int(self._windows["minute"]["crowded_out"][0])

    def answer(self, openings: Array) -> Array:
        """A row of `VALUES` for each opening. Long runs in order of start are quickest."""
        values = np.empty((len(openings), VALUES), np.int32)
        _answer(self.tables, openings, values)
        return values

    def fill(self, records: Records) -> None:
        """Write the window features of records that lack them. They need times and addresses."""
        flows = LoggedFlow.zeros(len(records))
        for name in ("duration", "src_bytes", "src_packets", "dst_packets"):
            flows[name] = records.features[schema.ROW[name]]
        flows["state"] = np.nan_to_num(records.features[schema.FLAG]).clip(0, services.OTH)
        flows["half_open"] = (flows["state"] == services.S1) & (flows["src_packets"] == 1)
        values = self.answer(openings_of(records.keys, flows))
        records.features[schema.FIRST_WINDOW : schema.SRC_PACKETS] = (values / DIVISORS).T

    def state(self) -> dict[str, Any]:
        """The history alone: the windows are filled from it again when they are next needed."""
        first, kept = 0, int(self._windows["kept"][0])
        if kept and not self._history_rows:
            minute_ago = self._history["time_ns"][kept - 1] - MINUTE_NS
            in_minute = int(np.searchsorted(self._history["time_ns"][:kept], minute_ago))
            first = max(min(in_minute, kept - MOST_BY_COUNT), 0)
        return {
            "history_rows": self._history_rows,
            "history": self._history[first:kept],
            "answered": int(self._windows["answered"][0]),
            "late": self.late,
            "crowded_out": self.crowded_out,
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """From a `state`."""
        stage, history = cls(state["history_rows"]), state["history"]
        stage._history[: len(history)] = history
        stage._windows["kept"], stage._windows["late"] = len(history), state["late"]
        stage._windows["answered"] = state["answered"]
        stage._windows["minute"]["crowded_out"] = state["crowded_out"]
        return stage


@inner
def _first_at(history: Array, end: int, time_ns: int) -> int:
    """The first row before `end` that began at this time or later."""
    start = 0
    while start < end:
        middle = (start + end) // 2
        if history[middle].time_ns < time_ns:
            start = middle + 1
        else:
            end = middle
    return start


@inner
def _first_needed(history: Array, row: int) -> int:
    """The first row that any window of this one holds."""
    minute_ago = _first_at(history, row, history[row].time_ns - MINUTE_NS)
    in_minute = max(minute_ago, row - MOST_IN_A_MINUTE + 1)
    return max(min(in_minute, row - MOST_BY_COUNT + 1), 0)


@inner
def _forget_oldest(windows: Windows, history: Array, history_rows: int) -> None:
    first = min(_first_needed(history, windows.kept - 1), max(windows.kept - history_rows, 0))
    for row in range(first, windows.kept):
        copy(history[row], history[row - first])
    is_at_end = windows.next_row == windows.kept
    windows.kept -= first
    windows.next_row = windows.kept if is_at_end else NONE


@inner
def _insert(windows: Windows, history: Array, run: Array, values: Array) -> None:
    """Merge a sorted run into the history. Until each is answered, its values hold its row."""
    old, next_ns = windows.kept, NONE  # when the next of the rows answered before began
    for new in range(len(run) - 1, -1, -1):
        while old and history[old - 1].time_ns > run[new].time_ns:
            old -= 1
            next_ns = history[old].time_ns
            copy(history[old], history[old + new + 1])
        copy(run[new], history[old + new])
        values[new, 0] = old + new
        # A row far ahead is on another clock, and this one is missing from none of its windows.
        windows.late += old < windows.kept and next_ns - run[new].time_ns <= MINUTE_NS
    windows.kept += len(run)
    windows.answered += len(run)


@inner
def _slide_to(windows: Windows, history: Array, row: int, values: list[I32]) -> None:
    """Bring the windows to a row of the history, and write its values."""
    crowded_out = windows.minute.crowded_out
    if row != windows.next_row:
        first = _first_needed(history, row)
        if not first <= windows.next_row < row:
            empty_kdd(windows.kdd)
            empty_minute(windows.minute)
            windows.next_row = first
    for at in range(windows.next_row, row + 1):
        windows.minute.crowded_out = crowded_out  # rows that are only taken again do not count
        prefetch_later(history, at)
        expect(windows.minute, history[min(at + ROWS_AHEAD // 2, windows.kept - 1)])
        new = history[at]
        port = new.protocol << 16 | services.service_port(new.protocol, new.src.port, new.dst.port)
        add_to_kdd(windows.kdd, new, port, values)
        add_to_minute(windows.minute, new, port, values)
    windows.next_row = row + 1


@inner
def answer(tables: WindowTables, openings: Array, values: Array) -> None:
    """`WindowStage.answer`, for kernels."""
    windows, history, start = tables.windows[0], tables.history, 0
    while start < len(openings):
        # The history is cut back at fixed counts, so that batches have no say in it.
        room = _TRIM_EVERY - windows.answered % _TRIM_EVERY
        end = start + 1
        while end < min(len(openings), start + room):
            if openings[end].time_ns < openings[end - 1].time_ns:
                break
            end += 1
        _insert(windows, history, openings[start:end], values[start:end])
        for row in range(start, end):
            prefetch_row(values, row + ROWS_AHEAD)
            _slide_to(windows, history, values[row, 0], values[row])
        if end - start == room:
            _forget_oldest(windows, history, tables.history_rows)
        start = end


@kernel
def _answer(tables: WindowTables, openings: Array, values: Array) -> None:
    answer(tables, openings, values)
