"""Makes the glimpses of a long connection add up to one score and at most one alert."""

from dataclasses import dataclass

import numpy as np

from feature_extractor.compiled import Array
from feature_extractor.records import OPEN, WHOLE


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
        """Give closed connections their highest score, and mark the rows that raise an alert.

        Returns, by row, the inputs behind each asked-about score that a glimpse gave.
        """
        raises[:] = scores["alert"]
        earlier = {}
        for row in np.flatnonzero(keys["stage"] != WHOLE).tolist():
            score, connection = scores[row], int(keys["id"][row])
            peak = self._peaks.pop(connection, None) or _Peak(-1, 0, False, b"")
            raises[row] &= not peak.alerted
            if raises[row]:
                peak.alerted, peak.activity = True, int(score["activity"])
            if score["probability"] >= peak.probability:
                peak.probability, peak.inputs = float(score["probability"]), inputs[row].tobytes()
            elif score["asked"]:
                earlier[row] = np.frombuffer(peak.inputs, inputs.dtype)
            if keys["stage"][row] == OPEN:
                self._peaks[connection] = peak
            else:
                score["probability"], score["alert"] = peak.probability, peak.alerted
                score["activity"] = peak.activity
        return earlier
