"""The command that tells a sensor of the user's assets and indicators."""

from typing import Literal

from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.context import PackedContext
from flowgauge.service.state.documents.incidents import Incident
from flowgauge.service.state.messages.base import BaseMessage


class PastMatch(Packable):
    """An indicator that was found in stored summaries, and the incident to open for it."""

    indicator: str
    incident: Incident


class SetContext(BaseMessage):
    """It carries the files' content, so that recovery does not depend on the files."""

    kind: Literal["set_context"] = "set_context"
    context: PackedContext
    matches: list[PastMatch] = []
