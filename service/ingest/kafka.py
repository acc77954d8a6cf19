"""A Kafka cluster as the destination of a replay or a live feed."""

from flowgauge.service.config import Config
from flowgauge.service.ingest.retries import REPLAY_SECONDS, Retries, UnreachableError
from flowgauge.service.log.interface import LogError
from flowgauge.service.log.kafka.cluster import Cluster
from flowgauge.service.log.kafka.publisher import Publisher
from flowgauge.service.log.kafka.topics import RECORDS, TRAFFIC
from flowgauge.service.state.messages.message import Message, is_farewell

_FIRST_WAIT_SECONDS = 20  # of a replay, for a broker's first answer


class KafkaDestination:
    """A live feed waits for the cluster without end."""

    def __init__(self, config: Config, is_live: bool) -> None:
        self._cluster = Cluster(config, [RECORDS if is_live else TRAFFIC])
        self._publisher = Publisher(self._cluster)
        self.retries = Retries() if is_live else Retries(_FIRST_WAIT_SECONDS, REPLAY_SECONDS)

    def send(self, message: Message) -> None:
        if is_farewell(message):
            self.retries.end()
        self.retries.retry(lambda: self._publish(message))

    def peers(self) -> list[tuple[str, int]]:
        return self.retries.retry(lambda: self._cluster.layout.brokers)

    def close(self) -> None:
        self._publisher.close()

    def _publish(self, message: Message) -> None:
        try:
            self._publisher.append(message)
        except LogError as error:
            raise UnreachableError(str(error)) from error
