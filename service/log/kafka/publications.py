"""What one step publishes, topic by topic."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from flowgauge.service.log.kafka import topics
from flowgauge.service.log.kafka.decoding import Decoded
from flowgauge.service.state.codec import pack
from flowgauge.service.state.documents.base import Document, Outcome
from flowgauge.service.state.documents.incidents import Incident
from flowgauge.service.state.outbox import Outbox


class Letter(NamedTuple):
    topic: str
    shard: int
    key: bytes | None
    values: list[bytes]


def letters_for(shard: int, outbox: Outbox, decoded: Decoded, partitions: int) -> Iterator[Letter]:
    for topic, batches in ((topics.ALERTS, outbox.alerts), (topics.SCORES, outbox.scores)):
        for sensor, lines in batches:
            yield Letter(topic, shard, sensor.encode(), lines.view(pa.binary()).to_pylist())
    # Outcomes go last, so that whoever has seen one can see its effects.
    for document in sorted(outbox.documents.values(), key=lambda d: isinstance(d, Outcome)):
        yield Letter(topics.VIEWS, shard, _key_of(document), [pack(document)])
        if isinstance(document, Incident):
            yield Letter(
                topics.INCIDENTS, shard, document.id.encode(), [document.model_dump_json().encode()]
            )
    dead = [letter.model_dump_json().encode() for letter in decoded.dead_letters]
    yield Letter(topics.DEAD_LETTERS, shard, None, dead)
    for sensor, record in decoded.misplaced:
        topic, home = record.topic.rpartition(".")[2], topics.shard_of(sensor, partitions)
        yield Letter(topic, home, sensor.encode(), [record.value])


def _key_of(document: Document) -> bytes:
    return f"{document.kind}/{document.sensor}/{document.id}".encode()
