"""How many labels the learner may ask for."""

from dataclasses import dataclass

MOST_A_DAY = 1e9


def parse_share(text: str) -> float:
    """From `0.01` or `1%`."""
    value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 <= value <= 1:
        raise ValueError(f"{text} is not between 0 and 1")
    return value


@dataclass(frozen=True)
class Budget:
    """A share of the records, or else a number of verdicts for each day of traffic."""

    share: float = 0.01
    per_day: float = 0

    def __post_init__(self) -> None:
        if not (0 <= self.share <= 1 and 0 <= self.per_day <= MOST_A_DAY):
            raise ValueError("a budget is a share from 0 to 1, or a number of verdicts like 40/day")

    def __bool__(self) -> bool:
        return bool(self.share or self.per_day)

    @classmethod
    def parse(cls, text: str) -> "Budget":
        """From a share, or from `40/day`."""
        if text.endswith("/day"):
            return cls(0, float(text.removesuffix("/day")))
        return cls(parse_share(text))
