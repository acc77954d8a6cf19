"""Where a sensor puts what it has to say, until that is committed."""

from dataclasses import dataclass, field

import pyarrow as pa

from flowgauge.service.state.documents.base import Document


class RefusedError(Exception):
    """A message cannot be applied, and has changed nothing. The text says why."""


@dataclass(frozen=True)
class Refusal:
    """Why a message was not applied."""

    position: int  # of the message, among those applied
    reason: str


@dataclass
class Outbox:
    """The outputs of one step."""

    wants_alerts: bool = True  # not in recovery, when they have been published before
    wants_scores: bool = False
    alerts: list[tuple[str, pa.Array]] = field(default_factory=list)  # by sensor, as JSON
    scores: list[tuple[str, pa.Array]] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    documents: dict[tuple[str, str, str], Document] = field(default_factory=dict)

    def put(self, *documents: Document) -> None:
        """Each replaces any earlier one with its key."""
        for document in documents:
            self.documents.pop(key := (document.kind, document.sensor, document.id), None)
            self.documents[key] = document  # last, so that it stays after any removal
