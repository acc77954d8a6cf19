"""One host's story: its incidents, channels, names and peers, in time."""

import functools
import json
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from publicsuffixlist import PublicSuffixList

from flowgauge.feature_extractor.base.addresses import address_range
from flowgauge.service.context.files import Known
from flowgauge.service.context.spelling import network_text
from flowgauge.service.detector.hosts import Host, quiet_host, rank_hosts
from flowgauge.service.detector.identities import Identity, Site
from flowgauge.service.store.channel_models import MOST_EXAMINED, Channel
from flowgauge.service.store.channels import channels_from
from flowgauge.service.store.hosts import clocks_of, site_of
from flowgauge.service.store.incidents import IncidentQuery, TriagedIncident, search
from flowgauge.service.store.store import NotFoundError, Store
from flowgauge.service.store.terms import address_text, forwards, refanged

_MOST_INCIDENTS, _MOST_LISTED, _MOST_PEERS, _MOST_OTHERS, _MOST_HOURS = 200, 100, 20, 10, 24 * 31
_MOST_NAMES_READ = 20_000


@dataclass(frozen=True)
class Domain:
    """A registered domain that the host looked up or called."""

    name: str
    names: int  # distinct ones under it
    queries: int
    connections: int
    first_seen: float
    last_seen: float


@dataclass(frozen=True)
class Peer:
    """An address that the host talked to, and who else at its site did."""

    address: str
    name: str | None
    others: list[str]
    others_total: int


@dataclass(frozen=True)
class HostHour:
    """The connections that began in one hour, with bytes as the host sent and received them."""

    hour: int
    connections: int
    src_bytes: float
    dst_bytes: float


@dataclass(frozen=True)
class Story(Host):
    """All that is stored about a host."""

    first_seen: float | None
    also_at: list[str]  # other sensors, where the same address is another host
    story: list[TriagedIncident]  # the most urgent, in order of time
    channels: list[Channel]  # the latest
    channels_total: int
    names: list[Domain]  # the newest
    peers: list[Peer]  # those of its incidents, and then the largest
    hours: list[HostHour]


