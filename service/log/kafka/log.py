"""The log interface on Kafka. A step's outputs, journal and offsets are one transaction."""

import functools
import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.config import Config
from flowgauge.service.log.folder import StateFolder
from flowgauge.service.log.interface import Claim, Health
from flowgauge.service.log.kafka import topics
from flowgauge.service.log.kafka.cluster import Cluster
from flowgauge.service.log.kafka.decoding import Decoded, Decoder
from flowgauge.service.log.kafka.inbox import Inbox
from flowgauge.service.log.kafka.journal import Journal
from flowgauge.service.log.kafka.membership import Membership
from flowgauge.service.log.kafka.publications import publications_for
from flowgauge.service.log.kafka.publisher import Publisher
from flowgauge.service.log.kafka.steps import JournalEntry, entries_again, step_for
from flowgauge.service.log.kafka.view_copier import ViewCopier
from flowgauge.service.state.codec import UnreadableError
from flowgauge.service.state.documents.incidents import Incident, Silence
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.state.documents.triage import Action
from flowgauge.service.state.messages.base import Gap
from flowgauge.service.state.messages.message import Entry, Message
from flowgauge.service.state.outbox import Outbox
from flowgauge.service.state.snapshot import Snapshot, sensors_in
from flowgauge.service.store.restating import restated
from flowgauge.service.store.store import Store

_WEIGHT_A_STEP = 20_000  # records of one partition, so that the others and commands get their turn
_COMMANDS_A_STEP, _RECORDS_AT_A_TIME = 100, 2000
_VIEW_WAIT_SECONDS = 5

logger = logging.getLogger(__name__)


@dataclass
class _Claimed:
    journal: Journal
    positions: dict[str, int] = field(default_factory=dict)  # as committed
    last_view: int = -1  # the offset of our latest document
    last_status: int = -1  # the same, as of the latest change to an incident's status
    decoded: Decoded = field(default_factory=Decoded)  # read, and not yet committed
    steps: list[JournalEntry] = field(default_factory=list)


