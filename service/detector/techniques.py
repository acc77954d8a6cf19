"""MITRE ATT&CK's techniques and tactics, by which an incident has a stage."""

import functools
from importlib.resources import files
from typing import NamedTuple

from flowgauge.service.detector.classifier.families import family_of

# An intrusion gets worse in this order. It is ATT&CK's, but for command and control: a network
# shows that as soon as a host is taken.
TACTICS = {
    "reconnaissance": "TA0043",
    "resource_development": "TA0042",
    "initial_access": "TA0001",
    "execution": "TA0002",
    "command_and_control": "TA0011",
    "persistence": "TA0003",
    "privilege_escalation": "TA0004",
    "defense_evasion": "TA0005",
    "discovery": "TA0007",
    "credential_access": "TA0006",
    "lateral_movement": "TA0008",
    "collection": "TA0009",
    "exfiltration": "TA0010",
    "impact": "TA0040",
}
STAGES = tuple(TACTICS)

# For alerts, and for findings that were stored before findings named their technique.
_BY_ACTIVITY = {
    "beacon": "T1071",
    "polling": "T1071",
    "dead_server": "T1071",
    "long_session": "T1071",
    "dns_commands": "T1071.004",
    "dns_tunnel": "T1071.004",
    "dga": "T1568.002",
    "upload": "T1048",
    "lateral_movement": "T1021",
    "guess_passwd": "T1110",
    "guessed_login": "T1110",
}
_BY_FAMILY = {"probe": "T1046", "DoS": "T1498", "U2R": "T1068"}
_SCAN_FROM_OUTSIDE = "T1595"


class Technique(NamedTuple):
    """One that ATT&CK does not list has its id for a name, and no tactic."""

    id: str
    name: str
    tactic: str | None = None

    @property
    def url(self) -> str:
        return f"https://attack.mitre.org/techniques/{self.id.replace('.', '/')}/"


def technique_called(technique_id: str) -> Technique:
    """A sub-technique's name begins with its parent's."""
    known = _techniques()
    own, parent = known.get(technique_id), known.get(technique_id.partition(".")[0])
    if own and parent and own is not parent:
        return own._replace(name=f"{parent.name}: {own.name}")
    return (own or parent or Technique(technique_id, technique_id))._replace(id=technique_id)


def usual_technique(activity: str, direction: str = "unknown") -> str | None:
    """The id of the technique that an activity is an instance of, if it is of one."""
    family = family_of(activity)
    if family == "probe" and direction == "inbound":
        return _SCAN_FROM_OUTSIDE
    return _BY_ACTIVITY.get(activity) or _BY_FAMILY.get(family)


def tactic_name(tactic: str) -> str:
    """As ATT&CK spells it: `Command and Control`."""
    return tactic.replace("_", " ").title().replace(" And ", " and ")


@functools.cache
def _techniques() -> dict[str, Technique]:
    lines = files("flowgauge.service").joinpath("data/techniques.tsv").read_text("utf-8")
    rows = (line.split("\t") for line in lines.splitlines() if not line.startswith("#"))
    return {key: Technique(key, name, tactic) for key, tactic, name in rows}
