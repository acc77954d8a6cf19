"""Hashes of what alerts are grouped by."""

from dataclasses import dataclass

import numpy as np

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import DST_BYTES

_SLOT = 5 * 60_000


def slot_of(elapsed: Array) -> Array:
    """An incident is over once a whole slot of five minutes has passed without an alert."""
    return elapsed // _SLOT


def mixed(*parts: Array) -> Array:
    value = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        value = (value + part.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        value ^= value >> np.uint64(32)
    return value.view(np.int64)


@dataclass(frozen=True)
class Signatures:
    source: Array
    host: Array
    service: Array

    @classmethod
    def of(cls, records: Records, activities: Array) -> "Signatures":
        """Records without addresses can only be told apart by their activity."""
        keys = records.keys
        stand_in = np.where(keys["src_high"] == NO_ADDRESS, activities, 0)
        # A host that answers is being used, not flooded: guessing stays apart from a flood.
        answered = records.features[DST_BYTES] > 0
        host = mixed(keys["dst_high"], keys["dst_low"], answered, stand_in)
        source = mixed(keys["src_high"], keys["src_low"], stand_in)
        return cls(source, host, mixed(host, keys["dst_port"], keys["ip_protocol"]))
