"""Error rates of what users act on: hosts and incidents, at every finding threshold."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any, Literal, NamedTuple

import numpy as np

from flowgauge.eval.metrics.calibration import calibration_figures
from flowgauge.eval.metrics.confusion import Confusion, ratio
from flowgauge.eval.metrics.histogram import Array, Floats, area_under
from flowgauge.eval.metrics.rates import count_interval, interval
from flowgauge.eval.metrics.sweep import GRID, from_step_up, step_of

NO_HOST = 0
_MOST_LABELS = 64
_PRIORITIES = ("high", "medium", "low")
# What a curve counts at each threshold. The last two count findings of any priority.
_COUNTED = ("caught", "accused", "attacks_caught", "true_incidents", "false_incidents")
_FINDINGS = ("false_findings", "true_findings")

Bounds = tuple[float, float]


class KnownAttack(NamedTuple):
    """One that labels or verdicts tell of."""

    label: str
    host: int  # the home host that made it, by any number but NO_HOST
    began: float = math.nan


class Judged(NamedTuple):
    """An incident whose truth is known, or a finding that stayed under the threshold."""

    priority: str | None  # None if it opened no incident
    strength: float  # the highest finding threshold at which it is above low; 0 for none
    probability: float | None  # its findings' highest
    host: int  # the suspect
    catches: Mapping[int, float]  # when it first reported each attack, by position; none if false


class Exposure(NamedTuple):
    """How much there was to be wrong about."""

    hosts: int
    days: float
    host_days: float


@dataclass(frozen=True, kw_only=True)
class HostRates:
    """Only incidents above low count. None is unknown, and intervals are 95%."""

    compromised: int
    caught: int
    clean: int
    accused: int  # clean hosts with an incident
    tp_rate: float | None
    tp_interval: Bounds | None
    fp_rate: float | None
    fp_interval: Bounds | None
    precision: float | None
    precision_interval: Bounds | None
    lift: float | None
    attacks: int
    attacks_caught: int
    attack_tp_rate: float | None
    attack_tp_interval: Bounds | None
    true_incidents: int
    false_incidents: int
    false_incidents_a_day: float | None
    false_incidents_a_day_interval: Bounds | None
    false_incidents_per_1000_host_days: float | None


@dataclass(frozen=True)
class AttackRates:
    """Of the attacks with one label."""

    attack: str
    attacks: int
    caught: int
    tp_rate: float
    tp_interval: Bounds
    median_seconds_to_detect: float | None


@dataclass(frozen=True)
class Precision:
    """Of the judged incidents of one priority."""

    true: int
    false: int
    precision: float | None
    precision_interval: Bounds | None


@dataclass(frozen=True, kw_only=True)
class HostQuality(HostRates):
    """The rates as they were, and what any other finding threshold would have given."""

    basis: Literal["labels", "verdicts"]
    days: float
    host_days: float
    auc: float | None
    median_seconds_to_detect: float | None  # of a host
    by_attack: list[AttackRates]
    by_priority: dict[str, Precision]
    calibration_error: float | None
    calibration: list[dict[str, Any]] = field(default_factory=list)
    # Counts at each threshold at which one of them changes, from the lowest up.
    curve: dict[str, list[float]] = field(default_factory=dict)

    def at(self, threshold: float) -> HostRates:
        """Had this finding threshold been in force, and no suppression rule."""
        counts = {name: int(self._at(name, np.array(threshold))) for name in _COUNTED}
        exposure = Exposure(self.compromised + self.clean, self.days, self.host_days)
        return _rates(self.compromised, self.attacks, exposure, **counts)

    def false_a_day(self) -> Floats | None:
        """False incidents above low, at each threshold of the grid."""
        return self._at("false_incidents", GRID) / self.days if self.days else None

    def findings(self) -> Array:
        """The false and the true, by step of the grid."""
        return -np.diff([self._at(name, GRID) for name in _FINDINGS], append=0).astype(np.int64)

    def curves(self) -> dict[str, list[float]] | None:
        """ROC and lift, from the highest threshold down, once there are hosts of both kinds."""
        if not (self.compromised and self.clean):
            return None
        thresholds = self.curve["threshold"][::-1]
        caught, accused = (np.array(self.curve[name][::-1]) for name in _COUNTED[:2])
        share = (caught + accused) / (self.compromised + self.clean)
        points = {
            "threshold": np.array(thresholds),
            "tp_rate": caught / self.compromised,
            "fp_rate": accused / self.clean,
            "alert_share": share,
            "lift": caught / self.compromised / np.where(share, share, 1),
        }
        return {name: values[share > 0].tolist() for name, values in points.items()}

    def _at(self, name: str, thresholds: Floats) -> Floats:
        positions = np.searchsorted(self.curve["threshold"], thresholds)
        return np.asarray(np.append(self.curve[name], 0)[positions])


def host_quality(
    basis: Literal["labels", "verdicts"],
    attacks: Sequence[KnownAttack],
    judged: Sequence[Judged],
    exposure: Exposure,
) -> HostQuality:
    """A host is compromised if it made an attack, and caught if one of its attacks is."""
    compromised = {attack.host for attack in attacks} - {NO_HOST}
    raised = [one for one in judged if one.priority in _PRIORITIES[:2]]
    happened = _strengths(attacks, [one._replace(strength=1) for one in raised], compromised)
    strengths = _strengths(attacks, [one for one in judged if one.strength], compromised)
    hosts = max(exposure.hosts, len(compromised) + len(strengths["accused"]))
    exposure, steps = exposure._replace(hosts=hosts), _by_step(strengths | _findings(judged))
    # Hosts that nothing was raised on come last, in no order.
    ranked = np.stack([steps["accused"], steps["caught"]])
    ranked[:, 0] += np.array([hosts - len(compromised), len(compromised)]) - ranked.sum(axis=1)
    changes = np.flatnonzero(np.any(list(steps.values()), axis=0))
    times = _least(pair for one in raised for pair in one.catches.items())
    counts = {name: len(values) for name, values in happened.items()}
    return HostQuality(
        **vars(_rates(len(compromised), len(attacks), exposure, **counts)),
        basis=basis,
        days=exposure.days,
        host_days=exposure.host_days,
        auc=area_under(ranked),
        median_seconds_to_detect=_median(host_delays(attacks, times)),
        by_attack=_by_attack(attacks, times),
        by_priority={name: _precision(judged, name) for name in _PRIORITIES},
        curve={"threshold": GRID[changes].tolist()}
        | {name: from_step_up(counts)[changes].tolist() for name, counts in steps.items()},
        **_calibration(judged),
    )


def host_delays(attacks: Sequence[KnownAttack], times: Mapping[int, float]) -> list[float]:
    """For each home host that was caught, the seconds since its first attack began."""
    began = _least((attack.host, attack.began) for attack in attacks)
    found = _least((attacks[at].host, time) for at, time in times.items())
    return [time - began[host] for host, time in found.items() if host != NO_HOST]


def _strengths(
    attacks: Sequence[KnownAttack], judged: Sequence[Judged], compromised: set[int]
) -> dict[str, list[float]]:
    """For each thing that is counted, the highest threshold at which it is."""
    false = [one for one in judged if not one.catches]
    of_attacks = _greatest((at, one.strength) for one in judged for at in one.catches)
    caught = _greatest((attacks[at].host, strength) for at, strength in of_attacks.items())
    accused = _greatest((one.host, one.strength) for one in false)
    return {
        "caught": [strength for host, strength in caught.items() if host != NO_HOST],
        "accused": [
            s for host, s in accused.items() if host != NO_HOST and host not in compromised
        ],
        "attacks_caught": list(of_attacks.values()),
        "true_incidents": [one.strength for one in judged if one.catches],
        "false_incidents": [one.strength for one in false],
    }


def _findings(judged: Sequence[Judged]) -> dict[str, list[float]]:
    return {
        name: [j.probability for j in judged if j.probability and bool(j.catches) == is_true]
        for is_true, name in enumerate(_FINDINGS)
    }


def _by_step(values: Mapping[str, list[float]]) -> dict[str, Array]:
    return {n: np.bincount(step_of(np.array(v)), minlength=len(GRID)) for n, v in values.items()}


def _rates(compromised: int, attacks: int, exposure: Exposure, **counts: Any) -> HostRates:
    clean, days = exposure.hosts - compromised, exposure.days
    caught, accused, false = counts["caught"], counts["accused"], counts["false_incidents"]
    low, high = count_interval(false)
    return HostRates(
        compromised=compromised,
        clean=clean,
        attacks=attacks,
        **counts,
        **_share("tp_rate", caught, compromised),
        **_share("fp_rate", accused, clean),
        **_share("precision", caught, caught + accused),
        **_share("attack_tp_rate", counts["attacks_caught"], attacks),
        lift=Confusion(caught, accused, compromised - caught, clean - accused).lift,
        false_incidents_a_day=ratio(false, days),
        false_incidents_a_day_interval=(low / days, high / days) if days else None,
        false_incidents_per_1000_host_days=ratio(1000 * false, exposure.host_days),
    )


def _share(name: str, part: int, whole: int) -> dict[str, Any]:
    bounds = interval(part / whole, whole) if whole else None
    return {name: ratio(part, whole), f"{name.removesuffix('_rate')}_interval": bounds}


def _by_attack(attacks: Sequence[KnownAttack], times: Mapping[int, float]) -> list[AttackRates]:
    """The commonest first."""
    positions = defaultdict(list)
    for at, attack in enumerate(attacks):
        positions[attack.label].append(at)
    rates = []
    for label, own in sorted(positions.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        delays = [times[at] - attacks[at].began for at in own if at in times]
        share = _share("tp_rate", len(delays), len(own))
        rates.append(
            AttackRates(
                label, len(own), len(delays), **share, median_seconds_to_detect=_median(delays)
            )
        )
    return rates[:_MOST_LABELS]


def _precision(judged: Sequence[Judged], priority: str) -> Precision:
    own = [bool(one.catches) for one in judged if one.priority == priority]
    return Precision(sum(own), len(own) - sum(own), **_share("precision", sum(own), len(own)))


def _calibration(judged: Sequence[Judged]) -> dict[str, Any]:
    if not (
        findings := [(bool(one.catches), one.probability) for one in judged if one.probability]
    ):
        return {"calibration_error": None}
    figures = calibration_figures(*map(np.array, zip(*findings, strict=True)))
    for one in figures["calibration"]:
        one["findings"] = one.pop("connections")
    return {name: figures[name] for name in ("calibration", "calibration_error")}


def _median(delays: Sequence[float]) -> float | None:
    """Verdicts do not say when an attack began."""
    known = [delay for delay in delays if not math.isnan(delay)]
    return round(max(median(known), 0), 3) if known else None


def _least(pairs: Iterable[tuple[int, float]]) -> dict[int, float]:
    return dict(sorted(pairs, reverse=True))


def _greatest(pairs: Iterable[tuple[int, float]]) -> dict[int, float]:
    return dict(sorted(pairs))
