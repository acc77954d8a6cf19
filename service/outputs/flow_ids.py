"""EVE's `flow_id`: the same for a connection in every run, and for no other."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array

LEAST_FLOW_ID = 2**40  # so that it is never taken for a record's id
_LIMIT = 2**53  # readers that hold numbers as doubles keep every digit


def flow_ids(keys: Array) -> Array:
    """A hash of the ends, in either order, and the start. Without a time, the id stands in."""
    src, dst = (
        _mixed(keys[f"{end}_high"], keys[f"{end}_low"], keys[f"{end}_port"])
        for end in ("src", "dst")
    )
    start_us = np.where(np.isnan(keys["ts"]), keys["id"], (keys["ts"] * 1e6).round())
    hashed = _mixed(src + dst, keys["ip_protocol"], start_us.astype(np.int64))
    return (hashed % np.uint64(_LIMIT - LEAST_FLOW_ID)).astype(np.int64) + LEAST_FLOW_ID


def _mixed(*parts: Array) -> Array:
    value = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        value = (value + part.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        value ^= value >> np.uint64(32)
    return value
