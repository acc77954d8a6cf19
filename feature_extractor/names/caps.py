"""Caps on events, so that a flood of one kind or from one host crowds out no other."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array, inner, kernel
from flowgauge.feature_extractor.base.events import KINDS, detail
from flowgauge.feature_extractor.base.hashing import hash_of_columns
from flowgauge.feature_extractor.base.stored import Stored

CAPPED = "events over the cap for their kind and host"
# Of one kind, in a minute of the events' own time. Each severity of signature is a kind.
MOST_A_PAIR, MOST_A_HOST = 1200, 12_000
_SLOTS = 1 << 13  # two counts that share a slot restart each other, which only lets more through


class EventCaps(Stored):
    """Counts events by kind, client and minute, and by server too."""

    capped: int
    _counts: Array

    def __init__(self) -> None:
        self.capped = 0
        self._counts = np.zeros((2, _SLOTS, 2), np.int32)  # a tag and a count in each slot

    def admit(self, events: pa.Table) -> pa.Table:
        """Those that are within their caps."""
        kinds = pc.index_in(detail(events, "kind"), pa.array(KINDS)).to_numpy()
        severities = detail(events, "severity").fill_null(0).to_numpy()
        minutes = (events["ts"].to_numpy() // 60).astype(np.int64)
        client, server = (
            [events[f"{side}_{half}"].to_numpy() for half in ("high", "low")]
            for side in ("src", "dst")
        )
        hosts = hash_of_columns(kinds, severities, minutes, *client).view(np.int64)
        pairs = hash_of_columns(hosts, *server).view(np.int64)
        # An exchange comes with a record, which is capped already, and has that record's start.
        is_admitted = kinds == list(KINDS).index("exchange")
        _admit(self._counts, pairs, hosts, is_admitted)
        self.capped += int((~is_admitted).sum())
        return events if is_admitted.all() else events.filter(is_admitted)


@inner
def _has_room(counts: Array, key: int, most: int) -> bool:
    slot, tag = counts[key % _SLOTS], key >> 33
    count = slot[1] if slot[0] == tag else 0
    slot[0], slot[1] = tag, min(count + 1, most)
    return bool(count < most)


@kernel
def _admit(counts: Array, pairs: Array, hosts: Array, is_admitted: Array) -> None:
    for row in range(len(pairs)):
        if not is_admitted[row] and _has_room(counts[0], pairs[row], MOST_A_PAIR):
            is_admitted[row] = _has_room(counts[1], hosts[row], MOST_A_HOST)
