"""Estimates how many incidents every threshold would open, in one pass.

A connection opens an incident at the thresholds that it reaches and that no recent connection
from its source, or to its target, did.
"""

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

_PLACES = 1 << 14  # a newcomer takes the place of whoever it collides with


class Peak(Struct):
    """The highest step that one source or host reached, plus one, in this slot and the last."""

    signature: I64
    slot: I32
    present: I16
    former: I16


def new_peaks() -> Array:
    return Peak.zeros(2 * _PLACES).reshape(2, _PLACES)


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
def find_cover(
    peaks: Array, sources: Array, hosts: Array, slots: Array, steps: Array, covered: Array
) -> None:
    """For each connection, the highest step at which it would join an open incident."""
    for row in range(len(steps)):
        source, host = peaks[0, sources[row] % _PLACES], peaks[1, hosts[row] % _PLACES]
        by_source = _recent(source, sources[row], slots[row])
        by_host = _recent(host, hosts[row], slots[row])
        covered[row] = min(max(by_source, by_host), steps[row])
        _note(source, sources[row], slots[row], steps[row])
        # The targets of a scan do not become incidents that others could join.
        if by_source < steps[row] or by_host >= steps[row]:
            _note(host, hosts[row], slots[row], steps[row])
