"""The commands that take a sensor from one tuning to another, and back."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.text.label_names import given_label
from flowgauge.service.state.codec import pack
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.state.documents.sensors import ActiveRule
from flowgauge.service.state.messages.base import new_id
from flowgauge.service.state.messages.learning import Judge
from flowgauge.service.state.messages.retuning import Retuning
from flowgauge.service.state.messages.tuning import SetThreshold, Suppress, Undo, Unsuppress
from flowgauge.service.state.tuning import Entry, Tuning, VerdictEntry, seconds
from flowgauge.service.tuning import merging
from flowgauge.service.tuning.export import CARRIED, rule_entry

_NO_RUN = "tuning"


class Held(NamedTuple):
    """What a sensor has, in its own terms."""

    rules: Sequence[ActiveRule] = ()
    verdicts: Mapping[str, Verdict] = {}  # by `entry_id`
    is_taken: Callable[[str], bool] = lambda subject: False  # by another sensor


def retuning(before: Tuning, after: Tuning, held: Held, who: str) -> tuple[Retuning, Retuning]:
    """The change, and its inverse. `after` is what `merged` made of `before`."""
    change, inverse, sensor = Retuning(), Retuning(), before.sensor

    def made(entry: Entry) -> dict[str, Any]:
        by = {"who": entry.who or who, "reason": entry.why, "given": seconds(entry.when)}
        return {"sensor": sensor, **by}

    for scope, _, setting in merging.changed_thresholds(before, after):
        if setting:
            fields = {"scope": scope, "threshold": setting.value, "expires": seconds(setting.until)}
            command = SetThreshold.model_validate(
                made(setting) | fields | {"policy": setting.policy}
            )
            change.thresholds.append(command)
            inverse.taken_back.append(Undo(sensor=sensor, scope=command.scope, change=command.id))
    keys = [rule_entry(active).key for active in held.rules]
    for key, _, rule in merging.changed_rules(before, after):
        for active in (active for active, own in zip(held.rules, keys, strict=True) if own == key):
            change.removed.append(Unsuppress(sensor=sensor, rule=active.id))
            inverse.added.append(Suppress(**vars(active), sensor=sensor, given=active.time))
        if rule:
            addition = Suppress(
                **made(rule), rule=rule.rule, expires=seconds(rule.until), origin=rule.sensor
            )
            change.added.append(addition)
            inverse.removed.append(Unsuppress(sensor=sensor, rule=addition.id))
    for key, _, entry in merging.changed_verdicts(before, after):
        former = held.verdicts.get(key)
        was = _repeated(former) if former else _withdrawal(sensor, _subject(entry, sensor, held))
        new = _withdrawal(sensor, was.subject)
        if entry:
            new = Judge.model_validate(vars(was) | made(entry) | _taught(entry, after))
        new.who, was.who = new.who or who, was.who or who
        new.expected, was.expected = was.label, new.label
        change.verdicts.append(pack(new))
        inverse.verdicts.append(pack(was))
    return change, inverse


def _subject(entry: VerdictEntry | None, sensor: str, held: Held) -> str:
    """Subjects are unique across a service, so a verdict from elsewhere gets one of its own."""
    assert entry
    if entry.sensor or held.is_taken(entry.id):
        return entry.id + CARRIED + hashlib.sha256(sensor.encode()).hexdigest()[:7]
    return entry.id


def _repeated(verdict: Verdict) -> Judge:
    return Judge.model_validate(vars(verdict) | {"id": new_id(), "subject": verdict.id})


def _withdrawal(sensor: str, subject: str) -> Judge:
    return Judge(sensor=sensor, run=_NO_RUN, subject=subject, label="", records=Records.blank(0))


def _taught(entry: VerdictEntry, tuning: Tuning) -> dict[str, Any]:
    return {
        "label": given_label(entry.label),
        "description": entry.about,
        "everywhere": entry.everywhere,
        "example": entry.finding and entry.finding.model_dump(),
        "outline": entry.outline,
        "origin": entry.sensor,
        "records": tuning.records_of(entry.id),
    }
