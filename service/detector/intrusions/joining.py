"""Which incidents belong to one story: the same host, a shared rare peer, or a lateral step.

What many hosts share must not glue their stories together. So a common peer joins nothing, what
a resolver or proxy passes on is not its own, and a host has only one host that it was taken from.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from flowgauge.service.detector.identities import Site
from flowgauge.service.detector.intrusions.acts import Act, IncidentFields, acts_in
from flowgauge.service.detector.intrusions.contacts import (
    LookBack,
    bystanders,
    is_common,
    is_public,
    no_look_back,
)

QUIET_S = 7 * 86400  # after so long, a host or a peer begins a new story
_DORMANT_S = 86400  # how long after it was reached a host may begin to act
_CLOCK_SLACK_S = 5
_STANDING = ("open", "acknowledged", "attack", "closed")  # not dismissed as harmless


class Hop(NamedTuple):
    """A lateral step, and what the host that it reached did."""

    step: Act
    then: list[Act]


@dataclass
class Chain:
    """The incidents of one story, each list in order of time."""

    steps: list[Act]
    related: list[Act] = field(default_factory=list)  # `medium` on its hosts, but no step
    hops: list[Hop] = field(default_factory=list)
    relayed: frozenset[Act] = frozenset()  # steps that a resolver or proxy made for another host

    @property
    def is_intrusion(self) -> bool:
        """It takes a grave incident, or findings of two stages."""
        firm = [act for act in self.steps if act.is_firm]
        return any(act.is_grave for act in firm) or len({act.stage for act in firm}) > 1

    @property
    def acts(self) -> list[Act]:
        return [*self.steps, *self.related]


def join(
    incidents: Iterable[IncidentFields],
    site: Site | None = None,
    look_back: LookBack = no_look_back,
) -> list[Chain]:
    """The intrusions among one sensor's incidents. Closed ones are joined apart from the rest."""
    site = site or Site()
    by_closed: dict[bool, list[Act]] = {False: [], True: []}
    for act in acts_of(incidents, site):
        by_closed[act.status == "closed"].append(act)
    chains = (chain for acts in by_closed.values() for chain in _chains(acts, site, look_back))
    return [chain for chain in chains if chain.is_intrusion]


def acts_of(incidents: Iterable[IncidentFields], site: Site) -> list[Act]:
    """Of those that can be part of an intrusion, in order of time."""
    acts = (
        act
        for incident in incidents
        if incident["hosts"]
        and incident.get("status", "open") in _STANDING
        and not incident["background"]
        for act in acts_in(incident, site)
    )
    return sorted(acts, key=lambda act: act.order)


def hops_among(acts: Sequence[Act]) -> list[Hop]:
    """`acts` are firm, and in order of time. A host is taken from the last to reach it before."""
    reaching, own = defaultdict(list), defaultdict(list)
    for act in acts:
        own[act.host.key].append(act)
        for host in act.reached:
            reaching[host.key].append(act)
    hops = []
    for key, steps in reaching.items():
        for spell in _spells(own.get(key, [])):
            onset = max(spell, key=lambda act: act.is_grave).began
            before = [s for s in steps if s.began - _CLOCK_SLACK_S <= onset <= s.ended + _DORMANT_S]
            if before:
                last = max(before, key=lambda step: min(step.ended, onset))
                hops.append(Hop(next(s for s in before if s.host == last.host), spell))
    return _without_loops(sorted(hops, key=lambda hop: hop.step.order))


def _without_loops(hops: list[Hop]) -> list[Hop]:
    """A host that reaches back to the one that took it did not take that one."""
    taken_by: dict[Act, Act] = {}
    kept = []
    for hop in hops:
        first = hop.step
        while first in taken_by:
            first = taken_by[first]
        if first not in hop.then:
            taken_by |= dict.fromkeys(hop.then, hop.step)
            kept.append(hop)
    return kept


