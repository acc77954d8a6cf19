"""Version 1 may have been killed, with messages in its journal whose alerts it had published."""

from flowgauge.cli.demo import CAPTURE
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.files.models import load_model
from flowgauge.service.sensor.sensor import Defaults
from flowgauge.service.sensor.shard import Shard
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.messages.message import Entry
from flowgauge.service.state.messages.traffic import Live
from flowgauge.service.state.outbox import Outbox
from tests.serving import alerts_in
from tests.stored.version1 import snapshot


def test_its_alerts_are_in_no_later_incident_or_line():
    records = Records.concat(list(Reading([CAPTURE]))).finished()
    flood = records[records.keys["dst_port"] == 80][-600:]
    shard, out = Shard(Defaults(load_model(None), 0.5, Budget()), snapshot()), Outbox()
    sensor = shard.sensors["live"]

    def sent(sequence, part):
        message = Live(
            sensor="live", run="b", sequence=sequence, records=part, asks_for_review=sequence
        )
        return [Entry(sensor.now, message)]

    shard.redo([sent(0, flood[:300])])
    published = sensor.run.tallies["alerts"]
    shard.apply(sent(1, flood[300:]), out)
    new = sensor.run.tallies["alerts"] - published
    assert min(published, new) > 100
    assert sum(d.alerts for d in out.documents.values() if d.kind == "incident") == new
    assert alerts_in(line for _, lines in out.alerts for line in lines.to_pylist()) == new
