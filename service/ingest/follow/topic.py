"""Somebody else's Kafka topics of Zeek's, Suricata's or nfdump's JSON as a feed."""

import logging
import math
import time
from collections.abc import Sequence
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import OffsetOutOfRangeError

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.config import Config
from flowgauge.service.ingest.follow.checkpoint import Changes, Checkpoint
from flowgauge.service.ingest.follow.feed import ROWS_A_POLL, Poll
from flowgauge.service.ingest.follow.lines import LineReader
from flowgauge.service.log.interface import LogError
from flowgauge.service.log.kafka.cluster import PATIENCE_SECONDS, Cluster
from flowgauge.service.state.codec import Packable

_POLL_MS = 500
_REFRESH_SECONDS = 30  # between looks for new partitions
_EXPIRED = "expired in the topic"
_OFFSETS = "topic/"

logger = logging.getLogger(__name__)


class _Offsets(Packable):
    by_partition: dict[int, int] = {}  # of the next message
    topic_id: str | None = None  # Kafka's, since version 2.8
    was_made_again: bool = False


class TopicFeed:
    """The checkpoint's offsets count. The group's are for Kafka's tools, and for a lost one."""

    def __init__(
        self,
        topics: Sequence[str],
        config: Config,
        sensor: str,
        checkpoint: Checkpoint,
        since: float,
    ) -> None:
        self._cluster, self._since = Cluster(config, []), since
        self._group = f"{config.kafka.prefix}-follow-{sensor}"
        saved = checkpoint.load(_Offsets, _OFFSETS)
        self._offsets = {topic: saved.get(topic, _Offsets()) for topic in topics}
        self._readers = {topic: LineReader(f"topic {topic}") for topic in topics}
        self._consumer: Any = None
        self._admin: Any = None
        self._has_moved = self._is_uncommitted = False
        self._refreshed_at = self._warned_at = -math.inf

    def poll(self, is_last: bool) -> Poll:
        poll = Poll()
        try:
            with self._cluster.errors():
                if not is_last:
                    self._refresh()
                    self._fetch(poll)
        except LogError as error:
            self._fail(error)
        return poll

    def changes(self) -> Changes:
        has_moved, self._has_moved = self._has_moved, False
        return {_OFFSETS + topic: offsets for topic, offsets in self._offsets.items() if has_moved}

    def acknowledge(self) -> None:
        if self._is_uncommitted and self._consumer:
            offsets = {
                TopicPartition(topic, number): OffsetAndMetadata(offset, "", -1)
                for topic, offsets in self._offsets.items()
                for number, offset in offsets.by_partition.items()
            }
            try:
                with self._cluster.errors():
                    self._consumer.commit(offsets, PATIENCE_SECONDS * 1000)
            except LogError as error:
                self._fail(error)
            self._is_uncommitted = False

    def close(self) -> None:
        consumer, admin, self._consumer, self._admin = self._consumer, self._admin, None, None
        if admin:
            admin.close()
        if consumer:
            consumer.close(autocommit=False, timeout_ms=1000)

    def _fail(self, error: LogError) -> None:
        if time.monotonic() - self._warned_at > _REFRESH_SECONDS:
            logger.warning("%s; retrying", error)
            self._warned_at = time.monotonic()
        self.close()

    def _refresh(self) -> None:
        if self._consumer and time.monotonic() - self._refreshed_at < _REFRESH_SECONDS:
            return
        consumer = self._consumer = self._consumer or self._cluster.consumer(
            group_id=self._group, max_poll_records=ROWS_A_POLL
        )
        if missing := self._offsets.keys() - consumer.topics():
            if self._refreshed_at < 0 and not self._offsets[min(missing)].by_partition:
                raise InputError(min(missing), "there is no such topic, or we may not see it")
            raise LogError(f"the topic {min(missing)} has gone")
        partitions = {
            TopicPartition(topic, number)
            for topic in self._offsets
            for number in consumer.partitions_for_topic(topic)
        }
        if partitions != consumer.assignment():
            consumer.assign(partitions)
            for partition in partitions:
                if partition.partition not in self._offsets[partition.topic].by_partition:
                    self._move(partition, self._first_offset(partition))
                consumer.seek(partition, self._offset(partition))
        self._refreshed_at = time.monotonic()

    def _first_offset(self, partition: Any) -> int:
        consumer = self._consumer
        if self._offsets[partition.topic].was_made_again:
            return int(consumer.beginning_offsets([partition])[partition])
        if (committed := consumer.committed(partition)) is not None:
            return int(committed)
        if self._since <= 0:
            return int(consumer.beginning_offsets([partition])[partition])
        end = consumer.end_offsets([partition])[partition]
        first = consumer.offsets_for_times({partition: int(self._since * 1000)})[partition]
        return int(first.offset if first else end)

    def _fetch(self, poll: Poll) -> None:
        consumer = self._consumer
        try:
            fetched, expired = consumer.poll(_POLL_MS), ()
        except OffsetOutOfRangeError as error:
            fetched, expired = {}, error.args[0]
        if self._were_made_again():  # asked after the fetch, which may have been of the new one
            self.close()
            poll.behind_at = time.time()
            return
        if expired:
            self._skip_what_expired(expired, poll)
            poll.behind_at = time.time()
        for partition, messages in fetched.items():
            lines = (_as_line(message.value) for message in messages if message.value)
            self._readers[partition.topic].add(poll, b"".join(lines))
            self._move(partition, messages[-1].offset + 1)
        # Until a fetch comes back short, more may be waiting in any partition.
        if fetched and (poll.is_full or any(map(self._is_behind, consumer.assignment()))):
            poll.behind_at = min(messages[-1].timestamp for messages in fetched.values()) / 1000

    def _were_made_again(self) -> bool:
        """Whether any topic has a new id. Its old offsets then mean nothing."""
        self._admin = self._admin or self._cluster.admin()
        were_any = False
        for topic in self._admin.describe_topics(list(self._offsets)):
            name, offsets = topic["name"], self._offsets[topic["name"]]
            if topic["error_code"]:
                raise LogError(f"the topic {name} has gone")
            if (topic_id := str(topic.get("topic_id") or "")) and topic_id != offsets.topic_id:
                if offsets.topic_id:
                    logger.warning("the topic %s was made again; reading it from its start", name)
                    offsets.by_partition, offsets.was_made_again, were_any = {}, True, True
                offsets.topic_id, self._has_moved = topic_id, True
        return were_any

    def _is_behind(self, partition: Any) -> bool:
        """By more than the marker that ends a transaction."""
        end = self._consumer.highwater(partition)
        return end is None or bool(end > self._offset(partition) + 1)

    def _skip_what_expired(self, partitions: Sequence[Any], poll: Poll) -> None:
        for partition, first in self._consumer.beginning_offsets(list(partitions)).items():
            logger.error(
                "%s/%d no longer has offset %d, so messages are lost; going on from %d",
                *(partition.topic, partition.partition, self._offset(partition), first),
            )
            lost = poll.counts.skipped_rows.get(_EXPIRED, 0) + first - self._offset(partition)
            poll.counts.skipped_rows[_EXPIRED] = max(lost, 0)
            self._move(partition, first)
            self._consumer.seek(partition, first)

    def _offset(self, partition: Any) -> int:
        return self._offsets[partition.topic].by_partition[partition.partition]

    def _move(self, partition: Any, offset: int) -> None:
        self._offsets[partition.topic].by_partition[partition.partition] = offset
        self._has_moved = self._is_uncommitted = True


def _as_line(value: bytes) -> bytes:
    """A message is one JSON object, which may be indented, or several lines of them."""
    is_indented = value.lstrip()[:2] in (b"{\n", b"{\r")
    return (value.replace(b"\n", b" ") if is_indented else value).strip() + b"\n"
