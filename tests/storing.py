"""Synthetic documents for the store."""

import dataclasses
import time

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.feature_extractor.base.records import DNS_QUERIES, NAME
from flowgauge.feature_extractor.base.schema import DST_BYTES, DURATION, SRC_BYTES
from flowgauge.service.detector.home import Home
from flowgauge.service.detector.summaries import Summaries
from flowgauge.service.state.documents.incidents import Incident
from flowgauge.service.state.documents.triage import Action
from flowgauge.service.state.messages.base import new_id
from tests.sensing import connections

DAY = 1_700_006_400  # a midnight
_ENDS = ("src_high", "src_low", "dst_high", "dst_low")


def incident(number=1, host="10.0.0.1", **fields):
    run = fields.setdefault("run", "a")
    usual = {
        "sensor": "s",
        "id": f"{run}-{number}",
        "time": time.time(),
        "priority": "high",
        "summary": f"{host} did thing {number}.",
        "direction": "outbound",
        "hosts": [host],
        "first_seen": DAY,
        "last_seen": DAY + 60,
        "alerts": 1,
        "probability": 0.9,
        "activity": "beacon",
        "family": "other",
        "activities": {fields.get("activity", "beacon"): 1},
        "src": host,
        "dst": f"192.0.2.{number % 256}",
        "port": 443,
        "protocol": "TCP",
        "sources": 1,
        "targets": 1,
        "ports": 1,
    }
    return Incident(**usual | fields)


def action(name, *incidents, note=""):
    facts = {"sensor": "s", "id": new_id(), "time": time.time(), "who": "tester"}
    return Action(incidents=list(incidents), action=name, note=note, **facts)


def traffic(*rows, names=None, queries=(), answered=True):
    """From (seconds into `DAY`, source, target, port). `queries` are (seconds, client, name)."""
    records = connections(*((DAY + at, *rest) for at, *rest in rows))
    records.features[[DURATION, SRC_BYTES, DST_BYTES]] = [[1], [100], [1000 * answered]]
    dns = [
        dict.fromkeys(DNS_QUERIES.names, 0)
        | dict(zip(_ENDS, parse_address(client) + parse_address("10.0.0.53"), strict=True))
        | {"ts": DAY + at, "dst_port": 53, "name": name, "answers": []}
        for at, client, name in queries
    ]
    return dataclasses.replace(
        records,
        metadata=pa.table({NAME: pa.array(names, pa.string())}) if names else None,
        dns=pa.Table.from_pylist(dns, DNS_QUERIES) if dns else None,
    )


def summarised(records, sensor="s", run="a", rows=10**6, now=None):
    summaries, home = Summaries(), Home(["10.0.0.0/8", "fd00::/8"])
    return [
        document
        for batch in (records[at : at + rows] for at in np.arange(0, len(records), rows))
        for document in summaries.add(
            batch, home.observe(batch.keys), sensor, run, now or time.time()
        )
    ]
