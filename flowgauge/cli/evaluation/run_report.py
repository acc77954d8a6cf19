"""`score --report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from flowgauge.cli.evaluation.output import defined, plain_errors, write_page
from flowgauge.cli.evaluation.shared import Input
from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.models.datasets import as_dataset
from flowgauge.eval.studies.assessment import Terms
from flowgauge.eval.studies.cross import MANY_ROWS
from flowgauge.eval.studies.score_report import RunScores, run_figures
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.origins import flattered


class RunReport:
    """Unlike the run itself, it keeps every labelled connection in memory."""

    def __init__(
        self, file: BinaryIO, model: Model, terms: Terms, trained_on: Sequence[Path]
    ) -> None:
        self.scored = RunScores()
        self._file, self._model, self._terms = file, model, terms
        source = Input(trained_on)
        self._training = (
            as_dataset(source.name, source.records().finished()) if trained_on else None
        )

    def write(
        self, summary: Figures, input_name: str, model_name: str, incidents: Sequence[Figures] = ()
    ) -> None:
        """Adds to the summary's warnings if the input has rows of the training data."""
        named = summary | {"method": "score", "input": input_name, "model": model_name}
        with plain_errors():
            figures = run_figures(self.scored, named, self._model, self._terms, self._training)
        if self._training and "overlap" in figures:
            summary["overlap"] = defined(figures["overlap"])
            if (share := figures["overlap"]["share"]) >= MANY_ROWS:
                reason = f"{share:.1%} of the input's rows are also in {self._training.name}"
                summary["warnings"].append(flattered(reason))
        write_page(self._file, defined(figures) | {"all_incidents": incidents})
