"""Drives `Incidents` with made-up alerts and findings, with no model and no service."""

import json
from dataclasses import replace

import numpy as np

from flowgauge.feature_extractor.base.schema import ROW
from flowgauge.service.detector.behaviour.finding import Evidence, Example, Finding
from flowgauge.service.detector.classifier.scoring import Score
from flowgauge.service.detector.clock import RunClock
from flowgauge.service.detector.home import Home
from flowgauge.service.detector.incidents.changes import Alerting
from flowgauge.service.detector.incidents.description import describe
from flowgauge.service.detector.incidents.incidents import Incidents
from flowgauge.service.detector.scored import Output, Scored
from flowgauge.service.outputs.eve import eve_lines
from flowgauge.service.state.codec import pack, unpack
from tests.sensing import connections

ACTIVITIES = ("normal", "portsweep", "neptune", "guess_passwd", "buffer_overflow")


def traffic(rows, activity="portsweep", label="", **features):
    """From (seconds, source, target, port). With the activity `normal` they do not alert."""
    records, scores = connections(*rows), Score.zeros(len(rows))
    for name, value in features.items():
        records.features[ROW[name]] = value
    scores["activity"], scores["reasons"] = ACTIVITIES.index(activity), -1
    scores["probability"] = scores["alert"] = activity != "normal"
    return Scored(records.relabelled(1, ["", label]) if label else records, scores, ACTIVITIES)


def finding(time, src="10.0.0.5", dst="192.0.2.4", port=443, **fields):
    made = Finding(
        key=f"{src}>{dst}:{port}",
        subject="channel",
        activity="beacon",
        probability=0.9,
        priority="high",
        summary=f"{src} called {dst}",
        evidence=[Evidence("regular", "its gaps are regular", 1)],
        example=Example(src, dst or "", "beacon", {"regular": 1}),
        row=0,
        time=time,
        first_seen=0,
        last_seen=time,
        quiet_s=86400,
        direction="outbound",
        hosts=[src],
        src=src,
        dst=dst,
        port=port,
        protocol="TCP",
        name=None,
        connections=12,
    )
    return replace(made, **fields)


class Replayed:
    """The incidents and lines of some traffic and findings, merged by time."""

    def __init__(self, *parts, rows=10**6, restarts=False, between=None, **alerting):
        batches = [part for part in parts if isinstance(part, Scored)]
        records = type(batches[0].records).concat([batch.records for batch in batches])
        order = np.argsort(records.keys["ts"], kind="stable")
        records, scores = records[order], np.concatenate([b.scores for b in batches])[order]
        records.keys["id"] = np.arange(len(records))
        times = records.keys["ts"]
        findings = [(np.searchsorted(times, f.time), f) for f in parts if isinstance(f, Finding)]
        self.detector, self.lines, self._seen = Incidents(), [], {}
        clock, home, alerting = RunClock(), Home(["10.0.0.0/8"]), Alerting(0.5, 0.5, **alerting)
        for start in range(0, len(records), rows):
            batch = Scored(records[start : start + rows], scores[start : start + rows], ACTIVITIES)
            made = [replace(f, row=at - start) for at, f in findings if start < at <= start + rows]
            output, keys = Output(batch, batch.scores["alert"]), batch.records.keys
            elapsed_ms = clock.advance(keys["completed"]).elapsed
            self._note(
                self.detector.observe(output, home.observe(keys), made, elapsed_ms, alerting)
            )
            if between:
                between(self.detector)
            if restarts:
                self.detector = Incidents.restored(unpack(pack(self.detector.state())))
        self._note(self.detector.flush([], alerting))
        self.incidents = [describe(incident) for _, incident in sorted(self._seen.items())]

    def shown(self, *names):
        return [tuple(incident[name] for name in names) for incident in self.incidents]

    def _note(self, step):
        self._seen |= step.changed
        self.lines += map(json.loads, eve_lines(step.lines).to_pylist() if len(step.lines) else [])
