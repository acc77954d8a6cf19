"""Records with their scores."""

from dataclasses import dataclass, replace

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import OPEN, Records
from flowgauge.service.detector.classifier.inputs import encode
from flowgauge.service.detector.classifier.reasons import Explainer


@dataclass(frozen=True)
class Scored:
    """Row by row. A score's activity is a position in `activities`."""

    records: Records
    scores: Array
    activities: tuple[str, ...]
    explainer: Explainer | None = None  # if the alerts have no reasons yet
    incidents: Array | None = None  # each row's number, or 0; only on the way to a table

    def where(self, keep: Array) -> "Scored":
        """The rows that `keep` marks, without the queries and events between them."""
        if keep.all():
            return replace(self, records=replace(self.records, dns=None, events=None))
        return replace(self, records=self.records[keep], scores=self.scores[keep])

    def explained(self) -> "Scored":
        """With `scores["reasons"]` filled in for its alerts. Call it on the rows to be written."""
        if not self.explainer or not (alerts := self.scores["alert"]).any():
            return self
        scores = self.scores.copy()
        scores["reasons"][alerts] = self.explainer.reasons(encode(self.records)[alerts])
        return Scored(self.records, scores, self.activities)


@dataclass(frozen=True)
class Output:
    """What the pipeline made of one batch."""

    rows: Scored  # finished connections, and interim records of open ones
    raises: Array  # whether each row raises an alert

    @property
    def connections(self) -> Scored:
        """One row for each connection that finished."""
        return self.rows.where(self.rows.records.keys["stage"] != OPEN)

    @property
    def alerts(self) -> Scored:
        """Each connection as it was when it first reached the threshold, finished or not."""
        return self.rows.where(self.raises).explained()
