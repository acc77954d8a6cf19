"""Makes clients for one cluster, and puts their failures into words."""

import contextlib
import logging
import re
import socket
import ssl
import threading
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.config import Config
from flowgauge.service.log.interface import LogError
from flowgauge.service.log.kafka.topics import LARGEST_RECORD, topic_settings

PATIENCE = 10  # seconds for one request


class _LastCause(logging.Handler):
    """kafka-python only logs why it cannot connect, and does so without end. We say it once."""

    error: object = "no answer"

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Bootstrap connection") and isinstance(record.args, tuple):
            self.error = record.args[1]


_LAST_CAUSE = _LastCause()
logging.getLogger("kafka").addHandler(_LAST_CAUSE)
logging.getLogger("kafka").propagate = False


@dataclass(frozen=True)
class Layout:
    partitions: int
    identity: int  # changes if the topics are made anew
    brokers: list[tuple[str, int]]


class Cluster:
    """`topics` are those that this program needs. It creates any that are missing."""

    def __init__(self, config: Config, topics: Sequence[str]) -> None:
        self.settings, self._retention_days = config.kafka, config.retention_days
        self._topics, self._tls = topics, self._tls_context()
        self._layout: Layout | None = None
        self._meeting = threading.Lock()

    def name(self, topic: str) -> str:
        return f"{self.settings.prefix}.{topic}"

    def partition(self, topic: str, shard: int) -> Any:
        return TopicPartition(self.name(topic), shard)

    @property
    def layout(self) -> Layout:
        with self._meeting:
            if not self._layout:
                with self.errors(), contextlib.closing(self.admin()) as admin:
                    self._layout = self._meet(admin)
            return self._layout

    def admin(self) -> Any:
        return KafkaAdminClient(**self._options())

    def consumer(self, **options: Any) -> Any:
        ours = {
            "isolation_level": "read_committed",
            "enable_auto_commit": False,
            "auto_offset_reset": "none",  # a reset would skip expired data in silence
            "allow_auto_create_topics": False,
            "fetch_max_wait_ms": 100,
            "max_poll_records": 100_000,
        }
        return KafkaConsumer(**self._options() | ours | options)

    def producer(self, **options: Any) -> Any:
        return KafkaProducer(
            **self._options(),
            allow_auto_create_topics=False,
            max_request_size=LARGEST_RECORD,
            max_block_ms=PATIENCE * 1000,
            delivery_timeout_ms=2 * PATIENCE * 1000,
            **options,
        )

    @contextlib.contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (errors.KafkaError, TimeoutError) as error:
            raise LogError(f"Kafka at {self.settings.bootstrap} {self._in_words(error)}") from error

    def _in_words(self, error: Exception) -> str:
        if isinstance(error, errors.ProducerFencedError | errors.InvalidProducerEpochError):
            return "has given this partition to another worker"
        if isinstance(error, errors.AuthorizationError):
            return f"refused us; check the ACLs ({error})"
        is_bootstrap = "Unable to bootstrap" in str(error)
        # A broker hangs up on a wrong password, often before its reason has been read.
        was_turned_away = re.search("SaslAuthenticationFailed|disconnected", str(_LAST_CAUSE.error))
        if is_bootstrap and was_turned_away and self.settings.password:
            return "refused the login: the username or password, or the mechanism, is wrong"
        if isinstance(error, errors.KafkaTimeoutError | errors.KafkaConnectionError | TimeoutError):
            cause = _LAST_CAUSE.error if is_bootstrap else "no answer"
            return f"is unreachable over {self.settings.security_protocol} ({cause})"
        return f"failed: {error}"

    def _options(self) -> dict[str, Any]:
        settings = self.settings
        options = {
            "bootstrap_servers": (settings.bootstrap or "").split(","),
            "client_id": f"flowgauge-{socket.gethostname()}",
            "bootstrap_timeout_ms": 4000,
            "reconnect_backoff_max_ms": 1000,
            "request_timeout_ms": (PATIENCE + 5) * 1000,
            "security_protocol": settings.security_protocol,
            "ssl_context": self._tls,
        }
        if settings.password:
            options["sasl_mechanism"] = settings.sasl_mechanism
            options["sasl_plain_username"] = settings.username
            options["sasl_plain_password"] = settings.password.get_secret_value()
        return options

    def _tls_context(self) -> ssl.SSLContext | None:
        settings = self.settings
        if not settings.security_protocol.endswith("SSL"):
            return None
        try:
            context = ssl.create_default_context(cafile=settings.ca_file)
            if settings.certificate_file:
                context.load_cert_chain(settings.certificate_file, settings.key_file)
        except OSError as error:
            raise InputError("kafka", f"a certificate or key cannot be read: {error}") from error
        return context

    def _meet(self, admin: Any) -> Layout:
        brokers = [(b["host"], b["port"]) for b in admin.describe_cluster()["brokers"]]
        names = [self.name(topic) for topic in self._topics]
        found = {topic["name"]: topic for topic in admin.describe_topics() if topic["partitions"]}
        if missing := [topic for topic in self._topics if self.name(topic) not in found]:
            own = [found[name] for name in map(self.name, topic_settings(1)) if name in found]
            partitions = len(own[0]["partitions"]) if own else self.settings.partitions
            self._create(admin, missing, partitions, len(brokers))
        described = sorted(admin.describe_topics(names), key=lambda topic: topic["name"])
        if len(counts := {len(topic["partitions"]) for topic in described}) > 1 or 0 in counts:
            raise LogError(f"the topics {self.name('*')} must all have as many partitions")
        identity = zlib.crc32(str([topic["topic_id"] for topic in described]).encode())
        return Layout(counts.pop(), identity, brokers)

    def _create(self, admin: Any, topics: list[str], partitions: int, brokers: int) -> None:
        copies = self.settings.replication or min(brokers, 3)
        for topic in topics:
            configs = topic_settings(self._retention_days)[topic]
            configs["min.insync.replicas"] = str(min(copies - 1, 2) or 1)
            shape = {"num_partitions": partitions, "replication_factor": copies, "configs": configs}
            with contextlib.suppress(errors.TopicAlreadyExistsError):
                admin.create_topics({self.name(topic): shape})
        admin.wait_for_topics([self.name(topic) for topic in topics])


def records_from(consumer: Any, partition: Any, first: int) -> Iterator[Any]:
    """For records that are known to be there."""
    consumer.assign([partition])
    consumer.seek(partition, first)
    while records := consumer.poll(PATIENCE * 1000).get(partition):
        yield from records
    raise TimeoutError
