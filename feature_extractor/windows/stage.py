"""The one windows stage. Connections come in any order, and each is answered at once.

The stage keeps recent connections sorted by start. While new ones come in order, the windows just
slide on. For a late one they are emptied, and filled again from the history around its start.
"""

from typing import Any, Self

import numpy as np

from flowgauge.feature_extractor.base import schema, services
from flowgauge.feature_extractor.base.compiled import I64, NONE, Array, Struct, inner, kernel
from flowgauge.feature_extractor.base.hashing import rekey
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.windows.openings import LoggedFlow, openings_of
from flowgauge.feature_extractor.windows.openings import Opening as Opening
from flowgauge.feature_extractor.windows.sliding import (
    DIVISORS,
    HISTORY,
    MINUTE_NS,
    MOST_BY_COUNT,
    VALUES,
    Windows,
    empty,
    expect,
    observe,
)

HISTORY_ROWS = 1 << 18
_TRIM_EVERY = 1 << 17


class Progress(Struct):
    kept: I64  # rows of the history in use
    next_row: I64  # the row of the history that the windows would take next
    answered: I64
    late: I64


class WindowStage:
    """Gives each connection its window features, from those that were given before it.

    The result does not depend on how the connections are cut into batches. Beside the last
    minute, about `history_rows` connections are kept to answer late ones from.
    """

    def __init__(self, history_rows: int = HISTORY_ROWS) -> None:
        self._history_rows = history_rows
        self._history = Opening.zeros(max(history_rows, HISTORY) + _TRIM_EVERY)
        self._progress = Progress.zeros(1)
        self._windows = Windows.zeros(1)
        rekey(Windows.within(self._windows).tallies.hash_key)

    @property
    def late(self) -> int:
        """Connections that began before one that had been answered already."""
        return int(self._progress["late"][0])

    @property
    def crowded_out(self) -> int:
        """Connections that left the minute window early because it was full."""
        return int(self._windows["crowded_out"][0])

    def answer(self, openings: Array) -> Array:
        """A row of `VALUES` for each opening. Long runs in order of start are quickest."""
        values = np.empty((len(openings), VALUES), np.int32)
        _answer(self._windows, self._progress, self._history, self._history_rows, openings, values)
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
        first, kept = 0, int(self._progress["kept"][0])
        if kept and not self._history_rows:
            minute_ago = self._history["time_ns"][kept - 1] - MINUTE_NS
            in_minute = int(np.searchsorted(self._history["time_ns"][:kept], minute_ago))
            first = max(min(in_minute, kept - MOST_BY_COUNT), 0)
        return {
            "history_rows": self._history_rows,
            "history": self._history[first:kept],
            "answered": int(self._progress["answered"][0]),
            "late": self.late,
            "crowded_out": self.crowded_out,
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        stage, history = cls(state["history_rows"]), state["history"]
        stage._history[: len(history)] = history
        stage._progress["kept"], stage._progress["late"] = len(history), state["late"]
        stage._progress["answered"] = state["answered"]
        stage._windows["crowded_out"] = state["crowded_out"]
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
    in_minute = max(_first_at(history, row, history[row].time_ns - MINUTE_NS), row - HISTORY + 1)
    return max(min(in_minute, row - MOST_BY_COUNT + 1), 0)


@inner
def _forget_oldest(progress: Progress, history: Array, history_rows: int) -> None:
    first = min(_first_needed(history, progress.kept - 1), max(progress.kept - history_rows, 0))
    for row in range(first, progress.kept):
        history[row - first] = history[row]
    is_at_end = progress.next_row == progress.kept
    progress.kept -= first
    progress.next_row = progress.kept if is_at_end else NONE


@inner
def _insert(progress: Progress, history: Array, run: Array, values: Array) -> None:
    """Merge a sorted run into the history. Until each is answered, its values hold its row."""
    old = progress.kept
    for new in range(len(run) - 1, -1, -1):
        while old and history[old - 1].time_ns > run[new].time_ns:
            old -= 1
            history[old + new + 1] = history[old]
        history[old + new] = run[new]
        values[new, 0] = old + new
        progress.late += old < progress.kept
    progress.kept += len(run)
    progress.answered += len(run)


@inner
def _slide_to(windows: Windows, progress: Progress, history: Array, row: int, out: Any) -> None:
    """Bring the windows to a row of the history, and write its values."""
    crowded_out = windows.crowded_out
    if row != progress.next_row:
        first = _first_needed(history, row)
        if not first <= progress.next_row < row:
            empty(windows)
            progress.next_row = first
    for at in range(progress.next_row, row + 1):
        windows.crowded_out = crowded_out  # rows that are only taken again do not count
        expect(windows, history[min(at + 2, progress.kept - 1)].src)
        new = history[at]
        observe(windows, new.time_ns, new.src, new.dst, new.protocol, new.outcome, out)
    progress.next_row = row + 1


@kernel
def _answer(
    windows: Array, state: Array, history: Array, history_rows: int, openings: Array, values: Array
) -> None:
    progress, start = state[0], 0
    while start < len(openings):
        # The history is cut back at fixed counts, so that batches have no say in it.
        room = _TRIM_EVERY - progress.answered % _TRIM_EVERY
        end = start + 1
        while end < min(len(openings), start + room):
            if openings[end].time_ns < openings[end - 1].time_ns:
                break
            end += 1
        _insert(progress, history, openings[start:end], values[start:end])
        for row in range(start, end):
            _slide_to(windows[0], progress, history, values[row, 0], values[row])
        if end - start == room:
            _forget_oldest(progress, history, history_rows)
        start = end
