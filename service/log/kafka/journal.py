"""One shard's partition of the state topic: the last snapshot, and the steps taken since."""

import secrets
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from kafka import OffsetAndMetadata
from kafka.errors import KafkaError

from flowgauge.service.log.kafka.cluster import PATIENCE, Cluster, records_from
from flowgauge.service.log.kafka.internals import close_at_once, send_all
from flowgauge.service.log.kafka.publications import Letter
from flowgauge.service.log.kafka.steps import Step
from flowgauge.service.log.kafka.topics import INPUTS, STATE
from flowgauge.service.state.codec import pack, unpack

_CLAIM, _SNAPSHOT, _CHUNK, _STEP, _POSITIONS = (
    b"claim",
    b"snapshot",
    b"chunk",
    b"step",
    b"positions",
)
_FEW = 32
_CHUNK_BYTES = 900_000
_LONGEST_TRANSACTION = 30  # seconds


@dataclass
class Recalled:
    chunks: list[bytes] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    positions: dict[str, int] = field(default_factory=lambda: dict.fromkeys(INPUTS, 0))


class Journal:
    def __init__(self, cluster: Cluster, shard: int) -> None:
        self._cluster, self._shard = cluster, shard
        # The id is the partition's, so taking it fences whoever had it, alive or not.
        self._producer = cluster.producer(
            transactional_id=f"{cluster.settings.prefix}.{shard}",
            batch_size=1 << 19,
            linger_ms=100,  # a commit does not wait for it
        )

    def take_over(self, consumer: Any) -> Recalled:
        """Reads up to a mark of our own, so nothing that an earlier owner committed is missed."""
        self._producer.init_transactions()
        mark, recalled = secrets.token_bytes(16), Recalled()
        self._transact([self._letter(_CLAIM, mark)])
        partition = self._cluster.partition(STATE, self._shard)
        first = consumer.beginning_offsets([partition])[partition]
        for record in records_from(consumer, partition, first):
            if record.key == _SNAPSHOT:
                recalled = Recalled(positions=unpack(record.value))
            elif record.key == _CHUNK:
                recalled.chunks.append(record.value)
            elif record.key == _STEP:
                recalled.steps.append(unpack(record.value))
            elif record.key == _POSITIONS:
                recalled.positions = unpack(record.value)
            elif record.value == mark:
                break
        return recalled

    def commit(
        self, letters: list[Letter], steps: list[Step], positions: dict[str, int]
    ) -> dict[str, int]:
        """Returns the last offset written to each topic."""
        own = [self._letter(_STEP, *map(pack, steps)), self._letter(_POSITIONS, pack(positions))]
        return self._transact(letters + own, positions)

    def snapshot(self, state: bytes, positions: dict[str, int]) -> int:
        """Returns the offset before which nothing is needed any more."""
        chunks = [state[at : at + _CHUNK_BYTES] for at in range(0, len(state), _CHUNK_BYTES)]
        letters = [self._letter(_SNAPSHOT, pack(positions)), self._letter(_CHUNK, *chunks)]
        return self._transact(letters)[STATE] - len(chunks)

    def close(self) -> None:
        close_at_once(self._producer)

    def _letter(self, key: bytes, *values: bytes) -> Letter:
        return Letter(STATE, self._shard, key, list(values))

    def _transact(
        self, letters: list[Letter], positions: dict[str, int] | None = None
    ) -> dict[str, int]:
        cluster, producer, last = self._cluster, self._producer, {}
        producer.begin_transaction()
        for topic, shard, key, values in letters:
            if len(values) > _FEW:
                last[topic] = send_all(producer, cluster.partition(topic, shard), key, values)
                continue
            for value in values:
                last[topic] = producer.send(cluster.name(topic), value, key, partition=shard)
        # The group's offsets are for lag monitors. Ours are in the journal.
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
        done.result(_LONGEST_TRANSACTION)
        return {topic: future.get(PATIENCE).offset for topic, future in last.items()}
