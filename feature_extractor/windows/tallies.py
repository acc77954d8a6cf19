"""Counters by key. One exists only while a window holds a connection that it counts."""

from flowgauge.feature_extractor.base.chains import END, Chains, allocate, link
from flowgauge.feature_extractor.base.compiled import hot


@hot
def find_or_add(tallies: Chains, bucket: int, kind: int, high: int, low: int) -> int:
    """The number of the tally with this key."""
    number = tallies.buckets[bucket]
    while number != END:
        tally = tallies.items[number]
        if (tally.low ^ low) | (tally.high ^ high) | (tally.kind ^ kind) == 0:
            return number
        number = tally.next
    number = allocate(tallies)
    tally = tallies.items[number]
    tally.high, tally.low, tally.kind = high, low, kind
    link(tallies, number, bucket)
    return number


@hot
def percent(part: int, whole: int) -> int:
    """To the nearest whole number."""
    return int(100 * part / whole + 0.5)
