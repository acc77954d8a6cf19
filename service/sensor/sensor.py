"""All that is known about one sensor. It reads no clock: each message comes with its time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from flowgauge.feature_extractor.flows.table import MAX_FLOWS
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.behaviour.context import Context
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.classifier import version1
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.classifier.river_model import RiverSource
from flowgauge.service.detector.classifier.verdicts import Taught
from flowgauge.service.detector.detections.detections import Detections
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.detector.scored import Output
from flowgauge.service.sensor.intake import grown
from flowgauge.service.sensor.models import Models, opened
from flowgauge.service.sensor.recent import Recent
from flowgauge.service.sensor.reconfiguring import with_home, with_room_for
from flowgauge.service.sensor.run import Run
from flowgauge.service.sensor.shadow import Shadow
from flowgauge.service.sensor.silencer import Silencer
from flowgauge.service.sensor.threshold_status import threshold_status
from flowgauge.service.sensor.thresholds import Thresholds
from flowgauge.service.sensor.verdicts import Verdicts
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.codec import ByState, Packable
from flowgauge.service.state.counts import Counts
from flowgauge.service.state.documents.context import PackedContext
from flowgauge.service.state.documents.learning import Usual
from flowgauge.service.state.documents.sensors import Change, Status, Totals
from flowgauge.service.state.outbox import Outbox

ITSELF = "flowgauge"
STALLED_S = 45  # of silence from a replay's sender, which speaks every 10 s
ABANDONED_S = 86400  # by then Kafka has deleted whatever it had not sent
_SILENCE_S = {"running": STALLED_S, "stalled": ABANDONED_S}


@dataclass(frozen=True)
class Defaults:
    """The service's settings: what a new sensor starts with, and what every sensor follows."""

    model: Model
    threshold: float
    live_budget: Budget
    finding_threshold: float = 0.5
    home: tuple[str, ...] = ()  # networks; without any they are inferred
    max_channels: int = 1_000_000
    max_hosts: int = 65_536
    max_flows: int = MAX_FLOWS
    names: bool = True
    every_alert: bool = False
    classifier: RiverSource | None = None  # scores in place of the model
    shadow_classifier: RiverSource | None = None
    context: Callable[[str], PackedContext] = lambda sensor: PackedContext()  # for new sensors
    detections: Callable[[str], PackedContext] = lambda sensor: PackedContext()  # likewise


