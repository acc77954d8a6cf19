"""Takes a run through one batch, or to its end, under its sensor's thresholds and rules."""

from collections.abc import Sequence

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.writers import json_objects
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.detector import Step
from flowgauge.service.detector.incidents.changes import Alerting
from flowgauge.service.outputs.scores import scores_table
from flowgauge.service.sensor.claims import claim_documents
from flowgauge.service.sensor.history import break_down
from flowgauge.service.sensor.run import Run
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.state.documents.incidents import ALERT, QUESTION
from flowgauge.service.state.documents.thresholds import widened
from flowgauge.service.state.names import is_drill
from flowgauge.service.state.outbox import Outbox


def take_batch(sensor: Sensor, run: Run, records: Records, out: Outbox) -> None:
    """A batch without records may still have DNS queries or events."""
    step, now = run.take(records, _alerting(sensor), sensor.findings), sensor.now
    sensor.note_scored(run, step.output)
    _publish(sensor, run, step, out)
    if not is_drill(run.id):  # or a search of the past would find planted connections
        out.put(*run.summaries.add(records, step.sides, sensor.name, run.id, now))
    out.put(*claim_documents(records, run.detector.behaviour.home, sensor.name, now))
    if len(records):
        run.scored_at = now
        _keep_samples(run, step, now, out)
        if out.wants_scores:
            out.scores.append((sensor.name, json_objects(scores_table(step.output.connections))))


def review_run(sensor: Sensor, run: Run, out: Outbox) -> None:
    """Its feed has paused: publish the last findings, and the lines that were held back."""
    _publish(sensor, run, run.detector.review(_alerting(sensor), sensor.findings), out)


def finish_run(sensor: Sensor, run: Run, out: Outbox) -> None:
    """Its input has ended."""
    _publish(sensor, run, run.detector.finish(_alerting(sensor), sensor.findings), out)


def report_findings(sensor: Sensor, run: Run, findings: Sequence[Finding], out: Outbox) -> None:
    """Those that were made outside the run's traffic."""
    _publish(sensor, run, run.detector.report(findings, _alerting(sensor)), out)


def flush_quiet_runs(sensor: Sensor, out: Outbox) -> None:
    """Publish the lines that a live run has held back, once its traffic has paused."""
    for run in sensor.runs.values():
        if run.flush_due is not None and run.flush_due <= sensor.now:
            changes = run.incidents.detector.flush([], _alerting(sensor))
            run.incidents.publish(changes, sensor.now, out)


def _alerting(sensor: Sensor) -> Alerting:
    connections, findings = sensor.thresholds.current, sensor.thresholds.in_force("findings")
    return Alerting(connections.threshold, findings.threshold, sensor.every_alert, sensor.silencer)


def _publish(sensor: Sensor, run: Run, step: Step, out: Outbox) -> None:
    """The incidents and their lines, and the counts for previews and charts."""
    run.incidents.publish(step.incidents, sensor.now, out)
    for piece in run.history.add(step, _alerting(sensor).finding_threshold):
        piece.time, piece.threshold, piece.refits = sensor.now, run.pipeline.threshold, run.refits
        piece.thresholds = widened(piece.thresholds, piece.threshold)
        out.put(piece)
    if break_down(run.breakdown, step.output.rows):
        run.breakdown.time = sensor.now
        out.put(run.breakdown)


def _keep_samples(run: Run, step: Step, now: float, out: Outbox) -> None:
    if samples := step.incidents.samples():
        run.samples.keep(ALERT, samples[0], now, out, incidents=samples[1])
    rows = step.output.rows
    is_answered = rows.records.is_labelled & run.pipeline.settings.answers
    if (is_question := rows.scores["asked"] & ~is_answered).any():
        run.samples.keep(QUESTION, rows.where(is_question).explained(), now, out)
    run.samples.keep_near_misses(rows, step.times.clock, run.pipeline.threshold, now, out)
