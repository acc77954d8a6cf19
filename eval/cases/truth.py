"""Whether an incident, a finding or an alert is about a compromised host and its peers."""

import ipaddress
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from flowgauge.service.detector.behaviour.finding import Finding

Network = ipaddress.IPv4Network | ipaddress.IPv6Network


class Ends(NamedTuple):
    """The addresses or networks at each end of something reported, and its peers' names."""

    sources: frozenset[str]
    targets: frozenset[str]
    names: frozenset[str] = frozenset()

    @classmethod
    def of(cls, *lists: Iterable[str | None]) -> Self:
        """From sources, targets and names, some of which may be unknown."""
        return cls(*(frozenset(filter(None, values)) for values in lists))

    @classmethod
    def of_incident(cls, incident: Mapping[str, Any]) -> Self:
        """From the fields that `score --incidents` writes."""
        sources, targets = (
            [incident[end], *(top["address"] for top in incident[tops])]
            for end, tops in (("src", "top_sources"), ("dst", "top_targets"))
        )
        return cls._with_hosts(sources, targets, incident["names"], incident)

    @classmethod
    def of_finding(cls, finding: Finding) -> Self:
        """Whether or not it opened an incident."""
        return cls._with_hosts([finding.src], [finding.dst], [finding.name], vars(finding))

    @classmethod
    def _with_hosts(
        cls, sources: list[Any], targets: list[Any], names: list[Any], fields: Mapping[str, Any]
    ) -> Self:
        """The suspect may have acted under another of its addresses, and on many targets."""
        suspect, reached = fields["hosts"][:1], fields["hosts"][1:]
        if fields["direction"] == "inbound" or set(suspect) & set(targets):
            return cls.of(sources, targets + suspect, names)
        return cls.of(sources + suspect, targets + [h for h in reached if h not in sources], names)


@dataclass(frozen=True)
class Compromise:
    """A host, by all its addresses, and its command servers or victims."""

    host: tuple[Network, ...]
    peers: tuple[Network, ...] = ()
    domains: tuple[str, ...] = ()

    def is_at(self, ends: Ends) -> bool:
        """Whether the host is at one end, and a peer at the other. With none listed, any is."""
        return any(
            _within(near, self.host) and self._has_peer(far, ends.names)
            for near, far in ((ends.sources, ends.targets), (ends.targets, ends.sources))
        )

    def _has_peer(self, addresses: Iterable[str], names: Iterable[str]) -> bool:
        if not (self.peers or self.domains) or _within(addresses, self.peers):
            return True
        # A finding may name only the registered domain of a listed server.
        return any(_under(a, b) or _under(b, a) for a in names for b in self.domains if "." in a)


def _within(addresses: Iterable[str], networks: Iterable[Network]) -> bool:
    """A network that merely holds one of them, as a sweep's does, is not within it."""
    return any(
        own[0] in network and own[-1] in network
        for own in map(ipaddress.ip_network, addresses)
        for network in networks
    )


def _under(name: str, domain: str) -> bool:
    return f".{name}".endswith(f".{domain}")
