"""One replay, or a live link's endless run: its pipeline, incidents and history."""

from typing import Annotated, Any, Literal

from pydantic import Field

from flowgauge.eval.metrics.hosts import HostQuality
from flowgauge.eval.metrics.rates import Sample
from flowgauge.feature_extractor.base.records import BOTH_SEEN, OPEN, Records
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.clock import RunClock
from flowgauge.service.detector.detections.detections import Detections
from flowgauge.service.detector.detector import Detector, Step
from flowgauge.service.detector.incidents.changes import Alerting
from flowgauge.service.detector.pipeline import Pipeline
from flowgauge.service.detector.summaries import Summaries
from flowgauge.service.sensor.drift import Drift
from flowgauge.service.sensor.history import History
from flowgauge.service.sensor.intake import Intake
from flowgauge.service.sensor.judged_incidents import JudgedIncidents
from flowgauge.service.sensor.run_incidents import UPGRADE_GAP, RunIncidents
from flowgauge.service.sensor.samples import Samples
from flowgauge.service.sensor.shadow import Shadow
from flowgauge.service.state.codec import ByState, Packable
from flowgauge.service.state.documents.sensors import Breakdown, RunReport
from flowgauge.service.state.documents.thresholds import Bounds, Scope, widened
from flowgauge.service.state.outbox import Outbox

_PAUSE_S = 5  # without traffic, after which a live run writes the lines that it held back
_MANY_ONE_SIDED = 0.2
_DRIFT_PAUSE_S, _LIVE_DRIFT_PAUSE_S = 1, 15


