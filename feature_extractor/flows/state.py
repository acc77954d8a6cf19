"""All that is known about one link."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.hashing import rekey
from flowgauge.feature_extractor.flows.decoding import Link
from flowgauge.feature_extractor.flows.queries import Pending
from flowgauge.feature_extractor.flows.tracker import QUEUE_SLOTS, VACANT, Tracker
from flowgauge.feature_extractor.protocols.state import Parsers
from flowgauge.feature_extractor.windows.stage import WindowStage


@dataclass
class State:
    """Each array holds the structs that a stage's kernels work on."""

    link: Array = field(default_factory=partial(Link.zeros, 1))
    tracker: Array = field(default_factory=partial(Tracker.zeros, 1))
    parsers: Array = field(default_factory=partial(Parsers.zeros, 1))
    queries: Array = field(default_factory=partial(Pending.zeros, 1))
    windows: WindowStage = field(default_factory=partial(WindowStage, history_rows=0))

    def __post_init__(self) -> None:
        for key in (*self.tracker["table"]["hash_key"], *self.queries["hash_key"]):
            rekey(key)

    def open_flows(self) -> Array:
        """The slot of every flow, in order of start."""
        tracker, timers = self.tracker[0], self.tracker[0]["timers"]
        places = np.arange(tracker["queue_start"], tracker["queue_end"]) % QUEUE_SLOTS
        queued, settled = tracker["queue"][places], timers["heap"]["slot"][: timers["count"]]
        slots = np.concatenate([queued[queued != VACANT], settled])
        return slots[np.argsort(self.flows["number"][slots])]

    @property
    def flows(self) -> Array:
        """By slot."""
        flows: Array = self.tracker["table"]["items"][0]
        return flows

    @property
    def totals(self) -> Array:
        """One `Totals`."""
        totals: Array = self.tracker["totals"]
        return totals
