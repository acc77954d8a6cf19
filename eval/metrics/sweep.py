"""What every threshold would have done to some traffic, from counts on a grid of thresholds."""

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
    return counts[..., ::-1].cumsum(axis=-1)[..., ::-1]


@dataclass(frozen=True)
class Prices:
    miss: float = 10
    false_alarm: float = 1


@dataclass(frozen=True)
class Outlook:
    threshold: float
    connections: int
    hours: float | None
    alerts: int
    incidents: int  # an estimate
    incidents_an_hour: float | None
    rates: Rates
    cost: float | None


@dataclass(frozen=True)
class Sweep:
    counts: Floats
    seconds: float
    evidence: Evidence

    @classmethod
    def of(cls, counts: Array, seconds: float, sample: Sample) -> "Sweep":
        """The truth is the traffic's own labels or, if it had none, the sample of verdicts."""
        counts = counts.astype(float)
        normal, attacks = counts[NORMAL:].sum(axis=1).tolist()
        if normal or attacks:
            return cls(counts, seconds, Evidence("labels", normal, attacks))
        places = NORMAL + sample.is_attack, step_of(sample.probabilities)
        np.add.at(counts, places, sample.weights(counts[CONNECTIONS].sum()))
        return cls(counts, seconds, sample.evidence())

    @property
    def knows_both_classes(self) -> bool:
        return self.evidence.knows(min(self.evidence.normal, self.evidence.attacks))

    def at(self, threshold: float, prices: Prices) -> Outlook:
        """A threshold that is not on the grid is rounded up to the next that is."""
        step = int(np.searchsorted(GRID, threshold))
        above, below = (
            part.sum(axis=1).round().astype(int).tolist()
            for part in (self.counts[:, step:], self.counts[:, :step])
        )
        confusion = Confusion(above[ATTACKS], above[NORMAL], below[ATTACKS], below[NORMAL])
        rates = rates_of(confusion, self.evidence)
        is_priced = rates.fn is not None and rates.fp is not None
        return Outlook(
            threshold=float(GRID[step]),
            connections=above[CONNECTIONS] + below[CONNECTIONS],
            hours=self.seconds / 3600 or None,
            alerts=above[CONNECTIONS],
            incidents=above[INCIDENTS],
            incidents_an_hour=ratio(above[INCIDENTS] * 3600, self.seconds),
            rates=rates,
            cost=float(self.costs(prices)[step]) if is_priced else None,
        )

    def costs(self, prices: Prices) -> Floats:
        """At each threshold of the grid."""
        false_alarms, caught = from_step_up(self.counts[NORMAL:])
        return np.asarray(prices.false_alarm * false_alarms + prices.miss * (caught[0] - caught))

    def auc(self) -> float | None:
        return area_under(self.counts[NORMAL:]) if self.knows_both_classes else None

    def curves(self) -> Curves | None:
        return curves_of(self.counts[NORMAL:], GRID) if self.knows_both_classes else None