class Run(Packable):
    """Its parts, and its report. `steps` publishes what its detector makes of a batch."""

    sensor: str
    id: str
    name: str
    who: str
    began: float
    heard_at: float
    state: Literal["live", "running", "stalled", "finished", "interrupted"]
    pipeline: Annotated[Pipeline, ByState]
    history: History
    incidents: RunIncidents
    samples: Samples
    breakdown: Breakdown
    behaviour: Annotated[Behaviour, ByState] = Field(default_factory=Behaviour)
    detections: Annotated[Detections, ByState] = Field(default_factory=Detections)
    summaries: Summaries = Summaries()
    intake: Intake = Field(default_factory=Intake)  # a copied default would fill its empty tables
    clock: RunClock = RunClock()
    shadow: Shadow | None = None
    drawn: dict[str, tuple[float, bool, bool, float]] = {}  # verdicts on random questions
    judged: JudgedIncidents = Field(default_factory=JudgedIncidents)
    connections: int = 0
    one_sided: int = 0  # of those, with one direction not captured
    scored_at: float = 0  # when it last had a record, by the service's clock
    refits: int = 0
    thresholds: dict[Scope, Bounds] = {}
    saved_at: int = 0  # so many labels were learned when its model was last kept
    warning: str | None = None
    warnings: list[str] = []  # its sender's, about the input
    label_words: str = ""
    drift: Drift = Drift()
    _figures: tuple[int, dict[str, Any] | None] = (0, None)

    @classmethod
    def start(cls, sensor: str, run: str, now: float, **fields: Any) -> "Run":
        """`fields` has at least its name, its sender, its state and its pipeline."""
        return cls(
            sensor=sensor,
            id=run,
            began=now,
            heard_at=now,
            history=History(sensor=sensor, run=run),
            incidents=RunIncidents(sensor=sensor, run=run),
            samples=Samples(sensor=sensor, run=run),
            breakdown=Breakdown(sensor=sensor, id=run, time=now),
            **fields,
        )

    @classmethod
    def from_version1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Its samples, drift and alert counts were loose fields."""
        names = {"sensor": stored["sensor"], "run": stored["id"]}
        (minute, near_misses), (connections, time) = stored["near_misses"], stored["drift_measured"]
        samples = {"documents": stored["kept"] + UPGRADE_GAP, "near_misses": near_misses}
        return stored | {
            "incidents": RunIncidents.after_version1(stored, stored["pipeline"]["alerts"]),
            "samples": names | samples | {"minute": minute},
            "drift": {"share": stored["drift"], "connections": connections, "time": time},
        }

    @property
    def is_over(self) -> bool:
        """Whether it takes no more traffic."""
        return self.state in ("finished", "interrupted")

    @property
    def flush_due(self) -> float | None:
        """When, by the service's clock, lines that are held back should be written."""
        is_waiting = self.state in ("live", "stalled") and self.incidents.detector.is_holding
        return self.scored_at + _PAUSE_S if is_waiting else None

    @property
    def tallies(self) -> dict[str, int]:
        """What it adds to its sensor's `Totals`."""
        figures = self.incidents.detector.counts.figures()
        names = "alerts", "suppressed", "findings", "incidents"
        return {name: figures[name] for name in names} | {"one_sided": self.one_sided}

    @property
    def sample(self) -> Sample:
        """The verdicts on random questions, from which error rates are estimated."""
        return Sample.of(list(self.drawn.values()))

    @property
    def detector(self) -> Detector:
        """Over its parts, which are stored one by one."""
        return Detector(
            self.pipeline, self.behaviour, self.incidents.detector, self.clock, self.detections
        )

    def host_quality(self) -> HostQuality | None:
        """From its labels or, without any, from verdicts on its incidents."""
        labelled = self.incidents.detector.host_quality()
        return labelled or self.judged.quality(self.clock, self.state == "live")

    def take(self, records: Records, alerting: Alerting, learner: FindingLearner) -> Step:
        """With its own detector, and with any model that runs in shadow."""
        adopted = self.pipeline.learner.refits_adopted
        step = self.detector.take(records, alerting, learner)
        self.refits += self.pipeline.learner.refits_adopted - adopted
        if len(records):
            self._note_threshold("connections", alerting.threshold)
            self._note_threshold("findings", alerting.finding_threshold)
        finished = records.keys["stage"] != OPEN
        self.connections += int(finished.sum())
        self.one_sided += int((finished & (records.keys["unseen"] != BOTH_SEEN)).sum())
        self.judged.host_days.add(records.keys, step.sides.src_is_home, step.times.elapsed)
        if self.shadow:
            self.shadow.add(records, step.output)
        return step

    def report(self, now: float, out: Outbox) -> None:
        """Publish how it stands."""
        pipeline, counts = self.pipeline, self.intake.counts
        caps = self.behaviour.events | self.detections.caps_reached
        lacks = self.detections.warnings if self.connections else []
        hosts = self.host_quality()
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
            counts=counts.model_copy(update={"events": counts.events | caps}),
            lost=self.intake.lost,
            connections=self.connections,
            threshold=pipeline.threshold,
            thresholds=self.thresholds,
            **self.incidents.detector.counts.figures(),
            labels_asked=pipeline.questions,
            labels_learned=pipeline.answers,
            refits_adopted=self.refits,
            refits_refused=pipeline.learner.refits_refused,
            drift=self.drift.share,
            home=self.behaviour.home.networks,
            home_assumed=not self.behaviour.home.given,
            warning=self.warning,
            warnings=[
                *self.warnings,
                *self._unusable_feed(),
                *self._one_sidedness(),
                *self.behaviour.home.warnings,
                *lacks,
            ],
            passed_over=counts.passed_over(),
            detections=self.detections.uses(),
            label_words=self.label_words,
            figures=self._current_figures(hosts),
            by_host=hosts,
            shadow=self.shadow.compare(pipeline.threshold, self.drawn) if self.shadow else None,
        )
        out.put(report)

    def _note_threshold(self, scope: Scope, threshold: float) -> None:
        self.thresholds = self.thresholds | {scope: widened(self.thresholds.get(scope), threshold)}

    def _unusable_feed(self) -> list[str]:
        counts = self.intake.counts
        if counts.rows or counts.packets or self.connections or not counts.passed_over():
            return []
        return [f"no row of the feed could be used; passed over {counts.passed_over()}"]

    def _one_sidedness(self) -> list[str]:
        """A warning if it is common, unless the sender has given its own."""
        share = self.one_sided / max(self.connections, 1)
        if share < _MANY_ONE_SIDED or any("direction" in warning for warning in self.warnings):
            return []
        return [f"only one direction was captured of {share:.0%} of the connections; check the tap"]

    def _measure_drift(self, now: float, out: Outbox) -> None:
        pause_s = _LIVE_DRIFT_PAUSE_S if self.state == "live" else _DRIFT_PAUSE_S
        measure = self.pipeline.learner.drift
        if self.drift.update(measure, self.connections, now, None if self.is_over else pause_s):
            for piece in (self.history.minutes[-1], self.history.hours[-1]):
                piece.drift = self.drift.share
                out.put(piece)

    def _current_figures(self, hosts: HostQuality | None) -> dict[str, Any] | None:
        evaluator = self.pipeline.evaluator
        if (labelled := evaluator.run.confusion.total) != self._figures[0]:
            window = {"window": evaluator.window.figures()}
            self._figures = labelled, evaluator.run.figures() | window
        return self._figures[1] and self._figures[1] | self.incidents.detector.evaluation(hosts)
