"""What a suppression rule does to the incidents that are stored."""

from collections.abc import Sequence
from itertools import compress, islice

import numpy as np
from pydantic import BaseModel, Field

from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.detector.suppressing import (
    covered,
    covered_by_each,
    has_activity,
    matches,
    of_kept,
)
from flowgauge.service.state.documents.sensors import ActiveRule, Status
from flowgauge.service.state.suppression import Suppression
from flowgauge.service.store.incidents import (
    MOST_COUNTED,
    IncidentQuery,
    TriagedIncident,
    incidents_where,
    search,
)
from flowgauge.service.store.kept import COLUMNS, scored_of
from flowgauge.service.store.status import IncidentStatus
from flowgauge.service.store.store import Store

_LISTED = 50
_MOST_SAMPLED = 500  # incidents, whose kept connections are tried against a rule


class RulePreview(BaseModel):
    """What a rule would have hidden. Each list has the most urgent, judged or not."""

    covered: list[TriagedIncident] = Field(description="Wholly hidden")
    covered_total: int
    touched: list[TriagedIncident] = Field(description="Some of their kept alerts are hidden")
    touched_total: int
    alerts: int = Field(description="Of the incidents that are covered")
    attacks: list[TriagedIncident] = Field(description="Hidden at all, and judged to be attacks")
    overlaps: list[ActiveRule] = Field(description="Rules in force that cover some of the same")


def preview(store: Store, sensor: Status, rule: Suppression) -> RulePreview:
    """Changes nothing."""
    candidates = _candidates(store, sensor.sensor, rule, [])
    is_covered = covered(rule, candidates)
    hidden, others = (list(compress(candidates, marks)) for marks in (is_covered, ~is_covered))
    others = list(compress(others, has_activity(rule, others)))
    touched = [i for i in others[:_MOST_SAMPLED] if _hides_some(store, rule, i.id)]
    by_others = covered_by_each((active.rule for active in sensor.suppressions), hidden[:_LISTED])
    return RulePreview(
        covered=hidden[:_LISTED],
        covered_total=len(hidden),
        touched=touched[:_LISTED],
        touched_total=len(touched),
        alerts=sum(incident.alerts for incident in hidden),
        attacks=_attacks_among(store, rule, candidates),
        overlaps=[
            active
            for active, marks in zip(sensor.suppressions, by_others, strict=True)
            if active.rule == rule or marks.any()
        ],
    )


def hidden_attacks(store: Store, sensor: str, rule: Suppression) -> list[TriagedIncident]:
    """The incidents with a verdict of attack that it would have hidden, wholly or in part."""
    return _attacks_among(store, rule, _candidates(store, sensor, rule, ["attack", "closed"]))


def covered_by(store: Store, sensor: str, rule: Suppression) -> list[str]:
    """The incidents that adding the rule closes: those still waiting that it wholly covers."""
    candidates = _candidates(store, sensor, rule, ["open", "acknowledged"])
    return [incident.id for incident in compress(candidates, covered(rule, candidates))]


def released_by(store: Store, sensor: Status, rule_id: str) -> list[str]:
    """The incidents that removing the rule opens again: its own, less those that another covers."""
    rules = {active.id: active.rule for active in sensor.suppressions}
    if not (rule := rules.pop(rule_id, None)):
        return []
    # An incident keeps the id of the rule that closed it, even if this one has since stood in.
    candidates = _candidates(store, sensor.sensor, rule, ["suppressed"])
    own = incidents_where(store, "id IN (SELECT id FROM silences WHERE rule = ?)", rule_id)
    silenced = [*compress(candidates, covered(rule, candidates)), *own]
    distinct = list({incident.id: incident for incident in silenced}.values())
    is_released = np.ones(len(distinct), bool)
    for is_covered in covered_by_each(rules.values(), distinct):
        is_released &= ~is_covered
    return [incident.id for incident in compress(distinct, is_released)]


def _candidates(
    store: Store, sensor: str, rule: Suppression, statuses: Sequence[IncidentStatus]
) -> list[TriagedIncident]:
    terms = [rule.network, rule.peer, rule.port, rule.domain and rule.domain[-200:]]
    query = IncidentQuery(
        sensor=sensor,
        status=list(statuses),
        search=" ".join(str(term) for term in terms if term is not None),
        order="urgent",
    )
    return search(store, query.model_copy(update={"limit": MOST_COUNTED})).items


def _attacks_among(
    store: Store, rule: Suppression, incidents: Sequence[TriagedIncident]
) -> list[TriagedIncident]:
    judged = [i for i in incidents if i.verdict and i.verdict != NORMAL]
    marks = zip(judged, covered(rule, judged), strict=True)
    hidden = (i for i, is_covered in marks if is_covered or _hides_some(store, rule, i.id))
    return list(islice(hidden, _LISTED))


def _hides_some(store: Store, rule: Suppression, incident: str) -> bool:
    kept = scored_of(store.rows(f"SELECT {COLUMNS} FROM connections WHERE incident = ?", incident))
    return bool(matches(rule, of_kept(kept)).any())
