"""What the hourly summaries say about one host: its channels, names, peers and hours."""

import functools
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import pyarrow as pa
from publicsuffixlist import PublicSuffixList

from flowgauge.service.detector.hosts import Host
from flowgauge.service.store.channel_models import Channel
from flowgauge.service.store.channels import CHANNELS, channels_in
from flowgauge.service.store.contacts import other_contacts
from flowgauge.service.store.incidents import TriagedIncident
from flowgauge.service.store.store import Store
from flowgauge.service.store.summaries.engine import literal
from flowgauge.service.store.summaries.selection import CHANNEL, Selection, has_one_of
from flowgauge.service.store.terms import address_bytes, address_text

_MOST_LISTED, _MOST_PEERS, _MOST_OTHERS, _MOST_HOURS = 100, 20, 10, 24 * 31
_MOST_SUMMARIES, _MOST_NAMES = 300_000, 20_000  # the latest

_SECONDS = "min(first_us) / 1e6, max(last_us) / 1e6"
_BYTES = "fsum(sent), fsum(received), sum(one_sided)::BIGINT"
_NAME = "reverse(name_key)[2:]"
_IS_TRAFFIC = "(queries = 0 OR connections > 0)"  # and not only a look-up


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
    one_sided: int  # connections with a direction whose bytes were not captured
    others: list[str]
    others_total: int


@dataclass(frozen=True)
class HostHour:
    """The connections that began in one hour, with bytes as the host sent and received them."""

    hour: int
    connections: int
    src_bytes: float
    dst_bytes: float
    one_sided: int


class HostChannels:
    """Questions about the channels that have one of a host's addresses at either end."""

    def __init__(self, store: Store, host: Host) -> None:
        self._store, self._host = store, host
        self._own = set(map(address_bytes, host.addresses))

    def exist(self) -> bool:
        """Whether there are any."""
        with self._store.frozen():
            return bool(self._selection().ask("SELECT 1 FROM summaries LIMIT 1"))

    def span(self) -> tuple[float | None, float | None, int]:
        """When they began and ended, and how many there are."""
        query = f"SELECT {_SECONDS}, count(*) FILTER (queries = 0) FROM ({CHANNELS})"
        return tuple(self._rows(query)[0])

    def latest(self) -> list[Channel]:
        """Unanswered calls from others come last."""
        is_knock = f"NOT {self._is_out} AND unanswered > 0 AND unanswered = connections"
        return channels_in(
            self._ask(
                f"""FROM ({CHANNELS}) WHERE queries = 0
                ORDER BY {is_knock}, last_us DESC, {CHANNEL} LIMIT {_MOST_LISTED}"""
            )
        )

    def hours(self) -> list[HostHour]:
        """The last month of those with traffic, the earliest first."""
        rows = self._rows(
            f"""SELECT hour, sum(connections)::BIGINT, {_BYTES}
            FROM summaries WHERE {_IS_TRAFFIC}
            GROUP BY hour ORDER BY hour DESC LIMIT {_MOST_HOURS}"""
        )
        return [HostHour(*row) for row in reversed(rows)]

    def domains(self) -> list[Domain]:
        """Without reverse look-ups, under `arpa`."""
        grouped: dict[str, list[Any]] = defaultdict(list)
        for name, *figures in self._rows(
            f"""SELECT {_NAME}, sum(queries)::BIGINT, sum(connections)::BIGINT, {_SECONDS}
            FROM summaries WHERE {self._is_out} AND name_key > '' AND name_key NOT LIKE 'apra.%'
            GROUP BY name_key ORDER BY min(first_us) DESC, name_key LIMIT {_MOST_NAMES}"""
        ):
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
        suspects = dict.fromkeys(address_bytes(end) for end in ends if "/" not in end)
        largest = self._rows(
            f"""SELECT peer FROM summaries WHERE {_IS_TRAFFIC} GROUP BY peer
            HAVING sum(unanswered) < sum(connections) OR sum(src_bytes) > 1e6  -- no broadcasts
            ORDER BY fsum(sent) + fsum(received) DESC, peer LIMIT {_MOST_PEERS}"""
        )
        others = (peer for peer in suspects if peer not in self._own)
        in_turn = chain.from_iterable(zip_longest(others, (peer for (peer,) in largest)))
        peers = [peer for peer in dict.fromkeys(in_turn) if peer and peer not in self._own]
        return self._described(peers[:_MOST_PEERS]) if peers else []

    def _described(self, peers: list[bytes]) -> list[Peer]:
        rows = self._rows(
            f"""SELECT peer, arg_max({_NAME}, name_key) FILTER ({self._is_out} AND name_key > ''),
                {_BYTES}
            FROM summaries WHERE {_IS_TRAFFIC} AND peer IN ({", ".join(map(literal, peers))})
            GROUP BY peer"""
        )
        figures = {peer: rest for peer, *rest in rows}
        others = other_contacts(self._store, self._host.sensor, peers, self._own, _MOST_OTHERS)
        described = []
        for peer in peers:
            name, *sums = figures.get(peer, (None, 0, 0, 0))
            sent, received, one_sided = map(round, sums)
            lowest, total = others.get(peer, ([], 0))
            named = list(map(address_text, lowest))
            described.append(
                Peer(address_text(peer), name, sent, received, one_sided, named, total)
            )
        return described

    @property
    def _is_out(self) -> str:
        return has_one_of(self._own)[0]

    @functools.cached_property
    def _summaries(self) -> pa.Table:
        """Read once from the files, for all the questions."""
        with self._store.frozen():
            selection = self._selection()
            selection.narrow(_MOST_SUMMARIES)
            return selection.ask(
                f"""SELECT *, if({self._is_out}, dst_key, src_key) AS peer,
                    if({self._is_out}, src_bytes, dst_bytes) AS sent,
                    if({self._is_out}, dst_bytes, src_bytes) AS received
                FROM summaries ORDER BY last_us DESC LIMIT {_MOST_SUMMARIES}"""
            )

    def _selection(self) -> Selection:
        return Selection(self._store, [has_one_of(self._own)], self._host.sensor)

    def _ask(self, query: str) -> pa.Table:
        return self._store.archive.engine.ask(query, {"summaries": self._summaries})

    def _rows(self, query: str) -> list[Any]:
        return list(zip(*(column.to_pylist() for column in self._ask(query).columns), strict=True))


@functools.cache
def _suffixes() -> Any:
    return PublicSuffixList()
