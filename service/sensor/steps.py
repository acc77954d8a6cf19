"""Takes a run through one batch, or to its end, under its sensor's thresholds and rules."""

from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.sensor.clock import Times
from flowgauge.service.sensor.run import Run
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.state.outbox import Outbox


def take_batch(sensor: Sensor, run: Run, records: Records, times: Times, out: Outbox) -> None:
    """A batch without records may still have DNS queries."""
    if len(records):
        output = run.score(records, sensor.thresholds.current.threshold)
        run.publish(output, sensor.silencer.heard(output), times, sensor.now, out)


def end_run(sensor: Sensor, run: Run, out: Outbox) -> None:
    """Publish the last findings, and the lines that were held back."""


def flush_quiet_runs(sensor: Sensor, out: Outbox) -> None:
    """Publish the lines that a live run has held back, once its traffic has paused."""
