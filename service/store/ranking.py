"""Ranks the home hosts of all sensors. Only incidents that have changed are read again."""

import json
import threading
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from weakref import WeakKeyDictionary

from flowgauge.service.context.files import Known
from flowgauge.service.detector.hosts import (
    UNRESOLVED,
    Host,
    Placed,
    Standing,
    host_of,
    place,
    standings_of,
)
from flowgauge.service.detector.identities import MOST_ADDRESSES
from flowgauge.service.store.drills import IS_REAL
from flowgauge.service.store.hosts import MOST_RANKED, briefs, clocks_of, site_of, sites_of
from flowgauge.service.store.store import Store
from flowgauge.service.store.terms import address_text

# Which addresses are one host also turns on when each was last seen, which changes all the time. So
# every ranking places so many incidents anew, in turn.
_RENEWED = 100

# A rewritten incident has a new row id, and one that was triaged a new status.
_VERSIONS = f"""SELECT json_group_object(id, rowid || status || seen) FROM (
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


class _Placements:
    """The ranked incidents of one sensor, or of all, with their hosts."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._placed: dict[str, tuple[str, Placed]] = {}  # by id, with its version; oldest first
        self._known: Known | None = None
        self._last_sighting = 0

    def current(self, store: Store, known: Known, sensor: str | None) -> list[Placed]:
        """The latest to be placed come first, since they know their hosts best."""
        versions = json.loads(store.rows(_VERSIONS, sensor)[0][0])
        ((last_sighting,),) = store.rows("SELECT ifnull(max(rowid), 0) FROM sightings")
        rejoined = _rejoined(store, self._last_sighting) if self._placed else set()
        earlier = self._placed if known is self._known else {}
        placed = {
            key: kept
            for key, kept in islice(earlier.items(), _RENEWED, None)
            if versions.get(key) == kept[0] and rejoined.isdisjoint(kept[1].incident["hosts"])
        }
        others = json.dumps([key for key in versions if key not in placed])
        incidents = briefs(store, "id IN (SELECT value FROM json_each(?))", others, index="")
        sites = sites_of(store, known, incidents)
        for incident in incidents:
            key = incident["id"]
            placed[key] = versions[key], place(incident, sites[incident["sensor"]])
        self._placed, self._known, self._last_sighting = placed, known, last_sighting
        return [one for _, one in reversed(placed.values())]


_PLACEMENTS: WeakKeyDictionary[Store, dict[str | None, _Placements]] = WeakKeyDictionary()


def standings(store: Store, known: Known, sensor: str | None = None) -> list[Standing]:
    """Of the hosts with unresolved incidents, the riskiest first."""
    placements = _PLACEMENTS.setdefault(store, defaultdict(_Placements))[sensor]
    with placements.lock, store.frozen():
        placed = placements.current(store, known, sensor)
        clocks = clocks_of(store, (one.incident for one in placed))
    return standings_of(placed, clocks)


def hosts_at(store: Store, known: Known, some: Sequence[Standing]) -> list[Host]:
    """Describes them."""
    addresses: dict[str, list[str]] = defaultdict(list)
    for standing in some:
        addresses[standing.sensor] += standing.identity.addresses
    sites = {sensor: site_of(store, known, sensor, own) for sensor, own in addresses.items()}
    return [host_of(standing, sites[standing.sensor]) for standing in some]


def ranked_hosts(store: Store, known: Known, sensor: str | None = None) -> list[Host]:
    """All of them, described."""
    return hosts_at(store, known, standings(store, known, sensor))


def _rejoined(store: Store, last_sighting: int) -> set[str]:
    listed = json.loads(store.rows(_REJOINED, last_sighting)[0][0])
    return {address_text(bytes.fromhex(address)) for address in listed}
