"""The chained hash table behind both flows and tallies.

Item 0 is never handed out, so zeroed memory is an empty table. Chains are linked both ways,
which lets an item leave without waiting for a read from cold memory.
"""

from typing import Any, Protocol

from flowgauge.feature_extractor.base.compiled import NONE, hot

END = 0


class Chains(Protocol):
    """The fields that a struct needs to be such a table."""

    used: int
    free: int
    buckets: list[int]
    items: list[Any]  # each with `bucket`, `next` and `previous`


@hot
def allocate(table: Chains) -> int:
    """The number of a free item, which is in no bucket yet."""
    if table.free == END:
        table.used += 1
        return table.used
    number = table.free
    table.free = table.items[number].next
    return number


@hot
def link(table: Chains, number: int, bucket: int) -> None:
    """Put the item first in this bucket."""
    item = table.items[number]
    item.bucket, item.next, item.previous = bucket, table.buckets[bucket], END
    if item.next != END:
        table.items[item.next].previous = number
    table.buckets[bucket] = number


@hot
def unlink(table: Chains, number: int) -> None:
    """No search finds the item any more, but it keeps its place."""
    item = table.items[number]
    if item.bucket == NONE:
        return
    if item.previous == END:
        table.buckets[item.bucket] = item.next
    else:
        table.items[item.previous].next = item.next
    if item.next != END:
        table.items[item.next].previous = item.previous
    item.bucket = NONE


@hot
def remove(table: Chains, number: int) -> None:
    """Unlink the item, and let it be used again."""
    unlink(table, number)
    table.items[number].next = table.free
    table.free = number
