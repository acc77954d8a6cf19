"""Fetches the input topics of claimed shards, a little ahead of the worker."""

import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from kafka.errors import OffsetOutOfRangeError

from flowgauge.service.log.kafka.cluster import Cluster
from flowgauge.service.log.kafka.parts import Joiner
from flowgauge.service.state.codec import is_binary

_MOST_BUFFERED_BYTES = 8 << 20  # of one partition


@dataclass
class Queue:
    """What has been fetched from one partition."""

    position: int  # of the first message not yet taken
    records: deque[Any] = field(default_factory=deque)
    size: int = 0
    expired: int = 0  # since the worker last looked
    end: int = 0

    def take(self, most: int) -> list[Any]:
        """Up to so many of JSON. A binary message is a batch already, so it is the last taken."""
        taken: list[Any] = []
        while self.records and len(taken) < most and not (taken and is_binary(taken[-1].value)):
            taken.append(self.records.popleft())
        self.position, self.size = taken[-1].offset + 1, self.size - sum(map(_size, taken))
        return taken


def _size(record: Any) -> int:
    return 500 + len(record.value or b"")


class Inbox:
    """A full queue pauses only its own partition, so commands keep arriving behind a backlog."""

    def __init__(self, cluster: Cluster) -> None:
        self.queues: dict[Any, Queue] = {}
        self._cluster, self._joiner = cluster, Joiner(cluster)
        self._consumer: Any = None
        self._is_assigned = False

    def add(self, shard: int, positions: dict[str, int]) -> None:
        """Start to fetch the shard's topics from these offsets."""
        added = {
            self._cluster.partition(topic, shard): Queue(at) for topic, at in positions.items()
        }
        self.queues, self._is_assigned = self.queues | added, False

    def remove(self, shard: int) -> None:
        """Forget whatever was fetched for it."""
        self.queues = {p: queue for p, queue in self.queues.items() if p.partition != shard}
        self._is_assigned = False

    def queue(self, topic: str, shard: int) -> Queue:
        """The shard must have been added."""
        return self.queues[self._cluster.partition(topic, shard)]

    def fill(self, timeout: float) -> None:
        """Waits so many seconds only if there is nothing to do."""
        if not self.queues:
            time.sleep(timeout)
            return
        if not self._is_assigned:
            self._assign()
        consumer, has_work = self._consumer, any(queue.records for queue in self.queues.values())
        for partition, queue in self.queues.items():
            (consumer.pause if queue.size > _MOST_BUFFERED_BYTES else consumer.resume)(partition)
        try:
            fetched = consumer.poll(1 if has_work else timeout * 1000)
        except OffsetOutOfRangeError as error:
            self._skip_expired(error.args[0])
            return
        for partition, fetch in fetched.items():
            records = list(filter(None, map(self._joiner.whole, fetch)))
            self.queues[partition].records.extend(records)
            self.queues[partition].size += sum(map(_size, records))
        for partition, queue in self.queues.items():
            queue.end = consumer.highwater(partition) or 0
            if not queue.records and queue.position < queue.end:  # step over markers and parts
                queue.position = consumer.position(partition, 1000) or queue.position

    def close(self) -> None:
        """A later `fill` connects anew."""
        if self._consumer:
            self._consumer.close(timeout_ms=1000)
        self._consumer, self._is_assigned = None, False

    def _assign(self) -> None:
        self.close()  # a new one has no fetch in flight for what was taken away
        self._consumer = self._cluster.consumer(max_partition_fetch_bytes=_MOST_BUFFERED_BYTES)
        self._consumer.assign(list(self.queues))
        for partition, queue in self.queues.items():
            self._consumer.seek(
                partition, queue.records[-1].offset + 1 if queue.records else queue.position
            )
        self._is_assigned = True

    def _skip_expired(self, wanted: dict[Any, int]) -> None:
        for partition, first in self._consumer.beginning_offsets(list(wanted)).items():
            # If it is not behind but ahead, the topic was made anew, with an unknown loss.
            self.queues[partition].expired += max(first - wanted[partition], 1)
            self._consumer.seek(partition, first)
            if not self.queues[partition].records:
                self.queues[partition].position = first
