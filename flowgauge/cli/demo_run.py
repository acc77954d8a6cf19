"""The demo's two forms: a replay that waits for the viewer's verdicts, and a comparison."""

import contextlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.reading import Reading
from flowgauge.feature_extractor.sources.pacing import Pacer
from flowgauge.file_run import FileRun
from flowgauge.service.api.context import Service
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.files.models import load_model
from flowgauge.service.ingest.replay import Replay
from flowgauge.service.server import Feeder
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.messages.message import Message
from flowgauge.service.state.messages.traffic import Begin

_HEAD_START_SECONDS = 9 * 60  # replayed at once; the monitoring server starts a minute later


class _StoppedError(Exception):
    pass


def replaying(
    captures: list[Path], labels: Path, speed: float, on_start: Callable[[], None]
) -> Feeder:
    """Feeds the captures to the sensor `demo`. The labels only measure."""

    def feed(service: Service, stop: threading.Event) -> None:
        def send(message: Message) -> None:
            if stop.is_set():
                raise _StoppedError
            service.feed(message)
            if isinstance(message, Begin):
                on_start()

        for _ in Reading(captures[:1], open_labels(labels)):  # compiles, before the clock runs
            pass
        while service.worker.trouble and not stop.wait(0.1):
            pass
        reading = Reading(captures, open_labels(labels), pacer=Pacer(speed, _HEAD_START_SECONDS))
        begin = Begin(sensor="demo", who="demo", name="synthetic office", answers=False)
        with contextlib.suppress(_StoppedError):
            Replay(send, begin).send_records(reading)

    return feed


def frozen_and_learning(captures: list[Path], labels: Path) -> dict[str, Any]:
    """`score`'s summary, with the rates of a model that learns nothing under `frozen`."""
    reading = Reading(captures, open_labels(labels))
    records, model = Records.concat(list(reading)), load_model()
    frozen, learning = Pipeline(model, Settings(budget=Budget(0))), Pipeline(model, Settings())
    frozen.process(records)
    run = FileRun(learning)
    run.take(records)
    run.finish()
    return run.result(reading).summary | {"frozen": frozen.evaluator.run.figures()}
