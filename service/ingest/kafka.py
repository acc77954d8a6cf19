"""A Kafka cluster as the destination of a replay or a live link."""

import logging
import math
import time
from collections.abc import Callable
from typing import TypeVar

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.config import Config
from flowgauge.service.log.interface import LogError
from flowgauge.service.log.kafka.cluster import Cluster
from flowgauge.service.log.kafka.publisher import Publisher
from flowgauge.service.log.kafka.topics import RECORDS, TRAFFIC
from flowgauge.service.state.messages.message import Message, is_farewell

_FIRST_PATIENCE, _PATIENCE = 20, 300  # seconds: for a first answer, and for a broker's restart

Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class KafkaDestination:
    def __init__(self, config: Config, is_live: bool) -> None:
        self._cluster = Cluster(config, [RECORDS if is_live else TRAFFIC])
        self._publisher, self._is_live = Publisher(self._cluster), is_live
        self._patience = math.inf if is_live else _FIRST_PATIENCE

    def send(self, message: Message) -> None:
        """To repeat a message is safe: its sensor applies it once."""
        self._patience = 0 if is_farewell(message) else self._patience
        self._retrying(lambda: self._publisher.append(message))

    def peers(self) -> list[tuple[str, int]]:
        return self._retrying(lambda: self._cluster.layout.brokers)

    def close(self) -> None:
        self._publisher.close()

    def _retrying(self, action: Callable[[], Result]) -> Result:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                result = action()
            except LogError as error:
                if time.monotonic() > deadline:
                    raise InputError("gave up", str(error)) from error
                logger.warning("%s; retrying", error)
                time.sleep(1)
            else:
                self._patience = max(self._patience, _PATIENCE)
                return result
