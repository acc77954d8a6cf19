"""Looks addresses and names up in the user's `Context`."""

from collections import defaultdict
from typing import Generic, TypeVar

import numpy as np

from flowgauge.feature_extractor.base.addresses import address_number, halves, parse_network
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.context import Context, Role

Value = TypeVar("Value")


class ByNetwork(Generic[Value]):
    """Values by network, for one address or a whole batch."""

    def __init__(self, entries: dict[str, Value]) -> None:
        self._by_mask: dict[int, dict[int, Value]] = defaultdict(dict)
        for network, value in entries.items():
            base, mask = parse_network(network)
            self._by_mask[mask][base] = value
        self._hashes = [
            (*halves(mask), np.sort(_hashed(*np.array([halves(base) for base in bases]).T)))
            for mask, bases in self._by_mask.items()
        ]

    def values_for(self, address: str) -> list[Value]:
        number = address_number(address) if self._by_mask else 0
        masks = self._by_mask.items()
        return [bases[number & mask] for mask, bases in masks if number & mask in bases]

    def hold(self, high: Array, low: Array) -> Array:
        held = np.zeros(len(low), bool)
        for mask_high, mask_low, hashes in self._hashes:
            wanted = _hashed(high & mask_high, low & mask_low)
            held |= hashes.take(np.searchsorted(hashes, wanted), mode="clip") == wanted
        return held


def _hashed(high: Array, low: Array) -> Array:
    """One word for an address. A chance match only brings a closer look."""
    return np.asarray(high * 0x1E3779B97F4A7C15 + low)


class ContextIndex:
    """The user's roles and indicators, indexed by address and name."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.is_empty = not (context.roles or context.bad_networks or context.bad_domains)
        self._roles = ByNetwork(context.roles)
        self._bad_networks = ByNetwork(context.bad_networks)

    def roles_of(self, address: str | None) -> set[Role]:
        """Its own, and those of any network that holds it."""
        return (
            set().union(*self._roles.values_for(address))
            if address and self.context.roles
            else set()
        )

    def may_be_listed(self, high: Array, low: Array) -> Array:
        """By hash, for a whole batch. `list_with_address` settles it."""
        return self._bad_networks.hold(high, low)

    def list_with_address(self, address: str | None) -> str | None:
        """The name of an indicator list that has it."""
        return next(iter(self._bad_networks.values_for(address)), None) if address else None

    def list_with_name(self, name: str | None) -> str | None:
        """The name of an indicator list that has it, or a domain above it."""
        while name and name not in self.context.bad_domains:
            name = name.partition(".")[2]
        return self.context.bad_domains[name] if name else None
