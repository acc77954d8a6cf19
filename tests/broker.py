"""A real Apache Kafka broker, with a plain listener for its administrator and two secure ones."""

import contextlib
import json
import secrets
import subprocess
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.errors import KafkaError

from tests.serving import Process, eventually, free_ports

DEPLOY = Path(__file__).parent.parent / "deploy"


def self_signed(folder, name):
    certificate, key = folder / f"{name}.pem", folder / f"{name}-key.pem"
    request = f"-x509 -newkey rsa:2048 -nodes -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", "req", *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


class Broker:
    def __init__(self, folder):
        self.folder = folder
        plain, secure, mutual, controller = (f"127.0.0.1:{port}" for port in free_ports(4))
        self.address, self.secure_address, self.mutual_address = plain, secure, mutual
        self.certificate, key = self_signed(folder, "broker")
        (folder / "both.pem").write_text(key.read_text() + self.certificate.read_text())
        self.client_certificate, self.client_key = self_signed(folder, "client")
        self._settings = [
            f"listeners=CLIENT://{plain},SECURE://{secure},MUTUAL://{mutual},CONTROLLER://{controller}",
            f"controller.quorum.voters=1@{controller}",
            "listener.security.protocol.map="
            "CLIENT:PLAINTEXT,SECURE:SASL_SSL,MUTUAL:SSL,CONTROLLER:PLAINTEXT",
            "listener.name.mutual.ssl.client.auth=required",
            "ssl.truststore.type=PEM",
            f"ssl.truststore.location={self.client_certificate}",
            "ssl.keystore.type=PEM",
            f"ssl.keystore.location={folder / 'both.pem'}",
            "sasl.enabled.mechanisms=SCRAM-SHA-512",
            "listener.name.secure.scram-sha-512.sasl.jaas.config="
            "org.apache.kafka.common.security.scram.ScramLoginModule required;",
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users=User:ANONYMOUS",
        ]
        self.start()

    def start(self):
        command = [DEPLOY / "local-kafka", self.address.split(":")[1], self.folder, *self._settings]
        with (self.folder / "broker.log").open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        eventually(self._is_up, 300)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def admin(self):
        return contextlib.closing(
            KafkaAdminClient(bootstrap_servers=self.address, bootstrap_timeout_ms=1000)
        )

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "broker.log").read_text()
        with contextlib.suppress(KafkaError), self.admin() as admin:
            return admin.describe_cluster()["brokers"]


class Topics:
    """One deployment's, under a prefix of their own."""

    def __init__(self, broker, folder):
        self.broker, self.folder, self.prefix = broker, folder, f"t{secrets.token_hex(4)}"
        self.settings = {
            "bootstrap": broker.address,
            "prefix": self.prefix,
            "partitions": 2,
            "session_seconds": 6,
        }
        self.environment = {
            f"FLOWGAUGE_KAFKA__{name.upper()}": str(value) for name, value in self.settings.items()
        }

    def worker(self, name):
        return Process(self.folder / name, **self.environment)

    def read(self, topic):
        """What an ordinary read-committed consumer sees by now."""
        consumer = KafkaConsumer(
            bootstrap_servers=self.broker.address,
            isolation_level="read_committed",
            fetch_max_wait_ms=20,
        )
        with contextlib.closing(consumer):
            partitions = [TopicPartition(f"{self.prefix}.{topic}", n) for n in range(2)]
            consumer.assign(partitions)
            consumer.seek_to_beginning()
            ends, records = consumer.end_offsets(partitions), []
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                records += [record for lot in consumer.poll(100).values() for record in lot]
        return records

    def json(self, topic):
        return [json.loads(record.value) for record in self.read(topic)]
