"""Turns a batch's alerts into lines, as each incident's back-off allows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.incidents.alerts import Alerts
from flowgauge.service.detector.incidents.backoff import HELD, Due
from flowgauge.service.detector.incidents.lines import AlertLines, Note
from flowgauge.service.detector.incidents.open_incident import OpenIncident

_BEFORE_ANY_ROW = -(2**62)  # plus the incident's number: the turn of a line that was held back


class HeldAlerts:
    """The last alert of each incident that has skipped some, which will stand for them."""

    def __init__(self, lines: AlertLines | None = None) -> None:
        self.lines = lines or AlertLines()

    def back_off(
        self,
        alerts: Alerts,
        positions: Mapping[int, Array],
        incidents: Mapping[int, OpenIncident],
        threshold: float,
    ) -> AlertLines:
        """The lines that these alerts make due. `positions` has each incident's among them."""
        held, places = self.lines.notes.copy(), self._places()
        dues: dict[int, Due] = {}
        waiting = []
        for number, own in positions.items():
            backoff = incidents[number].backoff
            for due in backoff.lines(alerts.of_incident(own)):
                if due.position == HELD:
                    _fill(held[places[number]], due)
                else:
                    dues[int(own[due.position])] = due
            if backoff.waiting:
                waiting.append(int(own[-1]))
        written = lines_of(alerts, np.array(sorted(dues), np.int64), threshold)
        for note, position in zip(written.notes, sorted(dues), strict=True):
            _fill(note, dues[position])
        released = AlertLines(self.lines.connections, held).where(held["count"] > 0)
        untouched = self.lines.where(~np.isin(held["incident"], list(positions)))
        newly_held = lines_of(alerts, np.array(sorted(waiting), np.int64), threshold)
        newly_held.notes["count"] = 0
        self.lines = AlertLines.concat([untouched, newly_held])
        return AlertLines.concat([released, written])

    def release(self, incidents: Mapping[int, OpenIncident], now_ms: float) -> AlertLines:
        """The lines whose wait has run out."""
        backoffs = {place: incidents[number].backoff for number, place in self._places().items()}
        if not (due := [place for place, b in backoffs.items() if b.deadline_ms <= now_ms]):
            return AlertLines()
        notes = self.lines.notes.copy()
        for place in due:
            _fill(notes[place], backoffs[place].release(HELD))
        released = AlertLines(self.lines.connections, notes).where(notes["count"] > 0)
        self.lines = self.lines.where(notes["count"] == 0)
        return released

    def _places(self) -> dict[int, int]:
        return {number: at for at, number in enumerate(self.lines.notes["incident"].tolist())}


def lines_of(alerts: Alerts, positions: Array, threshold: float) -> AlertLines:
    """A line for each of these alerts, standing for itself alone."""
    if not len(positions):
        return AlertLines()
    rows, notes = alerts.rows[positions], Note.zeros(len(positions))
    for name in ("incident", "priority", "direction", "is_reply"):
        notes[name] = rows[name]
    notes["at_ms"], notes["turn"] = rows["elapsed_ms"], 2 * rows["row"] + 1
    notes["count"], notes["threshold"] = 1, threshold
    return AlertLines(alerts.connections(positions), notes)


def _fill(note: Any, due: Due) -> None:
    note["count"] = due.alerts
    if due.late_ms:
        note["at_ms"], note["turn"] = due.late_ms, _BEFORE_ANY_ROW + note["incident"]
