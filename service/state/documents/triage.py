"""Documents about what was done with incidents."""

from typing import Literal

from flowgauge.service.state.documents.base import Document
from flowgauge.service.state.priorities import Priority

ActionName = Literal["acknowledge", "close", "reopen", "note"]


class Action(Document):
    """One step of triage, on one or more incidents. It teaches nothing."""

    kind = "action"

    incidents: list[str]
    who: str
    action: ActionName
    note: str
    unless_closed: bool = False  # an incident that is closed by then gets only the note

    def taken_after(self, last_step: str | None) -> ActionName | None:
        """What it comes to, for an incident whose last action other than a note was that."""
        if self.unless_closed and last_step == "close":
            return "note" if self.note.strip() else None
        return self.action


class Notice(Document):
    """A recipient has been told of these incidents, each at this priority."""

    kind = "notice"

    recipient: str  # a digest of its URL
    incidents: dict[str, Priority]
    facts: dict[str, list[str]] | None = None  # the hosts and stage of each step of an intrusion
