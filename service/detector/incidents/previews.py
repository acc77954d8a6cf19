"""How many incidents above low priority other thresholds would have opened.

Connections go through the incident rules themselves, once for each of a few thresholds. Any other
threshold is given the count of the next one below it.
"""

from typing import NamedTuple

import numpy as np

from flowgauge.eval.metrics.sweep import GRID, step_of
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import OPEN
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.service.detector.home import Sides
from flowgauge.service.detector.incidents.alerts import Alerts
from flowgauge.service.detector.incidents.grouping import assign
from flowgauge.service.detector.incidents.tables import Tables, new_tables
from flowgauge.service.detector.scored import Scored

THRESHOLDS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)
_MOST_OPEN = 1 << 10  # at each threshold
# The last step of the grid for which each threshold stands, after -1 for none.
_LAST_STEPS = np.r_[-1, step_of(np.array(THRESHOLDS[1:])) - 1, len(GRID) - 1]


class Openings(NamedTuple):
    """Each is a row of the batch that opens an incident at the steps `above < step <= up_to`."""

    rows: Array
    above: Array
    up_to: Array

    def by_step(self, part: slice) -> Array:
        """For those rows. Summed from a step up, the counts give the incidents at that step."""
        own = (part.start <= self.rows) & (self.rows < part.stop)
        starts, ends = self.up_to[own], self.above[own & (self.above >= 0)]
        return np.bincount(starts, minlength=len(GRID)) - np.bincount(ends, minlength=len(GRID))


class Previews(Stored):
    """Keeps the incidents that would be open at each of `THRESHOLDS`."""

    _tables: list[Tables]

    def __init__(self) -> None:
        self._tables = [new_tables(_MOST_OPEN) for _ in THRESHOLDS]

    def openings(self, rows: Scored, sides: Sides, elapsed_ms: Array) -> Openings:
        """Of the next batch. A long connection counts when it ends, at its highest probability."""
        may_alert = rows.scores["probability"] >= THRESHOLDS[0]
        may_alert &= rows.records.keys["stage"] != OPEN
        alerts = Alerts.of(rows, may_alert, sides, elapsed_ms).rows
        opened, probabilities = [], alerts["probability"].copy()
        for threshold, tables in zip(THRESHOLDS, self._tables, strict=True):
            own = alerts.take(np.flatnonzero(probabilities >= threshold))
            if len(own):
                assign(tables, own, False)
            opened.append(own["row"][own["leaves_low"]])
        levels = np.repeat(np.arange(len(opened)), [len(some) for some in opened])
        return Openings(np.concatenate(opened), _LAST_STEPS[levels], _LAST_STEPS[levels + 1])
