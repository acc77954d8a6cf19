"""Notes which hardware address each home address had, by which `identities` tells hosts apart."""

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.addresses import format_addresses
from flowgauge.feature_extractor.base.compiled import F64, I64, Array, Struct
from flowgauge.feature_extractor.base.hashing import hash_of_columns
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import DST_BYTES
from flowgauge.service.detector.home import Sides
from flowgauge.service.detector.identities import Sighting

_MOST_KEPT = 1 << 17  # the earliest


class HardwareSighting(Struct):
    """A home address, seen with a hardware address."""

    high: I64
    low: I64
    mac: I64
    first_seen: F64
    last_seen: F64


def sightings_in(records: Records, sides: Sides) -> Array:
    """One for each home end. A responder counts only if it answered, or it may be a broadcast."""
    keys = records.keys
    if not keys["src_mac"].any():
        return HardwareSighting.zeros(0)
    has_answered = sides.dst_is_home & (records.features[DST_BYTES] > 0)
    ends = {
        name: np.column_stack([keys[f"src_{name}"], keys[f"dst_{name}"]]).ravel()
        for name in ("high", "low", "mac")
    }
    is_seen = np.column_stack([sides.src_is_home, has_answered]).ravel() & (ends["mac"] != 0)
    seen = np.flatnonzero(is_seen & ~np.isnan(keys["ts"]).repeat(2))
    sightings = HardwareSighting.zeros(len(seen))
    for name, values in ends.items():
        sightings[name] = values[seen]
    sightings["first_seen"] = sightings["last_seen"] = keys["ts"][seen // 2]
    return sightings


def pair_hashes(sightings: Array) -> Array:
    """Equal for the same address and hardware address."""
    return hash_of_columns(sightings["high"], sightings["low"], sightings["mac"])


def merged(sightings: Array) -> Array:
    """One span for each pair of address and hardware address, in order of first mention."""
    encoded = pa.array(pair_hashes(sightings)).dictionary_encode()
    pairs = encoded.indices.to_numpy()
    examples = np.zeros(len(encoded.dictionary), np.int64)
    examples[pairs] = np.arange(len(pairs))
    spans = sightings[examples]
    np.minimum.at(spans["first_seen"], pairs, sightings["first_seen"])
    np.maximum.at(spans["last_seen"], pairs, sightings["last_seen"])
    return spans[:_MOST_KEPT]


def spelt(sightings: Array) -> list[Sighting]:
    """With their addresses as text."""
    addresses = format_addresses(sightings["high"], sightings["low"]).to_pylist()
    return [
        Sighting(first, last, address, mac_text(mac))
        for (_, _, mac, first, last), address in zip(sightings.tolist(), addresses, strict=True)
    ]


def mac_text(mac: int) -> str:
    """Such as `00:16:3e:5a:01:02`."""
    return (mac % 2**48).to_bytes(6).hex(":")
