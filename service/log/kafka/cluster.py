"""Makes clients for one cluster, and puts their failures into words."""

import contextlib
import logging
import re
import socket
import ssl
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.config import Config
from flowgauge.service.log.interface import LogError
from flowgauge.service.log.kafka.provisioning import Layout, Provisioning
from flowgauge.service.log.kafka.topics import LARGEST_RECORD_BYTES

PATIENCE_SECONDS = 10  # for one request
DELIVERY_SECONDS = 2 * PATIENCE_SECONDS  # after which a producer gives a record up


class _LastCause(logging.Handler):
    """kafka-python only logs why it cannot connect, and does so without end. We say it once."""

    error: object = "no answer"
    at = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Bootstrap connection") and isinstance(record.args, tuple):
            # The deadline cuts the last attempt short, which says less than those before it.
            is_cut_short = "KafkaTimeoutError" in str(record.args[1])
            if not is_cut_short or record.created - self.at > PATIENCE_SECONDS:
                self.error, self.at = record.args[1], record.created


_LAST_CAUSE = _LastCause()
logging.getLogger("kafka").addHandler(_LAST_CAUSE)
logging.getLogger("kafka").propagate = False


class Cluster:
    """`topics` are those that this program needs. It creates any that are missing."""

    def __init__(self, config: Config, topics: Sequence[str]) -> None:
        self.settings, self._config = config.kafka, config
        self._topics, self._tls = topics, self._tls_context()
        self._layout: Layout | None = None
        self._preparing = threading.Lock()

    def name(self, topic: str) -> str:
        """With the deployment's prefix."""
        return f"{self.settings.prefix}.{topic}"

    def partition(self, topic: str, shard: int) -> Any:
        """The shard's part of that topic."""
        return TopicPartition(self.name(topic), shard)

    @property
    def layout(self) -> Layout:
        """The first call that succeeds prepares the topics."""
        with self._preparing:
            if not self._layout:
                with self.errors(), contextlib.closing(self.admin()) as admin:
                    self._layout = Provisioning(admin, self._config, self._topics).prepare()
            return self._layout

    def admin(self) -> Any:
        """A new client, which the caller closes."""
        return KafkaAdminClient(**self._options())

    def consumer(self, **options: Any) -> Any:
        """A new one, which sees only committed records and commits nothing itself."""
        ours = {
            "isolation_level": "read_committed",
            "enable_auto_commit": False,
            "auto_offset_reset": "none",  # a reset would skip expired data in silence
            "allow_auto_create_topics": False,
            "fetch_max_wait_ms": 100,
            "metrics_enabled": False,
            "max_poll_records": 100_000,
        }
        return KafkaConsumer(**self._options() | ours | options)

    def producer(self, **options: Any) -> Any:
        """A new one, idempotent."""
        return KafkaProducer(
            **self._options(),
            allow_auto_create_topics=False,
            metrics_enabled=False,
            max_request_size=LARGEST_RECORD_BYTES,
            max_block_ms=PATIENCE_SECONDS * 1000,
            delivery_timeout_ms=DELIVERY_SECONDS * 1000,
            **options,
        )

    @contextlib.contextmanager
    def errors(self) -> Iterator[None]:
        """Turns Kafka's errors into `LogError`."""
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
            "request_timeout_ms": (PATIENCE_SECONDS + 5) * 1000,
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


def records_from(consumer: Any, partition: Any, first: int) -> Iterator[Any]:
    """For records that are known to be there."""
    consumer.assign([partition])
    consumer.seek(partition, first)
    while records := consumer.poll(PATIENCE_SECONDS * 1000).get(partition):
        yield from records
    raise TimeoutError


def close_without_waiting(producer: Any) -> None:
    """A producer refuses to close while it has unsent records, so a thread waits them out."""
    try:
        producer.close(timeout=0)
    except errors.KafkaTimeoutError:
        threading.Thread(target=lambda: (producer.flush(), producer.close(0)), daemon=True).start()
