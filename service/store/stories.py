"""One host's story: its incidents, channels, names and peers, in time."""

from dataclasses import dataclass, replace

from flowgauge.service.context.files import Known
from flowgauge.service.context.spelling import network_text
from flowgauge.service.detector.hosts import UNRESOLVED, Host, quiet_host
from flowgauge.service.detector.identities import Identity, Site
from flowgauge.service.store.channel_models import Channel
from flowgauge.service.store.host_channels import Domain, HostChannels, HostHour, Peer
from flowgauge.service.store.hosts import site_of
from flowgauge.service.store.incidents import IncidentQuery, TriagedIncident, search
from flowgauge.service.store.ranking import hosts_at, standings
from flowgauge.service.store.store import NotFoundError, Store
from flowgauge.service.store.terms import refanged

_MOST_INCIDENTS = 200  # for each address


@dataclass(frozen=True)
class Story(Host):
    """All that is stored about a host."""

    first_seen: float | None
    also_at: list[str]  # other sensors, where the same address is another host
    story: list[TriagedIncident]  # the most urgent, in order of time
    channels: list[Channel]  # the latest, with unanswered calls from others last
    channels_total: int  # without DNS queries, which are under `names`
    names: list[Domain]  # the newest
    peers: list[Peer]  # those of its incidents, and the largest
    hours: list[HostHour]


def story_of(store: Store, known: Known, word: str, sensors: list[str]) -> Story:
    """By address, name or hardware address, at the sensor where it is riskiest."""
    with store.frozen():
        found = [seen for name in sensors if (seen := _host_at(store, known, word, name))]
        if not found:
            raise NotFoundError(f"no host {word!r} has been seen")
        (host, incidents), *others = sorted(found, key=lambda seen: -seen[0].risk)
        own = HostChannels(store, host)
        first_seen, last_seen, total = own.span()
        first_times = [first_seen, *(incident.first_seen for incident in incidents)]
        last_times = [last_seen, *(incident.last_seen for incident in incidents)]
        return Story(
            **vars(replace(host, last_seen=max(filter(None, last_times), default=None))),
            first_seen=min(filter(None, first_times), default=None),
            also_at=[other.sensor for other, _ in others],
            story=sorted(_once_each(incidents), key=lambda incident: incident.first_seen or 0),
            channels=own.latest(),
            channels_total=total,
            names=own.domains(),
            peers=own.peers(incidents),
            hours=own.hours(),
        )


def _host_at(
    store: Store, known: Known, word: str, sensor: str
) -> tuple[Host, list[TriagedIncident]] | None:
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
    incidents = _incidents(store, sensor, site, identity)
    ranked = standings(store, known, sensor) if incidents else []  # others' may raise it
    own = hosts_at(store, known, [one for one in ranked if one.identity.key == identity.key])
    host = own[0] if own else quiet_host(sensor, site, identity)
    return (host, incidents) if incidents or HostChannels(store, host).exist() else None


def _once_each(incidents: list[TriagedIncident]) -> list[TriagedIncident]:
    """Of an incident that several runs had, the latest that still counts, or else the latest."""
    by_worth = sorted(incidents, key=lambda i: (i.status in UNRESOLVED, i.time))
    runs = {_happening(incident): incident.run for incident in by_worth}
    return [incident for incident in incidents if runs[_happening(incident)] == incident.run]


def _happening(incident: TriagedIncident) -> tuple[object, ...]:
    return incident.activity, incident.src, incident.dst, incident.port, incident.first_seen


def _incidents(store: Store, sensor: str, site: Site, host: Identity) -> list[TriagedIncident]:
    found = {}
    for address in host.addresses:
        query = IncidentQuery(sensor=sensor, host=address, order="urgent", limit=_MOST_INCIDENTS)
        for incident in search(store, query).items:
            if site.host_at(address, incident.last_seen).key == host.key:
                found[incident.id] = incident
    return list(found.values())
