"""The demo's two forms: a replay that waits for the viewer's verdicts, and a comparison."""

import contextlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from feature_extractor.labels.files import open_labels
from feature_extractor.pacing import Pacer
from feature_extractor.reading import Reading
from feature_extractor.records import Records
from service.api.context import Service
from service.budget import Budget
from service.file_run import score_summary
from service.learner.model import Model
from service.messages import Begin, Message
from service.pipeline import Pipeline, Settings
from service.sending.replay import Replay
from service.server import Feeder

_HEAD_START = 9 * 60  # recorded seconds: the change comes a minute later


class _StoppedError(Exception):
    pass


def replaying(
    captures: list[Path], labels: Path, speed: float, on_start: Callable[[], None]
) -> Feeder:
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
        reading = Reading(captures, open_labels(labels), pacer=Pacer(speed, _HEAD_START))
        begin = Begin(sensor="demo", who="demo", name="synthetic office", answers=False)
        with contextlib.suppress(_StoppedError):
            Replay(send, begin).send_records(reading)

    return feed


def frozen_and_learning(captures: list[Path], labels: Path) -> dict[str, Any]:
    reading = Reading(captures, open_labels(labels))
    records, model = Records.concat(list(reading)), Model.load()
    frozen, learning = Pipeline(model, Settings(budget=Budget(0))), Pipeline(model, Settings())
    for pipeline in (frozen, learning):
        pipeline.process(records)
        pipeline.finish()
    return score_summary(reading, learning) | {"frozen": frozen.evaluator.run.figures()}
