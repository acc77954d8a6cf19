"""What a suppression rule matches. The silencer, the preview and the offered rule all ask here.

Alerts, findings and whole incidents are laid out alike, as `Subjects`, for the one test `matches`.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS, halves, parse_network
from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.base.records import NAME
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.behaviour.names import registered_domain
from flowgauge.service.detector.classifier.families import family_of
from flowgauge.service.detector.incidents.alerts import PLAIN_ACTIVITIES, UNUSUAL, Alerts
from flowgauge.service.detector.scored import Scored
from flowgauge.service.state.documents.incidents import Incident
from flowgauge.service.state.suppression import Suppression

# What the classifier's probes are called once they turn out to go to one host and port.
_LONE_PROBES = ("probe", "repeated_calls")
# A rule for one of these findings also covers the classifier's alerts of that family.
_FAMILIES = {"scan": "probe", "flood": "DoS"}
_ENDS = [(name, np.int64) for name in ("src_high", "src_low", "dst_high", "dst_low", "dst_port")]


class Activity(NamedTuple):
    """The classifier and the findings name things apart."""

    name: str
    is_finding: bool = False


class Subjects(NamedTuple):
    """Row by row, all that a rule can ask about."""

    ends: Array  # with the addresses and the `dst_port` of a record's key
    activity: Array  # a position in `activities`
    activities: Sequence[Activity]
    is_lone: Array  # its source tried no other host or port
    names: pa.Array
    guessed: Array | None = None  # like `activity`: the classifier's own name for an unusual alert


class _Subject(NamedTuple):
    src: tuple[int, int]
    dst: tuple[int, int]
    port: int | None
    activity: Activity
    name: str | None


def matches(rule: Suppression, subjects: Subjects) -> Array:
    """Marks the rows that meet every condition of the rule."""
    matching = np.ones(len(subjects.ends), bool)
    if rule.port is not None:
        matching &= subjects.ends["dst_port"] == rule.port
    if rule.network:
        matching &= _has_ends(rule, subjects.ends)
    if rule.activity:
        matching &= _has_activity(rule, subjects)
    if rule.domain and matching.any():
        names = subjects.names.fill_null("").dictionary_encode()
        texts = names.dictionary.to_pylist()
        matching &= np.take([_is_under(name, rule.domain) for name in texts], names.indices)
    return matching


def of_alerts(alerts: Alerts) -> Subjects:
    """As they are before they are grouped, when the silencer sees them."""
    rows, activities = alerts.rows, [*map(Activity, alerts.activities)]
    names = alerts.batch.records.text(NAME).take(rows["row"])
    own = len(PLAIN_ACTIVITIES) + alerts.batch.scores["activity"][rows["row"]]
    guessed = np.where(rows["activity"] == UNUSUAL, own, rows["activity"])
    return Subjects(rows, rows["activity"], activities, rows["is_lone"], names, guessed)


def of_kept(kept: Scored) -> Subjects:
    """Alerts as an incident keeps them."""
    codes, activities = kept.scores["activity"], [*map(Activity, kept.activities)]
    return _after_grouping(kept.records.keys, codes, activities, kept.records.text(NAME))


def of_findings(findings: Sequence[Finding]) -> Subjects:
    """One row each."""
    return _laid_out(
        _Subject(_bounds(f.src)[0], _bounds(f.dst)[0], f.port, Activity(f.activity, True), f.name)
        for f in findings
    )


def covered(rule: Suppression, incidents: Sequence[Incident]) -> Array:
    """Marks the incidents of which the rule would have silenced every alert and finding."""
    return next(covered_by_each([rule], incidents))


def covered_by_each(rules: Iterable[Suppression], incidents: Sequence[Incident]) -> Iterator[Array]:
    """As `covered`. The incidents are laid out only once, which is most of the work."""
    subjects, owners = _of_incidents(incidents)
    for rule in rules:
        yield np.bincount(owners[~matches(rule, subjects)], minlength=len(incidents)) == 0


def has_activity(rule: Suppression, incidents: Sequence[Incident]) -> Array:
    """Marks the incidents that have some of the rule's activity; all, if it names none."""
    subjects, owners = _of_incidents(incidents)
    named = owners[_has_activity(rule, subjects)] if rule.activity else owners
    return np.isin(np.arange(len(incidents)), named)


def narrowest_rule(incident: Incident) -> Suppression:
    """The rule to offer: it has every condition that the whole incident meets.

    Unrelated alerts are silenced only by activity, since a rule for them all would hide too much.
    """

    def if_met(**condition: object) -> dict[str, object]:
        try:
            return (
                condition if covered(Suppression.model_validate(condition), [incident])[0] else {}
            )
        except ValueError:  # it has no such thing, or the network gave a name that is no domain
            return {}

    src, dst = (None if (end or "").endswith("/0") else end for end in (incident.src, incident.dst))
    domain = if_met(domain=_domain_of(incident))
    conditions = domain | if_met(port=incident.port)
    target = {} if domain else if_met(network=dst, side="dst")
    if source := if_met(network=src, side="src"):
        conditions |= source | {"peer": target.get("network")}
    else:
        conditions |= target
    is_sweep = incident.activity in _LONE_PROBES and "port" not in conditions
    own = {"activity": "scan" if is_sweep else incident.activity}
    if incident.background or not conditions:
        return Suppression.model_validate(conditions | own)
    kinds = (if_met(activity=name) for name in (own["activity"], *_FAMILIES))
    return Suppression.model_validate(conditions | next(filter(None, kinds), {}))


