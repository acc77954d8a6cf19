"""The four counts at one threshold, and the rates that follow. An undefined rate is None."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


@dataclass(frozen=True)
class Confusion:
    tp: int
    fp: int
    fn: int
    tn: int

    @classmethod
    def of(cls, is_attack: NDArray[np.bool], alerts: NDArray[np.bool]) -> Self:
        return cls(*np.bincount(2 * ~alerts + ~is_attack, minlength=4).tolist())

    @property
    def attacks(self) -> int:
        return self.tp + self.fn

    @property
    def normal(self) -> int:
        return self.fp + self.tn

    @property
    def total(self) -> int:
        return self.attacks + self.normal

    @property
    def tp_rate(self) -> float | None:
        return ratio(self.tp, self.attacks)

    @property
    def fp_rate(self) -> float | None:
        return ratio(self.fp, self.normal)

    @property
    def precision(self) -> float | None:
        return ratio(self.tp, self.tp + self.fp)

    @property
    def f1(self) -> float | None:
        return ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @property
    def lift(self) -> float | None:
        """Precision over the share of attacks."""
        return ratio(self.tp * self.total, (self.tp + self.fp) * self.attacks)

    @property
    def lift_ceiling(self) -> float | None:
        return ratio(self.total, self.attacks)

    def figures(self) -> dict[str, float | None]:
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
