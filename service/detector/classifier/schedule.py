"""When to refit: as labels accumulate, or when River finds that the error rate has changed."""

import math
from typing import Any

from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.service.detector.classifier import tuning

_LONGEST_WAIT = 2000  # labels
_LONGEST_LEAD = 50_000  # records
_DETECTOR_CLOCK = 32  # ADWIN looks once in so many labels
_DETECTOR_LIFE = 1024 * _DETECTOR_CLOCK


def labels_between_refits(labels: int) -> int:
    """How many more labels call for a refit, after one that had so many."""
    return min(max(math.ceil(labels * (tuning.REFIT_GROWTH - 1)), 4), _LONGEST_WAIT)


class RefitSchedule(Stored):
    """Counts labels and errors."""

    _labels: int
    _labels_at_refit: int
    _drifted: bool
    _errors: list[bool]

    def __init__(self, labels: int) -> None:
        self._labels = self._labels_at_refit = labels
        self._drifted = False
        self._errors = []  # ADWIN's state is opaque, so it is rebuilt from these
        self._detector: Any = None
        self._errors_seen = 0

    def note_label(self, was_wrong: bool) -> bool:
        """Whether a refit is due."""
        self._labels += 1
        self._errors.append(was_wrong)
        if len(self._errors) % _DETECTOR_CLOCK == 0:
            self._look_for_drift()
        wait = labels_between_refits(self._labels_at_refit)
        return self._drifted or self._labels - self._labels_at_refit >= wait

    def note_refit(self) -> None:
        """One has begun."""
        self._labels_at_refit, self._drifted = self._labels, False

    @staticmethod
    def lead(records: int) -> int:
        """How many records are scored while a refit runs. Early ones cannot afford to wait."""
        return min(20 + records // 100, _LONGEST_LEAD)

    def _look_for_drift(self) -> None:
        from river.drift import ADWIN  # takes a second, which a short run need not pay

        self._detector = self._detector or ADWIN(clock=_DETECTOR_CLOCK)
        for was_wrong in self._errors[self._errors_seen :]:
            self._detector.update(float(was_wrong))
        self._errors_seen = len(self._errors)
        self._drifted |= bool(self._detector.drift_detected)
        if self._errors_seen == _DETECTOR_LIFE:
            self._detector, self._errors, self._errors_seen = None, [], 0
