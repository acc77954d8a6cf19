"""Who has talked to a peer, which tells an intruder's own server from one that everybody uses."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Protocol

from flowgauge.service.detector.behaviour import reputation
from flowgauge.service.detector.intrusions.acts import Act

_FEWEST_BYSTANDERS = 3


class Contact(Protocol):
    """A home address that talked to a peer."""

    @property
    def host(self) -> str: ...
    @property
    def first_seen(self) -> float: ...
    @property
    def last_seen(self) -> float: ...


# From addresses and domains, each with its subdomains, to their contacts.
LookBack = Callable[[list[str]], Mapping[str, Sequence[Contact]]]


def no_look_back(peers: list[str]) -> Mapping[str, Sequence[Contact]]:
    """For a caller that has incidents and nothing else."""
    return {}


def bystanders(contacts: Sequence[Contact], suspects: Collection[str]) -> list[Contact]:
    """Those that are not at one of these addresses, the earliest first."""
    others = (contact for contact in contacts if contact.host not in suspects)
    return sorted(others, key=lambda contact: (contact.first_seen, contact.host))


def is_common(bystanders: int, suspects: int) -> bool:
    """Whether the rest of the network uses it. In an outbreak the suspects are the many."""
    return bystanders >= _FEWEST_BYSTANDERS and bystanders > suspects


def is_public(act: Act) -> bool:
    """Whether its peer is a service that most networks use, whatever this one has shown."""
    if act.name and act.peer:
        is_echo = act.name in _address_echoes() or act.peer in _address_echoes()
        return is_echo or reputation.standing(act.name, act.peer) == "well_known"
    address = act.address or ""
    return bool(address) and (
        reputation.is_infrastructure(address) or reputation.is_vendors(address)
    )


@functools.cache
def _address_echoes() -> frozenset[str]:
    return frozenset(reputation.address_echoes())
