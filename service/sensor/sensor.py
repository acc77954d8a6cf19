"""All that is known about one sensor. It reads no clock: each message comes with its time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.sensor.intake import grown
from flowgauge.service.sensor.models import Models
from flowgauge.service.sensor.run import Run
from flowgauge.service.sensor.silencer import Silencer
from flowgauge.service.sensor.thresholds import Setting, Thresholds
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.context import PackedContext
from flowgauge.service.state.documents.sensors import Change, Status, Totals
from flowgauge.service.state.messages.traffic import Counts
from flowgauge.service.state.outbox import Outbox

ITSELF = "flowgauge"


@dataclass(frozen=True)
class Defaults:
    """The service's settings: what a new sensor starts with, and what every sensor follows."""

    model: Model
    threshold: float
    live_budget: Budget
    home: tuple[str, ...] = ()  # networks; without any they are inferred
    max_channels: int = 1_000_000
    max_hosts: int = 65_536
    every_alert: bool = False
    context: Callable[[str], PackedContext] = lambda sensor: PackedContext()  # for new sensors


class Sensor(Packable):
    name: str
    now: float
    thresholds: Thresholds
    models: Models
    live_budget: Budget
    silencer: Silencer = Silencer()
    runs: dict[str, Run] = {}  # the last is the current one
    totals: Totals = Totals()  # without those of the runs that are still held
    changes: int = 0
    last_traffic: float | None = None
    last_label: float | None = None
    home: tuple[str, ...] = ()
    max_channels: int = Defaults.max_channels
    max_hosts: int = Defaults.max_hosts
    every_alert: bool = False
    context: PackedContext = PackedContext()

    @classmethod
    def new(cls, name: str, defaults: Defaults, now: float, out: Outbox) -> "Sensor":
        models = Models(sensor=name)
        version = models.keep(defaults.model, "initial", ITSELF, now, out)
        models.promote(version, defaults.model.to_bytes())
        thresholds = Thresholds(stack=[Setting(threshold=defaults.threshold)])
        budget = defaults.live_budget
        sensor = cls(name=name, now=now, thresholds=thresholds, models=models, live_budget=budget)
        sensor.configure(defaults)
        sensor.set_context(defaults.context(name))
        sensor.record(out, subject="model", action="start", version=version)
        return sensor

    def configure(self, defaults: Defaults) -> None:
        """Follow the settings, which may have changed since the sensor was stored."""
        self.home, self.every_alert = defaults.home, defaults.every_alert
        self.max_channels, self.max_hosts = defaults.max_channels, defaults.max_hosts

    def set_context(self, context: PackedContext) -> None:
        """Use these assets and indicators from now on."""
        self.context = context

    @property
    def run(self) -> Run | None:
        return next(reversed(self.runs.values()), None)

    @property
    def is_live(self) -> bool:
        return bool(self.run and self.run.state == "live")

    @property
    def deadline(self) -> float:
        """When it next needs to be told the time."""
        moments = [setting.expires for setting in self.thresholds.stack]
        moments += [active.expires for active in self.silencer.rules.values()]
        moments += [self.models.checkpoint_due, self.models.restatement_due]
        moments += [run.flush_due for run in self.runs.values()]
        return min(moment for moment in moments if moment is not None)

    def record(self, out: Outbox, **facts: Any) -> None:
        """Add to the audit record."""
        self.changes += 1
        given = {"sensor": self.name, "id": f"own-{self.changes}", "time": self.now, "who": ITSELF}
        if run := self.run:
            given |= {"run": run.id, "clock": run.clock.now / 1000}
        out.put(Change.model_validate(given | facts))

    def record_threshold(self, out: Outbox, action: str, before: float, **facts: Any) -> None:
        self.totals.threshold_changes += 1
        setting = self.thresholds.current.model_dump(exclude={"change"})
        self.record(out, subject="threshold", action=action, before=before, **setting, **facts)

    def retire(self, run: Run) -> None:
        self.totals = _with_run(self.totals, self.runs.pop(run.id))

    def report(self, out: Outbox) -> None:
        setting, models, totals = self.thresholds.current, self.models, self.totals
        for run in self.runs.values():
            run.report(self.now, out)
            totals = _with_run(totals, run)
        status = Status(
            sensor=self.name,
            id=self.name,
            time=self.now,
            live=self.is_live,
            active=any(not run.is_over for run in self.runs.values()),
            threshold=setting.threshold,
            policy=setting.policy,
            policy_holds=self._why_the_policy_holds(),
            expires=setting.expires,
            undoes=self.thresholds.undoable,
            suppressions=list(self.silencer.rules.values()),
            promoted=models.promoted[0],
            shadow=models.candidate[0] if models.candidate else None,
            frozen=models.frozen,
            run=self.run.id if self.run else None,
            last_traffic=self.last_traffic,
            last_label=self.last_label,
            totals=totals,
        )
        out.put(status)

    def _why_the_policy_holds(self) -> str | None:
        if not (policy := self.thresholds.current.policy):
            return None
        run = self.run
        return policy.why_it_holds(run.history.recent(run.sample)) if run else "it needs traffic"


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
