"""Turns what was fetched from an input topic into entries, dead letters and forwarded messages."""

import hashlib
import logging
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from pydantic import ValidationError

from flowgauge.feature_extractor.text.label_names import given_label
from flowgauge.service.log.kafka.formats import (
    LARGEST_JSON,
    DeadLetter,
    JsonLabel,
    JsonRecord,
    records_from,
)
from flowgauge.service.log.kafka.topics import LABELS, RECORDS, shard_of, topic_for
from flowgauge.service.state.codec import UnreadableError, first_fault, is_binary
from flowgauge.service.state.messages.base import Gap
from flowgauge.service.state.messages.learning import Judge, connection_subject
from flowgauge.service.state.messages.message import Entry, read_message, weight_of
from flowgauge.service.state.messages.traffic import Observed
from flowgauge.service.state.names import SENSOR_PATTERN
from flowgauge.service.store.connections import subject_of
from flowgauge.service.store.sensors import sensor_called
from flowgauge.service.store.store import NotFoundError, Store
from flowgauge.service.store.verdicts import judgement, labels_in_use

_QUOTED_BYTES = 2000  # of a dead letter
_BROKERS_TIME = 1  # Kafka's LogAppendTime
_MOST_UNKNOWN_FIELDS = 50

logger = logging.getLogger(__name__)


@dataclass
class Decoded:
    """One step's input."""

    entries: list[Entry] = field(default_factory=list)
    sources: list[list[Any]] = field(default_factory=list)  # each entry's Kafka records
    dead_letters: list[DeadLetter] = field(default_factory=list)
    misplaced: list[tuple[str, Any]] = field(default_factory=list)  # by sensor
    weight: int = 0

    def add(self, entry: Entry, *sources: Any) -> None:
        """An entry, and the records that it was made from."""
        self.entries.append(entry)
        self.sources.append(list(sources))
        self.weight += weight_of(entry.message)

    def reject(self, record: Any, reason: str) -> None:
        """Only text is quoted: a binary message may hold packets."""
        value, self.weight = record.value or b"", self.weight + 10
        is_text = record.topic.endswith((RECORDS, LABELS)) and not is_binary(value)
        self.dead_letters.append(
            DeadLetter(
                topic=record.topic,
                partition=record.partition,
                offset=record.offset,
                reason=reason,
                value=value[:_QUOTED_BYTES].decode(errors="replace") if is_text else None,
            )
        )


@dataclass(frozen=True)
class Decoder:
    """The store turns a label that names an incident or a flow into a whole verdict."""

    partitions: int
    store: Store
    _unknown_fields: set[str] = field(default_factory=set)

    def decode(self, topic: str, records: Iterable[Any], into: Decoded) -> None:
        """Neighbouring JSON records of one sensor become one entry."""
        readings = filter(None, (self._reading(topic, record, into) for record in records))
        for (sensor, is_row), group in groupby(
            readings, lambda r: (r[0], isinstance(r[1], JsonRecord))
        ):
            _, items, sources = zip(*group, strict=True)
            if is_row:
                observed = Observed(sensor=sensor, who="kafka", records=records_from(list(items)))
                into.add(Entry(_time_of(sources[-1]), observed), *sources)
            else:
                for message, record in zip(items, sources, strict=True):
                    into.add(Entry(_time_of(record), message), record)

    def _reading(self, topic: str, record: Any, into: Decoded) -> tuple[str, Any, Any] | None:
        try:
            sensor, item = _parsed(topic, record)
            # Clients differ in where they put a key, so the owner is sent what came here.
            if shard_of(sensor, self.partitions) != record.partition:
                into.misplaced.append((sensor, record))
                into.weight += 1
                return None
            self._mention_unknown_fields(item, record.topic)
            is_label = isinstance(item, JsonLabel)
            return sensor, self._verdict(sensor, item, record) if is_label else item, record
        except ValidationError as error:
            into.reject(record, first_fault(error))
        except (UnreadableError, NotFoundError) as error:
            into.reject(record, str(error))
        return None

    def _mention_unknown_fields(self, item: Any, topic: str) -> None:
        """Once each, since one may be a misspelt feature."""
        for name in item.model_extra or ():
            if (
                name[:60] not in self._unknown_fields
                and len(self._unknown_fields) < _MOST_UNKNOWN_FIELDS
            ):
                self._unknown_fields.add(name[:60])
                logger.warning("ignoring the unknown field %r in %s", name[:60], topic)

    def _verdict(self, sensor: str, label: JsonLabel, record: Any) -> Judge:
        who = f"{label.source} ({record.topic}/{record.partition}/{record.offset})"
        if not (run := label.run or sensor_called(self.store, sensor).run):
            raise NotFoundError(f"{sensor} has had no traffic yet")
        try:
            name = given_label(label.label, labels_in_use(self.store, sensor))
        except ValueError as error:
            raise UnreadableError(f"label: {error}") from error
        if label.record is None:
            subject = label.incident or subject_of(
                self.store, sensor, label.flow_id or 0, label.run
            )
            verdict = judgement(self.store, subject, name, who)
            if verdict.sensor != sensor:
                raise NotFoundError(f"{subject} belongs to another sensor")
            return verdict
        records = records_from([label.record])
        if (connection := int(records.keys["id"][0])) < 0:
            connection = int.from_bytes(hashlib.sha256(repr(label.record).encode()).digest()[:6])
        subject = connection_subject(run, connection)
        return Judge(sensor=sensor, who=who, run=run, subject=subject, label=name, records=records)


def _time_of(record: Any) -> float:
    """On a topic that keeps the sender's time, a wrong clock must not expire rules or data."""
    return float(record.timestamp / 1000 if record.timestamp_type == _BROKERS_TIME else time.time())


def _parsed(topic: str, record: Any) -> tuple[str, Any]:
    value = record.value or b""
    if topic not in (RECORDS, LABELS) or (topic == RECORDS and is_binary(value)):
        message = read_message(value)
        if topic_for(message) != topic or isinstance(message, Gap):
            raise UnreadableError("this kind of message does not belong in this topic")
        return message.sensor, message
    if len(value) > LARGEST_JSON:
        raise UnreadableError(f"a JSON message is limited to {LARGEST_JSON:,} bytes")
    item = (JsonLabel if topic == LABELS else JsonRecord).model_validate_json(value)
    sensor = item.sensor or (record.key or b"").decode(errors="replace")
    if not re.fullmatch(SENSOR_PATTERN, sensor):
        raise UnreadableError("name the sensor in the key or in `sensor`, with letters and digits")
    return sensor, item
