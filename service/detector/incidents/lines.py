"""The lines of output that a batch gives, and the alerts that are held back for a later one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from flowgauge.feature_extractor.base.compiled import F64, I8, I64, Array, Flag, Struct
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import FEATURES, ROW
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.classifier.scoring import Score
from flowgauge.service.detector.scored import Scored


class Note(Struct):
    """What a line says beyond its connection or its finding."""

    incident: I64
    count: I64  # the alerting connections that it stands for
    threshold: F64
    at_ms: I64  # lines are in order of this, and then of `turn`
    turn: I64
    priority: I8  # a position in `PRIORITIES`
    direction: I8
    is_reply: Flag  # its ends have been swapped


class FindingLine(NamedTuple):
    """A finding that reached its threshold."""

    finding: Finding
    incident: int
    threshold: float
    at_ms: int


@dataclass(frozen=True)
class AlertLines:
    """Connections, each with its note."""

    connections: Scored = field(
        default_factory=lambda: Scored(Records.blank(0), Score.zeros(0), ())
    )
    notes: Array = field(default_factory=lambda: Note.zeros(0))

    def __len__(self) -> int:
        return len(self.notes)

    def where(self, keep: Array) -> "AlertLines":
        """Those that the mask marks."""
        return AlertLines(self.connections.where(keep), self.notes[keep])

    @classmethod
    def concat(cls, parts: Sequence["AlertLines"]) -> "AlertLines":
        """The parts may number their activities differently."""
        if len(parts := [part for part in parts if len(part)]) <= 1:
            return parts[0] if parts else cls()
        batches, codes = [part.connections for part in parts], dict[str, int]()
        scores = np.concatenate([batch.scores for batch in batches])
        names = (b.activities[code] for b in batches for code in b.scores["activity"].tolist())
        scores["activity"] = [codes.setdefault(name, len(codes)) for name in names]
        records = Records.concat([batch.records for batch in batches])
        notes = np.concatenate([part.notes for part in parts])
        return cls(Scored(records, scores, tuple(codes)), notes)

    def state(self) -> dict[str, Any]:
        """As plain values and arrays, for a snapshot."""
        connections = self.connections
        return {
            "records": vars(connections.records),
            "feature_names": [column.name for column in FEATURES],
            "scores": connections.scores,
            "activities": connections.activities,
            "notes": self.notes,
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """The reverse of `state`."""
        stored = Records(**state["records"])
        features = np.full((len(FEATURES), len(stored)), np.nan)
        features[[ROW[name] for name in state["feature_names"]]] = stored.features
        records = replace(stored, features=features, label_names=tuple(stored.label_names))
        return cls(Scored(records, state["scores"], tuple(state["activities"])), state["notes"])


@dataclass(frozen=True)
class Lines:
    """All that is to be written."""

    alerts: AlertLines
    findings: Sequence[FindingLine] = ()

    def __len__(self) -> int:
        return len(self.alerts) + len(self.findings)

    @classmethod
    def concat(cls, parts: Sequence["Lines"]) -> "Lines":
        """Of several batches, to be worded at once. Their places in order replace their times."""
        alerts, findings, before = list[AlertLines](), list[FindingLine](), 0
        for part in parts:
            places, notes = before + np.argsort(part.order()), part.alerts.notes.copy()
            notes["at_ms"], before = places[: len(notes)], before + len(part)
            alerts.append(replace(part.alerts, notes=notes))
            later = zip(part.findings, places[len(notes) :].tolist(), strict=True)
            findings += [line._replace(at_ms=place) for line, place in later]
        return cls(AlertLines.concat(alerts), findings)

    def order(self) -> Array:
        """Positions among the alerts and then the findings. It does not depend on batches."""
        times = np.r_[self.alerts.notes["at_ms"], [line.at_ms for line in self.findings]]
        turns = np.r_[self.alerts.notes["turn"], [2 * line.finding.row for line in self.findings]]
        return np.lexsort((turns, times))
