"""A sensor's suppression rules, and how much each has silenced."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.scored import Output
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.sensors import ActiveRule
from flowgauge.service.state.outbox import RefusedError

MOST_RULES = 500


class Silencer(Packable):
    rules: dict[str, ActiveRule] = {}

    def add(self, rule: ActiveRule) -> None:
        if len(self.rules) >= MOST_RULES:
            raise RefusedError(f"a sensor has at most {MOST_RULES} suppression rules")
        self.rules[rule.id] = rule

    def remove(self, rule: str) -> ActiveRule:
        if rule not in self.rules:
            raise RefusedError("there is no such suppression rule")
        return self.rules.pop(rule)

    def expire(self, now: float) -> list[ActiveRule]:
        over = [r for r in self.rules.values() if (r.expires or np.inf) <= now]
        return [self.rules.pop(rule.id) for rule in over]

    def heard(self, output: Output) -> Array:
        """The rows that raise an alert which no rule silences."""
        heard, rows = output.raises.copy(), output.rows
        for active in self.rules.values() if heard.any() else ():
            matching = active.rule.matches(
                rows.records.keys, rows.scores["activity"], rows.activities
            )
            active.silenced += int((heard & matching).sum())
            heard &= ~matching
        return heard
