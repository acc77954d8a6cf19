"""Carries a value of any size within Kafka's usual limit of 1 MB a message.

A large value goes as parts. The last one lists the offsets of the others, so a reader needs
nothing but that one, whatever other writers put in between and wherever the reader began.
"""

import contextlib
import struct
from typing import Any

from kafka import TopicPartition
from kafka.errors import OffsetOutOfRangeError

from flowgauge.service.log.kafka.cluster import DELIVERY_SECONDS, Cluster, records_from
from flowgauge.service.log.kafka.garbage import note_record
from flowgauge.service.log.kafka.topics import PART_BYTES

_LEADING, _LAST = "flowgauge-part", "flowgauge-parts"  # the names of their headers
_OFFSET = struct.Struct("<q")
_MOST_PARTS = 40  # 36 MB; a message may have 8, and snapshots cut themselves


def cut(value: bytes) -> list[bytes]:
    """Into pieces that each fit a message."""
    return [value[at : at + PART_BYTES] for at in range(0, len(value), PART_BYTES)]


def send(producer: Any, partition: Any, key: bytes | None, value: bytes) -> Any:
    """Returns the future of its last part."""
    topic, number = partition
    note_record(value)
    if len(value) <= PART_BYTES:
        return producer.send(topic, value, key, partition=number)
    *leading, last = cut(value)
    futures = [  # a key each, or compaction would keep only one
        producer.send(topic, part, b"%b/part-%d" % (key or b"", n), [(_LEADING, b"")], number)
        for n, part in enumerate(leading)
    ]
    offsets = b"".join(_OFFSET.pack(f.get(2 * DELIVERY_SECONDS).offset) for f in futures)
    return producer.send(topic, last, key, [(_LAST, offsets)], number)


class Joiner:
    """Remembers the parts that it has passed, and fetches any others."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._passed: dict[tuple[Any, int], bytes] = {}

    def whole(self, record: Any) -> Any | None:
        """None for a leading part. A value whose parts are gone comes empty, and so unreadable."""
        note_record(record.value)
        if not record.headers:
            return record
        headers, partition = dict(record.headers), TopicPartition(record.topic, record.partition)
        if _LEADING in headers:
            self._passed[partition, record.offset] = record.value
            if len(self._passed) > _MOST_PARTS:
                del self._passed[next(iter(self._passed))]
            return None
        if _LAST not in headers:
            return record
        try:
            parts = [self._part(partition, at) for at in _offsets(headers[_LAST], record.offset)]
            return record._replace(value=b"".join([*parts, record.value]))
        except (LookupError, OffsetOutOfRangeError, struct.error, TypeError):
            return record._replace(value=b"")

    def _part(self, partition: Any, offset: int) -> bytes:
        if part := self._passed.pop((partition, offset), None):
            return part
        with contextlib.closing(self._cluster.consumer()) as consumer:
            record = next(records_from(consumer, partition, offset))
        if record.offset != offset or _LEADING not in dict(record.headers):
            raise LookupError(offset)
        return bytes(record.value)


def _offsets(header: bytes, own: int) -> list[int]:
    offsets = [offset for (offset,) in _OFFSET.iter_unpack(header)]
    if len(offsets) > _MOST_PARTS or not all(0 <= offset < own for offset in offsets):
        raise LookupError(offsets)
    return offsets
