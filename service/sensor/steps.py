"""Takes a run through one batch, or to its end, under its sensor's thresholds and rules."""

from collections.abc import Sequence

import numpy as np

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.writers import json_objects
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.classifier.scoring import Score
from flowgauge.service.detector.home import Sides
from flowgauge.service.detector.incidents.step import Step, Terms
from flowgauge.service.detector.incidents.urgency import would_be_low
from flowgauge.service.detector.scored import Output, Scored
from flowgauge.service.outputs.scores import scores_table
from flowgauge.service.sensor.clock import Times
from flowgauge.service.sensor.history import break_down
from flowgauge.service.sensor.run import Run
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.state.documents.incidents import ALERT, QUESTION
from flowgauge.service.state.outbox import Outbox


def take_batch(sensor: Sensor, run: Run, records: Records, times: Times, out: Outbox) -> None:
    """A batch without records may still have DNS queries."""
    terms, now = _terms(sensor), sensor.now
    output = run.score(records, terms.threshold)
    sensor.note_scored(run, output)
    findings, sides = run.behaviour.observe(records, sensor.findings)
    step = run.incidents.detector.observe(output, sides, findings, times.elapsed, terms)
    run.incidents.publish(step, now, out)
    out.put(*run.summaries.add(records, sides, sensor.name, run.id, now))
    _add_to_history(sensor, run, output.rows, times, sides, findings, step, out)
    if len(records):
        run.scored_at = now
        _keep_samples(run, output, times, step, now, out)
        if out.wants_scores:
            out.scores.append((sensor.name, json_objects(scores_table(output.connections))))


def end_run(sensor: Sensor, run: Run, out: Outbox) -> None:
    """Publish the last findings, and the lines that were held back."""
    findings = run.behaviour.finish(sensor.findings)
    run.incidents.publish(run.incidents.detector.flush(findings, _terms(sensor)), sensor.now, out)
    nothing = Records.blank(0)
    rows, times = Scored(nothing, Score.zeros(0), ()), run.clock.advance(nothing.keys["ts"])
    _add_to_history(sensor, run, rows, times, Sides(*np.zeros((2, 0), bool)), findings, Step(), out)


def flush_quiet_runs(sensor: Sensor, out: Outbox) -> None:
    """Publish the lines that a live run has held back, once its traffic has paused."""
    for run in sensor.runs.values():
        if run.flush_due is not None and run.flush_due <= sensor.now:
            run.incidents.publish(run.incidents.detector.flush([], _terms(sensor)), sensor.now, out)


def _terms(sensor: Sensor) -> Terms:
    connections, findings = sensor.thresholds.current, sensor.thresholds.in_force("findings")
    return Terms(connections.threshold, findings.threshold, sensor.every_alert, sensor.silencer)


def _add_to_history(
    sensor: Sensor,
    run: Run,
    rows: Scored,
    times: Times,
    sides: Sides,
    findings: Sequence[Finding],
    step: Step,
    out: Outbox,
) -> None:
    raised, opened = np.zeros((2, len(rows.scores)), bool)
    if step.alerts:
        alerts = step.alerts.rows
        raised[alerts["row"]], opened[alerts["row"]] = True, alerts["leaves_low"]
    is_low, threshold = would_be_low(rows, sides), _terms(sensor).finding_threshold
    for piece in run.history.add(rows, times, raised, opened, is_low, findings, threshold):
        piece.time, piece.threshold, piece.refits = sensor.now, run.pipeline.threshold, run.refits
        out.put(piece)
    if break_down(run.breakdown, rows):
        run.breakdown.time = sensor.now
        out.put(run.breakdown)


def _keep_samples(
    run: Run, output: Output, times: Times, step: Step, now: float, out: Outbox
) -> None:
    if samples := step.samples():
        run.samples.keep(ALERT, samples[0], now, out, incidents=samples[1])
    rows = output.rows
    is_answered = rows.records.is_labelled & run.pipeline.settings.answers
    if (is_question := rows.scores["asked"] & ~is_answered).any():
        run.samples.keep(QUESTION, rows.where(is_question).explained(), now, out)
    run.samples.keep_near_misses(rows, times.clock, run.pipeline.threshold, now, out)
