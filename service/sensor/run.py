"""One replay, or a live link's endless run: its pipeline, incidents and history."""

from typing import Annotated, Any, Literal

import numpy as np

from flowgauge.eval.metrics.rates import Sample
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import OPEN, Records
from flowgauge.feature_extractor.base.writers import json_objects
from flowgauge.service.detector.incidents.incidents import Incidents
from flowgauge.service.detector.incidents.keys import slot_of
from flowgauge.service.detector.pipeline import Pipeline
from flowgauge.service.detector.scored import Output, Scored
from flowgauge.service.outputs.eve import Origin, eve_alerts
from flowgauge.service.outputs.scores import scores_table
from flowgauge.service.sensor.clock import MINUTE, RunClock, Times
from flowgauge.service.sensor.history import History, break_down, spans
from flowgauge.service.sensor.intake import Intake
from flowgauge.service.sensor.shadow import Shadow
from flowgauge.service.state.codec import ByState, Packable
from flowgauge.service.state.documents.incidents import ALERT, NEAR_MISS, QUESTION, Connections
from flowgauge.service.state.documents.sensors import Breakdown, RunReport
from flowgauge.service.state.outbox import Outbox

_NEAR_MISSES_A_MINUTE = 20
_DRIFT_INTERVAL = 256  # records; measuring it costs as much as scoring thousands


