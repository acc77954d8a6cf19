"""Ranks the home hosts of all sensors, from the incidents that are stored."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from flowgauge.service.context.files import Known
from flowgauge.service.detector.hosts import UNRESOLVED, Host, rank_hosts
from flowgauge.service.detector.identities import MOST_ADDRESSES, Sighting, Site
from flowgauge.service.detector.sightings import mac_text
from flowgauge.service.state.documents.sensors import RunReport
from flowgauge.service.store.claims import claims_about
from flowgauge.service.store.drills import IS_REAL
from flowgauge.service.store.store import Store
from flowgauge.service.store.terms import address_bytes, address_text

MOST_RANKED = 5000  # incidents, the most urgent first


def ranked_hosts(store: Store, known: Known, sensor: str | None = None) -> list[Host]:
    """Those with unresolved incidents, the riskiest first."""
    with store.frozen():
        incidents = briefs(
            store,
            f"status IN {UNRESOLVED} AND (sensor = ?1 OR ?1 IS NULL AND {IS_REAL}) "
            "AND json_array_length(brief, '$.hosts') "
            f"ORDER BY priority DESC, probability DESC LIMIT {MOST_RANKED}",
            sensor,
        )
        return rank_hosts(incidents, clocks_of(store, incidents), sites_of(store, known, incidents))


def briefs(
    store: Store, condition: str, *values: object, index: str = "urgent"
) -> list[dict[str, Any]]:
    """The fields that ranking reads, of the incidents that meet an SQL condition."""
    # One row of text, since each further row would wait its turn for the GIL.
    ((listed,),) = store.rows(
        "SELECT json_group_array(json_set(brief, '$.status', status, '$.verdict', verdict)) FROM "
        "(SELECT brief, status, (SELECT label FROM verdicts WHERE id = incidents.id) AS verdict "
        f"FROM incidents INDEXED BY incidents_{index} WHERE {condition})",
        *values,
    )
    return list(json.loads(listed))


def clocks_of(store: Store, incidents: Iterable[dict[str, Any]]) -> dict[str, float]:
    """The traffic's latest time in each of their runs."""
    runs = {(incident["sensor"], incident["run"]) for incident in incidents}
    reports = (store.find(RunReport, *run) for run in runs)
    return {report.id: report.clock for report in reports if report and report.clock}


def sites_of(store: Store, known: Known, incidents: Iterable[dict[str, Any]]) -> dict[str, Site]:
    """For each of their sensors."""
    addresses = defaultdict(set)
    for incident in incidents:
        addresses[incident["sensor"]].update(incident["hosts"])
    return {name: site_of(store, known, name, own) for name, own in addresses.items()}


def site_of(
    store: Store, known: Known, sensor: str, addresses: Iterable[str] | None = None
) -> Site:
    """It knows the hosts behind these addresses and the assets, or else all."""
    assets, wanted = known.assets_at(sensor), None
    if addresses is not None:
        addresses = {*addresses, *(asset.address for asset in assets if asset.name)}
        wanted = json.dumps([address_bytes(a).hex().upper() for a in addresses if "/" not in a])
    ((listed,),) = store.rows(
        f"""SELECT json_group_array(json_array(first_seen, last_seen, hex(address), mac))
        FROM sightings WHERE sensor = ?1 AND mac IN (
            SELECT mac FROM sightings WHERE sensor = ?1 GROUP BY mac
            HAVING count(*) <= {MOST_ADDRESSES}
        ) AND (?2 IS NULL OR mac IN (
            SELECT mac FROM sightings WHERE sensor = ?1 AND address IN (
                SELECT address FROM sightings WHERE sensor = ?1 AND mac IN (
                    SELECT mac FROM sightings
                    WHERE sensor = ?1 AND hex(address) IN (SELECT value FROM json_each(?2))))))""",
        sensor,
        wanted,
    )
    sightings = [
        Sighting(first, last, address_text(bytes.fromhex(address)), mac_text(mac))
        for first, last, address, mac in json.loads(listed)
    ]
    about = None if addresses is None else {*addresses, *(seen.address for seen in sightings)}
    return Site(assets, sightings, claims_about(store, sensor, about))
