"""Pairs the two directions of a connection that a meter logged on either side of a NAT.

A router that meters what comes in sees a call from the private address, and its answer to the
public one. Both then lack their other direction, and share the far end and the time.
"""

import numpy as np

from flowgauge.feature_extractor.base.compiled import NONE, Array, Floats, kernel

_PRIVATE = ((0x0A000000, 8), (0xAC100000, 12), (0xC0A80000, 16), (0x64400000, 10))
_LONGEST_ANSWER_SECONDS = 3  # between the starts of the two directions


def is_private(high: Array, low: Array) -> Array:
    """RFC 1918's addresses, and those that carriers put behind a NAT."""
    within = [(low & 0xFFFFFFFF) >> 32 - bits == first >> 32 - bits for first, bits in _PRIVATE]
    return np.asarray((high == 0) & np.any(within, axis=0))


def partners(keys: Array) -> Array:
    """For each one-way flow to a public address, the position of the flow that it answers.

    NONE for the rest. A NAT that keeps the port is tried first, and then one that does not.
    """
    from_inside, to_inside = (
        is_private(keys[f"{s}_high"], keys[f"{s}_low"]) for s in ("src", "dst")
    )
    is_free, found = ~to_inside & (keys["src_high"] == 0), np.full(len(keys), NONE)
    far = np.where(from_inside, keys["dst_low"], keys["src_low"])
    ports = keys["src_port"], keys["dst_port"]
    near_port, far_port = np.where(from_inside, ports, ports[::-1])
    for same_port in (True, False):
        rows = np.flatnonzero(is_free & (same_port | (far_port < near_port)))
        group = [c[rows] for c in (far, far_port, keys["ip_protocol"], near_port * same_port)]
        order = np.lexsort([keys["ts"][rows], *group])
        groups = np.any([np.diff(c[order], prepend=NONE) != 0 for c in group], axis=0).cumsum()
        rows = rows[order]
        calls, answers = rows[from_inside[rows]], rows[~from_inside[rows]]
        paired = np.full(len(answers), NONE)
        sides = [
            (groups[side], keys["ts"][rows[side]])
            for side in (from_inside[rows], ~from_inside[rows])
        ]
        _pair_in_turn(*sides[0], *sides[1], paired)
        answers, calls = answers[paired != NONE], calls[paired[paired != NONE]]
        found[answers], is_free[answers], is_free[calls] = calls, False, False
    return found


@kernel
def _pair_in_turn(
    call_groups: Array, call_times: Floats, groups: Array, times: Floats, paired: Array
) -> None:
    """Both are sorted by group and time. Each answer takes the first call that is near enough."""
    call = 0
    for answer in range(len(groups)):
        earliest = (groups[answer], times[answer] - _LONGEST_ANSWER_SECONDS)
        while call < len(call_groups) and (call_groups[call], call_times[call]) < earliest:
            call += 1
        latest = (groups[answer], times[answer] + _LONGEST_ANSWER_SECONDS)
        if call < len(call_groups) and (call_groups[call], call_times[call]) <= latest:
            paired[answer] = call
            call += 1
