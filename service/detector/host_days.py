"""Counts the home hosts that were active, and on how many days, to set false incidents against."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.eval.metrics.hosts import Exposure
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.service.detector.incidents.tables import DAY_MS

_MOST_HOSTS = 200_000  # beyond these, those of earlier days are forgotten
_MULTIPLIER = 1_000_003


@dataclass
class HostDays(Stored):
    """A host is an address that begins a connection. Days count from the run's start."""

    hosts: Array = field(default_factory=lambda: np.empty(0, np.int64))  # ascending
    last_days: Array = field(default_factory=lambda: np.empty(0, np.int64))  # of each
    active: dict[int, int] = field(default_factory=dict)  # hosts, by day
    first_ms: int | None = None  # of the run's elapsed time

    def add(self, keys: Array, is_home: Array, elapsed_ms: Array) -> None:
        """The next batch, in which `is_home` marks the sources to count."""
        if not len(keys):
            return
        self.first_ms = int(elapsed_ms[0]) if self.first_ms is None else self.first_ms
        days, hosts = elapsed_ms // DAY_MS, keys["src_high"] * _MULTIPLIER + keys["src_low"]
        for day in range(days[0], days[-1] + 1):
            self._add_day(day, pc.unique(pa.array(hosts[is_home & (days == day)])).to_numpy())

    def exposure(self, now_ms: int, first_day: int = 0) -> Exposure:
        """From the start of `first_day` until now."""
        since_ms = max(first_day * DAY_MS, now_ms if self.first_ms is None else self.first_ms)
        host_ms = sum(
            count * (min((day + 1) * DAY_MS, now_ms) - max(day * DAY_MS, since_ms))
            for day, count in self.active.items()
            if day >= first_day
        )
        hosts = int(np.count_nonzero(self.last_days >= first_day))
        return Exposure(hosts, (now_ms - since_ms) / DAY_MS, host_ms / DAY_MS)

    def _add_day(self, day: int, hosts: Array) -> None:
        if day not in self.active and len(self.hosts) >= _MOST_HOSTS:
            self.hosts, self.last_days = self.hosts[:0], self.last_days[:0]
        is_new = ~np.isin(hosts, self.hosts[self.last_days == day])
        hosts = hosts[is_new][: _MOST_HOSTS - self.active.setdefault(day, 0)]
        if len(hosts):
            self.active[day] += len(hosts)
            self.hosts, firsts = np.unique(np.append(hosts, self.hosts), return_index=True)
            self.last_days = np.append(np.full(len(hosts), day), self.last_days)[firsts]
