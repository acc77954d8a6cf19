"""Chooses the open connections to show when a source falls quiet. None of them is ended."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.flows.flow import MAX_SKEW_NS, ORIGINATOR
from flowgauge.feature_extractor.flows.state import State


def mark_for_showing(state: State, since_ns: int) -> Array:
    """The ids of the flows that have had a packet since then. Their last record will be CLOSED.

    A flow that has not settled gets the next id in order of start. That order is sure only up to
    the first answer whose question may still come.
    """
    slots = state.open_flows()
    flows = state.flows[slots]
    is_waiting = ~flows["is_settled"]
    ids = np.where(is_waiting, state.totals["next_id"] + is_waiting.cumsum() - 1, flows["id"])
    is_recent = state.link["clock"]["now_ns"] - flows["start_ns"] <= MAX_SKEW_NS
    may_start_later = is_waiting & is_recent & (flows["sides"]["packets"][:, ORIGINATOR] == 0)
    is_shown = (flows["last_ns"] >= since_ns) & (may_start_later.cumsum() == 0)
    state.flows["has_interim_record"][slots[is_shown]] = True
    return np.asarray(ids[is_shown])
