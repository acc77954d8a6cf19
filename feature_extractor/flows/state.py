"""All that is known about one link."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.hashing import rekey
from flowgauge.feature_extractor.flows.assembly import Totals
from flowgauge.feature_extractor.flows.chunk import SHARDS
from flowgauge.feature_extractor.flows.decoding import Link
from flowgauge.feature_extractor.flows.queries import Pending
from flowgauge.feature_extractor.flows.shard import QUEUE_SLOTS, VACANT, Shard
from flowgauge.feature_extractor.windows.stage import WindowStage


@dataclass
class State:
    """Each array holds the structs that a stage's kernels work on."""

    link: Array = field(default_factory=partial(Link.zeros, 1))
    shards: Array = field(default_factory=partial(Shard.zeros, SHARDS))
    totals: Array = field(default_factory=partial(Totals.zeros, 1))
    queries: Array = field(default_factory=partial(Pending.zeros, 1))
    windows: WindowStage = field(default_factory=partial(WindowStage, history_rows=0))

    def __post_init__(self) -> None:
        for key in (*self.shards["table"]["hash_key"], *self.queries["hash_key"]):
            rekey(key)

    def open_flows(self) -> tuple[Array, Array]:
        """The shard and the slot of every flow, in order of start."""
        slots = [_slots_in_use(shard) for shard in self.shards]
        places = np.repeat(np.arange(SHARDS), list(map(len, slots))), np.concatenate(slots)
        order = np.argsort(self.flows["number"][places])
        return places[0][order], places[1][order]

    @property
    def flows(self) -> Array:
        """By shard and slot."""
        flows: Array = self.shards["table"]["items"]
        return flows


def _slots_in_use(shard: np.void) -> Array:
    queued = shard["queue"][np.arange(shard["queue_start"], shard["queue_end"]) % QUEUE_SLOTS]
    timers = shard["timers"]
    return np.concatenate([queued[queued != VACANT], timers["heap"]["slot"][: timers["count"]]])
