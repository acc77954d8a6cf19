"""Compiles and imports what scoring needs before the service says that it is ready."""

import numpy as np

from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.sensor.sensor import Defaults
from flowgauge.service.sensor.shard import Shard
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.messages.learning import Judge
from flowgauge.service.state.messages.message import Entry, Message
from flowgauge.service.state.messages.traffic import Batch, Begin, End
from flowgauge.service.state.outbox import Outbox

_RECORDS = 96  # enough labels for a refit with boosting, and for the drift detector


def warm_up(model: Model) -> None:
    """A small replay and a verdict on it, in a sensor that is then thrown away."""
    records = Records.blank(_RECORDS)
    records.keys["id"], records.keys["label"] = range(_RECORDS), 1 + np.arange(_RECORDS) % 2
    records.features[:] = np.arange(_RECORDS) % 3
    records = Records(records.keys, records.features, ("", "normal", "attack"))
    begin = Begin(sensor="warm-up", budget=Budget(1), label_delay=0)
    messages: list[Message] = [
        begin,
        Batch(sensor=begin.sensor, run=begin.id, sequence=0, records=records),
        End(sensor=begin.sensor, run=begin.id, sequence=1),
        Judge(sensor=begin.sensor, run=begin.id, subject="a", label="attack", records=records[:2]),
    ]
    shard, outbox = Shard(Defaults(model, 0, Budget())), Outbox()
    shard.apply([Entry(0, message) for message in messages], outbox)
    shard.report({begin.sensor}, outbox)
    shard.snapshot()
