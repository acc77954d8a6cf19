"""An incident's status, which follows from its verdict, its triage and suppression."""

from sqlite3 import Connection
from typing import Literal

from flowgauge.service.state.documents.incidents import EXPLAINED

IncidentStatus = Literal[
    "open", "acknowledged", "closed", "attack", "normal", "suppressed", "explained"
]

# SQL for an incident's last action other than a note, and for the arguments of `status_of`, given
# SQL for its id.
LAST_STEP = "FROM actions WHERE incident = {0} AND action != 'note' ORDER BY rowid DESC"
STATUS_FACTS = f"""(SELECT label FROM verdicts WHERE id = {{0}}), (SELECT action {LAST_STEP}),
    (SELECT rule FROM silences WHERE id = {{0}})"""


def status_of(label: str | None, action: str | None, rule: str | None) -> IncidentStatus:
    """`action` is the last one other than a note. SQL can call this too."""
    if label == "normal":
        return "normal"
    if action == "close":
        return "closed"
    if label:
        return "attack"
    if rule:
        return "explained" if rule.startswith(EXPLAINED) else "suppressed"
    return "acknowledged" if action == "acknowledge" else "open"


def last_step(database: Connection, incident: str) -> str | None:
    """Its last action other than a note."""
    last = database.execute(f"SELECT action {LAST_STEP.format('?')}", (incident,)).fetchone()
    return str(last[0]) if last else None


def explainer(status: IncidentStatus, rule: str | None) -> str | None:
    """The subject of the verdict that explains an incident."""
    return rule.removeprefix(EXPLAINED) if rule and status == "explained" else None