def _chains(acts: list[Act], site: Site, look_back: LookBack) -> list[Chain]:
    firm = [act for act in acts if act.is_firm]
    relayed = _relayed(firm, site)
    own, by_host = [act for act in firm if act not in relayed], defaultdict(list)
    by_incident = defaultdict(list)
    for act in own:
        by_host[act.host.key].append(act)
        by_incident[act.id].append(act)
    hops = hops_among(own)
    links = [
        *by_incident.values(),
        *(spell for same in by_host.values() for spell in _spells(same)),
        *_sharing_a_rare_peer(firm, look_back),
        *([hop.step, hop.then[0]] for hop in hops),
    ]
    chains = [Chain(steps) for steps in _connected(firm, links)]
    chain_of = {act: chain for chain in chains for act in chain.steps}
    for hop in hops:
        chain_of[hop.step].hops.append(hop)
    for act in acts:
        if not act.is_firm:
            _attach(act, by_host.get(act.host.key, []), chain_of)
    for chain in chains:
        chain.steps.sort(key=lambda act: act.order)
        chain.relayed = frozenset(relayed.intersection(chain.steps))
    return chains


def _attach(act: Act, firm: list[Act], chain_of: Mapping[Act, Chain]) -> None:
    """A weak finding is a step if its host has a firm one with the same peer."""
    near = [one for one in firm if one.began - QUIET_S <= act.ended <= one.ended + QUIET_S]
    peers = {act.peer, act.address} - {None}
    if act.is_finding and (same := [one for one in near if peers & {one.peer, one.address}]):
        chain_of[same[0]].steps.append(act)
    elif near and act.rank:
        chain_of[near[0]].related.append(act)


def _relayed(firm: list[Act], site: Site) -> set[Act]:
    """By its host's role, or since another host sent that host the same."""
    handed_on = {(act.incident["dst"], act.peer) for act in firm if act.name}

    def is_relayed(act: Act) -> bool:
        if act.is_inbound or act.reached or not (act.peer or act.incident["port"] == 53):
            return False
        role = "proxy" if act.address else "resolver"
        return site.has_role(act.host, role) or any(
            (address, act.peer) in handed_on for address in act.host.addresses
        )

    return set(filter(is_relayed, firm))


def _sharing_a_rare_peer(firm: list[Act], look_back: LookBack) -> Iterator[list[Act]]:
    # Two domains at one address are two peers, unless it is also called with no name.
    by_peer, peers = defaultdict(list), {act.peer for act in firm}
    for act in firm:
        for peer in {act.peer, act.address} & peers:
            if peer and not is_public(act):
                by_peer[peer].append(act)
    # A doubtful peer, such as a rare updater, must not draw in a host that has nothing else.
    taken = {act.host.key for act in firm if act.is_grave}
    for peer, acts in by_peer.items():
        if not any(act.is_grave for act in acts):
            by_peer[peer] = [act for act in acts if act.host.key in taken]
    shared = {peer: acts for peer, acts in by_peer.items() if len(acts) > 1}
    contacts = look_back([peer for peer, acts in shared.items() if _host_count(acts) > 1])
    for peer, acts in shared.items():
        suspects = {address for act in acts for address in act.host.addresses}
        if not is_common(len(bystanders(contacts.get(peer, []), suspects)), _host_count(acts)):
            yield from _spells(acts)


def _host_count(acts: list[Act]) -> int:
    return len({act.host.key for act in acts})


def _spells(in_order: Sequence[Act]) -> list[list[Act]]:
    """Cut wherever nothing happened for long."""
    spells: list[list[Act]] = []
    latest = 0.0
    for act in in_order:
        if not spells or act.began - latest > QUIET_S:
            spells.append([])
        spells[-1].append(act)
        latest = max(latest, act.ended)
    return spells


def _connected(acts: list[Act], links: Iterable[list[Act]]) -> list[list[Act]]:
    """The sets that the links hold together."""
    set_of = {act: [act] for act in acts}
    for first, *others in links:
        for other in others:
            smaller, larger = sorted([set_of[first], set_of[other]], key=len)
            if smaller is not larger:
                larger += smaller
                set_of |= dict.fromkeys(smaller, larger)
    return list({id(members): members for members in set_of.values()}.values())
