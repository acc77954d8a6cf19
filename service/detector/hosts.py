"""Ranks home hosts by the risk that their incidents add up to."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from flowgauge.service.detector.claims import Claim
from flowgauge.service.detector.identities import Identity, Site
from flowgauge.service.detector.intrusions.acts import Act, IncidentFields, parties
from flowgauge.service.detector.intrusions.joining import acts_of
from flowgauge.service.detector.intrusions.suspicion import Raised, raised_steps
from flowgauge.service.state.activities import in_words
from flowgauge.service.state.priorities import PRIORITIES, Priority

# All that the ranking and the joining read of an incident, besides a `status` if it has one.
RANKED_FIELDS = (
    *("id", "sensor", "run", "hosts", "priority", "probability", "direction", "last_seen"),
    *("activity", "summary", "src", "dst", "port", "targets", "first_seen", "basis"),
    *("background", "names", "technique"),
)
UNRESOLVED = ("open", "acknowledged", "attack")  # the statuses that count
HALF_LIFE_S = 3 * 86400

_WEIGHTS = {"high": 0.9, "medium": 0.3, "low": 0.04}
_LEAST_FADE = 0.25  # nobody has dealt with it, so age alone must not hide it
_TARGET_SHARE = 0.5  # for a host that something was tried on, rather than one that did it
_REPEAT_SHARE = 0.5  # for each further incident of the same activity
_LISTED_INCIDENTS = 20

RaisedSteps = Mapping[tuple[str, Identity], Raised]


@dataclass(frozen=True)
class Host:
    """A home host, and why it may need attention."""

    sensor: str
    key: str
    address: str
    addresses: list[str]
    name: str | None  # the asset file's, or else the first of `known_as`
    known_as: list[Claim]  # from the traffic, the likeliest first
    users: list[Claim]  # the latest first
    roles: list[str]  # from the asset file
    serves: list[Claim]  # the roles that its traffic shows
    basis: str | None
    risk: int  # from 0 to 100; an order, not a probability
    priority: Priority | None  # its incidents' highest, or what a lateral step passed on
    summary: str
    counts: dict[Priority, int]
    incidents: list[str]  # the weightiest first
    last_seen: float | None


class _Weighed(NamedTuple):
    weight: float
    incident: IncidentFields


class Share(NamedTuple):
    """How much of an incident's weight a host bears."""

    host: Identity
    share: float
    incident: IncidentFields


class Placed(NamedTuple):
    """An incident with its hosts, which stays true until it changes."""

    incident: IncidentFields
    shares: list[Share]
    firm: list[Act]  # those that say that a host may be taken


class Standing(NamedTuple):
    """A host's place in the ranking. It is far cheaper than the `Host` that describes it."""

    risk: int
    last_seen: float
    sensor: str
    identity: Identity
    weighed: list[_Weighed]  # the weightiest first

    @property
    def priority(self) -> Priority | None:
        """Its incidents' highest."""
        priorities = (incident["priority"] for _, incident in self.weighed)
        return max(priorities, key=PRIORITIES.index, default=None)

    @property
    def order(self) -> tuple[int, float, str, str]:
        """The riskiest first."""
        return -self.risk, -self.last_seen, self.sensor, self.identity.key

    @property
    def only_fades(self) -> bool:
        """Whether time alone cannot raise its risk, as it can if a subject has two priorities."""
        kinds = {(_subject(incident), incident["priority"]) for _, incident in self.weighed}
        return len(kinds) == len(dict(kinds))


def rank_hosts(
    incidents: Iterable[IncidentFields],
    clocks: Mapping[str, float] | None = None,
    sites: Mapping[str, Site] | None = None,
) -> list[Host]:
    """The hosts that have unresolved incidents, the riskiest first.

    `clocks` has the traffic's latest time for each run, by which incidents age. `sites` has what
    is known of each sensor's addresses.
    """
    known = defaultdict(Site, sites or {})
    placed = defaultdict(list)
    for incident in incidents:
        if incident.get("status", "open") in UNRESOLVED:
            sensor = incident.get("sensor", "")
            placed[sensor].append(place(incident, known[sensor]))
    standings = [one for own in placed.values() for one in _standings(own, clocks or {})]
    return [host_of(one, known[one.sensor]) for one in sorted(standings, key=lambda s: s.order)]


def place(incident: IncidentFields, site: Site) -> Placed:
    """Finds an unresolved incident's hosts, and how much of its weight each bears."""
    suspects, others = parties(incident, site)
    is_tried = incident["direction"] == "inbound" and incident["priority"] != "high"
    shares = dict.fromkeys(suspects, _TARGET_SHARE if is_tried else 1)
    firm = [act for act in acts_of([incident], site) if act.is_firm]
    shares |= dict.fromkeys(others, _TARGET_SHARE)
    return Placed(incident, [Share(*pair, incident) for pair in shares.items()], firm)


