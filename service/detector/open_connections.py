"""Makes the interim records of a long connection add up to one score and at most one alert."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import OPEN, WHOLE
from flowgauge.feature_extractor.flows.table import MAX_FLOWS
from flowgauge.service.detector.classifier.inputs import aligned

_MERGED = ("probability", "alert", "activity")


@dataclass(slots=True)
class _Peak:
    """A connection's highest score so far, and the inputs that gave it."""

    probability: float
    activity: int
    alerted: bool
    inputs: bytes


class OpenConnections:
    """Holds as many as a flow table. A sender that died leaves some, and the stalest go."""

    def __init__(self, state: Sequence[Sequence[Any]] = ()) -> None:
        self._peaks = {connection: _Peak(*peak) for connection, *peak in state}

    def state(self) -> list[tuple[Any, ...]]:
        peaks = self._peaks.items()
        return [(key, p.probability, p.activity, p.alerted, p.inputs) for key, p in peaks]

    def rename_activities(self, numbers: Sequence[int]) -> None:
        """For another model, which gives each of the former activities this number."""
        for peak in self._peaks.values():
            peak.activity = numbers[peak.activity]

    def realign(self, input_names: Sequence[str]) -> None:
        """For a state that was stored when the inputs had these names."""
        for peak in self._peaks.values():
            peak.inputs = aligned(np.frombuffer(peak.inputs, np.int16), input_names).tobytes()

    def merge(self, keys: Array, inputs: Array, scores: Array, raises: Array) -> dict[int, Array]:
        """Give long connections their highest score yet, and mark the rows that raise an alert.

        Returns, by row, the inputs behind each asked-about score that an interim record gave.
        """
        raises[:] = scores["alert"]
        rows = np.flatnonzero(keys["stage"] != WHOLE)
        if not len(rows):
            return {}
        # As plain lists, since one field of a NumPy record takes longer to read than all this.
        columns = [keys[name][rows].tolist() for name in ("id", "stage")]
        columns += [scores[name][rows].tolist() for name in (*_MERGED, "asked")]
        earlier, merged = {}, []
        for row, connection, stage, probability, alert, activity, asked in zip(
            rows.tolist(), *columns, strict=True
        ):
            peak = self._peaks.pop(connection, None) or _Peak(-1, activity, False, b"")
            if peak.alerted:
                raises[row] = False
            elif alert:
                peak.alerted, peak.activity = True, activity
            if probability >= peak.probability:
                peak.probability, peak.inputs = probability, inputs[row].tobytes()
            elif asked:
                earlier[row] = np.frombuffer(peak.inputs, inputs.dtype)
            if stage == OPEN:
                self._peaks[connection] = peak
            merged.append((peak.probability, peak.alerted, peak.activity))
        for stalest in list(islice(self._peaks, max(len(self._peaks) - MAX_FLOWS, 0))):
            del self._peaks[stalest]
        for name, values in zip(_MERGED, zip(*merged, strict=True), strict=True):
            scores[name][rows] = values
        return earlier
