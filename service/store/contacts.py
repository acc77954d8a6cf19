"""Who has talked to a peer, and since when."""

from collections.abc import Iterable
from dataclasses import dataclass

from flowgauge.service.store.store import Store
from flowgauge.service.store.summaries.files import MICROSECONDS, address_texts
from flowgauge.service.store.summaries.selection import SPAN, Selection, has_domain, has_one_of
from flowgauge.service.store.terms import address_bytes

MOST_CONTACTS = 20_000  # of each peer, the earliest

_CONTACTS = f"""SELECT peer, host, {SPAN}, sum(connections)::BIGINT, sum(queries)::BIGINT
    FROM ({{}}) GROUP BY peer, host
    QUALIFY row_number() OVER (PARTITION BY peer ORDER BY min(first_us), host) <= {MOST_CONTACTS}
    ORDER BY first_us, host"""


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
            calls, is_called = has_one_of(addresses)
            ends = f"""SELECT dst_key AS peer, src_key AS host, * FROM summaries WHERE {is_called}
                UNION ALL SELECT src_key, dst_key, * FROM summaries
                WHERE {calls} AND unanswered < connections + queries  -- no broadcasts
            """
            for key, contact in _contacts(Selection(store, [(calls, is_called)], sensor), ends):
                found[addresses[key]].append(contact)
        for domain in found.keys() - addresses.values():
            selection = Selection(store, [has_domain(domain.lower())], sensor)
            ends = "SELECT ''::BLOB AS peer, src_key AS host, * FROM summaries"
            found[domain] = [contact for _, contact in _contacts(selection, ends)]
    return found


def _contacts(selection: Selection, ends: str) -> list[tuple[bytes, Contact]]:
    table = selection.ask(_CONTACTS.format(ends))
    peers, hosts, *figures = table.columns
    columns = (column.to_pylist() for column in (peers, address_texts(hosts), *figures))
    return [
        (peer, Contact(host, first_us / MICROSECONDS, last_us / MICROSECONDS, *counts))
        for peer, host, first_us, last_us, *counts in zip(*columns, strict=True)
    ]


def _address(peer: str) -> bytes | None:
    try:
        return address_bytes(peer)
    except (OSError, ValueError):
        return None