class KafkaLog:
    """A `Log` whose shards are partitions. The folder holds only a cache, and damage reports."""

    def __init__(self, folder: StateFolder, store: Store, config: Config) -> None:
        self._folder, self._store, self._cluster = folder, store, Cluster(config, topics.TOPICS)
        self._publisher, self._inbox = Publisher(self._cluster), Inbox(self._cluster)
        self._membership, self._copier = Membership(self._cluster), ViewCopier(self._cluster, store)
        self._claimed: dict[int, _Claimed] = {}
        self._reader: Any = None  # of journals
        self._admin: Any = None
        self._expired = self._dead_letters = 0

    @functools.cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self._cluster.layout.partitions, self._store)

    def append(self, message: Message, packed: bytes | None = None) -> None:
        self._publisher.append(message, packed)

    def assigned(self) -> set[int]:
        _ = self._cluster.layout  # joins no group while the topics are missing or unsafe
        self._membership.is_wanted.set()
        return set(self._membership.shards)

    def claim(self, shard: int) -> Claim:
        source = f"partition {shard} of {self._cluster.name(topics.STATE)}"
        with self._cluster.errors():
            self._reader = self._reader or self._cluster.consumer()
            self._admin = self._admin or self._cluster.admin()
            claimed = self._claimed[shard] = _Claimed(Journal(self._cluster, shard))
            try:
                recalled, is_trimmed = claimed.journal.take_over(self._reader)
                snapshot, steps = recalled.snapshot(), recalled.steps
            except UnreadableError as error:
                raise InputError(source, str(error)) from error
            claimed.positions = recalled.positions or self._group_offsets(shard)
        was_emptied = not recalled.positions and any(claimed.positions.values())
        if snapshot is None and (is_trimmed or was_emptied):
            self._folder.report_damage(
                f"{source} has lost its snapshot, so its sensors start afresh where they "
                "stopped, without their thresholds, rules and what they had learned"
            )
            snapshot, steps = {}, []
            self.snapshot(shard, snapshot)
        self._check_that_sensors_belong(shard, snapshot or {}, source)
        self._inbox.add(shard, claimed.positions)
        return Claim(source, snapshot or {}, self._history(shard, steps))

    def read(self, timeout: float) -> dict[int, list[Entry]]:
        with self._cluster.errors():
            self._inbox.fill(timeout)
        return {n: claimed.decoded.entries for n, claimed in self._claimed.items() if self._take(n)}

    def commit(self, shard: int, outbox: Outbox) -> None:
        claimed = self._claimed[shard]
        decoded, steps = claimed.decoded, claimed.steps
        for refusal in outbox.refusals:
            for record in decoded.sources[refusal.position]:
                decoded.reject(record, refusal.reason)
        kinds = {type(document) for document in outbox.documents.values()}
        changes_a_status = not kinds.isdisjoint((Verdict, Silence, Action))
        if changes_a_status or Incident in kinds:  # the other half of each is in the view
            needed = claimed.last_view if changes_a_status else claimed.last_status
            self._copier.has_passed(shard, needed, _VIEW_WAIT_SECONDS)
        incidents = restated(self._store, outbox.documents.values())
        partitions = self._cluster.layout.partitions
        admit, share_bytes = claimed.journal.allowances.admit, self._alert_share_bytes(claimed)
        outbox.alerts = [
            (sensor, admit(sensor, lines, share_bytes, time.time()))
            for sensor, lines in outbox.alerts
        ]
        publications = publications_for(shard, outbox, incidents, decoded, partitions)
        positions = {topic: self._inbox.queue(topic, shard).position for topic in topics.INPUTS}
        with self._cluster.errors():
            written = claimed.journal.commit(list(publications), steps, positions)
        claimed.positions = positions
        claimed.last_view = written.get(topics.VIEWS, claimed.last_view)
        if changes_a_status:
            claimed.last_status = claimed.last_view
        claimed.decoded, claimed.steps = Decoded(), []
        self._dead_letters += len(decoded.dead_letters)

    def snapshot(self, shard: int, state: Snapshot) -> None:
        claimed = self._claimed[shard]
        with self._cluster.errors():
            if first_needed := claimed.journal.snapshot(state, claimed.positions):
                partition = self._cluster.partition(topics.STATE, shard)
                self._admin.delete_records({partition: first_needed})

    def release(self, shard: int) -> None:
        self._inbox.remove(shard)
        if claimed := self._claimed.pop(shard, None):
            claimed.journal.close()

    def health(self) -> Health:
        backlog: dict[int, int] = {}
        for partition, queue in self._inbox.queues.items():
            waiting = max(queue.end - queue.position, 0)
            backlog[partition.partition] = backlog.get(partition.partition, 0) + waiting
        trouble = self._copier.trouble or self._membership.trouble
        is_current = self._copier.has_caught_up
        dropped: dict[str, int] = {}
        for claimed in list(self._claimed.values()):
            dropped |= claimed.journal.allowances.dropped_lines
        return Health(trouble, backlog, is_current, self._expired, self._dead_letters, dropped)

    def tasks(self) -> list[Callable[[threading.Event], None]]:
        return [self._copier.run, self._membership.run]

    def close(self) -> None:
        self._publisher.close()
        self._inbox.close()
        for client in filter(None, [self._reader, self._admin]):
            client.close()

    def _alert_share_bytes(self, claimed: _Claimed) -> float:
        """Less than the setting, if the cluster's owner has limited the topic."""
        sensors = max(len(claimed.journal.sensors), 1)
        # A bucket gives its size at once, and as much again before the topic's week is over.
        fair_bytes = self._cluster.layout.alerts_limit_bytes / sensors / 2
        return min(self._cluster.settings.sensor_alerts_mb << 20, fair_bytes)

    def _group_offsets(self, shard: int) -> dict[str, int]:
        group = self._cluster.settings.prefix
        partitions = {topic: self._cluster.partition(topic, shard) for topic in topics.INPUTS}
        found = self._admin.list_group_offsets(group)[group]
        return {t: max(found[p].offset, 0) if p in found else 0 for t, p in partitions.items()}

    def _check_that_sensors_belong(self, shard: int, snapshot: Snapshot, source: str) -> None:
        partitions = self._cluster.layout.partitions
        for sensor in sensors_in(snapshot):
            if topics.shard_of(sensor, partitions) != shard:
                raise InputError(
                    source,
                    f"it holds {sensor}, whose messages now go elsewhere because partitions were "
                    "added; Kafka cannot undo that, so start afresh under a new `prefix`",
                )

    def _take(self, shard: int) -> bool:
        """Decode the shard's next step, and say whether there is one."""
        claimed, is_taken = self._claimed[shard], False
        decoded = claimed.decoded
        for topic in topics.INPUTS:
            queue = self._inbox.queue(topic, shard)
            is_taken |= bool(queue.records or queue.expired)
            if queue.expired:
                decoded.add(self._gap(topic, shard, queue.expired))
                queue.expired = 0
            if topic in topics.DATA:
                most = decoded.weight + _WEIGHT_A_STEP
                while queue.records and decoded.weight < most:
                    self._decoder.decode(topic, queue.take(_RECORDS_AT_A_TIME), decoded)
            elif queue.records and self._can_resolve(topic, shard):
                self._decoder.decode(topic, queue.take(_COMMANDS_A_STEP), decoded)
        claimed.steps = list(map(step_for, decoded.entries, decoded.sources))
        return is_taken

    def _can_resolve(self, topic: str, shard: int) -> bool:
        """A label may name an alert that was published a moment ago, and is not in the view yet."""
        return topic != topics.LABELS or self._copier.has_passed(
            shard, self._claimed[shard].last_view, 1
        )

    def _history(self, shard: int, steps: list[JournalEntry]) -> Iterator[list[Entry]]:
        with self._cluster.errors():
            for entry in entries_again(self._cluster, shard, steps):
                yield [entry or self._gap("data", shard, 1)]

    def _gap(self, topic: str, shard: int, messages: int) -> Entry:
        self._expired += messages
        facts = {"topic": topic, "partition": shard, "messages": messages}
        logger.error("messages expired before they were read", extra=facts)
        return Entry(time.time(), Gap(messages=messages))
