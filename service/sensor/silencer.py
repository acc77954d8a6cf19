"""A sensor's suppression rules, and how much each has silenced."""

from collections.abc import Sequence

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.incidents.alerts import Alerts
from flowgauge.service.detector.suppressing import Subjects, matches, of_alerts, of_findings
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.sensors import ActiveRule
from flowgauge.service.state.messages.tuning import Suppress
from flowgauge.service.state.outbox import RefusedError

MOST_RULES = 500


def active_rule(command: Suppress, now: float) -> ActiveRule:
    """The rule that the command adds."""
    facts = {"time": command.given or now, "description": command.rule.describe()}
    return ActiveRule.model_validate(vars(command) | facts)


class Silencer(Packable):
    """Where rules overlap, the oldest is credited."""

    rules: dict[str, ActiveRule] = {}

    def add(self, rule: ActiveRule) -> None:
        """Refuses one more than `MOST_RULES`."""
        if len(self.rules) >= MOST_RULES:
            raise RefusedError(f"a sensor has at most {MOST_RULES} suppression rules")
        self.rules[rule.id] = rule

    def remove(self, rule: str) -> ActiveRule:
        """By its id."""
        if rule not in self.rules:
            raise RefusedError("there is no such suppression rule")
        return self.rules.pop(rule)

    def expire(self, now: float) -> list[ActiveRule]:
        """Remove and return those whose time is up."""
        over = [r for r in self.rules.values() if (r.expires or np.inf) <= now]
        return [self.rules.pop(rule.id) for rule in over]

    def heard(self, alerts: Alerts) -> Array:
        """Marks the alerts that no rule silences."""
        return self._heard(of_alerts(alerts)) if self.rules else np.ones(len(alerts.rows), bool)

    def heard_findings(self, findings: Sequence[Finding]) -> Array:
        """Marks the findings that no rule silences."""
        return self._heard(of_findings(findings)) if self.rules else np.ones(len(findings), bool)

    def _heard(self, subjects: Subjects) -> Array:
        heard = np.ones(len(subjects.ends), bool)
        for active in self.rules.values():
            silenced = heard & matches(active.rule, subjects)
            active.silenced += int(silenced.sum())
            heard &= ~silenced
        return heard
