"""Error rates together with how far they can be trusted."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from flowgauge.eval.metrics.confusion import Confusion
from flowgauge.eval.metrics.histogram import Array, Floats

FEWEST_VERDICTS = 10  # effective ones of a class, under which its rate is unknown
_Z = 1.959964  # for 95%

Basis = Literal["labels", "verdicts", "none"]


def interval(rate: float, trials: float) -> tuple[float, float]:
    """Wilson's, which also takes the fractional sample sizes that weights give."""
    prior = _Z**2 / trials
    middle = (rate + prior / 2) / (1 + prior)
    spread = math.sqrt(prior * rate * (1 - rate) + prior**2 / 4) / (1 + prior)
    return max(min(middle - spread, rate), 0), min(max(middle + spread, rate), 1)


def count_interval(count: int) -> tuple[float, float]:
    """For the mean of a Poisson count. It is the score interval, as Wilson's is for a rate."""
    middle, spread = count + _Z**2 / 2, _Z * math.sqrt(count + _Z**2 / 4)
    return max(middle - spread, 0) if count else 0, middle + spread


@dataclass(frozen=True)
class Evidence:
    """How many independent examples of each class stand behind a confusion matrix."""

    basis: Basis
    normal: float
    attacks: float

    def knows(self, examples: float) -> bool:
        """Whether so many examples of a class are enough to state its rate."""
        return examples >= (FEWEST_VERDICTS if self.basis == "verdicts" else 1)


@dataclass(frozen=True)
class Sample:
    """Verdicts on connections that were drawn at random, each with a known chance."""

    probabilities: Floats
    alerts: Array
    is_attack: Array
    chances: Floats

    @classmethod
    def of(cls, verdicts: ArrayLike) -> "Sample":
        """From rows of probability, alert, is_attack and chance."""
        probabilities, alerts, is_attack, chances = np.array(verdicts, float).reshape(-1, 4).T
        return cls(probabilities, alerts > 0, is_attack > 0, chances)

    def weights(self, connections: float) -> Floats:
        """How many of so many connections each verdict stands for."""
        inverse = 1 / self.chances
        return inverse * connections / inverse.sum() if len(inverse) else inverse

    def at(self, threshold: float) -> "Sample":
        """The same verdicts, had this threshold been in force."""
        return replace(self, alerts=self.probabilities >= threshold)

    def evidence(self) -> Evidence:
        """How many verdicts of each class the sample is worth."""
        normal, attacks = (
            _effective_size(self.chances[self.is_attack == a]) for a in (False, True)
        )
        return Evidence("verdicts" if len(self.chances) else "none", normal, attacks)

    def rates(self, connections: float, alerts: float | None = None) -> "Rates":
        """Estimates for all the connections. Given `alerts`, the counts have intervals too."""
        rates = rates_of(self.confusion(connections, alerts), self.evidence())
        if alerts is None:
            return rates
        bounds: dict[str, tuple[int, int]] = {}
        for alerted, total, attacks, normal in (
            (True, round(alerts), "tp", "fp"),
            (False, round(connections - alerts), "fn", "tn"),
        ):
            low, high = (round(total * share) for share in self._attack_share_interval(alerted))
            bounds |= {attacks: (low, high), normal: (total - high, total - low)}
        known = {name: pair for name, pair in bounds.items() if getattr(rates, name) is not None}
        return replace(rates, count_intervals=known)

    def confusion(self, connections: float, alerts: float | None = None) -> Confusion:
        """Given the true number of `alerts`, verdicts on alerts stand for exactly so many.

        Otherwise an uneven draw could estimate more catches than there were alerts.
        """
        cells = np.bincount(2 * ~self.alerts + ~self.is_attack, self.weights(connections), 4)
        if alerts is not None:
            for pair, total in zip(
                cells.reshape(2, 2), (alerts, connections - alerts), strict=True
            ):
                if pair.any():
                    pair[0] = round(total * pair[0] / pair.sum())
                    pair[1] = total - pair[0]
        return Confusion(*cells.round().astype(int).tolist())

    def _attack_share_interval(self, alerted: bool) -> tuple[float, float]:
        """Among the connections that alerted, or among those that did not."""
        if not (among := self.alerts == alerted).any():
            return 0, 1
        share = np.average(self.is_attack[among], weights=1 / self.chances[among])
        return interval(float(share), _effective_size(self.chances[among]))


def _effective_size(chances: Floats) -> float:
    """Kish's: uneven weights are worth fewer verdicts."""
    weights = 1 / chances
    return round(float(weights.sum() ** 2 / (weights @ weights)), 6) if len(weights) else 0


@dataclass(frozen=True)
class Rates:
    """None is unknown. From verdicts, the counts are estimates for all the connections."""

    basis: Basis = "none"
    normal_labels: float = 0
    attack_labels: float = 0
    tp: int | None = None
    fn: int | None = None
    fp: int | None = None
    tn: int | None = None
    tp_rate: float | None = None
    tp_interval: tuple[float, float] | None = None
    fp_rate: float | None = None
    fp_interval: tuple[float, float] | None = None
    precision: float | None = None
    f1: float | None = None
    lift: float | None = None
    lift_ceiling: float | None = None
    count_intervals: dict[str, tuple[int, int]] | None = None  # of tp, fp, fn and tn, if estimated


def rates_of(confusion: Confusion, evidence: Evidence | None = None) -> Rates:
    """Without `evidence`, every count in the matrix is one label."""
    c = confusion
    evidence = evidence or Evidence("labels" if c.total else "none", c.normal, c.attacks)
    tp_rate = c.tp_rate if evidence.knows(evidence.attacks) else None
    fp_rate = c.fp_rate if evidence.knows(evidence.normal) else None
    counted = evidence.basis == "labels"
    has_attacks, has_normal = counted or tp_rate is not None, counted or fp_rate is not None
    has_both = has_attacks and has_normal
    return Rates(
        basis=evidence.basis,
        normal_labels=evidence.normal,
        attack_labels=evidence.attacks,
        tp=c.tp if has_attacks else None,
        fn=c.fn if has_attacks else None,
        fp=c.fp if has_normal else None,
        tn=c.tn if has_normal else None,
        tp_rate=tp_rate,
        tp_interval=None if tp_rate is None else interval(tp_rate, evidence.attacks),
        fp_rate=fp_rate,
        fp_interval=None if fp_rate is None else interval(fp_rate, evidence.normal),
        precision=c.precision if has_both else None,
        f1=c.f1 if has_both else None,
        lift=c.lift if has_both else None,
        lift_ceiling=c.lift_ceiling if has_both else None,
    )
