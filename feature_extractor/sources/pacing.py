"""Lets input through no faster than a multiple of the speed at which it was recorded."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from flowgauge.feature_extractor.base.compiled import Floats
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.capture.frames import SECOND, Frames

DELIVERY_SECONDS = 0.25  # between two deliveries
_LONGEST_GAP_SECONDS = 3600  # of recorded time; a longer silence is cut to this
_MARGIN_SECONDS = 0.001  # keeps a tick behind the next packet, whatever the rounding


class Pacer:
    """Sleeps between the pieces of one input."""

    def __init__(self, speed: float, head_start: float = 0) -> None:
        """The first `head_start` recorded seconds are let through at once."""
        self._speed = speed
        self._began: float | None = None
        self._last_time = np.nan
        self._last_due = -head_start / speed  # in seconds since the beginning

    def frames(self, frames: Frames) -> Iterator[tuple[Frames, float | None]]:
        """Each piece when it is due, with the recorded time by then if a silence follows."""
        if not len(frames):
            yield frames, None
        times = np.append(self._last_time, frames.index["time"] / SECOND)
        in_order = times == np.fmax.accumulate(times)  # no tick follows a stray timestamp
        for rows, silence in self._pieces(times[1:]):
            ticks = rows.stop < len(frames) and in_order[rows.stop] and silence > _MARGIN_SECONDS
            yield (
                frames[rows],
                float(times[rows.stop] + silence - _MARGIN_SECONDS) if ticks else None,
            )

    def records(self, batches: Iterable[Records]) -> Iterator[Records]:
        """Each piece when the last of its records was completed."""
        for records in batches:
            times = np.fmax.accumulate(records.keys["completed"])
            yield from (records[rows] for rows, _ in self._pieces(times))

    def _pieces(self, times: Floats) -> Iterator[tuple[slice, float]]:
        """The rows that have come due, and the recorded seconds since the last of them."""
        began = self._began = self._began or time.monotonic()
        strides = np.nan_to_num(np.diff(times, prepend=self._last_time)).clip(
            0, _LONGEST_GAP_SECONDS
        )
        due = self._last_due + np.append(0, strides.cumsum()) / self._speed
        start = 0
        while start < len(times):
            now = time.monotonic() - began
            end = int(np.searchsorted(due[1:], now, "right"))
            yield slice(start, end), (now - due[end]) * self._speed
            if (start := end) < len(times):
                time.sleep(max(began + now + DELIVERY_SECONDS - time.monotonic(), 0))
        if len(times):
            self._last_time, self._last_due = times[-1], due[-1]
