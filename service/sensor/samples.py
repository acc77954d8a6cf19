"""Chooses the connections that are stored for an analyst: alerts, questions and near misses."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import OPEN
from flowgauge.service.detector.clock import MINUTE
from flowgauge.service.detector.scored import Scored
from flowgauge.service.sensor.history import spans
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.incidents import NEAR_MISS, Connections
from flowgauge.service.state.outbox import Outbox

_NEAR_MISSES_A_MINUTE = 20


class Samples(Packable):
    """Of one run."""

    sensor: str
    run: str
    documents: int = 0
    minute: int = 0
    near_misses: int = 0  # in that minute

    def keep(
        self, role: int, rows: Scored, now: float, out: Outbox, incidents: Array | None = None
    ) -> None:
        """`incidents` has the number of each alert's."""
        if count := len(rows.scores):
            self.documents += 1
            kept = Connections(
                sensor=self.sensor,
                id=f"{self.run}-{self.documents}",
                time=now,
                run=self.run,
                role=role,
                records=rows.records,
                scores=rows.scores,
                activities=list(rows.activities),
                incidents=np.zeros(count, np.int64) if incidents is None else incidents,
            )
            out.put(kept)

    def keep_near_misses(
        self, rows: Scored, clock_ms: Array, threshold: float, now: float, out: Outbox
    ) -> None:
        """A few a minute of those that came at least half-way to the threshold."""
        probabilities = rows.scores["probability"]
        is_near = ~rows.scores["alert"] & (probabilities >= threshold / 2)
        if not len(near := np.flatnonzero(is_near & (rows.records.keys["stage"] != OPEN))):
            return
        chosen = np.zeros(len(probabilities), bool)
        for part in spans(clock_ms[near], MINUTE):
            candidates, minute = near[part], int(clock_ms[near[part.start]]) // MINUTE
            had = self.near_misses if self.minute == minute else 0
            best = candidates[np.argsort(-probabilities[candidates])[: _NEAR_MISSES_A_MINUTE - had]]
            chosen[best], self.minute, self.near_misses = True, minute, had + len(best)
        self.keep(NEAR_MISS, rows.where(chosen), now, out)
