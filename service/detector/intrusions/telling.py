"""Makes an `Intrusion` of a chain of incidents."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from flowgauge.service.detector.identities import Identity, Site
from flowgauge.service.detector.intrusions import prose
from flowgauge.service.detector.intrusions.acts import Act, IncidentFields
from flowgauge.service.detector.intrusions.contacts import LookBack, no_look_back
from flowgauge.service.detector.intrusions.intrusion import (
    Intrusion,
    IntrusionInFull,
    IntrusionStatus,
    IntrusionStep,
    Victim,
)
from flowgauge.service.detector.intrusions.joining import Chain, join
from flowgauge.service.detector.intrusions.observables import observables_of
from flowgauge.service.detector.intrusions.picture import picture_of
from flowgauge.service.detector.techniques import STAGES
from flowgauge.service.state.priorities import PRIORITIES

# The other findings that corroborate it are steps too, and its pattern's base rate is no event.
_NOT_ITS_OWN = ("same_host", "same_peer", "pattern")


class Intrusions:
    """Among one sensor's whole incidents, the most urgent first. Each is told when it is read."""

    def __init__(
        self, incidents: Sequence[IncidentFields], site: Site, look_back: LookBack = no_look_back
    ) -> None:
        self._whole = {incident["id"]: incident for incident in incidents}
        self._site, self._look_back = site, look_back
        self._chains = join(incidents, site, look_back)
        self._chains.sort(key=lambda chain: urgency(in_brief(chain, site)))

    def __len__(self) -> int:
        return len(self._chains)

    def __iter__(self) -> Iterator[IntrusionInFull]:
        return (in_full(one, self._whole, self._site, self._look_back) for one in self._chains)


def urgency(intrusion: Intrusion) -> tuple[bool, int, int, int, float, str]:
    """A sort key, for the most urgent first."""
    return (
        intrusion.status == "closed",
        -PRIORITIES.index(intrusion.priority),
        -sum(host.state == "affected" for host in intrusion.hosts),
        -stage_rank(intrusion.stage),
        -(intrusion.last_seen or 0),
        intrusion.id,
    )


def stage_rank(stage: str | None) -> int:
    """The higher, the worse."""
    return STAGES.index(stage) if stage in STAGES else -1


def in_brief(chain: Chain, site: Site) -> Intrusion:
    """It reads only those fields of an incident that the ranking of hosts does."""
    steps, hosts = chain.steps, _victims(chain, site)
    first = min(steps, key=lambda act: (not act.is_firm, _number(act)))
    return Intrusion(
        id=first.id,
        sensor=first.incident.get("sensor", ""),
        priority="high" if any(act.is_grave for act in steps) else "medium",
        status=_status(steps),
        stage=max((act.stage for act in steps if act.is_firm), key=stage_rank),
        summary=prose.summary(chain, hosts),
        first_seen=steps[0].began or None,
        last_seen=max(act.ended for act in steps) or None,
        hosts=hosts,
        incidents=list(dict.fromkeys(act.id for act in chain.acts)),
    )


def in_full(
    chain: Chain, whole: Mapping[str, IncidentFields], site: Site, look_back: LookBack
) -> IntrusionInFull:
    """`whole` has all the fields of its incidents, by id."""
    brief, steps = in_brief(chain, site), _alike(chain.steps)
    observables, left_out = observables_of(chain.steps, whole, site, look_back)
    return IntrusionInFull(
        **vars(brief),
        story=prose.story(chain, brief, whole, observables),
        steps=[_step(act, whole[act.id]) for act, *_ in steps],
        related=[_step(act, whole[act.id]) for act, *_ in _alike(chain.related)],
        observables=observables,
        left_out=left_out,
        picture=picture_of(steps, brief.hosts),
    )


def _number(act: Act) -> tuple[str, int, str]:
    """Incidents are numbered as they open, so that a later step does not rename the intrusion."""
    run, _, number = act.id.rpartition("-")
    return run, len(number), number


def _status(steps: list[Act]) -> IntrusionStatus:
    statuses = {act.status for act in steps if act.is_firm}
    in_order: tuple[IntrusionStatus, ...] = ("closed", "attack", "open", "acknowledged")
    return next(status for status in in_order if status in statuses)


def _alike(acts: Iterable[Act]) -> list[list[Act]]:
    """An outbreak is one step, and so is the same traffic replayed twice."""
    alike = defaultdict(list)
    for act in acts:
        alike[act.incident["summary"], int(act.began)].append(act)
    return list(alike.values())


def _victims(chain: Chain, site: Site) -> list[Victim]:
    own = [act for act in chain.steps if act not in chain.relayed] or chain.steps
    way_in = {hop.then[0].host: hop.step for hop in reversed(chain.hops)}
    since: dict[Identity, float] = {}
    for act in own:
        since.setdefault(act.host, way_in.get(act.host, act).began)
    affected = sorted(since, key=lambda host: (since[host], host in way_in))
    for act in own:
        for host in act.reached:
            since.setdefault(host, act.began)
            if host not in affected:
                way_in.setdefault(host, act)
    until, were_affected = max(act.ended for act in own), set(affected)

    def victim(host: Identity) -> Victim:
        profile, is_affected = site.profile(host, since[host], until), host in were_affected
        return Victim(
            key=host.key,
            address=host.addresses[0],
            name=profile.name,
            roles=list(dict.fromkeys([*host.roles, *(role.value for role in profile.serves)])),
            users=profile.users,
            state="affected" if is_affected else "reached",
            since=since[host] or None,
            reached_from=way_in[host].host.key if host in way_in else None,
        )

    return [victim(host) for host in dict.fromkeys([*affected, *since])]


def _step(act: Act, incident: IncidentFields) -> IntrusionStep:
    evidence = [item["text"] for item in incident["evidence"] if _is_own_evidence(item)]
    summary = incident["summary"]
    for text in sorted(evidence, key=len, reverse=True):  # it is listed right below
        summary = summary.replace(f"; {text}", "")
    return IntrusionStep(
        incident=act.id,
        priority=incident["priority"],
        status=act.status,
        first_seen=incident["first_seen"],
        last_seen=incident["last_seen"],
        host=act.host.key,
        peer=act.name or act.address,
        reached=[host.key for host in act.reached],
        activity=incident["activity"],
        stage=act.stage,
        technique=act.technique and act.technique.id,
        technique_name=act.technique and act.technique.name,
        summary=summary,
        evidence=evidence,
        artifacts=incident["artifacts"],
    )


def _is_own_evidence(item: IncidentFields) -> bool:
    return (item["weight"] or 0) >= 0 and item["name"] not in _NOT_ITS_OWN
