"""A tuning at work outside a sensor."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self

from flowgauge.service.sensor.lessons import verdict_of
from flowgauge.service.sensor.silencer import Silencer, active_rule
from flowgauge.service.sensor.verdicts import Verdicts
from flowgauge.service.state.documents.sensors import ActiveRule
from flowgauge.service.state.documents.thresholds import Scope
from flowgauge.service.state.messages.retuning import Retuning
from flowgauge.service.state.names import ANY_SITE, DEFAULT_SENSOR
from flowgauge.service.state.tuning import VERSION, Tuning
from flowgauge.service.tuning.changes import Held, retuning
from flowgauge.service.tuning.merging import merged


@dataclass(frozen=True)
class Tuned:
    """The parts of a sensor that tuning sets."""

    thresholds: dict[Scope, float] = field(default_factory=dict)
    rules: dict[str, ActiveRule] = field(default_factory=dict)
    verdicts: Verdicts = field(default_factory=Verdicts)

    @classmethod
    def of(cls, tuning: Tuning, sensor: str | None = None) -> Self:
        """As a new sensor of that name would be with it. By default, the one whose tuning it is."""
        sensor = sensor or (DEFAULT_SENSOR if tuning.sensor == ANY_SITE else tuning.sensor)
        blank, now = Tuning(version=VERSION, sensor=sensor), datetime.now(UTC)
        change, _ = retuning(blank, merged(blank, tuning, now), Held(), "")
        return cls().after(change, now.timestamp())

    def after(self, change: Retuning, now: float) -> Self:
        """A copy."""
        thresholds = {new.scope: new.starting_from(0) for new in change.thresholds}
        removed = {removal.rule for removal in change.removed}
        rules = {key: active for key, active in self.rules.items() if key not in removed}
        rules |= {addition.id: active_rule(addition, now) for addition in change.added}
        verdicts = self.verdicts
        if change.verdicts:
            verdicts = verdicts.duplicate()
            verdicts.put_all([verdict_of(command, now) for command in change.judgements()])
        return type(self)(self.thresholds | thresholds, rules, verdicts)

    def silencer(self) -> Silencer:
        """With counts of its own."""
        return Silencer(rules={key: active.model_copy() for key, active in self.rules.items()})
