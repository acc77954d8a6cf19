import pytest
from click.testing import CliRunner
from kafka.admin import UserScramCredentialUpsertion
from kafka.errors import KafkaError

from deploy.kafka.grant import grant
from flowgauge.service.config import Config
from flowgauge.service.log.interface import LogError
from flowgauge.service.log.kafka.cluster import Cluster
from tests.serving import DEMO, Process, as_score_gives_them, eventually, run

PASSWORD = "correct-horse"


@pytest.fixture
def settings_of(topics, write):
    """Makes a user with this role, and gives the file of its settings."""

    def settings_of(role, password=PASSWORD, trusts=True):
        user, broker = f"{topics.prefix}-{role}", topics.broker
        with broker.admin() as admin:
            admin.alter_user_scram_credentials(
                [UserScramCredentialUpsertion(user, "SCRAM_SHA_512", PASSWORD)]
            )
        granted = CliRunner().invoke(
            grant, [role, user, "--kafka", broker.address], env=topics.environment
        )
        assert granted.exit_code == 0, granted.output
        settings = {
            "bootstrap": broker.secure_address,
            "prefix": topics.prefix,
            "partitions": 2,
            "security_protocol": "SASL_SSL",
            "username": user,
            "password": password,
        } | ({"ca_file": str(broker.certificate)} if trusts else {})
        return write("[kafka]\n" + "".join(f"{k} = {v!r}\n" for k, v in settings.items()), role)

    return settings_of


def test_tls_sasl_and_the_shipped_acls_work_together(topics, settings_of, scored, tmp_path):
    with Process(tmp_path / "state", "--config", settings_of("worker")) as worker:
        eventually(worker.is_ready)
        run(
            "replay",
            *DEMO,
            "--kafka",
            topics.broker.secure_address,
            "--config",
            settings_of("replayer"),
        )
        eventually(lambda: worker.http.get("/api/v1/sensors/replay/models/2").is_success)
        assert as_score_gives_them(r.value for r in topics.read("alerts")) == scored.alerts
        sensor = Cluster(Config.load(settings_of("sensor")), ["records"])
        producer = sensor.producer()
        producer.send(sensor.name("records"), b'{"count": 1}', b"office").get(10)
        with pytest.raises(KafkaError, match="Authorization"):
            producer.send(sensor.name("labels"), b"{}", b"office").get(10)
        producer.close(0)
        worker.process.terminate()
        assert worker.process.wait() == 0
    assert "WARNING" not in worker.log.read_text()
    assert PASSWORD not in worker.log.read_text()


def test_a_client_certificate_is_a_login(topics, write):
    broker = topics.broker
    role = ["worker", "CN=client", "--kafka", broker.address]
    assert CliRunner().invoke(grant, role, env=topics.environment).exit_code == 0
    tls = f'[kafka]\nsecurity_protocol = "SSL"\nca_file = "{broker.certificate}"\n'
    own = f'certificate_file = "{broker.client_certificate}"\nkey_file = "{broker.client_key}"\n'
    run(
        "replay",
        *DEMO,
        "--kafka",
        broker.mutual_address,
        "--config",
        write(tls + own),
        **topics.environment,
    )
    assert len(topics.read("traffic")) >= 3
    stranger = Config.load(write(tls), kafka={"bootstrap": broker.mutual_address})
    with pytest.raises(LogError, match=r"(?i)certificate"):
        _ = Cluster(stranger, ["traffic"]).layout


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"password": "wrong-horse"}, "username or password"), ({"trusts": False}, "certificate")],
)
def test_a_failed_login_is_named_without_its_secret(settings_of, fault, cause):
    with pytest.raises(LogError, match=cause) as failure:
        _ = Cluster(Config.load(settings_of("replayer", **fault)), ["traffic"]).layout
    assert "horse" not in str(failure.value)
