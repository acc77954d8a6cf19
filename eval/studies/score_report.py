"""The evaluator's report on a run of `score`."""

from collections.abc import Sequence

import numpy as np

from flowgauge.eval.metrics.dataset import NORMAL, Dataset, Figures, Verdicts
from flowgauge.eval.models.datasets import as_dataset
from flowgauge.eval.models.ours import Ours
from flowgauge.eval.studies.assessment import Terms, assess, assess_against
from flowgauge.eval.studies.assumptions import check
from flowgauge.feature_extractor.base.records import WHOLE, Records
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.scored import Scored

_BINS = 20


def run_figures(
    scored: Sequence[Scored], summary: Figures, model: Model, terms: Terms, training: Dataset | None
) -> Figures:
    """`model` is the one that the run began with."""
    records = Records.concat([batch.records for batch in scored])
    probabilities = np.concatenate([[], *(batch.scores["probability"] for batch in scored)])
    figures = summary | {"histogram": np.histogram(probabilities, _BINS, (0, 1))[0].tolist()}
    if not (known := records.is_labelled).any():
        return figures
    named = np.concatenate([np.take(b.activities, b.scores["activity"]) for b in scored])[known]
    records = records[known]
    records.keys["stage"] = WHOLE
    # The run named only its alerts, and the cost of a lower threshold depends on the other names.
    attacks = np.where(named == NORMAL, Ours(model).score(records)[0].attacks, named)
    test, verdicts = as_dataset(summary["input"], records), Verdicts(probabilities[known], attacks)
    if training:
        return figures | assess_against(training, test, verdicts, terms)
    figures |= assess(test, verdicts, terms)
    figures["assumptions"] |= check("familiarity", summary["drift"])
    return figures
