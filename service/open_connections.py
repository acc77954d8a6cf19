"""Makes the glimpses of a long connection add up to one score and at most one alert."""

from dataclasses import dataclass

import numpy as np

from feature_extractor.compiled import Array
from feature_extractor.records import OPEN, WHOLE

_MERGED = ("probability", "alert", "activity")


@dataclass(slots=True)
class _Peak:
    probability: float
    activity: int
    alerted: bool
    inputs: bytes


class OpenConnections:
    """Holds no more connections than the flow table, which shows each of them closed in the end."""

    def __init__(self) -> None:
        self._peaks: dict[int, _Peak] = {}

    def merge(self, keys: Array, inputs: Array, scores: Array, raises: Array) -> dict[int, Array]:
        """Give long connections their highest score yet, and mark the rows that raise an alert.

        Returns, by row, the inputs behind each asked-about score that a glimpse gave.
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
        for name, values in zip(_MERGED, zip(*merged, strict=True), strict=True):
            scores[name][rows] = values
        return earlier
