"""When a notification should go: soon for a lone incident, and once for a burst or a backlog."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from flowgauge.service.state.documents.sensors import RunReport

QUIET_S = 3.0  # without a new incident
PAUSE_S = 30.0  # between two messages to one recipient
_LONGEST_WAIT_S, _LONGEST_BACKLOG_WAIT_S = 60, 600
_FIRST_RETRY_S, _LONGEST_RETRY_S = 2, 300
_OLD_S = 300  # traffic that is no older is current
_CATCHING_UP_S = 20  # of traffic, from one look to the next
_SETTLING_S = {"live": 10, "running": 60}  # after it has caught up, by the run's state


@dataclass
class Pace:
    """For one recipient. Times are seconds on any one clock."""

    waiting: frozenset[str] = frozenset()
    waiting_since: float = 0
    grew_at: float = 0
    not_before: float = -math.inf
    failures: int = 0  # in a row

    def is_due(self, waiting: frozenset[str], now: float, is_backlog: bool) -> bool:
        """`is_backlog` says that traffic is being read faster than it happened."""
        if not self.waiting:
            self.waiting_since = now
        if waiting - self.waiting:
            self.grew_at = now
        self.waiting = waiting
        if not waiting or now < self.not_before:
            return False
        if is_backlog:
            return now - self.waiting_since >= _LONGEST_BACKLOG_WAIT_S
        return now - self.grew_at >= QUIET_S or now - self.waiting_since >= _LONGEST_WAIT_S

    def delivered(self, now: float) -> None:
        self.waiting, self.not_before, self.failures = frozenset(), now + PAUSE_S, 0

    def failed(self, now: float) -> None:
        self.not_before = now + min(_FIRST_RETRY_S * 2 ** min(self.failures, 20), _LONGEST_RETRY_S)
        self.failures += 1


class Backlogs:
    """Notices sensors that are reading old traffic far faster than it happened."""

    def __init__(self) -> None:
        self._runs: dict[str, tuple[float, float]] = {}  # each one's clock, and when it last leapt

    def sensors(self, runs: Iterable[RunReport], now: float) -> set[str]:
        """Call it about once a second, with each sensor's current run."""
        behind, earlier, self._runs = set(), self._runs, {}
        for run in runs:
            if run.clock and run.state in _SETTLING_S and now - run.clock > _OLD_S:
                before, behind_at = earlier.get(run.id, (run.clock, now))
                behind_at = now if run.clock - before > _CATCHING_UP_S else behind_at
                self._runs[run.id] = run.clock, behind_at
                if now - behind_at < _SETTLING_S[run.state]:
                    behind.add(run.sensor)
        return behind
