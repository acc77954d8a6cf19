"""What the ranking of hosts and the joining of intrusions read from the store."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from flowgauge.service.context.files import Known
from flowgauge.service.detector.identities import MOST_ADDRESSES, Sighting, Site
from flowgauge.service.detector.sightings import mac_text
from flowgauge.service.state.documents.sensors import RunReport
from flowgauge.service.store.claims import claims_about
from flowgauge.service.store.store import Store
from flowgauge.service.store.terms import address_bytes, address_text

MOST_RANKED = 5000  # incidents, the most urgent first

_HOLDERS = """SELECT DISTINCT mac FROM sightings INDEXED BY sightings_by_text
    WHERE sensor = ?1 AND hex(address) IN ({})"""
# The sightings of some hardware addresses, less those of routers, which have very many.
_OF_HOSTS = f"""FROM sightings INDEXED BY sightings_by_mac WHERE sensor = ?1 AND mac IN (
    SELECT mac FROM ({{}}) AS held WHERE NOT EXISTS (
        SELECT 1 FROM sightings WHERE sensor = ?1 AND mac = held.mac
        LIMIT 1 OFFSET {MOST_ADDRESSES}))"""


def briefs(
    store: Store, condition: str, *values: object, index: str = "urgent"
) -> list[dict[str, Any]]:
    """The fields that ranking reads, of the incidents that meet an SQL condition."""
    indexed = f"INDEXED BY incidents_{index}" if index else ""
    # One row of text, since each further row would wait its turn for the GIL.
    ((listed,),) = store.rows(
        "SELECT json_group_array(json_set(brief, '$.status', status, '$.verdict', verdict)) FROM "
        "(SELECT brief, status, (SELECT label FROM verdicts WHERE id = incidents.id) AS verdict "
        f"FROM incidents {indexed} WHERE {condition})",
        *values,
    )
    return list(json.loads(listed))


def clocks_of(store: Store, runs: Iterable[tuple[str, str]]) -> dict[str, float]:
    """The traffic's latest time in each run. They are given with their sensors."""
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
    """It knows the hosts behind these addresses, or else all."""
    assets = known.assets_at(sensor)
    if addresses is None:
        return Site(assets, _sightings(store, sensor, None), claims_about(store, sensor, None))
    about = set(addresses)
    sightings = _sightings(store, sensor, about)
    about.update(seen.address for seen in sightings)
    names = {asset.name.lower() for asset in assets if asset.name and asset.address in about}
    if namesakes := {a.address for a in assets if a.name and a.name.lower() in names} - about:
        sightings = _sightings(store, sensor, about := about | namesakes)
        about.update(seen.address for seen in sightings)
    return Site(assets, sightings, claims_about(store, sensor, about))


def _sightings(store: Store, sensor: str, addresses: Iterable[str] | None) -> list[Sighting]:
    """Of their hardware addresses, and of any other that has had one of those's addresses."""
    macs, values = "SELECT DISTINCT mac FROM sightings WHERE sensor = ?1", [sensor]
    if addresses is not None:
        first = _HOLDERS.format("SELECT value FROM json_each(?2)")
        macs = _HOLDERS.format(f"SELECT hex(address) {_OF_HOSTS.format(first)}")
        values += [json.dumps([address_bytes(a).hex().upper() for a in addresses if "/" not in a])]
    row = "json_array(first_seen, last_seen, hex(address), mac)"
    ((listed,),) = store.rows(f"SELECT json_group_array({row}) {_OF_HOSTS.format(macs)}", *values)
    return [
        Sighting(first, last, address_text(bytes.fromhex(address)), mac_text(mac))
        for first, last, address, mac in json.loads(listed)
    ]
