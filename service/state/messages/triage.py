"""Commands that record what was done with incidents."""

from typing import Annotated, Literal

from pydantic import Field

from flowgauge.service.state.documents.triage import ActionName
from flowgauge.service.state.messages.base import BaseMessage, Id
from flowgauge.service.state.priorities import Priority

Note = Annotated[str, Field(max_length=2000)]


class Triage(BaseMessage):
    """Acknowledges, closes, reopens or annotates incidents."""

    kind: Literal["triage"] = "triage"
    incidents: list[Id]
    action: ActionName
    note: Note = ""
    unless_closed: bool = False  # as in `Action`


class Notified(BaseMessage):
    """A notification was delivered. It is in the log so that no worker sends it again."""

    kind: Literal["notified"] = "notified"
    recipient: Id
    incidents: dict[Id, Priority]
    facts: dict[Id, list[str]] | None = None  # as in `Notice`


TriageCommand = Triage | Notified
