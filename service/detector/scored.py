"""Records with their scores."""

from dataclasses import dataclass

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import OPEN, Records


@dataclass(frozen=True)
class Scored:
    records: Records
    scores: Array
    activities: tuple[str, ...]

    def where(self, keep: Array) -> "Scored":
        return (
            self if keep.all() else Scored(self.records[keep], self.scores[keep], self.activities)
        )

    def explained(self) -> "Scored":
        """With `scores["reasons"]` filled in for its alerts. Call it on the rows to be written."""
        return self


@dataclass(frozen=True)
class Output:
    rows: Scored  # finished connections, and glimpses of open ones
    raises: Array

    @property
    def connections(self) -> Scored:
        """One row for each connection that finished."""
        return self.rows.where(self.rows.records.keys["stage"] != OPEN)

    @property
    def alerts(self) -> Scored:
        """Each connection as it was when it first reached the threshold, finished or not."""
        return self.rows.where(self.raises)
