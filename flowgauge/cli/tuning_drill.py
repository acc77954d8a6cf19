"""The drill under a sensor's tuning, and under a file's."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from flowgauge.cli.demo import CAPTURE
from flowgauge.cli.evaluation.shared import name_of
from flowgauge.cli.progress import counted
from flowgauge.cli.remote import Remote
from flowgauge.eval.drill.figures import drill_figures
from flowgauge.eval.drill.running import Drill
from flowgauge.feature_extractor.labels.labeller import Replacing
from flowgauge.feature_extractor.reading import Reading
from flowgauge.file_run import FileRun
from flowgauge.run_tuning import RunTuning
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.tuning import Tuning
from flowgauge.service.tuning.merging import merged


def drill_change(sensor: Remote, file: Tuning, inputs: Sequence[Path]) -> dict[str, Any]:
    """The same attacks both times, with the sensor's model. Without `inputs`, over the demo."""
    status, current = sensor.get(), Tuning.model_validate(sensor.get("/tuning"))
    path = f"/sensors/{sensor.sensor}/models/{status['promoted']}"
    model = Model.from_bytes(sensor.client.request("GET", path).content)
    runs = sensor.get("/runs")["items"][:1] if inputs else []
    home = [network for run in runs if not run["home_assumed"] for network in run["home"]]
    tuning = RunTuning(current, model)

    def new_run(home: Sequence[str]) -> FileRun:
        settings = Settings(tuning.threshold("connections", 0.5), Budget(0))
        return tuning.run(Pipeline(model, settings), home, tuning.threshold("findings", 0.5))

    def figures() -> dict[str, Any]:
        numbers = counted(range(drill.rounds), drill.rounds, "Drilling")
        return drill_figures(drill, [trial for number in numbers for trial in drill.run(number)])

    drill = Drill(lambda: Reading(inputs or [CAPTURE], Replacing()), new_run, home)
    drill.plan()
    before = figures()
    tuning = RunTuning(merged(current, file, datetime.now(UTC)), model)
    after = figures()
    gains = {k: after["by_kind"][k]["caught"] - v["caught"] for k, v in before["by_kind"].items()}
    return {
        "input": name_of(inputs) if inputs else "the synthetic demo",
        "planted": before["planted"],
        "before": {name: before[name] for name in ("caught", "tp_rate")},
        "after": {name: after[name] for name in ("caught", "tp_rate")},
        "missed": [kind for kind, gain in gains.items() if gain < 0],
        "gained": [kind for kind, gain in gains.items() if gain > 0],
    }
