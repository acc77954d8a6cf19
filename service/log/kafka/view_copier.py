"""Copies every sensor's documents into this worker's view, so any worker can answer for any."""

import logging
import sqlite3
import threading
import time
from itertools import chain
from typing import Any

from kafka.errors import OffsetOutOfRangeError

from flowgauge.service.log.interface import LogError
from flowgauge.service.log.kafka.cluster import Cluster
from flowgauge.service.log.kafka.parts import Joiner
from flowgauge.service.log.kafka.topics import VIEWS
from flowgauge.service.state.codec import unpack_as
from flowgauge.service.state.documents.kinds import KINDS
from flowgauge.service.store.store import Store

_PROBE_SECONDS = 3
_FETCH_WAIT_MS = 500  # a record ends the wait at once, and each empty answer costs CPU

logger = logging.getLogger(__name__)


class ViewCopier:
    """It also notices when the brokers go away, about which consumers say nothing."""

    def __init__(self, cluster: Cluster, store: Store) -> None:
        self.trouble: str | None = "reading the stored views"
        self.has_caught_up = False
        self._cluster, self._store, self._joiner = cluster, store, Joiner(cluster)

    def has_passed(self, shard: int, offset: int, seconds: float) -> bool:
        """Whether the view holds the document at this offset, waiting so long for it."""

        def look() -> bool | None:
            return (self.has_caught_up and self._store.position(_name(shard)) > offset) or None

        return bool(self._store.wait_for(look, seconds))

    def run(self, stop: threading.Event) -> None:
        """Outlasts any fault of the brokers or the disk."""
        while not stop.is_set():
            try:
                layout = self._cluster.layout
                self._store.belong_to(layout.identity)
                with self._cluster.errors():
                    consumer = self._cluster.consumer(fetch_max_wait_ms=_FETCH_WAIT_MS)
                    try:
                        self._read(consumer, layout.partitions, stop)
                    finally:
                        consumer.close(timeout_ms=1000)
            except (LogError, sqlite3.OperationalError) as error:
                self.trouble = str(error)
                logger.warning("the view is not being updated: %s; retrying", error)
                stop.wait(3)

    def _read(self, consumer: Any, count: int, stop: threading.Event) -> None:
        partitions = [self._cluster.partition(VIEWS, shard) for shard in range(count)]
        consumer.assign(partitions)
        for partition in partitions:
            consumer.seek(partition, self._store.position(_name(partition.partition)))
        goal, probed_at = consumer.end_offsets(partitions), time.monotonic()
        while not stop.is_set():
            try:
                self._copy(consumer.poll(200, max_records=2000))
            except OffsetOutOfRangeError as error:  # those documents have passed their retention
                consumer.seek_to_beginning(*error.args[0])
            if goal and all((consumer.position(p, 1000) or 0) >= end for p, end in goal.items()):
                goal, self.trouble, self.has_caught_up = None, None, True
            if time.monotonic() - probed_at > _PROBE_SECONDS:
                consumer.end_offsets(partitions[:1], timeout_ms=5000)
                probed_at = time.monotonic()

    def _copy(self, fetched: dict[Any, list[Any]]) -> None:
        documents = []
        for record in filter(None, map(self._joiner.whole, chain(*fetched.values()))):
            try:
                kind = KINDS[(record.key or b"").partition(b"/")[0].decode()]
                documents.append(unpack_as(kind, record.value))
            except (KeyError, ValueError):
                logger.exception("skipped an unreadable document", extra={"offset": record.offset})
        if fetched:
            ends = {_name(p.partition): records[-1].offset + 1 for p, records in fetched.items()}
            self._store.write(documents, ends)


def _name(shard: int) -> str:
    return f"views/{shard}"
