"""Each sensor's share of the alerts topic."""

import contextlib
from collections import Counter

import pyarrow as pa

from flowgauge.cli.demo import CAPTURE
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.config import Config
from flowgauge.service.ingest.kafka import KafkaDestination
from flowgauge.service.log.kafka.allowances import Allowance
from flowgauge.service.log.kafka.topics import shard_of
from flowgauge.service.state.messages.traffic import Live
from tests.service.log.kafka.test_foreign_topics import cluster_of, create
from tests.serving import eventually, serving

LOW, HIGH = (f'{{"priority":"{word}"}}'.ljust(900).encode() for word in ("low", "high"))


def test_an_allowance_refills_over_a_week_and_prefers_high_priority():
    allowance, day = Allowance(), 86400

    def taken(lines, days):  # it has room for 70
        return allowance.take(pa.array(lines), 70_000, days * day).to_pylist()

    assert taken([LOW] * 100, 1) == [LOW] * 63
    assert taken([LOW, *[HIGH] * 8], 1) == [HIGH] * 7
    assert taken([*[LOW] * 5, HIGH], 2) == [LOW, LOW, HIGH]
    assert taken([LOW] * 100, 100) == [LOW] * 63
    assert allowance.dropped_lines == 37 + 2 + 3 + 37


def test_a_flood_loses_only_its_own_lines_and_a_new_worker_knows_it(topics, tmp_path, caplog):
    assert shard_of("west", 2) == shard_of("office", 2)
    records = Records.concat(list(Reading([CAPTURE]))).finished()[:2000]
    settings = {"kafka": topics.settings | {"sensor_alerts_mb": 1}, "every_alert": True}
    destination = KafkaDestination(Config.load(kafka=topics.settings), is_live=True)
    for turn in (1, 2):
        with serving(tmp_path / str(turn), threshold=0, finding_threshold=1, **settings) as api:
            with contextlib.closing(destination):
                for sensor, batch in (("west", records), ("office", records[:30])):
                    destination.send(Live(sensor=sensor, run="a", sequence=turn, records=batch))
            eventually(lambda n=30 * turn: api.metric("alerts_total", "office") == n)
            dropped = {s: api.metric("dropped_alert_lines_total", s) for s in ("west", "office")}
    published = [line for line in topics.read("alerts") if b'"kind":"connection"' in line.value]
    lines = Counter(line.key.decode() for line in published)
    assert (lines["office"], dropped["office"]) == (60, 0)
    assert 0.7 < sum(len(line.value) for line in published if line.key == b"west") / 2**20 < 1
    assert lines["west"] + dropped["west"] == 2 * len(records)
    assert "over its share of the alerts topic" in caplog.text


def test_a_limit_that_the_topics_owner_set_is_found(topics):
    create(topics, "alerts", retention_bytes="5000000")
    assert cluster_of(topics).layout.alerts_limit_bytes == 5_000_000
