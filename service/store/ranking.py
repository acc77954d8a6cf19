"""Ranks the home hosts of all sensors. Only incidents that have changed are read again."""

import contextlib
import json
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from weakref import WeakKeyDictionary

from flowgauge.service.context.files import Known
from flowgauge.service.detector.hosts import (
    UNRESOLVED,
    Host,
    Standing,
    host_of,
    place,
)
from flowgauge.service.detector.identities import MOST_ADDRESSES
from flowgauge.service.store.drills import IS_REAL
from flowgauge.service.store.hosts import MOST_RANKED, briefs, clocks_of, site_of, sites_of
from flowgauge.service.store.standings import Standings
from flowgauge.service.store.store import Store
from flowgauge.service.store.terms import address_text

# Which addresses are one host also turns on when each was last seen, which changes all the time. So
# every ranking places so many incidents anew, in turn.
_RENEWED = 100

# A rewritten incident has a new row id, and one that was triaged a new status.
_VERSIONS = f"""SELECT json_group_object(id, rowid || status || CAST(seen AS INT)) FROM (
    SELECT rowid, id, status, seen FROM incidents INDEXED BY incidents_ranked
    WHERE status IN {UNRESOLVED} AND json_array_length(brief, '$.hosts')
    AND (sensor = ?1 OR ?1 IS NULL AND {IS_REAL})
    ORDER BY priority DESC, probability DESC LIMIT {MOST_RANKED})"""
# The addresses of each hardware address that has been seen with another, or had its own taken.
_REJOINED = f"""SELECT json_group_array(DISTINCT hex(address)) FROM (
    SELECT DISTINCT sensor, mac FROM sightings
    WHERE (sensor, address) IN (SELECT sensor, address FROM sightings WHERE rowid > ?)
) AS held CROSS JOIN sightings ON sightings.rowid IN (
    SELECT rowid FROM sightings WHERE sensor = held.sensor AND mac = held.mac
    LIMIT {MOST_ADDRESSES + 1})"""


class _Follower:
    """Keeps a `Standings` up with the ranked incidents of one sensor, or of all."""

    def __init__(self) -> None:
        self.lock, self.standings = threading.Lock(), Standings()
        self._versions: dict[str, str] = {}  # by id
        self._known: Known | None = None
        self._last_sighting = 0

    def catch_up(self, store: Store, known: Known, sensor: str | None) -> None:
        versions = json.loads(store.rows(_VERSIONS, sensor)[0][0])
        ((last_sighting,),) = store.rows("SELECT ifnull(max(rowid), 0) FROM sightings")
        stale = self._stale(store, known, versions)
        wanted = json.dumps(sorted(stale & versions.keys()))
        incidents = briefs(store, "id IN (SELECT value FROM json_each(?))", wanted, index="")
        sites = sites_of(store, known, incidents)
        placed = [place(incident, sites[incident["sensor"]]) for incident in incidents]
        self.standings.replace(stale, placed)
        self._versions, self._known, self._last_sighting = versions, known, last_sighting
        self.standings.set_clocks(clocks_of(store, self.standings.runs))

    def _stale(self, store: Store, known: Known, versions: dict[str, str]) -> set[str]:
        """The incidents that have come, gone or changed, or whose hosts may have."""
        placed = self.standings.placed
        if known is not self._known or not placed:
            return placed.keys() | versions.keys()
        stale = {key for key, _ in versions.items() ^ self._versions.items()}
        if rejoined := _rejoined(store, self._last_sighting):
            stale.update(
                key for key, one in placed.items() if not rejoined.isdisjoint(one.incident["hosts"])
            )
        return stale.union(islice(placed, _RENEWED))


_FOLLOWERS: WeakKeyDictionary[Store, dict[str | None, _Follower]] = WeakKeyDictionary()


@contextlib.contextmanager
def standings(store: Store, known: Known, sensor: str | None = None) -> Iterator[Standings]:
    """Of the hosts with unresolved incidents. Other requests wait meanwhile."""
    follower = _FOLLOWERS.setdefault(store, defaultdict(_Follower))[sensor]
    with follower.lock:
        with store.frozen():
            follower.catch_up(store, known, sensor)
        yield follower.standings


def hosts_at(store: Store, known: Known, some: Sequence[Standing]) -> list[Host]:
    """Describes them."""
    addresses: dict[str, list[str]] = defaultdict(list)
    for standing in some:
        addresses[standing.sensor] += standing.identity.addresses
    sites = {sensor: site_of(store, known, sensor, own) for sensor, own in addresses.items()}
    return [host_of(standing, sites[standing.sensor]) for standing in some]


def ranked_hosts(store: Store, known: Known, sensor: str | None = None) -> list[Host]:
    """All of them, described."""
    with standings(store, known, sensor) as ranked:
        every = list(ranked)
    return hosts_at(store, known, every)


def _rejoined(store: Store, last_sighting: int) -> set[str]:
    listed = json.loads(store.rows(_REJOINED, last_sighting)[0][0])
    return {address_text(bytes.fromhex(address)) for address in listed}