class Run(Packable):
    sensor: str
    id: str
    name: str
    who: str
    began: float
    heard_at: float
    state: Literal["live", "running", "stalled", "finished", "interrupted"]
    pipeline: Annotated[Pipeline, ByState]
    history: History
    incidents: Incidents
    breakdown: Breakdown
    intake: Intake = Intake()
    clock: RunClock = RunClock()
    shadow: Shadow | None = None
    drawn: dict[str, tuple[float, bool, bool, float]] = {}  # verdicts on random questions
    connections: int = 0
    alerts: int = 0
    refits: int = 0
    kept: int = 0
    saved_at: int = 0  # so many labels were learned when its model was last kept
    near_misses: tuple[int, int] = (0, 0)  # a minute, and how many it has had
    warning: str | None = None
    warnings: list[str] = []
    label_words: str = ""
    drift: float | None = None
    drift_measured: tuple[int, float] = (0, 0)  # at so many connections, and when
    _figures: tuple[int, dict[str, Any] | None] = (0, None)

    @classmethod
    def start(cls, sensor: str, run: str, now: float, **fields: Any) -> "Run":
        return cls(
            sensor=sensor,
            id=run,
            began=now,
            heard_at=now,
            history=History(sensor=sensor, run=run),
            incidents=Incidents(sensor=sensor, run=run),
            breakdown=Breakdown(sensor=sensor, id=run, time=now),
            **fields,
        )

    @property
    def is_over(self) -> bool:
        return self.state in ("finished", "interrupted")

    @property
    def flush_due(self) -> float | None:
        """When, by the service's clock, lines that are held back should be written."""
        return None

    @property
    def tallies(self) -> dict[str, int]:
        """What it adds to its sensor's `Totals`."""
        suppressed = self.pipeline.alerts.total() - self.alerts
        opened = self.incidents.grouping.opened
        return {"alerts": self.alerts, "suppressed": suppressed, "incidents": opened}

    @property
    def sample(self) -> Sample:
        return Sample.of(list(self.drawn.values()))

    def score(self, records: Records, threshold: float) -> Output:
        self.pipeline.threshold, adopted = threshold, self.pipeline.learner.refits_adopted
        output = self.pipeline.process(records)
        self.refits += self.pipeline.learner.refits_adopted - adopted
        self.connections += int((records.keys["stage"] != OPEN).sum())
        if self.shadow:
            self.shadow.add(records, output)
        return output

    def publish(self, output: Output, heard: Array, times: Times, now: float, out: Outbox) -> None:
        """`heard` marks the rows whose alerts are not suppressed."""
        rows, opened = output.rows, np.zeros(len(heard), bool)
        if heard.any():
            opened[heard] = self._raise(rows.where(heard).explained(), times[heard], now, out)
        self.incidents.close_finished(int(slot_of(times.elapsed[-1])))
        for piece in self.history.add(rows, times, heard, opened):
            piece.time, piece.threshold, piece.refits = now, self.pipeline.threshold, self.refits
            out.put(piece)
        if break_down(self.breakdown, rows):
            self.breakdown.time = now
            out.put(self.breakdown)
        is_answered = rows.records.is_labelled & self.pipeline.settings.answers
        self._keep(QUESTION, rows.where(rows.scores["asked"] & ~is_answered), now, out)
        self._keep(NEAR_MISS, rows.where(self._near_misses(rows, times)), now, out)
        if out.wants_scores:
            out.scores.append((self.sensor, json_objects(scores_table(output.connections))))

    def report(self, now: float, out: Outbox) -> None:
        pipeline = self.pipeline
        self._measure_drift(now, out)
        report = RunReport(
            sensor=self.sensor,
            id=self.id,
            time=now,
            name=self.name,
            who=self.who,
            state=self.state,
            began=self.began,
            clock=self.clock.seconds,
            counts=self.intake.counts,
            lost=self.intake.lost,
            connections=self.connections,
            threshold=pipeline.threshold,
            alerts=self.alerts,
            alerts_by_activity=dict(pipeline.alerts.most_common()),
            suppressed=pipeline.alerts.total() - self.alerts,
            incidents=self.incidents.grouping.opened,
            labels_asked=pipeline.questions,
            labels_learned=pipeline.answers,
            refits_adopted=self.refits,
            refits_refused=pipeline.learner.refits_refused,
            drift=self.drift,
            warning=self.warning,
            figures=self._current_figures(),
            shadow=self.shadow.compare(pipeline.threshold, self.drawn) if self.shadow else None,
        )
        out.put(report)

    def _raise(self, alerts: Scored, times: Times, now: float, out: Outbox) -> Array:
        """Returns which of the alerts open an incident."""
        placed = self.incidents.add(alerts, slot_of(times.elapsed))
        self.alerts += len(placed.numbers)
        out.put(*(self.incidents.document(n, now) for n in np.unique(placed.numbers).tolist()))
        kept = placed.is_kept
        self._keep(ALERT, alerts.where(kept), now, out, placed.numbers[kept])
        if out.wants_alerts:
            origin = Origin(self.sensor, self.id, placed.numbers)
            out.alerts.append((self.sensor, eve_alerts(alerts, self.pipeline.threshold, origin)))
        return np.asarray(placed.ranks == 0)

    def _keep(
        self, role: int, rows: Scored, now: float, out: Outbox, incidents: Array | None = None
    ) -> None:
        if count := len(rows.scores):
            self.kept += 1
            kept = Connections(
                sensor=self.sensor,
                id=f"{self.id}-{self.kept}",
                time=now,
                run=self.id,
                role=role,
                records=rows.records,
                scores=rows.scores,
                activities=list(rows.activities),
                incidents=np.zeros(count, np.int64) if incidents is None else incidents,
            )
            out.put(kept)

    def _near_misses(self, rows: Scored, times: Times) -> Array:
        """A few a minute of those that came at least half-way to the threshold."""
        probabilities = rows.scores["probability"]
        is_near = ~rows.scores["alert"] & (probabilities >= self.pipeline.threshold / 2)
        near = np.flatnonzero(is_near & (rows.records.keys["stage"] != OPEN))
        chosen = np.zeros(len(probabilities), bool)
        for part in spans(times.clock[near], MINUTE) if len(near) else ():
            candidates, minute = near[part], int(times.clock[near[part.start]]) // MINUTE
            had = self.near_misses[1] if self.near_misses[0] == minute else 0
            best = candidates[np.argsort(-probabilities[candidates])[: _NEAR_MISSES_A_MINUTE - had]]
            chosen[best], self.near_misses = True, (minute, had + len(best))
        return chosen

    def _measure_drift(self, now: float, out: Outbox) -> None:
        connections, time = self.drift_measured
        pause = 15 if self.state == "live" else 1
        is_stale = self.connections > min(2 * connections, connections + _DRIFT_INTERVAL)
        if (is_stale and now >= time + pause) or (self.is_over and self.connections > connections):
            self.drift, self.drift_measured = self.pipeline.learner.drift(), (self.connections, now)
            for piece in (self.history.minutes[-1], self.history.hours[-1]):
                piece.drift = self.drift
                out.put(piece)

    def _current_figures(self) -> dict[str, Any] | None:
        evaluator = self.pipeline.evaluator
        if (labelled := evaluator.run.confusion.total) != self._figures[0]:
            window = {"window": evaluator.window.figures()}
            self._figures = labelled, evaluator.run.figures() | window
        return self._figures[1]
