"""An incident as the joining sees it: who did what to whom, and how firmly that is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flowgauge.service.detector.behaviour.names import registered_domain
from flowgauge.service.detector.identities import Identity, Site
from flowgauge.service.detector.techniques import Technique, technique_called, usual_technique
from flowgauge.service.state.priorities import PRIORITIES

IncidentFields = Mapping[str, Any]

MOST_TARGETS = 10  # beyond that it is a sweep, whose few listed targets say nothing
_DNS_PORTS = (53, 853, 5353)
_OVER_DNS = ("T1071.004", "T1568.002", "T1568.003")
_RUN_ON_ANOTHER_HOST = ("initial_access", "execution", "persistence", "privilege_escalation")
_THROUGH_A_RELAY = ("command_and_control", "exfiltration", None)  # stages
_CONFIRMED = len(PRIORITIES)  # a verdict outranks any priority


@dataclass(frozen=True, eq=False)
class Act:
    """An incident that concerns a home host."""

    incident: IncidentFields
    host: Identity
    others: tuple[Identity, ...]  # the home hosts that it was done to
    technique: Technique | None
    stage: str | None
    address: str | None  # of the peer outside, unless that only passed it on
    name: str | None  # of that peer
    began: float
    ended: float

    @classmethod
    def of(cls, incident: IncidentFields, site: Site) -> "Act":
        """The incident must have `hosts`."""
        listed = incident["hosts"][: 1 if incident["targets"] > MOST_TARGETS else None]
        host, *others = dict.fromkeys(site.host_at(a, incident["last_seen"]) for a in listed)
        direction = incident["direction"]
        key = incident["technique"] or usual_technique(incident["activity"], direction)
        technique = technique_called(key) if key else None
        stage = technique.tactic if technique else None
        if direction == "internal" and others and stage in _RUN_ON_ANOTHER_HOST:
            stage = "lateral_movement"
        name = next(iter(incident["names"]), None)
        # Between home hosts, only a resolver or a proxy has the name of somebody else.
        is_peers = direction == "outbound" or (
            direction == "internal" and stage in _THROUGH_A_RELAY
        )
        name = name if name and is_peers and registered_domain(name) else None
        address = {"outbound": incident["dst"], "inbound": incident["src"]}.get(direction)
        is_over_dns = key in _OVER_DNS or (name and incident["port"] in _DNS_PORTS)
        if is_over_dns or "/" in (address or "") or address in incident["hosts"]:
            address = None
        began, ended = incident["first_seen"] or 0, incident["last_seen"] or 0
        return cls(incident, host, tuple(others), technique, stage, address, name, began, ended)

    @property
    def id(self) -> str:
        return str(self.incident["id"])

    @property
    def status(self) -> str:
        return str(self.incident.get("status", "open"))

    @property
    def rank(self) -> int:
        """Its priority's, or above them all if a person has confirmed it."""
        is_confirmed = self.status == "attack" or self.incident.get("verdict")  # and closed
        return _CONFIRMED if is_confirmed else PRIORITIES.index(self.incident["priority"])

    @property
    def is_grave(self) -> bool:
        """Whether it is `high` or confirmed."""
        return self.rank >= PRIORITIES.index("high")

    @property
    def is_finding(self) -> bool:
        return bool(self.incident["basis"] == "finding")

    @property
    def is_inbound(self) -> bool:
        return bool(self.incident["direction"] == "inbound")

    @property
    def is_firm(self) -> bool:
        """Whether it says that its host may be taken. Alerts alone, or an attempt, do not."""
        return self.is_grave or (self.rank > 0 and self.is_finding and not self.is_inbound)

    @property
    def peer(self) -> str | None:
        """The registered domain, or else the address."""
        return registered_domain(self.name) if self.name else self.address

    @property
    def reached(self) -> tuple[Identity, ...]:
        """The home hosts that it may have taken."""
        got_in = self.is_grave and self.stage == "credential_access"
        is_lateral = self.stage == "lateral_movement" or got_in
        return self.others if is_lateral and self.incident["direction"] == "internal" else ()

    @property
    def order(self) -> tuple[float, int, str]:
        """Of time, and then of number."""
        return self.began, len(self.id), self.id
