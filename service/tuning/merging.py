"""What a sensor's tuning becomes under a file, and how the two differ."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

from flowgauge.service.state.documents.tuning import Difference
from flowgauge.service.state.tuning import (
    VERSION,
    Entry,
    RuleEntry,
    ThresholdEntry,
    Tuning,
    VerdictEntry,
)

Kind = TypeVar("Kind", bound=Entry)
Listed = TypeVar("Listed", RuleEntry, VerdictEntry)


class Changed(NamedTuple, Generic[Kind]):
    """An entry that is added, changed or removed."""

    key: str
    before: Kind | None
    after: Kind | None


def merged(current: Tuning, file: Tuning, now: datetime) -> Tuning:
    """A sensor's own file replaces its tuning. Another's leaves what the sensor made itself."""
    thresholds = {
        scope: _newer(current.threshold.get(scope), entry)
        for scope, entry in file.threshold.items()
        if not _has_ended(entry, now)
    }
    rules = [rule for rule in file.suppress if not _has_ended(rule, now)]
    verdicts = _merged(current.verdict, file.verdict, current.sensor, file.sensor)
    is_kept = {id(entry) for entry in current.verdict}
    sources = ((v.id, current if id(v) in is_kept else file) for v in verdicts)
    return Tuning.model_construct(
        version=VERSION,
        sensor=current.sensor,
        threshold=current.threshold | thresholds,
        suppress=_merged(current.suppress, rules, current.sensor, file.sensor),
        verdict=verdicts,
        connections={key: of.connections[key] for key, of in sources if key in of.connections},
    )


def changed_thresholds(before: Tuning, after: Tuning) -> list[Changed[ThresholdEntry]]:
    """By scope."""
    return _changed(*({str(s): e for s, e in each.threshold.items()} for each in (before, after)))


def changed_rules(before: Tuning, after: Tuning) -> list[Changed[RuleEntry]]:
    """By their conditions."""
    return _changed(*({rule.key: rule for rule in each.suppress} for each in (before, after)))


def changed_verdicts(before: Tuning, after: Tuning) -> list[Changed[VerdictEntry]]:
    """By id."""
    return _changed(*({entry.key: entry for entry in each.verdict} for each in (before, after)))


def differences(before: Tuning, after: Tuning) -> list[Difference]:
    """In words. `after` is what `merged` made of `before`."""
    kinds: dict[
        str, Sequence[Changed[ThresholdEntry] | Changed[RuleEntry] | Changed[VerdictEntry]]
    ] = {
        "threshold": changed_thresholds(before, after),
        "suppress": changed_rules(before, after),
        "verdict": changed_verdicts(before, after),
    }
    return [
        Difference.model_validate(
            {
                "action": "change" if old and new else "add" if new else "remove",
                "kind": kind,
                "text": f"{key}: " * (kind == "threshold") + _text(old, new),
            }
        )
        for kind, changes in kinds.items()
        for key, old, new in changes
    ]


def _merged(current: list[Listed], given: list[Listed], sensor: str, author: str) -> list[Listed]:
    """An entry's `sensor` is None in the result if it was made at `sensor` itself."""
    is_own_file, known = author == sensor, {entry.key: entry for entry in current}
    entries = {k: e for k, e in known.items() if not is_own_file and e.sensor != author}
    for entry in given:
        former, origin = known.get(entry.key), entry.sensor or author
        if is_own_file or not former or former.sensor:
            placed = entry.model_copy(update={"sensor": None if origin == sensor else origin})
            entries[entry.key] = _newer(former, placed)
    return sorted(entries.values(), key=lambda e: e.when.timestamp() if e.when else float("inf"))


def _newer(former: Kind | None, entry: Kind) -> Kind:
    """An entry that was edited, but still names its first author, is by whoever applies it."""
    if not former:
        return entry
    is_moved = getattr(former, "sensor", None) != getattr(entry, "sensor", None)
    if former.meaning() == entry.meaning() and not (is_moved and isinstance(entry, VerdictEntry)):
        return former
    is_stale = (former.who, former.when) == (entry.who, entry.when)
    return entry.model_copy(update={"who": "", "when": None}) if is_stale else entry


def _has_ended(entry: ThresholdEntry | RuleEntry, now: datetime) -> bool:
    return bool(entry.until and entry.until <= now)


def _changed(before: Mapping[str, Kind], after: Mapping[str, Kind]) -> list[Changed[Kind]]:
    pairs = (Changed(key, before.get(key), after.get(key)) for key in {**before, **after})
    return [pair for pair in pairs if pair.before != pair.after]


def _text(old: Entry | None, new: Entry | None) -> str:
    texts = [", ".join(_phrases(entry)) for entry in (old, new) if entry]
    if old and new and texts[0] == texts[1]:
        names = [name for name, value in new.meaning().items() if old.meaning()[name] != value]
        return f"{texts[0]} (its {' and '.join(f'`{name}`' for name in names or ['sensor'])})"
    return " -> ".join(texts)


def _phrases(entry: Entry) -> Iterator[str]:
    match entry:
        case ThresholdEntry():
            yield f"{entry.value:g}"
            if policy := entry.policy:
                yield f"following {policy.goal}" + (f" {policy.target:g}" if policy.target else "")
        case RuleEntry():
            yield entry.describe()
        case VerdictEntry():
            yield f"{entry.id} is {entry.label}" + " on every host" * entry.everywhere
            if entry.sensor:
                yield f"given at {entry.sensor}"
            if entry.about:
                yield f'"{entry.about[:200]}"'
    if until := getattr(entry, "until", None):
        yield f"until {until:%Y-%m-%d %H:%M:%SZ}"
