"""Estimates, in one pass, how many incidents above low priority every threshold would open.

An incident leaves `low` by persisting. So a connection counts at the thresholds that enough recent
ones from its source, or to its target, reached too. It opens an incident at those of them at which
none before it counted.
"""

import math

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
from flowgauge.feature_extractor.base.hashing import hash_of_columns
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import DST_BYTES
from flowgauge.service.detector.incidents.urgency import PERSISTENT_ALERTS

_SLOT_MS = 5 * 60_000  # an incident is over after a whole slot without an alert
_PLACES = 1 << 14  # a newcomer takes the place of whoever it collides with
_RECENT_PLACES = 1 << 12
_RECENT_SLOTS = 3  # for which an alert counts towards persistence


class RecentStep(Struct):
    """One of the highest steps that a source or a target has lately reached, plus one."""

    signature: I64
    slot: I32
    step: I16


class Peak(Struct):
    """The highest step that one source or host reached, plus one, in this slot and the last."""

    signature: I64  # a hash of the source or the target
    slot: I32
    present: I16
    former: I16


def new_peaks() -> Array:
    """An empty table for sources, and one for targets."""
    return Peak.zeros(2 * _PLACES).reshape(2, _PLACES)


def new_recent_steps() -> Array:
    """An empty table for sources, and one for targets."""
    shape = 2, _RECENT_PLACES, PERSISTENT_ALERTS
    return RecentStep.zeros(math.prod(shape)).reshape(shape)


def opening_steps(
    peaks: Array,
    recent: Array,
    records: Records,
    activities: Array,
    elapsed_ms: Array,
    steps: Array,
) -> tuple[Array, Array]:
    """Each connection opens an incident from the first step down, until the second.

    A connection whose step is under 0 opens none.
    """
    keys, covered = records.keys, np.empty_like(steps)
    # Records without addresses can only be told apart by their activity.
    activity = np.where(keys["src_high"] == NO_ADDRESS, activities, 0)
    # A host that answers is being used, not flooded: guessing stays apart from a flood.
    targets = hash_of_columns(
        keys["dst_high"], keys["dst_low"], records.features[DST_BYTES] > 0, activity
    ).view(np.int64)
    sources = hash_of_columns(keys["src_high"], keys["src_low"], activity).view(np.int64)
    slots, persistent = elapsed_ms // _SLOT_MS, steps.copy()
    _lower_to_persistent(recent, sources, targets, slots, persistent)
    _find_cover(peaks, sources, targets, slots, persistent, covered)
    return persistent, covered


@inner
def _live_step(entry: RecentStep, signature: int, slot: int) -> int:
    if entry.signature != signature or slot >= entry.slot + _RECENT_SLOTS:
        return NONE
    return entry.step - 1


@inner
def _weakest(entries: Array, signature: int, slot: int) -> int:
    """The position of the lowest step, or of an entry that is stale or another's."""
    weakest, lowest = 0, _live_step(entries[0], signature, slot)
    for at in range(1, len(entries)):
        step = _live_step(entries[at], signature, slot)
        if step < lowest:
            weakest, lowest = at, step
    return weakest


@inner
def _persistent_step(entries: Array, signature: int, slot: int, step: int) -> int:
    """Note a step, and return the highest that all of the entries reach."""
    entry = entries[_weakest(entries, signature, slot)]
    if step >= _live_step(entry, signature, slot):
        entry.signature, entry.slot, entry.step = signature, slot, step + 1
    return _live_step(entries[_weakest(entries, signature, slot)], signature, slot)


@kernel
def _lower_to_persistent(
    recent: Array, sources: Array, targets: Array, slots: Array, steps: Array
) -> None:
    for row in range(len(steps)):
        source, target, slot, step = sources[row], targets[row], slots[row], steps[row]
        if step >= 0:
            by_source = _persistent_step(recent[0, source % _RECENT_PLACES], source, slot, step)
            by_target = _persistent_step(recent[1, target % _RECENT_PLACES], target, slot, step)
            steps[row] = min(step, max(by_source, by_target))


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