def story_of(store: Store, known: Known, word: str, sensors: list[str]) -> Story:
    """By address, asset name or hardware address, at the sensor where it is riskiest."""
    with store.frozen():
        found = [seen for name in sensors if (seen := _host_at(store, known, word, name))]
        if not found:
            raise NotFoundError(f"no host {word!r} has been seen")
        (host, incidents), *others = sorted(found, key=lambda seen: -seen[0].risk)
        own = _OwnChannels(store, host)
        first_seen, last_seen, total = own.span()
        first_times = [first_seen, *(incident.first_seen for incident in incidents)]
        last_times = [last_seen, *(incident.last_seen for incident in incidents)]
        return Story(
            **vars(replace(host, last_seen=max(filter(None, last_times), default=None))),
            first_seen=min(filter(None, first_times), default=None),
            also_at=[other.sensor for other, _ in others],
            story=sorted(incidents, key=lambda incident: incident.first_seen or 0),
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
    fields = [vars(incident) for incident in incidents]
    ranked = rank_hosts(fields, clocks_of(store, fields), {sensor: site})
    host = next((h for h in ranked if h.key == identity.key), quiet_host(sensor, identity))
    return (host, incidents) if incidents or _OwnChannels(store, host).exist() else None


def _incidents(store: Store, sensor: str, site: Site, host: Identity) -> list[TriagedIncident]:
    found = {}
    for address in host.addresses:
        query = IncidentQuery(sensor=sensor, host=address, order="urgent", limit=_MOST_INCIDENTS)
        for incident in search(store, query).items:
            if site.host_at(address, incident.last_seen).key == host.key:
                found[incident.id] = incident
    return list(found.values())


class _OwnChannels:
    """Questions about the channels that have one of a host's addresses at either end."""

    def __init__(self, store: Store, host: Host) -> None:
        self._store, self._host = store, host
        self._values = host.sensor, *(address_range(address)[0] for address in host.addresses)
        self._own = ", ".join(f"?{n}" for n in range(2, len(self._values) + 1))
        self._source = f"""(
            SELECT *, dst AS peer, 1 AS is_out FROM channels
            WHERE src IN ({self._own}) AND sensor = ?1
            UNION ALL
            SELECT *, src, 0 FROM channels
            WHERE dst IN ({self._own}) AND sensor = ?1 AND +src NOT IN ({self._own})
            LIMIT {MOST_EXAMINED})"""

    def exist(self) -> bool:
        return bool(self._store.rows(f"SELECT 1 FROM {self._source} LIMIT 1", *self._values))

    def span(self) -> tuple[float | None, float | None, int]:
        query = f"SELECT min(first_seen), max(last_seen), count(*) FROM {self._source}"
        return tuple(self._store.rows(query, *self._values)[0])

    def latest(self) -> list[Channel]:
        source = f"{self._source} WHERE NOT queries ORDER BY last_seen DESC LIMIT {_MOST_LISTED}"
        return channels_from(self._store, source, *self._values)

    def hours(self) -> list[HostHour]:
        rows = self._store.rows(
            f"""SELECT hour, sum(hours.connections),
                total(iif(is_out, hours.src_bytes, hours.dst_bytes)),
                total(iif(is_out, hours.dst_bytes, hours.src_bytes))
            FROM {self._source} CROSS JOIN hours ON channel = id WHERE NOT hours.queries
            GROUP BY hour ORDER BY hour DESC LIMIT {_MOST_HOURS}""",
            *self._values,
        )
        return [HostHour(*row) for row in reversed(rows)]

    def domains(self) -> list[Domain]:
        ((listed,),) = self._store.rows(
            f"""SELECT json_group_array(json(row)) FROM (
                SELECT json_array(
                    name, sum(queries), sum(connections), min(first_seen), max(last_seen)
                ) AS row
                FROM {self._source} WHERE is_out AND name > '' GROUP BY name
                ORDER BY min(first_seen) DESC LIMIT {_MOST_NAMES_READ})""",
            *self._values,
        )
        grouped: dict[str, list[Any]] = defaultdict(list)
        for stored, *figures in json.loads(listed):
            name = forwards(stored) or ""
            grouped[_suffixes().privatesuffix(name) or name].append(figures)
        domains = []
        for name, rows in grouped.items():
            queries, connections, firsts, lasts = zip(*rows, strict=True)
            sums = sum(queries), sum(connections)
            domains.append(Domain(name, len(rows), *sums, min(firsts), max(lasts)))
        return sorted(domains, key=lambda domain: -domain.first_seen)[:_MOST_LISTED]

    def peers(self, incidents: list[TriagedIncident]) -> list[Peer]:
        ends = (end for i in incidents if not i.background for end in (i.dst, i.src) if end)
        suspects = [address_range(end)[0] for end in ends if "/" not in end]
        largest = self._store.rows(
            f"SELECT peer FROM {self._source} WHERE NOT queries GROUP BY peer "
            f"ORDER BY total(src_bytes + dst_bytes) DESC LIMIT {_MOST_PEERS}",
            *self._values,
        )
        peers = dict.fromkeys([*suspects, *(peer for (peer,) in largest)])
        return [self._peer(peer) for peer in peers if peer and peer not in self._values][
            :_MOST_PEERS
        ]

    def _peer(self, peer: bytes) -> Peer:
        at = f"?{len(self._values) + 1}"
        ((name, others),) = self._store.rows(
            f"""SELECT max(iif(other IN ({self._own}), name, '')),
                json_group_array(DISTINCT hex(other)) FILTER (WHERE other NOT IN ({self._own}))
            FROM (
                SELECT src AS other, iif(queries, '', name) AS name FROM channels
                WHERE dst = {at} AND sensor = ?1
                UNION ALL SELECT dst, '' FROM channels WHERE src = {at} AND sensor = ?1
                LIMIT {_MOST_NAMES_READ})""",
            *self._values,
            peer,
        )
        others = sorted(json.loads(others))
        listed = [address_text(bytes.fromhex(other)) for other in others[:_MOST_OTHERS]]
        return Peer(address_text(peer), forwards(name or ""), listed, len(others))


@functools.cache
def _suffixes() -> Any:
    return PublicSuffixList()
