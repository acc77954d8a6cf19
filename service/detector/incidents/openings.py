"""Estimates how many incidents every threshold would open, in one pass.

A connection opens an incident at the thresholds that it reaches and that no recent connection
from its source, or to its target, did.
"""

import numpy as np

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import (
    I16,
    I32,
    I64,
    NONE,
    Array,
    Struct,
    inner,
    kernel,
)
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import DST_BYTES

_SLOT_MS = 5 * 60_000  # an incident is over after a whole slot without an alert
_PLACES = 1 << 14  # a newcomer takes the place of whoever it collides with


class Peak(Struct):
    """The highest step that one source or host reached, plus one, in this slot and the last."""

    signature: I64  # a hash of the source or the target
    slot: I32
    present: I16
    former: I16


def new_peaks() -> Array:
    """An empty table for sources, and one for targets."""
    return Peak.zeros(2 * _PLACES).reshape(2, _PLACES)


def covering_steps(
    peaks: Array, records: Records, activities: Array, elapsed_ms: Array, steps: Array
) -> Array:
    """For each connection, the highest step at which it would join an open incident.

    A step under 0 marks a connection that opens none.
    """
    keys, covered = records.keys, np.empty_like(steps)
    # Records without addresses can only be told apart by their activity.
    activity = np.where(keys["src_high"] == NO_ADDRESS, activities, 0)
    # A host that answers is being used, not flooded: guessing stays apart from a flood.
    targets = _hash(keys["dst_high"], keys["dst_low"], records.features[DST_BYTES] > 0, activity)
    sources = _hash(keys["src_high"], keys["src_low"], activity)
    _find_cover(peaks, sources, targets, elapsed_ms // _SLOT_MS, steps, covered)
    return covered


def _hash(*parts: Array) -> Array:
    value = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        value = (value + part.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        value ^= value >> np.uint64(32)
    return value.view(np.int64)


@inner
def _recent(peak: Peak, signature: int, slot: int) -> int:
    if peak.signature != signature or slot > peak.slot + 1:
        return NONE
    return (max(peak.present, peak.former) if slot == peak.slot else peak.present) - 1


@inner
def _note(peak: Peak, signature: int, slot: int, step: int) -> None:
    if peak.signature != signature or slot != peak.slot:
        follows = peak.signature == signature and slot == peak.slot + 1
        peak.former = peak.present if follows else 0
        peak.signature, peak.slot, peak.present = signature, slot, 0
    peak.present = max(peak.present, step + 1)


@kernel
def _find_cover(
    peaks: Array, sources: Array, hosts: Array, slots: Array, steps: Array, covered: Array
) -> None:
    for row in range(len(steps)):
        if steps[row] < 0:
            covered[row] = steps[row]
            continue
        source, host = peaks[0, sources[row] % _PLACES], peaks[1, hosts[row] % _PLACES]
        by_source = _recent(source, sources[row], slots[row])
        by_host = _recent(host, hosts[row], slots[row])
        covered[row] = min(max(by_source, by_host), steps[row])
        _note(source, sources[row], slots[row], steps[row])
        # The targets of a scan do not become incidents that others could join.
        if by_source < steps[row] or by_host >= steps[row]:
            _note(host, hosts[row], slots[row], steps[row])