def standing_of(
    shares: Sequence[Share], raised: RaisedSteps, clocks: Mapping[str, float]
) -> Standing:
    """From all that one host bears. The first of them says who it is."""
    weighed = []
    for host, share, incident in shares:
        why = raised.get((incident["id"], host)) if raised else None
        counted = _raised(incident, why) if why else incident
        weighed.append(_Weighed((1 if why else share) * _weight(counted, clocks), counted))
    weighed.sort(key=lambda pair: (-pair.weight, pair.incident["id"]))
    last_seen = max([incident["last_seen"] or 0 for _, incident in weighed])
    sensor = shares[0].incident.get("sensor", "")
    return Standing(_risk(weighed), last_seen, sensor, shares[0].host, weighed)


def quiet_host(sensor: str, site: Site, identity: Identity) -> Host:
    """One that has no unresolved incident."""
    return host_of(Standing(0, 0, sensor, identity, []), site)


def _standings(placed: list[Placed], clocks: Mapping[str, float]) -> list[Standing]:
    """Of one sensor's hosts."""
    raised, by_host = raised_steps([act for one in placed for act in one.firm]), defaultdict(list)
    for one in placed:
        for share in one.shares:
            by_host[share.host.key].append(share)
    return [standing_of(shares, raised, clocks) for shares in by_host.values()]


def _raised(incident: IncidentFields, why: Raised) -> IncidentFields:
    summary = f"{incident['summary'].removesuffix('.')}; {why.reason}"
    status = {"status": "attack"} if why.is_confirmed else {}
    return {**incident, "priority": "high", "summary": summary, **status}


def _weight(incident: IncidentFields, clocks: Mapping[str, float]) -> float:
    last_seen, now = incident["last_seen"], clocks.get(incident.get("run", ""))
    age_s = max(now - last_seen, 0) if now and last_seen else 0
    fade = max(math.pow(0.5, age_s / HALF_LIFE_S), _LEAST_FADE)
    if incident.get("status") == "attack":  # a person has confirmed it
        return _WEIGHTS[incident["priority"]] * fade
    return _WEIGHTS[incident["priority"]] * fade * (1 + float(incident["probability"])) / 2


def _risk(weightiest_first: Sequence[_Weighed]) -> int:
    """Different activities add up as independent chances do. The same subject counts once."""
    if len(weightiest_first) == 1:  # as most hosts have
        return math.ceil(100 * (1 - (1 - weightiest_first[0].weight)))
    harmless, subjects = 1.0, set()
    repeats: dict[tuple[str, str], int] = defaultdict(int)
    for weight, incident in weightiest_first:
        if (subject := _subject(incident)) not in subjects:
            # Background is one kind, whatever its activities, so it cannot add up to much.
            kind = incident["priority"], incident["activity"] * (incident["priority"] != "low")
            harmless *= 1 - weight * _REPEAT_SHARE ** repeats[kind]
            repeats[kind] += 1
            subjects.add(subject)
    return math.ceil(100 * (1 - harmless))


def _subject(incident: IncidentFields) -> tuple[object, ...]:
    return incident["activity"], incident["src"], incident["dst"], incident["port"]


def host_of(standing: Standing, site: Site) -> Host:
    """With its names, users and summary."""
    sensor, identity, last_seen = standing.sensor, standing.identity, standing.last_seen or None
    incidents = _once_each(incident for _, incident in standing.weighed)
    priorities = [incident["priority"] for incident in incidents]
    began = min(filter(None, (i["first_seen"] for i in incidents)), default=None)
    profile = site.profile(identity, began, last_seen)
    return Host(
        sensor=sensor,
        key=identity.key,
        address=identity.addresses[0],
        addresses=list(identity.addresses),
        name=profile.name,
        known_as=profile.names,
        users=profile.users,
        roles=list(identity.roles),
        serves=profile.serves,
        basis=identity.basis,
        risk=standing.risk,
        priority=standing.priority,
        summary=_summary(incidents),
        counts={priority: priorities.count(priority) for priority in reversed(PRIORITIES)},
        incidents=[incident["id"] for incident in incidents[:_LISTED_INCIDENTS]],
        last_seen=last_seen,
    )


def happening(incident: IncidentFields) -> tuple[object, ...]:
    """What an incident has in common with its repeats in other runs of the same traffic."""
    return tuple(incident[name] for name in ("activity", "src", "dst", "port", "first_seen"))


def _once_each(incidents: Iterable[IncidentFields]) -> list[IncidentFields]:
    runs: dict[object, str] = {}
    return [i for i in incidents if runs.setdefault(happening(i), run := i.get("run", "")) == run]


def _summary(incidents: list[IncidentFields]) -> str:
    if not incidents:
        return "No unresolved incident"
    first, *others = incidents
    if not (notable := [i["activity"] for i in others if i["priority"] != "low"]):
        return str(first["summary"])
    commonest = [in_words(name) for name, _ in Counter(notable).most_common(3)]
    more = f"{len(notable):,} more incident{'s' * (len(notable) > 1)}"
    return f"{first['summary'].removesuffix('.')}; and {more} ({', '.join(commonest)})"
