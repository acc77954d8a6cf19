"""Creates missing topics, and mends or refuses those that someone else made."""

import contextlib
import logging
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kafka import TopicPartition, errors
from kafka.admin import ConfigResource, OffsetSpec

from flowgauge.service.config import Config
from flowgauge.service.log.interface import LogError
from flowgauge.service.log.kafka.topics import (
    ALERTS,
    STATE,
    TOPICS,
    topic_settings,
    unsafe_settings,
)

_SIMPLEST = ("cleanup.policy", "retention.ms")  # for a managed cluster that refuses the others

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    """The cluster and the topics, as they were found."""

    partitions: int
    identity: int  # changes if the topics are made anew
    brokers: list[tuple[str, int]]
    alerts_limit_bytes: float  # of a partition; infinite unless somebody else has set one


class Provisioning:
    """Only a worker, which is whoever needs `state`, changes a topic that is already there."""

    def __init__(self, admin: Any, config: Config, topics: Sequence[str]) -> None:
        self._admin, self._settings, self._topics = admin, config.kafka, topics
        self._wanted = topic_settings(config.retention_days, config.kafka.partition_mb)
        self._alerts_limit_bytes = math.inf

    def prepare(self) -> Layout:
        """Raises `LogError`, saying what to change, if the topics cannot be made safe."""
        brokers = [(b["host"], b["port"]) for b in self._admin.describe_cluster()["brokers"]]
        counts = {t["name"]: len(t["partitions"]) for t in self._admin.describe_topics()}
        found = {topic: count for topic in TOPICS if (count := counts.get(self._name(topic)))}
        partitions = self._partitions_for(found)
        self._create(
            [topic for topic in self._topics if topic not in found], partitions, len(brokers)
        )
        if STATE in self._topics:
            self._mend_settings([topic for topic in self._topics if topic in found])
            for topic in (topic for topic, count in found.items() if count < partitions):
                self._add_partitions(topic, found[topic], partitions)
        described = self._admin.describe_topics([self._name(topic) for topic in self._topics])
        described.sort(key=lambda topic: topic["name"])
        counts = {topic["name"]: len(topic["partitions"]) for topic in described}
        if len(set(counts.values())) > 1 or 0 in counts.values():
            raise LogError(f"the topics must all have as many partitions, and have {counts}")
        identity = zlib.crc32(str([topic["topic_id"] for topic in described]).encode())
        return Layout(max(counts.values()), identity, brokers, self._alerts_limit_bytes)

    def _name(self, topic: str) -> str:
        return f"{self._settings.prefix}.{topic}"

    def _partitions_for(self, found: dict[str, int]) -> int:
        setting, is_given = (
            self._settings.partitions,
            "partitions" in self._settings.model_fields_set,
        )
        if STATE in found and self._has_been_written(STATE, found[STATE]):
            if is_given and found[STATE] != setting:
                logger.warning(
                    "the topics keep their %d partitions, which are in use", found[STATE]
                )
            return found[STATE]
        # One partition is what a topic gets by accident. More are somebody's choice.
        most = max(found.values(), default=1)
        return most if most > 1 and not is_given else max(most, setting)

    def _has_been_written(self, topic: str, count: int) -> bool:
        ends = {TopicPartition(self._name(topic), n): OffsetSpec.LATEST for n in range(count)}
        return any(end.offset for end in self._admin.list_partition_offsets(ends).values())

    def _create(self, topics: list[str], partitions: int, brokers: int) -> None:
        copies = self._settings.replication or min(brokers, 3)
        shape = {"num_partitions": partitions, "replication_factor": copies}
        for topic in topics:
            name = self._name(topic)
            configs = self._wanted[topic] | {"min.insync.replicas": str(min(copies - 1, 2) or 1)}
            with contextlib.suppress(errors.TopicAlreadyExistsError):
                try:
                    self._admin.create_topics({name: shape | {"configs": configs}})
                except (errors.PolicyViolationError, errors.InvalidConfigurationError):
                    configs = {key: configs[key] for key in _SIMPLEST}
                    self._admin.create_topics({name: shape | {"configs": configs}})
            self._admin.wait_for_topics([name])

    def _add_partitions(self, topic: str, count: int, wanted: int) -> None:
        try:
            self._admin.create_partitions({self._name(topic): wanted})
        except errors.InvalidPartitionsError:
            return  # another worker was quicker
        except (errors.AuthorizationError, errors.PolicyViolationError) as error:
            raise LogError(
                f"{self._name(topic)} has {count} of {wanted} partitions, and we may not add "
                f"any ({error}); add them, or lower `partitions`"
            ) from error
        logger.warning("%s had %d partitions, and now has %d", self._name(topic), count, wanted)

    def _mend_settings(self, topics: list[str]) -> None:
        """What somebody set on the topic itself stays, unless it is unsafe."""
        resources = [ConfigResource("topic", self._name(topic)) for topic in topics]
        described = self._admin.describe_configs(resources, config_filter="all") if topics else {}
        for topic in topics:
            name = self._name(topic)
            if not (found := described["topic"].get(name)):
                logger.warning("%s cannot be checked without the right to DESCRIBE_CONFIGS", name)
                continue
            values = {key: setting["value"] for key, setting in found.items()}
            chosen = {k for k, s in found.items() if s["config_source"] == "DYNAMIC_TOPIC_CONFIG"}
            unsafe = unsafe_settings(topic, values)
            if unsafe and (refusal := self._alter(name, unsafe)):
                raise LogError(
                    f"{name} would lose data, and we may not change it ({refusal}); "
                    f"set {_listed(unsafe)} on it"
                )
            better = {
                key: value
                for key, value in self._wanted[topic].items()
                if key not in chosen | unsafe.keys() and values.get(key) != value
            }
            if better and (refusal := self._alter(name, better)):
                logger.warning("%s should have %s (%s)", name, _listed(better), refusal)
            else:
                values |= better
            if topic == ALERTS and (limit := int(values.get("retention.bytes", -1))) >= 0:
                self._alerts_limit_bytes = limit

    def _alter(self, name: str, settings: dict[str, str]) -> str | None:
        """Returns Kafka's refusal, if there is one."""
        resource = ConfigResource("topic", name, settings)
        answer: str = self._admin.alter_configs([resource], raise_on_unknown=False)["topic"][name]
        if answer != "OK":
            return answer
        logger.warning("set %s on %s", _listed(settings), name)
        return None


def _listed(settings: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())
