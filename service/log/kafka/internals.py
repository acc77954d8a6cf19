"""What we need from inside kafka-python's producer. Its version is pinned for this."""

import contextlib
import time
from typing import Any

from kafka.errors import KafkaError
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

_BATCH_BYTES = 900_000
_MAGIC, _UNCOMPRESSED = 2, 0


def send_all(producer: Any, partition: Any, key: bytes | None, values: list[bytes]) -> Any:
    """Within a transaction. Returns the last one's future.

    `send` spends 40 microseconds on a record, which is more than it takes to raise the alert.
    """
    accumulator, now, at = producer._accumulator, int(time.time() * 1000), 0
    producer.partitions_for(partition.topic)  # fetches the metadata, the first time
    producer._transaction_manager.maybe_add_partition_to_transaction(partition)
    while at < len(values) - 1:
        records = MemoryRecordsBuilder(_MAGIC, _UNCOMPRESSED, _BATCH_BYTES)
        while at < len(values) - 1 and records.append(now, key, values[at]):
            at += 1
        batch = ProducerBatch(partition, records)
        with accumulator._tp_lock(partition):
            accumulator._batches[partition].append(batch)
            accumulator._incomplete.add(batch)
        producer._sender.wakeup()
    return producer.send(partition.topic, values[-1], key, partition=partition.partition)


def close_at_once(producer: Any) -> None:
    """If anything is unsent, `close` gives up before it has stopped its thread."""
    producer._sender.force_close()
    with contextlib.suppress(KafkaError):
        producer.close(timeout=0)
