"""Joins the stored incidents into intrusions. Nothing is stored of an intrusion itself."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flowgauge.service.context.files import Known
from flowgauge.service.detector.intrusions.contacts import LookBack
from flowgauge.service.detector.intrusions.intrusion import Intrusion, IntrusionInFull
from flowgauge.service.detector.intrusions.joining import Chain, join
from flowgauge.service.detector.intrusions.observables import peers_in
from flowgauge.service.detector.intrusions.telling import in_brief, in_full
from flowgauge.service.store.contacts import Contact, contacts
from flowgauge.service.store.hosts import MOST_RANKED, briefs, site_of
from flowgauge.service.store.incidents import incident_called, incidents_called
from flowgauge.service.store.store import NotFoundError, Store

# As the index `incidents_telling` has it, so that background costs nothing.
_TELLING = """(priority > 0 OR status IN ('attack', 'closed')
    OR json_extract(brief, '$.basis') = 'finding'
    AND json_extract(brief, '$.direction') != 'inbound')"""


class Joined(NamedTuple):
    """An intrusion, and the incidents that it was made of."""

    chain: Chain
    brief: Intrusion


def joined_at(
    store: Store, known: Known, sensor: str, look_back: LookBack | None = None, closed: bool = False
) -> list[Joined]:
    """One sensor's unresolved intrusions, or else its closed ones."""
    statuses = "('closed')" if closed else "('open', 'acknowledged', 'attack')"
    condition = (
        f"{_TELLING} AND sensor = ? AND status IN {statuses} "
        f"ORDER BY priority DESC, time DESC LIMIT {MOST_RANKED}"
    )
    if not (incidents := briefs(store, condition, sensor, index="telling")):
        return []
    site = site_of(store, known, sensor, {host for one in incidents for host in one["hosts"]})
    chains = join(incidents, site, look_back or functools.partial(contacts, store, sensor))
    return [Joined(chain, in_brief(chain, site)) for chain in chains]


def joined_with(store: Store, known: Known, incident: str) -> Joined:
    """The intrusion that has this incident. Raises `NotFoundError` if there is none."""
    try:
        own = incident_called(store, incident)
    except NotFoundError:
        raise NotFoundError(f"there is no intrusion {incident!r}") from None
    for joined in joined_at(store, known, own.sensor, closed=own.status == "closed"):
        if incident in joined.brief.incidents:
            return joined
    raise NotFoundError(f"the incident {incident!r} is part of no intrusion")


def told_in_full(store: Store, known: Known, joined: Sequence[Joined]) -> list[IntrusionInFull]:
    """Call it within the same `Store.frozen` as whatever gave `joined`."""
    told = {}
    for sensor in {brief.sensor for _, brief in joined}:
        own = [one for one in joined if one.brief.sensor == sensor]
        site = site_of(store, known, sensor)  # of all hosts, since any may be a bystander
        # One look back serves all, since each would read every file again.
        found = contacts(store, sensor, [peer for one in own for peer in peers_in(one.chain.steps)])
        for chain, brief in own:
            whole = {one.id: one.model_dump() for one in incidents_called(store, brief.incidents)}
            told[brief.id] = in_full(chain, whole, site, functools.partial(_among, found))
    return [told[brief.id] for _, brief in joined]


def _among(found: dict[str, list[Contact]], peers: Iterable[str]) -> dict[str, list[Contact]]:
    return {peer: found[peer] for peer in peers}
