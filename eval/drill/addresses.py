"""Addresses for an attack's other parties, which no host of the site has."""

import ipaddress
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice

from flowgauge.eval.drill.survey import OUTSIDE, Survey
from flowgauge.service.detector.behaviour.context import Context
from flowgauge.service.detector.home import Networks

_ENOUGH = 1000
_NEAR_BITS = (8, 12)  # spare addresses are sought in a host's /24, and then in its /20


class NoAddressError(Exception):
    """The site has none for some part in an attack. It says which."""


class Addresses:
    """Hands them out in turn, and starts again when they are used up."""

    def __init__(
        self, survey: Survey, home: Sequence[str], lists: Context, chance: random.Random
    ) -> None:
        ours, hosts = Networks(home), sorted(survey.activity, key=lambda host: (":" in host, host))
        outside = [a for a in _members(OUTSIDE) if a not in survey.taken and a not in ours]
        spare = (a for a in _near(hosts) if a not in survey.taken and a in ours)
        self._outside = cycle(chance.sample(outside, len(outside)))
        self._spare = cycle(dict.fromkeys(islice(spare, _ENOUGH)))
        self._lists, self._ours = lists, ours
        self.resolver = survey.resolver or self.outside()

    def outside(self) -> str:
        """For an attacker's server."""
        return next(self._outside)

    def neighbour(self) -> str:
        """For a victim or a server at home."""
        if not (address := next(self._spare, None)):
            raise NoAddressError("home has no spare address for a second host")
        return address

    def listed_address(self) -> str:
        """The first outside one on the user's indicator lists."""
        for network in self._lists.bad_networks:
            if (address := str(ipaddress.ip_network(network)[0])) not in self._ours:
                return address
        raise NoAddressError("no indicator list has an outside address")

    def listed_domain(self) -> str:
        """The first on those lists."""
        if not (name := next(iter(self._lists.bad_domains), None)):
            raise NoAddressError("no indicator list has a domain")
        return name


def _near(hosts: Sequence[str]) -> Iterator[str]:
    for bits in _NEAR_BITS:
        networks = dict.fromkeys(str(ipaddress.ip_network(h).supernet(bits)) for h in hosts)
        yield from _members(islice(networks, _ENOUGH >> bits or 1))


def _members(networks: Iterable[str]) -> Iterator[str]:
    addresses = (str(a) for network in networks for a in ipaddress.ip_network(network).hosts())
    return (address for address in addresses if not address.endswith((".0", ".255")))
