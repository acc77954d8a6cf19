"""Keeps this worker in its consumer group, however long it spends on a batch."""

import logging
import threading
from collections.abc import Iterable
from typing import Any

from kafka import ConsumerRebalanceListener
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

from flowgauge.service.log.interface import LogError
from flowgauge.service.log.kafka.cluster import Cluster
from flowgauge.service.log.kafka.topics import COMMANDS

logger = logging.getLogger(__name__)


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """Its consumer reads nothing. It only learns which partitions are this worker's."""

    def __init__(self, cluster: Cluster) -> None:
        self.shards: frozenset[int] = frozenset()
        self.trouble: str | None = "joining the consumer group"
        self.is_wanted = threading.Event()  # not before the worker can work
        self._cluster = cluster

    def run(self, stop: threading.Event) -> None:
        """Joins once `is_wanted` is set, and again after any fault."""
        while not stop.wait(0.1):
            try:
                if self.is_wanted.is_set():
                    self._take_part(stop)
            except LogError as error:
                self.shards, self.trouble = frozenset(), str(error)
                logger.warning("%s; retrying", error)
                stop.wait(3)

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        self._change(self.shards | {partition.partition for partition in assigned})
        self.trouble = None

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        self._change(self.shards - {partition.partition for partition in revoked})

    def on_partitions_lost(self, lost: Iterable[Any]) -> None:
        self.on_partitions_revoked(lost)

    def _change(self, shards: frozenset[int]) -> None:
        if shards != self.shards:
            self.shards = shards
            logger.info("assigned", extra={"partitions": sorted(shards)})

    def _take_part(self, stop: threading.Event) -> None:
        cluster, session = self._cluster, self._cluster.settings.session_seconds
        with cluster.errors():
            consumer = cluster.consumer(
                group_id=cluster.settings.prefix,
                session_timeout_ms=session * 1000,
                heartbeat_interval_ms=1000,
                max_poll_interval_ms=2 * session * 1000,
                partition_assignment_strategy=[CooperativeStickyAssignor],
                auto_offset_reset="latest",
                fetch_max_wait_ms=1000,
            )
            try:
                consumer.subscribe([cluster.name(COMMANDS)], listener=self)
                while not stop.is_set():
                    consumer.poll(500)
            finally:
                consumer.close(autocommit=False, timeout_ms=2000)
