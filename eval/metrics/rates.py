"""Error rates together with how far they can be trusted."""

import math
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Evidence:
    """How many independent examples of each class stand behind a confusion matrix."""

    basis: Basis
    normal: float
    attacks: float

    def knows(self, examples: float) -> bool:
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

    def evidence(self) -> Evidence:
        """Kish's effective sample size: uneven weights are worth fewer verdicts."""
        classes = (1 / self.chances[self.is_attack == attack] for attack in (False, True))
        normal, attacks = (w.sum() ** 2 / (w @ w) if len(w) else 0 for w in classes)
        return Evidence(
            "verdicts" if len(self.chances) else "none", round(normal, 6), round(attacks, 6)
        )

    def rates(self, connections: float) -> "Rates":
        return rates_of(self.confusion(connections), self.evidence())

    def confusion(self, connections: float) -> Confusion:
        cells = np.bincount(2 * ~self.alerts + ~self.is_attack, self.weights(connections), 4)
        return Confusion(*cells.round().astype(int).tolist())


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