class Sensor(Packable):
    """Its runs, and what outlasts them: thresholds, rules, models and verdicts."""

    name: str
    now: float
    thresholds: Thresholds
    models: Models
    live_budget: Budget
    verdicts: Verdicts = Verdicts()
    behaviour: Annotated[Behaviour, ByState] | None = None  # as earlier replays have left it
    detections: Annotated[Detections, ByState] = Field(default_factory=Detections)  # likewise
    recent: Recent = Recent()  # of the current run
    silencer: Silencer = Silencer()
    runs: dict[str, Run] = {}  # the last is the current one
    totals: Totals = Totals()  # without those of the runs that are still held
    changes: int = 0
    last_traffic: float | None = None
    last_label: float | None = None
    home: tuple[str, ...] = ()
    max_channels: int = Defaults.max_channels
    max_hosts: int = Defaults.max_hosts
    max_flows: int = MAX_FLOWS
    names: bool = True
    every_alert: bool = False
    context: PackedContext = PackedContext()
    _classifier: RiverSource | None = None
    _shadow_classifier: RiverSource | None = None

    @classmethod
    def from_version1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Verdicts then taught only their run, so a live run's model becomes the sensor's."""
        for run in stored["runs"].values():
            learned = run["pipeline"]["learner"]["model"]
            if run["state"] == "live" and (learned["examples"]["arrival"] > 0).any():
                model = Model.restored(version1.model_state(learned))
                return stored | {"models": stored["models"] | {"inherited": model.to_bytes()}}
        return stored

    @classmethod
    def new(cls, name: str, defaults: Defaults, now: float, out: Outbox) -> "Sensor":
        """With the default model as its first version."""
        models = Models(sensor=name)
        version = models.keep(defaults.model, "initial", ITSELF, now, out)
        models.promote(version, defaults.model.to_bytes())
        thresholds = Thresholds.starting_at(defaults.threshold, defaults.finding_threshold)
        budget = defaults.live_budget
        sensor = cls(name=name, now=now, thresholds=thresholds, models=models, live_budget=budget)
        sensor.attach(defaults)
        sensor.configure(defaults)
        sensor.set_context(defaults.context(name))
        sensor.detections.use_stored(**defaults.detections(name).fields())
        sensor.record(out, subject="model", action="start", version=version)
        return sensor

    def attach(self, defaults: Defaults) -> None:
        """Take the River classifiers that the settings name, since they are never stored."""
        self._classifier, self._shadow_classifier = defaults.classifier, defaults.shadow_classifier
        for run in self.active_runs:
            run.pipeline.use_river(self._classifier, self.taught)
            if run.shadow and run.shadow.version:
                continue
            if run.shadow and self._shadow_classifier:
                run.shadow.pipeline.use_river(self._shadow_classifier, self.taught)
            else:
                run.shadow = self.new_shadow(run.pipeline.settings)

    def configure(self, defaults: Defaults) -> None:
        """Follow the settings, which may have changed since the sensor was stored."""
        limits = {"max_channels": defaults.max_channels, "max_hosts": defaults.max_hosts}
        if defaults.max_channels > self.max_channels or defaults.max_hosts > self.max_hosts:
            self.behaviour = self.behaviour and with_room_for(self.behaviour, **limits)
            for run in self.runs.values():
                run.behaviour = with_room_for(run.behaviour, **limits)
        for run in self.active_runs:
            run.intake.configure(defaults.names, defaults.max_flows)
            # A run that was sent networks of its own keeps them.
            if defaults.home != self.home and run.behaviour.home.given == list(self.home):
                run.behaviour = with_home(run.behaviour, defaults.home, self.name)
        self.home, self.every_alert = defaults.home, defaults.every_alert
        self.names, self.max_flows = defaults.names, defaults.max_flows
        self.max_channels, self.max_hosts = defaults.max_channels, defaults.max_hosts

    def set_context(self, context: PackedContext) -> None:
        """Use these assets and indicators from now on."""
        self.context = context
        for run in self.active_runs:
            run.behaviour.set_context(Context(**context.fields()))

    @property
    def run(self) -> Run | None:
        """The current one."""
        return next(reversed(self.runs.values()), None)

    @property
    def active_runs(self) -> list[Run]:
        """Those that may still get traffic."""
        return [run for run in self.runs.values() if not run.is_over]

    @property
    def is_live(self) -> bool:
        """Whether it watches a link or feed, and so takes no replays."""
        return bool(self.run and self.run.state == "live")

    @property
    def deadline(self) -> float:
        """When it next needs to be told the time."""
        moments: list[float | None] = [*self.thresholds.expiries]
        moments += [active.expires for active in self.silencer.rules.values()]
        moments += [self.models.restatement_due]
        moments += [run.flush_due for run in self.runs.values()]
        moments += [r.heard_at + _SILENCE_S[r.state] for r in self.active_runs if r.state != "live"]
        return min(moment for moment in moments if moment is not None)

    @property
    def findings(self) -> FindingLearner:
        """The learner of behaviour findings, with the verdicts in force."""
        return self.verdicts.finding_learner()

    def new_behaviour(self, home: Sequence[str]) -> Behaviour:
        """For a new run, which goes on from what earlier replays saw. `home` may be empty."""
        home = home or self.home
        if self.behaviour:
            behaviour = self.behaviour.continued(home)
        else:
            behaviour = Behaviour(home, self.max_channels, self.max_hosts)
        behaviour.set_context(Context(**self.context.fields()))
        return behaviour

    def taught(self) -> Taught:
        """The promoted model, with the verdicts in force."""
        return self.verdicts.taught_to(self.models.in_use)

    def new_pipeline(self, settings: Settings) -> Pipeline:
        """With a copy of the model, so that the labels that it learns stay with it."""
        pipeline = Pipeline.of(self.taught(), settings, self._classifier)
        pipeline.threshold, pipeline.frozen = self.thresholds.current.threshold, self.models.frozen
        return pipeline

    def untaught_pipeline(self) -> Pipeline:
        """As if no verdict had been given."""
        return Pipeline(self.verdicts.untaught(self.models.in_use), Settings(), self._classifier)

    def new_shadow(self, settings: Settings) -> Shadow | None:
        """For a run with these settings. A version in shadow goes before a River classifier."""
        if candidate := self.models.candidate:
            return Shadow.of_version(candidate[0], self.verdicts.teach(opened(candidate[1])))
        river = self._shadow_classifier
        return Shadow.of_river(river, self.taught(), settings) if river else None

    def note_scored(self, run: Run, output: Output) -> None:
        """Keep a sample of the current run's records."""
        if run is self.run:
            self.recent.add(output, self.now)

    def restate_if_due(self, out: Outbox) -> None:
        """Publish again what must outlive retention: the promoted model and standing verdicts."""
        if self.now >= self.models.restatement_due:
            self.models.restate(self.now, out)
            self.verdicts.restate(self.now, out)

    def restate(self, out: Outbox) -> None:
        """Publish again all that it knows, for a store that has lost it."""
        self.models.restate(self.now, out)
        self.verdicts.restate(self.now, out)
        for run in self.runs.values():
            out.put(*run.incidents.open_ones(self.now))
        self.report(out)

    def record(self, out: Outbox, **facts: Any) -> None:
        """Add to the audit record."""
        self.changes += 1
        given = {"sensor": self.name, "id": f"own-{self.changes}", "time": self.now, "who": ITSELF}
        if run := self.run:
            given |= {"run": run.id, "clock": run.clock.now / 1000}
        out.put(Change.model_validate(given | facts))

    def retire(self, run: Run) -> None:
        """Forget a run that is over. If it had no labels, the next goes on from what it saw."""
        if not run.pipeline.evaluator.run.confusion.total:
            self.behaviour, self.detections = run.behaviour, run.detections.continued()
        self.totals = _with_run(self.totals, self.runs.pop(run.id))

    def report(self, out: Outbox) -> None:
        """Publish its status and its runs' reports."""
        models, totals = self.models, self.totals
        for run in self.runs.values():
            run.report(self.now, out)
            totals = _with_run(totals, run)
        if self.run and (usual := self.recent.usual_if_stale(self.now, self.run.is_over)):
            out.put(Usual(sensor=self.name, id=self.run.id, time=self.now, features=usual))
        status = Status(
            sensor=self.name,
            id=self.name,
            time=self.now,
            live=self.is_live,
            active=any(run.state != "stalled" for run in self.active_runs),
            suppressions=list(self.silencer.rules.values()),
            promoted=models.promoted[0],
            shadow=models.candidate[0] if models.candidate else None,
            frozen=models.frozen,
            run=self.run.id if self.run else None,
            last_traffic=self.last_traffic,
            last_label=self.last_label,
            totals=totals,
            **threshold_status(self.thresholds, self.run),
        )
        out.put(status)


def _with_run(totals: Totals, run: Run) -> Totals:
    additions = {
        "connections": run.connections,
        **run.tallies,
        "labels_learned": run.pipeline.answers,
        "refits": run.refits,
        "lost": run.intake.lost,
    }
    sums = {name: getattr(totals, name) + count for name, count in additions.items()}
    return totals.model_copy(
        update=sums | {"counts": grown(totals.counts, run.intake.counts, Counts())}
    )
