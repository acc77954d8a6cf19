"""Which of an incident's alerts get a line. Each line counts itself and those skipped before it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from flowgauge.feature_extractor.base.compiled import Array, inner
from flowgauge.service.detector.incidents.tables import HOUR_MS, MINUTE_MS

IN_FULL = 20  # alerts; and as many new targets, new ports and new activities
_GROWTH = 4  # after those, the gap between two lines is the count so far over this
HELD = -1  # in place of a position: the last alert of an earlier batch


@inner
def is_worth_a_line(nth: int) -> bool:
    """Whether an incident's nth distinct target or port gets one. The first is not new."""
    return nth <= IN_FULL + 1 or nth & (nth - 1) == 0


class Due(NamedTuple):
    """A line to write."""

    position: int  # of its alert
    alerts: int
    late_ms: int  # when the wait for a further alert ran out; 0 if it is written at once


@dataclass
class Backoff:
    """Skipped alerts wait for the next line, at most a minute, then two, up to an hour."""

    waiting: int = 0
    deadline_ms: int = 0
    patience_ms: int = MINUTE_MS
    next_rank: int = 0

    def lines(self, alerts: Array) -> Iterator[Due]:
        """For the incident's next alerts."""
        times, first_rank, at = alerts["elapsed_ms"].copy(), int(alerts["rank"][0]), 0
        is_news = alerts["is_news"] | alerts["has_risen"]
        news = [len(alerts), *is_news.nonzero()[0][::-1].tolist()]
        while at < len(alerts):
            if not self.waiting:
                self.deadline_ms = int(times[at]) + self.patience_ms
            wanted = max(min(self.next_rank - first_rank, news[-1]), at)
            if times[min(wanted, len(alerts) - 1)] >= self.deadline_ms:
                overdue = int(times.searchsorted(self.deadline_ms))
                self.waiting, at = self.waiting + overdue - at, overdue
                yield self.release(overdue - 1)
            elif wanted < len(alerts):
                yield Due(wanted, self.waiting + wanted + 1 - at, 0)
                rank, self.waiting, at = first_rank + wanted + 1, 0, wanted + 1
                self.next_rank = rank + (rank // _GROWTH if rank >= IN_FULL else 0)
                if news[-1] == wanted:
                    news.pop()
            else:
                self.waiting, at = self.waiting + len(alerts) - at, len(alerts)

    def release(self, position: int) -> Due:
        """The line for all that are waiting, whose last is at this position."""
        due, self.waiting = Due(position, self.waiting, self.deadline_ms), 0
        self.patience_ms = min(2 * self.patience_ms, HOUR_MS)
        return due
