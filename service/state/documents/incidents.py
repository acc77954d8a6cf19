"""Documents about incidents and the connections kept with them."""

from typing import Literal

from pydantic import Field

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.state.codec import PackedRecords
from flowgauge.service.state.documents.base import Document
from flowgauge.service.state.suppression import Suppression

ALERT, QUESTION, NEAR_MISS = range(3)  # why a connection is kept


class Incident(Document):
    """Alerts from one source, or to one target."""

    kind = "incident"

    version: Literal[1] = 1
    run: str
    first_seen: float | None
    last_seen: float | None
    alerts: int
    probability: float = Field(description="The highest")
    activity: str = Field(description="The commonest")
    family: str
    activities: dict[str, int]
    src: str | None = Field(description="The address, or the smallest network that holds them all")
    dst: str | None
    port: int | None = Field(description="The responder's, if there is only one")
    protocol: str | None
    sources: int = Field(description="Exact up to 2,048, and then an estimate")
    targets: int
    ports: int

    def is_covered_by(self, rule: Suppression) -> bool:
        return rule.covers({"src": self.src, "dst": self.dst}, self.port, self.activities)


class Silence(Document):
    """Has its incident's id."""

    kind = "silence"

    rule: str | None


class Connections(Document):
    """Some that an analyst may want to see."""

    kind = "connections"

    run: str
    role: int
    records: PackedRecords
    scores: Array
    activities: list[str]
    incidents: Array  # each one's number in the run


def incident_id(run: str, number: int) -> str:
    return f"{run}-{number}"
