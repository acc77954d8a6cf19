"""The probabilities of a sample of recent records, kept from one verdict to the next."""

from collections.abc import Callable

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array, Floats
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.classifier.verdicts import Taught
from flowgauge.service.detector.pipeline import Pipeline


class SampleScores:
    """Scores again only the records that are new, or that a change of verdicts can touch."""

    def __init__(self) -> None:
        self._scored: tuple[Taught, Pipeline] | None = None
        self._records, self._probabilities = Records.blank(0), np.empty(0)

    def of(self, records: Records, taught: Taught, new_pipeline: Callable[[], Pipeline]) -> Floats:
        """What a new pipeline would give them. Verdicts that stay must keep their order."""
        if self._scored and self._scored[0].lessons is taught.lessons:  # the same model
            former, pipeline = self._scored
            pipeline.learner.exemptions = taught.exemptions
            is_stale = _differ(records, self._records) | _are_concerned(records, former, taught)
        else:
            pipeline, is_stale = new_pipeline(), np.ones(len(records), bool)
        probabilities = np.resize(self._probabilities, len(records))
        if is_stale.any():
            probabilities[is_stale] = pipeline.probabilities(records[is_stale])
        self._scored, self._records, self._probabilities = (
            (taught, pipeline),
            records,
            probabilities,
        )
        return probabilities


def _differ(records: Records, former: Records) -> Array:
    """From those that were in their places."""
    if len(records) != len(former):
        return np.ones(len(records), bool)
    # As bits, so that a missing value equals a missing value.
    unlike = records.features.view(np.int64) != former.features.view(np.int64)
    key = f"V{records.keys.itemsize}"
    return np.asarray(unlike.any(axis=0) | (records.keys.view(key) != former.keys.view(key)))


def _are_concerned(records: Records, former: Taught, taught: Taught) -> Array:
    """Whether a verdict that came or went may be about one of their hosts."""
    changed = set(former.verdicts).symmetric_difference(taught.verdicts)
    hosts = [low for verdict in changed for low in verdict.exemptions["low"].tolist()]
    return np.isin(records.keys["src_low"], hosts) | np.isin(records.keys["dst_low"], hosts)
