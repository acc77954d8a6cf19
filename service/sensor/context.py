"""What a change in the user's asset file or indicator lists does to a sensor."""

import math

from flowgauge.service.detector.behaviour.context import Context
from flowgauge.service.detector.behaviour.finding import Evidence, Example, Finding
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.sensor.steps import report_findings
from flowgauge.service.state.documents.context import DETECTIONS, ContextInUse
from flowgauge.service.state.messages.context import PastMatch, SetContext
from flowgauge.service.state.messages.detections import SetDetections
from flowgauge.service.state.outbox import Outbox

_PROBABILITY = 0.99  # the user's own list is the only evidence
_QUIET_S = 86_400


def set_context(sensor: Sensor, command: SetContext, out: Outbox) -> None:
    """A past match is a finding only if the sensor was not already watching for it."""
    before, name = Context(**sensor.context.fields()), sensor.name
    listed = before.bad_networks | before.bad_domains
    findings = [_finding(match) for match in command.matches if match.indicator not in listed]
    if findings and sensor.run:
        report_findings(sensor, sensor.run, findings, out)
    sensor.set_context(command.context)
    out.put(ContextInUse(sensor=name, id=name, time=sensor.now, context=command.context))


def _finding(match: PastMatch) -> Finding:
    host = match.dst if match.is_inbound else match.src
    return Finding(
        key=f"past {host} {'<' if match.is_inbound else '>'} {match.indicator}",
        subject="channel",
        activity="indicator",
        probability=_PROBABILITY,
        priority="low" if match.is_inbound else "high",
        summary=match.summary,
        evidence=[Evidence("listed", match.evidence, math.log(_PROBABILITY / (1 - _PROBABILITY)))],
        example=Example(host, match.indicator, "indicator", {"listed": 1}),
        row=0,
        time=match.last_seen,
        quiet_s=_QUIET_S,
        direction="inbound" if match.is_inbound else "outbound",
        hosts=[host],
        **match.model_dump(exclude={"indicator", "is_inbound", "summary", "evidence"}),
    )


def set_detections(sensor: Sensor, command: SetDetections, out: Outbox) -> None:
    """Use these Sigma rules from now on."""
    name, given = sensor.name, command.detections.fields()
    for detections in (sensor.detections, *(run.detections for run in sensor.runs.values())):
        detections.use_stored(**given)
    out.put(ContextInUse(sensor=name, id=DETECTIONS, time=sensor.now, context=command.detections))
