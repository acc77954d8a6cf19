"""The journal's entries. They fix the order in which commands overtook data.

A step holds a small message in full, and says where to find a large one.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, NotRequired, TypedDict

from kafka.errors import OffsetOutOfRangeError

from flowgauge.service.log.kafka.cluster import Cluster, records_from
from flowgauge.service.log.kafka.parts import Joiner
from flowgauge.service.log.kafka.topics import topic_for
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.message import Entry, read_message
from flowgauge.service.state.messages.traffic import Batch, Live, Packets


class JournalEntry(TypedDict):
    """Has `message`, or else `topic` and `offset`."""

    time: float
    message: NotRequired[bytes]
    topic: NotRequired[str]
    offset: NotRequired[int]


def step_for(entry: Entry, sources: list[Any]) -> JournalEntry:
    """`sources` are the Kafka records that the entry was made from."""
    if isinstance(entry.message, Batch | Packets | Live):
        return JournalEntry(
            time=entry.time, topic=topic_for(entry.message), offset=sources[0].offset
        )
    return JournalEntry(time=entry.time, message=pack(entry.message))


def entries_again(
    cluster: Cluster, shard: int, steps: list[JournalEntry]
) -> Iterator[Entry | None]:
    """None stands for a message that has expired since."""
    with contextlib.ExitStack() as stack:
        readers: dict[str, _Reader] = {}
        for step in steps:
            if not (packed := step.get("message")):
                if (topic := step["topic"]) not in readers:
                    consumer = stack.enter_context(contextlib.closing(cluster.consumer()))
                    readers[topic] = _Reader(
                        consumer, cluster.partition(topic, shard), Joiner(cluster)
                    )
                packed = readers[topic].value_at(step["offset"])
            yield Entry(step["time"], read_message(packed)) if packed else None


class _Reader:
    def __init__(self, consumer: Any, partition: Any, joiner: Joiner) -> None:
        self._consumer, self._partition, self._joiner = consumer, partition, joiner
        self._records: Iterator[Any] | None = None

    def value_at(self, offset: int) -> bytes | None:
        """Offsets must be asked for in rising order."""
        self._records = self._records or records_from(self._consumer, self._partition, offset)
        try:
            records = filter(None, map(self._joiner.whole, self._records))
            return bytes(next(record.value for record in records if record.offset >= offset))
        except OffsetOutOfRangeError:
            self._records = None
            return None
