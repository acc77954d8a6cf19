"""A sensor's suppression rules, and how much each has silenced."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import NAME
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.incidents.alerts import PROBE, Alerts
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.sensors import ActiveRule
from flowgauge.service.state.outbox import RefusedError
from flowgauge.service.state.suppression import RENAMED_PROBES, Subject, Suppression

MOST_RULES = 500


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
        heard = np.ones(len(alerts.rows), bool)
        for active in self.rules.values():
            silenced = heard & _matches(active.rule, alerts)
            active.silenced += int(silenced.sum())
            heard &= ~silenced
        return heard

    def hears(self, finding: Finding) -> bool:
        """Whether no rule silences it."""
        names = [finding.name] if finding.name else []
        subject = Subject(finding.src, finding.dst, finding.port, [finding.activity], names)
        if active := next((r for r in self.rules.values() if r.rule.covers(subject)), None):
            active.silenced += 1
        return not active


def _matches(rule: Suppression, alerts: Alerts) -> Array:
    rows = alerts.rows
    matching = rule.matches(rows, rows["activity"], alerts.activities)
    if rule.activity in RENAMED_PROBES:  # they get that name only once they are grouped
        would_be = (rows["family"] == PROBE) & (rows["is_lone"] | (rule.port is not None))
        matching |= would_be & rule.matches_ends(rows)
    if rule.domain and matching.any():
        names = alerts.batch.records.text(NAME).take(rows["row"]).fill_null("").dictionary_encode()
        matching &= np.take([*map(rule.matches_name, names.dictionary.to_pylist())], names.indices)
    return matching
