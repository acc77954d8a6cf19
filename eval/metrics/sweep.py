"""What every threshold would have done to some traffic, from counts on a grid of thresholds."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from flowgauge.eval.metrics.confusion import Confusion, ratio
from flowgauge.eval.metrics.histogram import Array, Curves, Floats, area_under, curves_of
from flowgauge.eval.metrics.rates import Evidence, Rates, Sample, rates_of

# Every threshold with three decimals, and finer ones near 0 and 1. At these, counts are exact.
_TAIL = np.r_[0:10, 10:100:10]
GRID = np.unique(np.r_[_TAIL, 100:100_000:100, 100_000 - _TAIL]) / 100_000

# The rows of a table of counts by step. Summed from a step up, each is its total there.
CONNECTIONS, INCIDENTS, NORMAL, ATTACKS = range(4)
SHAPE = (4, len(GRID))


def step_of(probabilities: Floats) -> Array:
    """The highest threshold on the grid that each reaches."""
    return np.searchsorted(GRID, probabilities, "right") - 1


def from_step_up(counts: Array) -> Array:
    """Totals at each threshold, from counts by step."""
    return counts[..., ::-1].cumsum(axis=-1)[..., ::-1]


@dataclass(frozen=True)
class Prices:
    """What each kind of error costs."""

    miss: float = 10
    false_alarm: float = 1


@dataclass(frozen=True)
class Outlook:
    """What one threshold would have done. In a sweep of findings, `connections` counts those."""

    threshold: float
    connections: int
    hours: float | None
    alerts: int
    incidents: int  # an estimate, without those of low priority
    incidents_an_hour: float | None
    rates: Rates
    cost: float | None


@dataclass(frozen=True)
class Sweep:
    """Counts by step over some seconds of traffic, and what is known of their truth."""

    counts: Floats
    seconds: float
    evidence: Evidence
    sample: Sample | None = None  # if the counts of each class are estimated from one
    false_a_day: Floats | None = None  # incidents above low at each threshold, if that is known

    @classmethod
    def of(cls, counts: Array, seconds: float, sample: Sample) -> "Sweep":
        """The truth is the traffic's own labels or, if it had none, the sample of verdicts."""
        counts = counts.astype(float)
        normal, attacks = counts[NORMAL:].sum(axis=1).tolist()
        if normal or attacks:
            return cls(counts, seconds, Evidence("labels", normal, attacks))
        places = NORMAL + sample.is_attack, step_of(sample.probabilities)
        np.add.at(counts, places, sample.weights(counts[CONNECTIONS].sum()))
        return cls(counts, seconds, sample.evidence(), sample)

    @property
    def knows_both_classes(self) -> bool:
        """Whether there are enough labels of attacks and of normal traffic."""
        return self.evidence.knows(min(self.evidence.normal, self.evidence.attacks))

    def at(self, threshold: float, prices: Prices) -> Outlook:
        """A threshold that is not on the grid is rounded up to the next that is."""
        step = int(np.searchsorted(GRID, threshold))
        above, below = (
            part.sum(axis=1).round().astype(int).tolist()
            for part in (self.counts[:, step:], self.counts[:, :step])
        )
        alerts, connections = above[CONNECTIONS], above[CONNECTIONS] + below[CONNECTIONS]
        if self.sample:
            rates = self.sample.at(GRID[step]).rates(connections, alerts)
        else:
            confusion = Confusion(above[ATTACKS], above[NORMAL], below[ATTACKS], below[NORMAL])
            rates = rates_of(confusion, self.evidence)
        cost = None
        if rates.fn is not None and rates.fp is not None:
            cost = float(prices.miss * rates.fn + prices.false_alarm * rates.fp)
        return Outlook(
            threshold=float(GRID[step]),
            connections=connections,
            hours=self.seconds / 3600 or None,
            alerts=alerts,
            incidents=above[INCIDENTS],
            incidents_an_hour=ratio(above[INCIDENTS] * 3600, self.seconds),
            rates=rates,
            cost=cost,
        )

    def costs(self, prices: Prices) -> Floats:
        """At each threshold of the grid."""
        false_alarms, caught = from_step_up(self.counts[NORMAL:])
        return np.asarray(prices.false_alarm * false_alarms + prices.miss * (caught[0] - caught))

    def auc(self) -> float | None:
        """The area under the ROC curve, if both classes are known."""
        return area_under(self.counts[NORMAL:]) if self.knows_both_classes else None

    def curves(self) -> Curves | None:
        """The ROC and lift curves, if both classes are known."""
        return curves_of(self.counts[NORMAL:], GRID) if self.knows_both_classes else None


def judged_by_step(verdicts: Iterable[tuple[float, bool]]) -> Array:
    """Counts of the normal and of attacks, from pairs of probability and is_attack."""
    probabilities, is_attack = np.array(list(verdicts), float).reshape(-1, 2).T
    counts = np.zeros((2, len(GRID)), np.int64)
    np.add.at(counts, (is_attack.astype(int), step_of(probabilities)), 1)
    return counts


def sweep_of_findings(counts: Array, seconds: float, judged: Array) -> Sweep:
    """`judged` is as `judged_by_step` gives it. Each counts once: none was drawn at random."""
    return Sweep.of(np.vstack([counts[:NORMAL], judged]), seconds, Sample.of([]))
