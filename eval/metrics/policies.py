"""Rules that move a threshold towards a goal, a small step at a time."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from flowgauge.eval.metrics.histogram import Floats
from flowgauge.eval.metrics.rates import FEWEST_VERDICTS
from flowgauge.eval.metrics.sweep import GRID, INCIDENTS, NORMAL, Prices, Sweep, from_step_up

Probability = Annotated[float, Field(ge=0, le=1)]
Price = Annotated[float, Field(gt=0, le=1e12)]

_SHORTEST_WATCH_S = 600
_SMALLEST_MOVE = 0.002


class Policy(BaseModel):
    """A goal for a threshold, and the limits within which it may move."""

    model_config = ConfigDict(extra="forbid")

    goal: Literal["fp_rate", "incidents_an_hour", "false_incidents_a_day", "least_cost"]
    target: Annotated[float, Field(gt=0, le=1e6)] | None = None
    miss_price: Price = Prices.miss
    false_alarm_price: Price = Prices.false_alarm
    floor: Probability = 0.1
    ceiling: Probability = 0.9  # so that no flood of false alarms can blind the sensor
    step: Annotated[float, Field(ge=_SMALLEST_MOVE, le=1)] = 0.05

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if (self.target is None) != (self.goal == "least_cost"):
            raise ValueError("least_cost takes prices, and the other goals a target")
        if self.goal == "fp_rate" and (self.target or 0) >= 1:
            raise ValueError("a false-positive rate is under 1")
        if self.floor > self.ceiling:
            raise ValueError("the floor is above the ceiling")
        return self

    def why_it_holds(self, sweep: Sweep) -> str | None:
        """What it lacks to judge by, if anything."""
        normal, attacks = sweep.evidence.normal, sweep.evidence.attacks
        if "incidents" in self.goal and sweep.seconds < _SHORTEST_WATCH_S:
            return f"it needs {_SHORTEST_WATCH_S // 60} minutes of traffic"
        if self.goal == "false_incidents_a_day" and sweep.false_a_day is None:
            return f"it needs labels, or {FEWEST_VERDICTS} verdicts on incidents"
        # With fewer, even a sample without a false alarm does not show that the rate is met.
        if self.goal == "fp_rate" and normal < (needed := 3 / (self.target or 1)):
            return f"it needs {needed:,.0f} normal labels and has {normal:,.0f}"
        if self.goal == "least_cost" and min(normal, attacks) < FEWEST_VERDICTS:
            return f"it needs {FEWEST_VERDICTS} labels of each class"
        return None

    def next_threshold(self, threshold: float, sweep: Sweep) -> float:
        """One step from `threshold` towards the goal."""
        if self.why_it_holds(sweep):
            return threshold
        move = np.clip(self._ideal(threshold, sweep), self.floor, self.ceiling) - threshold
        if abs(move) < _SMALLEST_MOVE:
            return threshold
        return round(threshold + float(np.clip(move, -self.step, self.step)), 5)

    def progress(self, threshold: float, sweep: Sweep) -> str | None:
        """In words: how the threshold does against the goal, and if the goal is out of reach."""
        if self.why_it_holds(sweep):
            return None
        if self.goal == "least_cost":
            return f"the cheapest threshold within its limits is {self._ideal(threshold, sweep):g}"
        reached = self._reached(sweep)
        here, at_ceiling = reached[np.searchsorted(GRID, [threshold, self.ceiling])].tolist()
        if self.goal == "fp_rate":
            said = f"{threshold:g} gives a false-positive rate of {here:.2%}"
            said += f", and the goal is {self.target:.2%}"
            best = f"{at_ceiling:.2%}"
        else:
            said = f"{threshold:g} gives {here:,.2f} {self.goal.replace('_', ' ')}"
            said += f", and the goal is {self.target:g}"
            best = f"{at_ceiling:,.2f}"
        if min(here, at_ceiling) > (self.target or 0):
            said += f"; that is out of reach, since even the ceiling gives {best}"
        return said

    def _reached(self, sweep: Sweep) -> Floats:
        """The rate that the goal is about, at each threshold of the grid."""
        if self.goal == "false_incidents_a_day" and sweep.false_a_day is not None:
            return sweep.false_a_day
        totals = from_step_up(sweep.counts)
        if self.goal == "fp_rate":
            return np.asarray(totals[NORMAL] / totals[NORMAL, 0])
        return np.asarray(totals[INCIDENTS] * 3600 / sweep.seconds)

    def _ideal(self, threshold: float, sweep: Sweep) -> float:
        allowed = (self.floor <= GRID) & (self.ceiling >= GRID)
        if self.goal == "least_cost":
            prices = Prices(self.miss_price, self.false_alarm_price)
            costs = np.where(allowed, sweep.costs(prices), np.inf)
            cheapest = GRID[costs == costs.min()]
            return float(cheapest[np.abs(cheapest - threshold).argmin()])
        # Above every threshold that fails, since incidents merge and grow fewer at very low ones.
        failing = np.flatnonzero((self._reached(sweep) > (self.target or 0)) & allowed)
        return float(GRID[min(failing[-1] + 1, len(GRID) - 1)]) if len(failing) else 0
