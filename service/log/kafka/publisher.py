"""Appends messages to the input topics."""

import threading
from typing import Any

from flowgauge.service.log.interface import LogError
from flowgauge.service.log.kafka.cluster import PATIENCE, Cluster
from flowgauge.service.log.kafka.internals import close_at_once
from flowgauge.service.log.kafka.topics import shard_of, topic_for
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.message import Message


class Publisher:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._connecting = cluster, threading.Lock()
        self._producer: Any = None

    def append(self, message: Message, packed: bytes | None = None) -> None:
        cluster = self._cluster
        shard = shard_of(message.sensor, cluster.layout.partitions)
        try:
            with cluster.errors():
                with self._connecting:
                    producer = self._producer = self._producer or cluster.producer()
                topic, key = cluster.name(topic_for(message)), message.sensor.encode()
                producer.send(topic, packed or pack(message), key, partition=shard).get(PATIENCE)
        except LogError:
            self.close()  # or it would deliver, much later, what was reported as failed
            raise

    def close(self) -> None:
        with self._connecting:
            producer, self._producer = self._producer, None
        if producer:
            close_at_once(producer)
