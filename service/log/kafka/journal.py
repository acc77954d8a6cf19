"""One shard's partition of the state topic: the last snapshot, and the steps taken since."""

import secrets
import threading
from concurrent.futures import Future
from typing import Any

from kafka import OffsetAndMetadata
from kafka.errors import KafkaError

from flowgauge.service.log.kafka import parts, stored_state
from flowgauge.service.log.kafka.allowances import Allowances
from flowgauge.service.log.kafka.cluster import (
    PATIENCE_SECONDS,
    Cluster,
    close_without_waiting,
    records_from,
)
from flowgauge.service.log.kafka.publications import Publication
from flowgauge.service.log.kafka.steps import JournalEntry
from flowgauge.service.log.kafka.stored_state import Recalled, snapshot_records
from flowgauge.service.log.kafka.topics import ALERTS, STATE
from flowgauge.service.state.codec import pack
from flowgauge.service.state.snapshot import Snapshot, digests_of, sensors_in

_LONGEST_TRANSACTION_SECONDS = 30
_MOST_GROWTH = 3  # past so many times a snapshot's size, all is written anew and the rest trimmed


class Journal:
    """Whatever it writes is one transaction."""

    def __init__(self, cluster: Cluster, shard: int) -> None:
        self._cluster, self._shard = cluster, shard
        # The id is the partition's, so taking it fences whoever had it, alive or not.
        self._producer = cluster.producer(
            transactional_id=f"{cluster.settings.prefix}.{shard}",
            batch_size=1 << 19,
            linger_ms=100,  # a commit does not wait for it
        )
        self.allowances = Allowances()
        self._stored: set[str] = set()  # the digests in the last snapshot
        self.sensors: set[str] = set()  # in it
        self._size_bytes = 0  # of all that the partition holds

    def take_over(self, consumer: Any) -> tuple[Recalled, bool]:
        """Reads up to a mark of our own, so nothing that an earlier owner committed is missed.

        Also says whether the partition has lost its first records, by our trimming or otherwise.
        """
        self._producer.init_transactions()
        mark, recalled = secrets.token_bytes(16), Recalled()
        self._transact([self._own(stored_state.CLAIM, mark)])
        partition = self._cluster.partition(STATE, self._shard)
        first = consumer.beginning_offsets([partition])[partition]
        records = records_from(consumer, partition, first)
        for record in filter(None, map(parts.Joiner(self._cluster).whole, records)):
            if record.value == mark:
                break
            if record.value:  # or else its parts went with what was trimmed
                recalled.add(record)
        self._size_bytes, self.allowances = recalled.size_bytes, recalled.allowances
        return recalled, first > 0

    def commit(
        self, publications: list[Publication], steps: list[JournalEntry], positions: dict[str, int]
    ) -> dict[str, int]:
        """Returns the last offset written to each topic."""
        own = [
            self._own(stored_state.STEP, *map(pack, steps)),
            self._own(stored_state.POSITIONS, pack(positions)),
        ]
        if alerting := {p.key.decode() for p in publications if p.topic == ALERTS and p.key}:
            changed = Allowances(sensors={name: self.allowances.sensors[name] for name in alerting})
            own.append(self._own(stored_state.ALLOWANCES, pack(changed)))
        futures = self._transact(publications + own, positions)
        return {topic: last.get(PATIENCE_SECONDS).offset for topic, (_, last) in futures.items()}

    def snapshot(self, state: Snapshot, positions: dict[str, int]) -> int | None:
        """If it wrote every component, returns the offset before which nothing is needed."""
        size_bytes = sum(len(component.content) for component in state.values())
        if self._size_bytes > _MOST_GROWTH * size_bytes or self.sensors - sensors_in(state):
            self._stored = set()
        if is_whole := not self._stored:
            self._size_bytes = 0
        self.allowances.keep_only(sensors_in(state))
        records = snapshot_records(state, positions, self._stored)
        records.append((stored_state.ALLOWANCES, pack(self.allowances)))
        first, _ = self._transact([self._own(*record) for record in records])[STATE]
        self._stored, self.sensors = set(digests_of(state).values()), sensors_in(state)
        return first.get(PATIENCE_SECONDS).offset if is_whole else None

    def close(self) -> None:
        """A transaction that is still open is left for the next owner to abort."""
        close_without_waiting(self._producer)

    def _own(self, key: bytes, *values: bytes) -> Publication:
        self._size_bytes += sum(map(len, values))
        return Publication(STATE, self._shard, key, list(values))

    def _transact(
        self, publications: list[Publication], positions: dict[str, int] | None = None
    ) -> dict[str, tuple[Any, Any]]:
        """Returns the futures of the first and the last record of each topic."""
        cluster, producer = self._cluster, self._producer
        futures: dict[str, tuple[Any, Any]] = {}
        producer.begin_transaction()
        for topic, shard, key, values in publications:
            partition = cluster.partition(topic, shard)
            for value in values:
                future = parts.send(producer, partition, key, value)
                futures[topic] = futures.get(topic, (future,))[0], future
        # The group's offsets are for lag monitors, and for when the journal is lost.
        offsets = {
            cluster.partition(topic, self._shard): OffsetAndMetadata(position, "", -1)
            for topic, position in (positions or {}).items()
        }
        done: Future[None] = Future()

        def finish() -> None:
            try:
                if offsets:
                    producer.send_offsets_to_transaction(offsets, cluster.settings.prefix)
                done.set_result(producer.commit_transaction())
            except KafkaError as error:
                done.set_exception(error)

        threading.Thread(target=finish, daemon=True).start()  # neither call has a time-out
        done.result(_LONGEST_TRANSACTION_SECONDS)
        return futures
