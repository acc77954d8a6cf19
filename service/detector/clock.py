"""A run's own time, taken from its records."""

from dataclasses import astuple, dataclass

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array, inner, kernel

MINUTE, HOUR = 60_000, 3_600_000  # times are milliseconds, so that sums are exact
_UNTIMED_STRIDE_MS = MINUTE // 1000  # records without times count a thousand to the minute
_JUMP_MS = 10 * MINUTE  # a record this late is on another clock
_LONGEST_STEP_MS = 24 * HOUR  # a clock that was further ahead than this was only a stray record's
_CONFIRMING_RECORDS = 16  # in a row on another clock; fewer are stragglers
_STEADY_RECORDS = 1000  # between two steps back, or a shuffled table would be all steps

_NOW, _ELAPSED, _IS_TIMED, _STEADY_FOR, _DISSENT, _LEFT = range(6)


@dataclass(frozen=True)
class Times:
    """Of each record in a batch, in milliseconds."""

    clock: Array  # may step back
    elapsed: Array  # does not, and skips long silences
    strides: Array  # the real time since the record before


@dataclass
class RunClock:
    """The latest time so far, until the records agree that their clock has stepped back."""

    now: int = 0  # milliseconds, as all of these times
    elapsed: int = 0
    is_timed: bool = False
    steady_for: int = _STEADY_RECORDS  # records since it last stepped back
    dissent: int = 0  # records in a row that are on another clock
    left: int = 0  # the time from which it last stepped back

    @property
    def seconds(self) -> float | None:
        """Since 1970; None if no record has had a time."""
        return self.now / 1000 if self.is_timed else None

    def advance(self, seconds: Array) -> Times:
        """Each record's time. The seconds are NaN for a record that has none."""
        state, times = np.array(astuple(self), np.int64), np.empty((3, len(seconds)), np.int64)
        _advance(state, np.array(seconds, np.float64), times)
        self.now, self.elapsed, is_timed, self.steady_for, self.dissent, self.left = state.tolist()
        self.is_timed = bool(is_timed)
        return Times(*times)


@kernel
def _advance(state: Array, seconds: Array, times: Array) -> None:
    for row in range(len(seconds)):
        if np.isnan(seconds[row]):
            stride_ms = 0
            state[_NOW] += _UNTIMED_STRIDE_MS
            state[_ELAPSED] += _UNTIMED_STRIDE_MS
        else:
            stride_ms = _follow(state, int(seconds[row] * 1000))
            state[_ELAPSED] += stride_ms
        times[0, row], times[1, row], times[2, row] = state[_NOW], state[_ELAPSED], stride_ms


@inner
def _follow(state: Array, time_ms: int) -> int:
    """Returns the real time that has passed. A move between two clocks takes none."""
    ahead_ms = int(time_ms - state[_NOW])
    state[_STEADY_FOR] += 1
    if not state[_IS_TIMED]:
        state[_NOW], state[_IS_TIMED] = time_ms, 1
        return 0
    # A second feed that is days ahead goes on from where it was left.
    is_other_feed = abs(time_ms - state[_LEFT]) < HOUR
    left_by_ms = state[_LEFT] - state[_NOW]
    is_repeating = left_by_ms > 0 and (left_by_ms < _LONGEST_STEP_MS or is_other_feed)
    if ahead_ms >= -_JUMP_MS and not (is_repeating and ahead_ms > _JUMP_MS):
        state[_NOW], state[_DISSENT] = max(state[_NOW], time_ms), 0
        return min(max(ahead_ms, 0), HOUR)
    state[_DISSENT] += 1
    if state[_DISSENT] >= _CONFIRMING_RECORDS:
        if ahead_ms > 0:
            state[_NOW], state[_DISSENT] = time_ms, 0
        elif state[_STEADY_FOR] >= _STEADY_RECORDS:
            state[_LEFT], state[_NOW] = state[_NOW], time_ms
            state[_DISSENT] = state[_STEADY_FOR] = 0
    return 0
