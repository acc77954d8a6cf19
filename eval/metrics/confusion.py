"""The four counts at one threshold, and the rates that follow. An undefined rate is None."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


def ratio(part: float, whole: float) -> float | None:
    """None where the whole is 0."""
    return part / whole if whole else None


@dataclass(frozen=True)
class Confusion:
    """Attacks caught (`tp`) and missed (`fn`); false alarms (`fp`) and quiet normals (`tn`)."""

    tp: int
    fp: int
    fn: int
    tn: int

    @classmethod
    def of(cls, is_attack: NDArray[np.bool], alerts: NDArray[np.bool]) -> Self:
        """Count the outcomes of some connections."""
        return cls(*np.bincount(2 * ~alerts + ~is_attack, minlength=4).tolist())

    @property
    def attacks(self) -> int:
        """Caught or not."""
        return self.tp + self.fn

    @property
    def normal(self) -> int:
        """Alerted on or not."""
        return self.fp + self.tn

    @property
    def total(self) -> int:
        """All that were counted."""
        return self.attacks + self.normal

    @property
    def tp_rate(self) -> float | None:
        """The share of attacks that alerted, also called recall."""
        return ratio(self.tp, self.attacks)

    @property
    def fp_rate(self) -> float | None:
        """The share of normal connections that alerted."""
        return ratio(self.fp, self.normal)

    @property
    def precision(self) -> float | None:
        """The share of alerts that were attacks."""
        return ratio(self.tp, self.tp + self.fp)

    @property
    def f1(self) -> float | None:
        """The harmonic mean of precision and recall."""
        return ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @property
    def lift(self) -> float | None:
        """Precision over the share of attacks."""
        return ratio(self.tp * self.total, (self.tp + self.fp) * self.attacks)

    @property
    def lift_ceiling(self) -> float | None:
        """The lift of a detector that raises no false alarm."""
        return ratio(self.total, self.attacks)

    def figures(self) -> dict[str, float | None]:
        """The counts and the rates, by name."""
        derived = (
            "attacks",
            "normal",
            "tp_rate",
            "fp_rate",
            "precision",
            "f1",
            "lift",
            "lift_ceiling",
        )
        return asdict(self) | {name: getattr(self, name) for name in derived}