def is_public_suffix(domain: str) -> bool:
    """Whether strangers can have names under it, as under `com` or `github.io`."""
    return not registered_domain(domain) and bool(registered_domain(f"name.{domain}"))


def _domain_of(incident: Incident) -> str | None:
    """A finding's peer that is known by name changes its address, so the rule must name it."""
    peer = incident.finding.example.peer if incident.finding else ""
    own = [name for name in incident.names if _is_under(name, peer)]
    has_several = len(own) > 1 or "dst" in incident.unlisted
    domain = (peer if has_several else own[0]) if own else None
    return domain if domain and not is_public_suffix(domain) else None


def _of_incidents(incidents: Sequence[Incident]) -> tuple[Subjects, Array]:
    """With the position of each row's incident."""
    parts = [list(_extremes(incident)) for incident in incidents]
    owners = np.repeat(np.arange(len(parts)), np.array([len(part) for part in parts], int))
    return _laid_out(itertools.chain(*parts)), owners


def _extremes(incident: Incident) -> Iterator[_Subject]:
    """A rule that holds for these holds for all that lies between them."""
    names = incident.names * bool(incident.finding or incident.targets == 1)
    activities = [*map(Activity, incident.activities)]
    if finding := incident.finding:
        activities += [Activity(a, True) for a in (finding.activity, *finding.earlier_activities)]
    # A finding with many targets names none, whichever ones its alerts have.
    is_anywhere = finding and (incident.targets > 1 or "dst" in incident.unlisted)
    ends = _bounds(incident.src), _bounds(None if is_anywhere else incident.dst)
    columns = *ends, [incident.port], activities or [Activity(incident.activity)], names or [""]
    return itertools.starmap(_Subject, itertools.product(*columns))


def _laid_out(subjects: Iterable[_Subject]) -> Subjects:
    rows, codes = list(subjects), dict[Activity, int]()
    ends = np.array([(*r.src, *r.dst, NONE if r.port is None else r.port) for r in rows], _ENDS)
    activity = np.array([codes.setdefault(row.activity, len(codes)) for row in rows], int)
    return _after_grouping(ends, activity, [*codes], pa.array([r.name for r in rows], pa.string()))


def _after_grouping(
    ends: Array, activity: Array, activities: Sequence[Activity], names: pa.Array
) -> Subjects:
    is_lone = np.array([one.name in _LONE_PROBES for one in activities], bool)
    return Subjects(ends, activity, activities, is_lone[activity], names)


@functools.lru_cache(4096)
def _bounds(network: str | None) -> tuple[tuple[int, int], ...]:
    """Its first address, and its last if that is another."""
    if not network:
        return ((NO_ADDRESS, NO_ADDRESS),)
    first, mask = parse_network(network)
    return tuple(dict.fromkeys([halves(first), halves(first | ~mask % 2**128)]))


def _has_ends(rule: Suppression, ends: Array) -> Array:
    ways = [
        _is_within(ends, side, rule.network) & _is_within(ends, other, rule.peer)
        for side, other in (("src", "dst"), ("dst", "src"))
        if rule.side in ("either", side)
    ]
    return np.asarray(np.any(ways, axis=0))


def _is_within(ends: Array, side: str, network: str | None) -> Array:
    if not network:
        return np.ones(len(ends), bool)
    (high, low), (high_mask, low_mask) = map(halves, parse_network(network))
    highs, lows = ends[f"{side}_high"], ends[f"{side}_low"]
    return np.asarray(
        (highs & high_mask == high) & (lows & low_mask == low) & (highs != NO_ADDRESS)
    )


def _has_activity(rule: Suppression, subjects: Subjects) -> Array:
    def marked(flags: Iterable[bool]) -> Array:
        marks = np.fromiter(flags, bool)
        guessed = False if subjects.guessed is None else marks[subjects.guessed]
        return np.asarray(marks[subjects.activity] | guessed)

    matching = marked(one.name == rule.activity for one in subjects.activities)
    if family := _FAMILIES.get(rule.activity or ""):
        matching |= marked(_family(one) == family for one in subjects.activities)
    elif rule.activity in _LONE_PROBES:
        is_probe = marked(_family(one) == "probe" for one in subjects.activities)
        matching |= is_probe & (subjects.is_lone | (rule.port is not None))
    return matching


@functools.lru_cache(1024)
def _family(activity: Activity) -> str | None:
    if activity.is_finding:
        return None
    return "probe" if activity.name in _LONE_PROBES else family_of(activity.name)


def _is_under(name: str, domain: str) -> bool:
    return f".{name.lower()}".endswith(f".{domain}")
