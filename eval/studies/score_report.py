"""The evaluator's report on a run of `score`."""

import numpy as np

from flowgauge.eval.metrics.dataset import NORMAL, Dataset, Figures, Verdicts
from flowgauge.eval.models.datasets import as_dataset
from flowgauge.eval.models.ours import Ours
from flowgauge.eval.studies.assessment import Criteria, assess, assess_against
from flowgauge.eval.studies.assumptions import check
from flowgauge.feature_extractor.base.records import WHOLE, Records
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.scored import Scored

_BINS = 20


class RunScores:
    """What a report needs of a run's scores. Only labelled connections are kept whole."""

    def __init__(self) -> None:
        self.histogram = np.zeros(_BINS, np.int64)
        self.labelled: list[Scored] = []

    def append(self, batch: Scored) -> None:
        """Add the next batch of finished connections."""
        self.histogram += np.histogram(batch.scores["probability"], _BINS, (0, 1))[0]
        if (known := batch.records.is_labelled).any():
            self.labelled.append(batch.where(known))


def run_figures(
    scores: RunScores, summary: Figures, model: Model, criteria: Criteria, training: Dataset | None
) -> Figures:
    """`model` is the one that the run began with."""
    figures: Figures = summary | {"histogram": scores.histogram.tolist()}
    if not (scored := scores.labelled):
        return figures
    records = Records.concat([batch.records for batch in scored])
    probabilities = np.concatenate([batch.scores["probability"] for batch in scored])
    named = np.concatenate([np.take(b.activities, b.scores["activity"]) for b in scored])
    records.keys["stage"] = WHOLE
    # The run named only its alerts, and the cost of a lower threshold depends on the other names.
    attacks = np.where(named == NORMAL, Ours(model).score(records)[0].attacks, named)
    test, verdicts = as_dataset(summary["input"], records), Verdicts(probabilities, attacks)
    if training:
        return figures | assess_against(training, test, verdicts, criteria)
    figures |= assess(test, verdicts, criteria)
    figures["assumptions"] |= check("familiarity", summary["drift"])
    return figures
