"""Topics that somebody else made, on a broker with the usual limit of 1 MB a message."""

import contextlib
import os

import pytest
from kafka import TopicPartition
from kafka.admin import ConfigResource

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.config import Config
from flowgauge.service.log.interface import LogError
from flowgauge.service.log.kafka import parts
from flowgauge.service.log.kafka.cluster import Cluster
from flowgauge.service.log.kafka.provisioning import Provisioning
from flowgauge.service.log.kafka.publisher import Publisher
from flowgauge.service.log.kafka.topics import TOPICS, shard_of
from flowgauge.service.state.messages.learning import Save
from tests.serving import eventually, serving


def create(topics, topic, partitions=2, **configs):
    configs = {key.replace("_", "."): value for key, value in configs.items()}
    shape = {"num_partitions": partitions, "replication_factor": 1, "configs": configs}
    with topics.broker.admin() as admin:
        admin.create_topics({f"{topics.prefix}.{topic}": shape}, wait_for_metadata=True)


def setting(topics, topic, key):
    with topics.broker.admin() as admin:
        resource = ConfigResource("topic", f"{topics.prefix}.{topic}")
        return admin.describe_configs([resource], config_filter="all")["topic"][resource.name][key][
            "value"
        ]


def cluster_of(topics, needed=TOPICS):
    return Cluster(Config.load(kafka=topics.settings), needed)


def partitions_of(cluster):
    with contextlib.suppress(LogError):  # until the brokers know of the new partitions
        return cluster.layout.partitions


def test_unsafe_topics_are_mended_and_chosen_settings_kept(topics):
    create(topics, "state")
    create(topics, "records", partitions=1, cleanup_policy="compact", retention_ms="60000")
    assert eventually(lambda: partitions_of(cluster_of(topics))) == 2
    eventually(lambda: setting(topics, "state", "retention.ms") == "-1")
    assert setting(topics, "records", "cleanup.policy") == "delete"
    assert setting(topics, "records", "retention.ms") == "60000"
    assert setting(topics, "scores", "retention.bytes") == str(2048 << 20)
    assert setting(topics, "alerts", "retention.bytes") == "-1"


def test_a_topic_that_cannot_be_mended_is_refused(topics, monkeypatch):
    create(topics, "state")
    monkeypatch.setattr(Provisioning, "_alter", lambda *_: "not authorised")
    with pytest.raises(LogError, match=r"state would lose data.*set retention\.ms=-1"):
        _ = cluster_of(topics).layout


def test_a_large_value_is_joined_wherever_the_reader_began(topics):
    cluster, value = cluster_of(topics, ["traffic"]), os.urandom(2_500_000)
    assert cluster.layout.partitions == 2
    with contextlib.closing(cluster.producer()) as producer:
        parts.send(producer, cluster.partition("traffic", 0), b"key", value).get(30)
    records = topics.read("traffic")
    for first in (0, 2):
        (whole,) = filter(None, map(parts.Joiner(cluster).whole, records[first:]))
        assert (whole.key, whole.value) == (b"key", value)
    forged = records[2]._replace(headers=[(records[2].headers[0][0], b"\x7f" * 8)])
    assert parts.Joiner(cluster).whole(forged).value == b""


def test_a_message_that_a_topic_will_never_take_is_not_retried(topics):
    create(topics, "commands", max_message_bytes="10000")
    with (
        contextlib.closing(Publisher(cluster_of(topics, ["commands"]))) as publisher,
        pytest.raises(InputError, match=r"max\.message\.bytes"),
    ):
        publisher.append(Save(sensor="office", model=os.urandom(20_000)))


def test_lost_state_is_reported_and_nothing_is_scored_twice(topics, tmp_path):
    shard, cluster = shard_of("office", 2), cluster_of(topics)

    def send(count):
        with contextlib.closing(cluster.producer()) as producer:
            for _ in range(count):
                producer.send(cluster.name("records"), b'{"count": 1}', b"office", partition=shard)

    with serving(tmp_path, kafka=topics.settings) as api:
        send(5)
        eventually(lambda: api.metric("connections_total", "office") == 5)
    with topics.broker.admin() as admin:
        admin.delete_records({TopicPartition(cluster.name("state"), shard): -1})
    send(2)
    with serving(tmp_path, kafka=topics.settings) as api:
        eventually(lambda: api.metric("connections_total", "office") == 2)
        (report,) = api.service.folder.damage()
        assert f"partition {shard} of {topics.prefix}.state has lost its snapshot" in report
