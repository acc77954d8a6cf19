"""Appends messages to the input topics."""

import threading
from typing import Any

from kafka.errors import MessageSizeTooLargeError

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.log.interface import LogError
from flowgauge.service.log.kafka import parts
from flowgauge.service.log.kafka.cluster import DELIVERY_SECONDS, Cluster, close_without_waiting
from flowgauge.service.log.kafka.topics import LARGEST_RECORD_BYTES, shard_of, topic_for
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.message import Message


class Publisher:
    """Any thread may use it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._connecting = cluster, threading.Lock()
        self._producer: Any = None

    def append(self, message: Message, packed: bytes | None = None) -> None:
        """Returns once the brokers have it, or the producer has given it up."""
        cluster = self._cluster
        shard = shard_of(message.sensor, cluster.layout.partitions)
        partition, key = cluster.partition(topic_for(message), shard), message.sensor.encode()
        try:
            with cluster.errors():
                with self._connecting:
                    producer = self._producer = self._producer or cluster.producer()
                future = parts.send(producer, partition, key, packed or pack(message))
                future.get(DELIVERY_SECONDS + 1)
        except LogError as error:
            self.close()  # after a failure its sequence numbers have a gap
            if isinstance(error.__cause__, MessageSizeTooLargeError):  # no use trying again
                advice = f"its max.message.bytes must be at least {LARGEST_RECORD_BYTES}"
                raise InputError(partition.topic, advice) from error
            raise

    def close(self) -> None:
        """A later `append` connects anew."""
        with self._connecting:
            producer, self._producer = self._producer, None
        if producer:
            close_without_waiting(producer)
