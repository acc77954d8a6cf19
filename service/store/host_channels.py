"""What the hourly summaries say about one host: its channels, names, peers and hours."""

import functools
import json
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

from publicsuffixlist import PublicSuffixList

from flowgauge.feature_extractor.base.addresses import address_range
from flowgauge.service.detector.hosts import Host
from flowgauge.service.store.channel_models import MOST_EXAMINED, Channel
from flowgauge.service.store.channels import channels_from
from flowgauge.service.store.incidents import TriagedIncident
from flowgauge.service.store.store import Store
from flowgauge.service.store.terms import address_text, forwards

_MOST_LISTED, _MOST_PEERS, _MOST_OTHERS, _MOST_HOURS = 100, 20, 10, 24 * 31
_MOST_READ = 20_000  # rows, for the names and for each peer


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
    sent_bytes: int  # by the host
    received_bytes: int
    others: list[str]
    others_total: int


@dataclass(frozen=True)
class HostHour:
    """The connections that began in one hour, with bytes as the host sent and received them."""

    hour: int
    connections: int
    src_bytes: float
    dst_bytes: float


class HostChannels:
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
        """Whether there are any."""
        return bool(self._store.rows(f"SELECT 1 FROM {self._source} LIMIT 1", *self._values))

    def span(self) -> tuple[float | None, float | None, int]:
        """When they began and ended, and how many there are."""
        columns = "min(first_seen), max(last_seen), count(*) FILTER (WHERE NOT queries)"
        query = f"SELECT {columns} FROM {self._source}"
        return tuple(self._store.rows(query, *self._values)[0])

    def latest(self) -> list[Channel]:
        """Unanswered calls from others come last."""
        order = "NOT is_out AND unanswered AND unanswered = connections, last_seen DESC"
        source = f"{self._source} WHERE NOT queries ORDER BY {order} LIMIT {_MOST_LISTED}"
        return channels_from(self._store, source, *self._values)

    def hours(self) -> list[HostHour]:
        """The last month of those with traffic, the earliest first."""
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
        """Without reverse look-ups, under `arpa`, which is stored backwards."""
        ((listed,),) = self._store.rows(
            f"""SELECT json_group_array(json(row)) FROM (
                SELECT json_array(
                    name, sum(queries), sum(connections), min(first_seen), max(last_seen)
                ) AS row
                FROM {self._source} WHERE is_out AND name > '' AND name NOT LIKE 'apra.%'
                GROUP BY name
                ORDER BY min(first_seen) DESC LIMIT {_MOST_READ})""",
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
        """Those of its most urgent incidents take turns with the largest."""
        ends = [end for i in incidents if i.priority != "low" for end in (i.dst, i.src) if end]
        suspects = [address_range(end)[0] for end in ends if "/" not in end]
        largest = self._store.rows(
            f"SELECT peer FROM {self._source} WHERE NOT queries GROUP BY peer "
            "HAVING sum(unanswered) < sum(connections) OR total(src_bytes) > 1e6 "  # no broadcasts
            f"ORDER BY total(src_bytes + dst_bytes) DESC LIMIT {_MOST_PEERS}",
            *self._values,
        )
        others = dict.fromkeys(peer for peer in suspects if peer not in self._values)
        in_turn = chain.from_iterable(zip_longest(others, (peer for (peer,) in largest)))
        peers = [peer for peer in dict.fromkeys(in_turn) if peer and peer not in self._values]
        return list(map(self._peer, peers[:_MOST_PEERS]))

    def _peer(self, peer: bytes) -> Peer:
        at, values = f"?{len(self._values) + 1}", (*self._values, peer)
        ((name, sent, received),) = self._store.rows(
            f"""SELECT max(name), total(sent), total(received) FROM (
                SELECT name, src_bytes AS sent, dst_bytes AS received FROM channels
                WHERE src IN ({self._own}) AND dst = {at} AND sensor = ?1 AND NOT queries
                UNION ALL SELECT '', dst_bytes, src_bytes FROM channels
                WHERE src = {at} AND dst IN ({self._own}) AND sensor = ?1)""",
            *values,
        )
        ((listed,),) = self._store.rows(
            f"""SELECT json_group_array(DISTINCT hex(other)) FROM (
                SELECT src AS other FROM channels WHERE dst = {at} AND sensor = ?1
                UNION ALL SELECT dst FROM channels WHERE src = {at} AND sensor = ?1
                    AND unanswered < connections + queries  -- no broadcasts
                LIMIT {_MOST_READ}) WHERE other NOT IN ({self._own})""",
            *values,
        )
        others = sorted(json.loads(listed))
        named = [address_text(bytes.fromhex(other)) for other in others[:_MOST_OTHERS]]
        return Peer(
            address_text(peer),
            forwards(name or ""),
            round(sent),
            round(received),
            named,
            len(others),
        )


@functools.cache
def _suffixes() -> Any:
    return PublicSuffixList()
