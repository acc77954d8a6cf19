"""A sensor's tuning, from the view."""

from collections.abc import Iterable

from flowgauge.feature_extractor.text.label_names import written_label
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.state.documents.sensors import ActiveRule, Status
from flowgauge.service.state.documents.thresholds import InForce, Scope, SetBy
from flowgauge.service.state.tuning import (
    VERSION,
    RuleEntry,
    ThresholdEntry,
    Tuning,
    VerdictEntry,
    as_text,
    moment,
)

CARRIED = "~"  # in a verdict's subject, before what makes it unique to its sensor


def tuning_of(sensor: Status, standing: Iterable[Verdict]) -> Tuning:
    """Each list is in order of time, which is the order in which a sensor uses it."""
    verdicts = sorted(standing, key=lambda verdict: verdict.given)
    rules = sorted(sensor.suppressions, key=lambda active: active.time)
    scopes: dict[Scope, Status | InForce] = {"connections": sensor, "findings": sensor.findings}
    return Tuning.model_construct(
        version=VERSION,
        sensor=sensor.sensor,
        threshold={scope: _threshold(setting) for scope, setting in scopes.items()},
        suppress=list({entry.key: entry for entry in map(rule_entry, rules)}.values()),
        verdict=list(map(_verdict, verdicts)),
        connections={
            entry_id(verdict): as_text(verdict.records)
            for verdict in verdicts
            if len(verdict.records) or not verdict.example
        },
    )


def entry_id(verdict: Verdict) -> str:
    """The same at every sensor that has it."""
    return verdict.id.partition(CARRIED)[0]


def rule_entry(active: ActiveRule) -> RuleEntry:
    """As the file has it."""
    made = {"who": active.who, "when": moment(active.time), "why": active.reason}
    fields = {"until": moment(active.expires), "sensor": active.origin}
    return RuleEntry.model_validate(active.rule.model_dump() | made | fields)


def _threshold(setting: Status | InForce) -> ThresholdEntry:
    by = setting.set_by or SetBy()
    return ThresholdEntry(
        value=setting.threshold,
        policy=setting.policy,
        until=moment(setting.expires),
        who=by.who,
        when=moment(by.time),
        why=by.reason,
    )


def _verdict(verdict: Verdict) -> VerdictEntry:
    return VerdictEntry.model_validate(
        {
            "id": entry_id(verdict),
            "label": written_label(verdict.label),
            "about": verdict.description,
            "everywhere": verdict.everywhere,
            "finding": verdict.example and verdict.example.model_dump(),
            "outline": verdict.outline,
            "sensor": verdict.origin,
            "who": verdict.who,
            "when": moment(verdict.given),
            "why": verdict.reason,
        }
    )
