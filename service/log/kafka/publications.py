"""What one step publishes, topic by topic."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from flowgauge.service.log.kafka import topics
from flowgauge.service.log.kafka.decoding import Decoded
from flowgauge.service.state.codec import pack
from flowgauge.service.state.documents.base import Document, Outcome
from flowgauge.service.state.documents.incidents import Incident
from flowgauge.service.state.outbox import Outbox


class Publication(NamedTuple):
    """Values for one partition, under one key."""

    topic: str
    shard: int
    key: bytes | None
    values: list[bytes]


def publications_for(
    shard: int, outbox: Outbox, incidents: Sequence[Incident], decoded: Decoded, partitions: int
) -> Iterator[Publication]:
    """Alerts, scores, documents, dead letters, and messages that came to the wrong partition."""
    for topic, batches in ((topics.ALERTS, outbox.alerts), (topics.SCORES, outbox.scores)):
        for sensor, lines in batches:
            yield Publication(topic, shard, sensor.encode(), lines.view(pa.binary()).to_pylist())
    # Outcomes go last, so that whoever has seen one can see its effects.
    for document in sorted(outbox.documents.values(), key=lambda d: isinstance(d, Outcome)):
        yield Publication(topics.VIEWS, shard, _key_of(document), [pack(document)])
    for incident in incidents:
        content = incident.model_dump_json().encode()
        yield Publication(topics.INCIDENTS, shard, incident.id.encode(), [content])
    dead = [letter.model_dump_json().encode() for letter in decoded.dead_letters]
    yield Publication(topics.DEAD_LETTERS, shard, None, dead)
    for sensor, record in decoded.misplaced:
        topic, home = record.topic.rpartition(".")[2], topics.shard_of(sensor, partitions)
        yield Publication(topic, home, sensor.encode(), [record.value])


def _key_of(document: Document) -> bytes:
    return f"{document.kind}/{document.sensor}/{document.id}".encode()
