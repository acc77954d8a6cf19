"""A run's own time, taken from its records."""

from dataclasses import dataclass

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.state.codec import Packable

MINUTE, HOUR = 60_000, 3_600_000  # times are milliseconds, so that sums are exact
_UNTIMED_STRIDE = MINUTE // 1000  # records without times count a thousand to the minute
_STEP_BACK = 10 * MINUTE  # a record this late is on another clock
_STEADY_RECORDS = 1000  # between two steps back, or a shuffled table would be all steps


@dataclass(frozen=True)
class Times:
    """Of each record in a batch."""

    clock: Array  # may step back
    elapsed: Array  # does not, and skips long silences
    strides: Array  # the real time since the record before

    def __getitem__(self, rows: slice | Array) -> "Times":
        return Times(self.clock[rows], self.elapsed[rows], self.strides[rows])


class RunClock(Packable):
    now: int = 0
    elapsed: int = 0
    is_timed: bool = False
    steady_for: int = _STEADY_RECORDS

    @property
    def seconds(self) -> float | None:
        return self.now / 1000 if self.is_timed else None

    def advance(self, seconds: Array) -> Times:
        """Each record's time. The seconds are NaN for a record that has none."""
        if not len(seconds):
            return Times(*np.zeros((3, 0), np.int64))
        timed = ~np.isnan(seconds)
        before, clock = self.now, np.empty(len(seconds), np.int64)
        for part in np.split(np.arange(len(seconds)), np.flatnonzero(np.diff(timed)) + 1):
            if timed[part[0]]:
                clock[part] = self._follow((seconds[part] * 1000).astype(np.int64))
            else:
                clock[part] = self.now + _UNTIMED_STRIDE * np.arange(1, len(part) + 1)
            self.now = int(clock[part[-1]])
        strides = np.diff(clock, prepend=before).clip(0, HOUR)
        if timed.any() and not self.is_timed:
            self.is_timed, strides[timed.argmax()] = True, 0
        elapsed = self.elapsed + strides.cumsum()
        self.elapsed = int(elapsed[-1])
        return Times(clock, elapsed, strides * timed)

    def _follow(self, times: Array) -> Array:
        """The latest time so far, until the times step far back."""
        latest = np.maximum(np.maximum.accumulate(times), self.now)
        first = max(_STEADY_RECORDS - self.steady_for, 0)
        while (behind := latest[first:] - times[first:] > _STEP_BACK).any():
            step = first + int(behind.argmax())
            latest[step:] = np.maximum.accumulate(times[step:])
            first, self.steady_for = step + _STEADY_RECORDS, -step
        self.steady_for += len(times)
        return latest
