"""An incident as the joining sees it: who did what to whom, and how firmly that is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flowgauge.service.detector.behaviour.names import registered_domain
from flowgauge.service.detector.identities import Identity, Site
from flowgauge.service.detector.techniques import Technique, technique_called, usual_technique
from flowgauge.service.state.priorities import PRIORITIES

IncidentFields = Mapping[str, Any]

_MOST_TARGETS = 10  # beyond that it is a sweep, whose few listed targets say nothing
_DNS_PORTS = (53, 853, 5353)
_RELAY_PORT = 25
_OVER_DNS = ("T1071.004", "T1568.002", "T1568.003")
_RUN_ON_ANOTHER_HOST = ("initial_access", "execution", "persistence", "privilege_escalation")
_NO_WAY_IN = ("reconnaissance", "discovery", "credential_access", "impact")
_GUESSED_LOGIN = "T1110.001"
_CONFIRMED = len(PRIORITIES)  # a verdict outranks any priority


@dataclass(frozen=True, eq=False)
class Act:
    """What one suspect did in an incident. Only an outbreak has several."""

    incident: IncidentFields
    host: Identity
    others: tuple[Identity, ...]  # the home hosts that it was done to
    technique: Technique | None
    stage: str | None
    address: str | None  # of the peer outside, unless that only passed it on
    name: str | None  # of that peer
    began: float
    ended: float
    position: int  # among the suspects of an outbreak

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
        if self.is_inbound:
            return self.is_grave and (self.got_in or self.stage not in _NO_WAY_IN)
        return self.is_grave or (self.rank > 0 and self.is_finding)

    @property
    def got_in(self) -> bool:
        """Whether a guessed password worked."""
        return self.technique is not None and self.technique.id == _GUESSED_LOGIN

    @property
    def is_mailing(self) -> bool:
        """Whether it calls others' mail servers directly, as a spam bot does."""
        return (self.incident["direction"], self.incident["port"]) == ("outbound", _RELAY_PORT)

    @property
    def is_lookup(self) -> bool:
        return _is_lookup(self.incident)

    @property
    def peer(self) -> str | None:
        """The registered domain, or else the address."""
        return registered_domain(self.name) if self.name else self.address

    @property
    def reached(self) -> tuple[Identity, ...]:
        """The home hosts that it may have taken."""
        is_lateral = self.stage == "lateral_movement" or self.got_in
        return self.others if is_lateral and self.incident["direction"] == "internal" else ()

    @property
    def order(self) -> tuple[float, int, str, int]:
        """Of time, and then of number."""
        return self.began, len(self.id), self.id, self.position


def parties(incident: IncidentFields, site: Site) -> tuple[list[Identity], list[Identity]]:
    """Its suspects, and the home hosts that it was done to."""
    is_outbreak = incident["activity"] == "outbreak"
    is_sweep = incident["targets"] > _MOST_TARGETS and not is_outbreak
    listed = incident["hosts"][: 1 if is_sweep else None]
    hosts = list(dict.fromkeys(site.host_at(address, incident["last_seen"]) for address in listed))
    return (hosts, []) if is_outbreak else (hosts[:1], hosts[1:])


def acts_in(incident: IncidentFields, site: Site) -> list[Act]:
    """One for each suspect."""
    suspects, others = parties(incident, site)
    key = incident["technique"] or usual_technique(incident["activity"], incident["direction"])
    technique = technique_called(key) if key else None
    stage = technique.tactic if technique else None
    if incident["direction"] == "internal" and others and stage in _RUN_ON_ANOTHER_HOST:
        stage = "lateral_movement"
    peer, span = (
        _peer(incident, key, site),
        (incident["first_seen"] or 0, incident["last_seen"] or 0),
    )
    return [
        Act(incident, host, tuple(others), technique, stage, *peer, *span, position)
        for position, host in enumerate(suspects)
    ]


def _is_lookup(incident: IncidentFields) -> bool:
    """Whether it is about what a resolver was asked. A channel may use the same port."""
    is_about_a_name = incident["names"] or incident["activity"] == "signature"
    return bool(is_about_a_name) and incident["port"] in _DNS_PORTS


def _peer(
    incident: IncidentFields, technique: str | None, site: Site
) -> tuple[str | None, str | None]:
    """Its address and name. A resolver or a proxy only stands for the name that it was asked."""
    direction, name = incident["direction"], next(iter(incident["names"]), None)
    name = name if name and registered_domain(name) else None
    address = incident["src" if direction == "inbound" else "dst"]
    if direction == "inbound":
        name = None  # it is our own server's
    elif (
        technique in _OVER_DNS
        or _is_lookup(incident)
        or (address and "/" not in address and site.has_role(site.host_at(address), "proxy"))
    ):
        return None, name
    if direction not in ("inbound", "outbound"):
        return None, None
    return None if "/" in (address or "") or address in incident["hosts"] else address, name
