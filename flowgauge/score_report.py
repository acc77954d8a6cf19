"""The page that `score --report` writes."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from flowgauge.eval.metrics.dataset import Dataset, EvaluationError, defined
from flowgauge.eval.models.datasets import as_dataset
from flowgauge.eval.report.outline import write_page
from flowgauge.eval.studies.cost_file import terms_of
from flowgauge.eval.studies.cross import MANY_ROWS
from flowgauge.eval.studies.score_report import RunScores, run_figures
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.reading import Reading
from flowgauge.file_run import Result
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.origins import flattered


class ScoreReport:
    """Add each batch to `scored`, which keeps the labelled connections in memory. Then `write`."""

    def __init__(
        self,
        file: BinaryIO,
        model: Model,
        threshold: float,
        costs: Path | None = None,
        attack_rate: float = 0.001,
        trained_on: Sequence[Path] = (),
    ) -> None:
        """`model` is the one that the run begins with."""
        self.scored = RunScores()
        self._file, self._model, self._terms = file, model, terms_of(threshold, costs, attack_rate)
        self._training = _training_data(trained_on) if trained_on else None

    def write(self, result: Result, input_name: str, model_name: str, command: str = "") -> None:
        """Adds to the summary's warnings if the input has rows of the training data."""
        summary = result.summary
        named = summary | {"method": "score", "input": input_name, "model": model_name}
        try:
            figures = run_figures(self.scored, named, self._model, self._terms, self._training)
        except EvaluationError as error:
            raise InputError("the report", str(error)) from error
        if self._training and "overlap" in figures:
            summary["overlap"] = defined(figures["overlap"])
            if (share := figures["overlap"]["share"]) >= MANY_ROWS:
                reason = f"{share:.1%} of the input's rows are also in {self._training.name}"
                summary["warnings"].append(flattered(reason))
        found = {
            "all_incidents": result.incidents,
            "all_hosts": result.hosts,
            "all_intrusions": list(result.intrusions),
        }
        write_page(self._file, defined(figures) | found, command)


def _training_data(paths: Sequence[Path]) -> Dataset:
    name = ", ".join(path.name or str(path) for path in paths)
    if not len(records := Records.concat(list(Reading(paths))).finished()):
        raise InputError(name, "it has no connections")
    return as_dataset(name, records)
