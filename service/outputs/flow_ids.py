"""EVE's `flow_id`: the same for a connection in every run, and for no other."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.hashing import hash_of_columns

LEAST_FLOW_ID = 2**40  # so that it is never taken for a record's id
_LIMIT = 2**53  # readers that hold numbers as doubles keep every digit


def flow_ids(keys: Array) -> Array:
    """A hash of the ends, in either order, and the start. Without a time, the id stands in."""
    src, dst = (
        hash_of_columns(keys[f"{end}_high"], keys[f"{end}_low"], keys[f"{end}_port"])
        for end in ("src", "dst")
    )
    start_us = np.where(np.isnan(keys["ts"]), keys["id"], (keys["ts"] * 1e6).round())
    hashed = hash_of_columns(src + dst, keys["ip_protocol"], start_us.astype(np.int64))
    return (hashed % np.uint64(_LIMIT - LEAST_FLOW_ID)).astype(np.int64) + LEAST_FLOW_ID
