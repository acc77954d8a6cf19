"""The asset file's roles and names, for many addresses at once."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.addresses import packed_addresses, parse_network
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.identities import Asset

_ALL_ONES = 2**128 - 1


class AssetIndex:
    """Cuts the address space into ranges, within each of which the file says the same."""

    def __init__(self, assets: Sequence[Asset] = ()) -> None:
        roles: dict[tuple[int, int], set[str]] = defaultdict(set)  # by base and mask
        names: dict[int, str] = {}
        for asset in assets:
            base, mask = parse_network(asset.address)
            roles[base, mask].update(asset.roles)
            if asset.name and mask == _ALL_ONES:
                names[base] = asset.name
        ends = {base + (_ALL_ONES ^ mask) + 1 for base, mask in roles} - {2**128}
        starts, masks = sorted({0, *ends, *(base for base, _ in roles)}), {m for _, m in roles}
        held = [{r for m in masks for r in roles.get((start & m, m), ())} for start in starts]
        self.all_roles = sorted(set().union(*held))
        self._starts = np.array([start.to_bytes(16) for start in starts], "S16")
        self._roles = pa.array([*map(sorted, held)], pa.list_(pa.string()))
        self._names = pa.array([*map(names.get, starts)], pa.string())

    def roles(self, high: Array, low: Array) -> pa.ListArray:
        """Each address's own, and those of every network that holds it."""
        return self._roles.take(self._ranges(high, low))

    def names(self, high: Array, low: Array) -> pa.Array:
        """Null where the file gives none."""
        return self._names.take(self._ranges(high, low))

    def _ranges(self, high: Array, low: Array) -> Array:
        return np.searchsorted(self._starts, packed_addresses(high, low).view("S16"), "right") - 1
