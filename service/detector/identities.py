"""Tells which addresses of a site are one host, by the asset file and by hardware addresses."""

import ipaddress
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from flowgauge.service.detector.claims import Claim, Claims, Profile, profile_of

MOST_ADDRESSES = 128  # of one host; IPv6 hosts take a new one every day
_MOST_LEASES, _SHORTEST_LEASE_S = 8, 60
_BEFORE_A_LEASE = ("0.0.0.0", "169.254.")


class Asset(NamedTuple):
    """A row of the asset file."""

    address: str  # or a network
    name: str | None = None
    roles: tuple[str, ...] = ()
    sensor: str | None = None  # None means every site


class Sighting(NamedTuple):
    """The span in which an address was seen with a hardware address."""

    first_seen: float
    last_seen: float
    address: str
    mac: str


class Identity(NamedTuple):
    """One host."""

    key: str  # its address, or its hardware address once another host has taken that
    addresses: tuple[str, ...]  # the one to call it by comes first
    name: str | None = None
    roles: tuple[str, ...] = ()
    basis: str | None = None  # why these addresses are one host


class Site:
    """The hosts behind one sensor."""

    def __init__(
        self,
        assets: Iterable[Asset] = (),
        sightings: Iterable[Sighting] = (),
        claims: Iterable[Claim] = (),
    ) -> None:
        self._claims = Claims(claims)
        self._assets: dict[str, Asset] = {}
        self._named: dict[str, list[str]] = defaultdict(list)
        self._networks = []
        for asset in assets:
            if "/" in asset.address:
                self._networks.append((ipaddress.ip_network(asset.address), asset.roles))
            else:
                self._assets[asset.address] = asset
        for asset in self._assets.values():
            if asset.name:
                self._named[asset.name.lower()].append(asset.address)
        by_mac = _grouped(sorted(sightings), "mac")
        self._by_mac = {mac: seen for mac, seen in by_mac.items() if not _is_router(seen)}
        by_address = _grouped(sorted(s for seen in self._by_mac.values() for s in seen), "address")
        self._holders = {a: seen for a, seen in by_address.items() if not _overlap(seen)}

    def host_at(self, address: str, time: float | None = None) -> Identity:
        """The host that had the address at that time, or else the last one to have it."""
        holders = self._holders.get(address, [])
        if not (holders or self._networks or address in self._assets):
            return Identity(address, (address,))
        by_then = [seen for seen in holders if time is None or seen.first_seen <= time]
        if holders:
            return self._described(self._by_hardware((by_then or holders[:1])[-1].mac))
        return self._described(Identity(address, (address,)))

    def host_called(self, word: str) -> Identity | None:
        """By an asset's name, a hardware address, or the name that a host last claimed."""
        if addresses := self._named.get(word := word.lower()):
            return self.host_at(addresses[0])
        if any(seen.address in self._holders for seen in self._by_mac.get(word, [])):
            return self._described(self._by_hardware(word))
        claim = self._claims.latest_called(word)
        return self.host_at(claim.address, claim.last_seen) if claim else None

    def profile(
        self, host: Identity, since: float | None = None, until: float | None = None
    ) -> Profile:
        """Its names, users and learned roles in that period. The asset file's name wins."""
        claims = [
            claim
            for address in host.addresses
            for claim in self._claims.about(address)
            if self.host_at(address, claim.last_seen).key == host.key
        ]
        profile = profile_of(claims, since, until)
        return profile._replace(name=host.name or profile.name)

    def name_at(self, address: str, time: float | None) -> str | None:
        """Of the host that had the address then."""
        return self.profile(self.host_at(address, time), time, time).name

    def has_role(self, host: Identity, role: str) -> bool:
        """By the asset file, or by what it serves."""
        claims = (claim for address in host.addresses for claim in self._claims.about(address))
        return role in host.roles or any(c.kind == "role" and c.value == role for c in claims)

    def _by_hardware(self, mac: str) -> Identity:
        own = [seen for seen in self._by_mac[mac] if seen.address in self._holders]
        own.sort(key=lambda seen: (not self._holds(seen), ":" in seen.address, -seen.last_seen))
        addresses, is_held = tuple(seen.address for seen in own), self._holds(own[0])
        basis = None if is_held and len(own) == 1 else f"the hardware address {mac}"
        return Identity(addresses[0] if is_held else mac, addresses, basis=basis)

    def _holds(self, seen: Sighting) -> bool:
        return self._holders[seen.address][-1] is seen

    def _described(self, host: Identity) -> Identity:
        """With what the asset file says, which is about an address's present holder."""
        held = [a for a in host.addresses if self._current(a).key == host.key]
        names = [asset.name for a in held if (asset := self._assets.get(a)) and asset.name]
        if names:
            listed = self._named[names[0].lower()]
            parts = list(map(self._current, listed))
            addresses = dict.fromkeys([*listed, *(a for part in parts for a in part.addresses)])
            bases = ["the asset file" if listed[1:] else None, *(part.basis for part in parts)]
            basis = " and ".join(dict.fromkeys(filter(None, bases))) or None
            host = Identity(listed[0], tuple(addresses), self._assets[listed[0]].name, (), basis)
        return host._replace(roles=self._roles(host.addresses))

    def _current(self, address: str) -> Identity:
        holders = self._holders.get(address)
        return self._by_hardware(holders[-1].mac) if holders else Identity(address, (address,))

    def _roles(self, addresses: Sequence[str]) -> tuple[str, ...]:
        roles = {role for a in addresses if a in self._assets for role in self._assets[a].roles}
        for network, more in self._networks:
            if any(ipaddress.ip_address(address) in network for address in addresses):
                roles.update(more)
        return tuple(sorted(roles))


def _grouped(sightings: Iterable[Sighting], field: str) -> dict[str, list[Sighting]]:
    groups = defaultdict(list)
    for seen in sightings:
        groups[getattr(seen, field)].append(seen)
    return groups


def _overlap(in_order: Sequence[Sighting]) -> bool:
    return any(later.first_seen <= seen.last_seen for seen, later in pairwise(in_order))


def _is_router(seen: Sequence[Sighting]) -> bool:
    """A router lends its hardware address to all behind it. A host has one lease at a time."""
    leases = [s for s in seen if ":" not in s.address]
    if len(seen) > MOST_ADDRESSES or len(leases) > _MOST_LEASES or _overlap(leases):
        return True
    starts = [s.first_seen for s in leases if not s.address.startswith(_BEFORE_A_LEASE)]
    return any(later - start < _SHORTEST_LEASE_S for start, later in pairwise(starts))
