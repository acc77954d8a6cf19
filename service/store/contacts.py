"""Who has talked to a peer, and since when."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.service.store.store import Store
from flowgauge.service.store.summaries.engine import literal
from flowgauge.service.store.summaries.files import MICROSECONDS, address_texts, name_key
from flowgauge.service.store.summaries.selection import SPAN, Selection, has_domains, has_one_of
from flowgauge.service.store.terms import address_bytes

MOST_CONTACTS = 20_000  # of each peer, the earliest
_DOMAINS_AT_ONCE = 100
_NOWHERE = NO_ADDRESS.to_bytes(8, signed=True) * 2

_FIGURES = f"{SPAN}, sum(connections)::BIGINT AS connections, sum(queries)::BIGINT AS queries"
_CONTACTS = f"""SELECT peer, host, {_FIGURES} FROM ({{}}) GROUP BY peer, host
    QUALIFY row_number() OVER (PARTITION BY peer ORDER BY min(first_us), host) <= {MOST_CONTACTS}
    ORDER BY first_us, host"""
_OF_DOMAINS = f"""SELECT * EXCLUDE (name_key, key) FROM (
    SELECT name_key, src_key AS host, {_FIGURES} FROM summaries GROUP BY ALL
) JOIN domains ON name_key >= key AND name_key < key[:-2] || '/'"""


@dataclass(frozen=True)
class Contact:
    """An address that called a peer, looked its name up, or answered its call."""

    host: str
    first_seen: float
    last_seen: float
    connections: int
    queries: int


def contacts(store: Store, sensor: str, peers: Iterable[str]) -> dict[str, list[Contact]]:
    """For each address, or domain with its subdomains, in all that is kept. The earliest first."""
    found: dict[str, list[Contact]] = {peer: [] for peer in peers}
    addresses = {key: peer for peer in found if (key := _address(peer))}
    with store.frozen():
        if addresses:
            for key, contact in _listed(_of_addresses(store, sensor, addresses, _CONTACTS)):
                found[addresses[key]].append(contact)
        domains = sorted(found.keys() - addresses.values())
        for start in range(0, len(domains), _DOMAINS_AT_ONCE):
            table = _of_domains(store, sensor, domains[start : start + _DOMAINS_AT_ONCE])
            for domain, contact in _listed(table):
                found[domain].append(contact)
    return found


def other_contacts(
    store: Store, sensor: str, peers: Collection[bytes], hosts: Collection[bytes], most: int
) -> dict[bytes, tuple[list[bytes], int]]:
    """For each peer that has any besides these hosts: the lowest addresses, and how many in all.

    It reads no times and no counts, and so takes far less time than `contacts`.
    """
    left_out = ", ".join(map(literal, [*hosts, _NOWHERE]))
    query = f"""SELECT peer, min(host, {most}), count(*)
        FROM (SELECT peer, host FROM ({{}}) GROUP BY ALL)
        WHERE host NOT IN ({left_out}) GROUP BY peer"""
    with store.frozen():
        table = _of_addresses(store, sensor, peers, query)
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return {peer: (lowest, total) for peer, lowest, total in rows}


def _of_addresses(store: Store, sensor: str, peers: Iterable[bytes], query: str) -> pa.Table:
    """The query's `{}` is their summaries, each with its `peer` and `host`."""
    calling, called = (Selection(store, [(end,)], sensor) for end in has_one_of(peers))
    answered = calling.sql(
        """SELECT src_key, dst_key, * FROM summaries
        WHERE unanswered < connections + queries  -- no broadcasts
        """
    )
    ends = f"SELECT dst_key AS peer, src_key AS host, * FROM summaries UNION ALL ({answered})"
    return called.ask(query.format(ends))


def _of_domains(store: Store, sensor: str, domains: Sequence[str]) -> pa.Table:
    names = [domain.lower() for domain in domains]
    wanted = pa.table({"peer": domains, "key": list(map(name_key, names))})
    selection = Selection(store, [has_domains(names)], sensor)
    return selection.ask(_CONTACTS.format(_OF_DOMAINS), domains=wanted)


def _listed(table: pa.Table) -> Iterator[tuple[Any, Contact]]:
    peers, hosts, *figures = table.columns
    columns = (column.to_pylist() for column in (peers, address_texts(hosts), *figures))
    for peer, host, first_us, last_us, *counts in zip(*columns, strict=True):
        yield peer, Contact(host, first_us / MICROSECONDS, last_us / MICROSECONDS, *counts)


def _address(peer: str) -> bytes | None:
    try:
        return address_bytes(peer)
    except (OSError, ValueError):
        return None
