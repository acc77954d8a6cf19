"""One host's story: its incidents, channels, names and peers, in time."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from flowgauge.service.context.files import Known
from flowgauge.service.context.spelling import network_text
from flowgauge.service.detector.home import PRIVATE, Networks
from flowgauge.service.detector.hosts import UNRESOLVED, Host, happening, quiet_host
from flowgauge.service.detector.identities import Identity, Site
from flowgauge.service.store.channel_models import Channel
from flowgauge.service.store.host_channels import Domain, HostChannels, HostHour, Peer
from flowgauge.service.store.hosts import site_of
from flowgauge.service.store.incidents import IncidentQuery, TriagedIncident, search
from flowgauge.service.store.ranking import hosts_at, standings
from flowgauge.service.store.sensors import latest_runs
from flowgauge.service.store.store import NotFoundError, Store
from flowgauge.service.store.terms import refanged

_MOST_INCIDENTS = 200  # for each address
_MOST_RUNS = 20  # whose home networks are looked at


@dataclass(frozen=True)
class Story(Host):
    """All that is stored about a host."""

    first_seen: float | None
    also_at: list[str]  # other sensors, where the same address is another host
    is_home: bool  # only such a host has a risk
    story: list[TriagedIncident]  # the most urgent, in order of time
    repeats: dict[str, list[str]]  # for an incident of `story`, the same one in other runs
    peer_in: list[TriagedIncident]  # other hosts' incidents, in which it took part
    channels: list[Channel]  # the latest, with unanswered calls from others last
    channels_total: int  # without DNS queries, which are under `names`
    names: list[Domain]  # the newest
    peers: list[Peer]  # those of its incidents, and the largest
    hours: list[HostHour]


class _Seen(NamedTuple):
    host: Host
    incidents: list[TriagedIncident]
    peer_in: list[TriagedIncident]


def story_of(store: Store, known: Known, word: str, sensors: list[str]) -> Story:
    """By address, name or hardware address, at the sensor where it is riskiest."""
    with store.frozen():
        found = [seen for name in sensors if (seen := _host_at(store, known, word, name))]
        if not found:
            raise NotFoundError(f"no host {word!r} has been seen")
        found.sort(key=lambda seen: (-seen.host.risk, not seen.peer_in))
        (host, incidents, peer_in), *others = found
        story = _once_each(incidents)
        own = HostChannels(store, host)
        first_seen, last_seen, total = own.span()
        first_times = [first_seen, *(incident.first_seen for incident in incidents)]
        last_times = [last_seen, *(incident.last_seen for incident in incidents)]
        return Story(
            **vars(replace(host, last_seen=max(filter(None, last_times), default=None))),
            first_seen=min(filter(None, first_times), default=None),
            also_at=[other.host.sensor for other in others],
            is_home=bool(incidents) or _is_home(store, host),
            story=sorted(story, key=lambda incident: incident.first_seen or 0),
            repeats=_repeats(story, incidents),
            peer_in=_once_each(peer_in),
            channels=own.latest(),
            channels_total=total,
            names=own.domains(),
            peers=own.peers(incidents),
            hours=own.hours(),
        )


def _host_at(store: Store, known: Known, word: str, sensor: str) -> _Seen | None:
    try:
        address = network_text(refanged(word.strip()))
    except ValueError:
        site = site_of(store, known, sensor)
        identity = site.host_called(word.strip())
    else:
        site = site_of(store, known, sensor, [address])
        identity = None if "/" in address else site.host_at(address)
    if not identity:
        return None
    incidents = _incidents(store, sensor, site, identity, "host")
    peer_in = _incidents(store, sensor, site, identity, "search")
    peer_in = [one for one in peer_in if set(one.hosts).isdisjoint(identity.addresses)]
    standing = None
    if incidents:
        with standings(store, known, sensor) as ranked:  # others' incidents may raise it
            standing = ranked.of(sensor, identity.key)
    host = hosts_at(store, known, [standing])[0] if standing else quiet_host(sensor, site, identity)
    is_seen = incidents or peer_in or HostChannels(store, host).exist()
    return _Seen(host, incidents, peer_in) if is_seen else None


def _is_home(store: Store, host: Host) -> bool:
    runs = latest_runs(store, host.sensor, _MOST_RUNS)
    return host.address in Networks({network for run in runs for network in run.home} or PRIVATE)


def _once_each(incidents: list[TriagedIncident]) -> list[TriagedIncident]:
    """Of an incident that several runs had, the latest that still counts, or else the latest."""
    by_worth = sorted(incidents, key=lambda i: (i.status in UNRESOLVED, i.time))
    runs = {happening(vars(incident)): incident.run for incident in by_worth}
    return [incident for incident in incidents if runs[happening(vars(incident))] == incident.run]


def _repeats(told: list[TriagedIncident], every: list[TriagedIncident]) -> dict[str, list[str]]:
    ids, repeats = {happening(vars(incident)): incident.id for incident in told}, defaultdict(list)
    shown = {incident.id for incident in told}
    for incident in every:
        if incident.id not in shown:
            repeats[ids[happening(vars(incident))]].append(incident.id)
    return dict(repeats)


def _incidents(
    store: Store, sensor: str, site: Site, host: Identity, by: Literal["host", "search"]
) -> list[TriagedIncident]:
    """By `host` those that concern it, and by `search` all that it took part in."""
    found = {}
    for address in host.addresses:
        query = {"sensor": sensor, by: address, "order": "urgent", "limit": _MOST_INCIDENTS}
        for incident in search(store, IncidentQuery.model_validate(query)).items:
            if site.host_at(address, incident.last_seen).key == host.key:
                found[incident.id] = incident
    return list(found.values())
