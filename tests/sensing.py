"""Drives a shard directly, with no log, clock or threads."""

import json
from collections import defaultdict

import numpy as np

from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.sensor.sensor import Defaults
from flowgauge.service.sensor.shard import Shard
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.message import Entry, read_message
from flowgauge.service.state.messages.traffic import Batch, Begin, End
from flowgauge.service.state.outbox import Outbox


class Bench:
    def __init__(self, model):
        self.defaults = Defaults(model, 0.5, Budget(0, 100))
        self.shard, self.now = Shard(self.defaults), 1000.0
        self.alerts, self.refusals, self.documents = [], [], defaultdict(dict)

    def apply(self, kind, **fields):
        """Through the wire format, as every real message goes."""
        message, outbox = read_message(pack(kind(sensor="s", **fields))), Outbox()
        self.shard.apply([Entry(self.now, message)], outbox)
        self.shard.report({"s"}, outbox)
        self.alerts += [
            json.loads(line) for _, lines in outbox.alerts for line in lines.to_pylist()
        ]
        self.refusals += [refusal.reason for refusal in outbox.refusals]
        for (name, _, key), document in outbox.documents.items():
            self.documents[name][key] = document.model_copy(deep=True)
        return message

    def replay(self, records, rows=10**6, run="a", between=lambda: None, **settings):
        self.apply(Begin, id=run, **settings)
        starts = range(0, len(records), rows)
        for sequence, start in enumerate(starts):
            self.apply(Batch, run=run, sequence=sequence, records=records[start : start + rows])
            between()
        self.apply(End, run=run, sequence=len(starts))
        return self.documents["run"][run]

    def restart(self):
        self.shard = Shard(self.defaults, self.shard.snapshot())

    def all(self, kind):
        return list(self.documents[kind].values())

    @property
    def status(self):
        return self.documents["status"]["s"]


def connections(*rows):
    """From (seconds, source, target, port)."""
    records = Records.blank(len(rows))
    keys = records.keys
    times, sources, targets, keys["dst_port"] = zip(*rows, strict=True)
    keys["id"], keys["ip_protocol"] = range(len(rows)), 6
    keys["ts"] = keys["completed"] = times
    for side, addresses in (("src", sources), ("dst", targets)):
        keys[f"{side}_high"], keys[f"{side}_low"] = np.transpose(
            list(map(parse_address, addresses))
        )
    return records
