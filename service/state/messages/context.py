"""The command that tells a sensor of the user's assets and indicators."""

from typing import Any, Literal

from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.context import PackedContext
from flowgauge.service.state.messages.base import BaseMessage


class PastMatch(Packable):
    """What a host did with an indicator before it was listed. The ends are the latest channel's."""

    indicator: str
    is_inbound: bool
    summary: str
    evidence: str
    src: str
    dst: str
    port: int | None
    protocol: str | None
    name: str | None
    first_seen: float
    last_seen: float
    connections: int  # or DNS queries

    @classmethod
    def from_version2(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """It held a finished incident."""
        incident: dict[str, Any] = stored["incident"]
        return incident | {
            "indicator": stored["indicator"],
            "is_inbound": incident["direction"] == "inbound",
            "evidence": incident["evidence"][0]["text"],
            "name": next(iter(incident["names"]), None),
            "connections": incident["activities"]["indicator"],
        }


class SetContext(BaseMessage):
    """It carries the files' content, so that recovery does not depend on the files."""

    kind: Literal["set_context"] = "set_context"
    context: PackedContext
    matches: list[PastMatch] = []
