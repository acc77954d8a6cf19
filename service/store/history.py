"""A period of a run, as counts to sweep thresholds over and as points in time."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from flowgauge.eval.metrics.confusion import Confusion
from flowgauge.eval.metrics.histogram import area_under
from flowgauge.eval.metrics.rates import Rates, Sample, rates_of
from flowgauge.eval.metrics.sweep import CONNECTIONS, NORMAL, SHAPE, Sweep
from flowgauge.service.state.codec import unpack
from flowgauge.service.state.documents.sensors import RunReport
from flowgauge.service.store.periods import parse_period
from flowgauge.service.store.store import Store

_MOST_POINTS = 360
_VERDICT_SPAN = 86400  # a point without labels takes the verdicts of the day before it
_FOREVER = 1e12


@dataclass(frozen=True)
class Point:
    start: float
    span: int
    connections: int
    alerts: int
    incidents: int
    threshold: float
    refits: int  # so far in the run
    drift: float | None
    auc: float | None
    rates: Rates


class Period:
    """Whole minutes: those that overlap it."""

    def __init__(self, store: Store, run: RunReport, name: str | None = None) -> None:
        self.name = name or ("7d" if run.state == "live" else "run")
        self._store, self._run = store, run
        # Records without times have a clock of their own, which only the slices know.
        latest = run.clock or self._rows("max(start)", 60, -_FOREVER, _FOREVER)[0][0] or 0
        start, end = np.clip(parse_period(self.name, latest + 0.001), -_FOREVER, _FOREVER).tolist()
        self.start, self.end = start // 60 * 60, end

    def sweep(self) -> Sweep:
        first_hour = math.ceil(self.start / 3600) * 3600
        last_hour = max(self.end // 3600 * 3600, first_hour)
        slices = (
            self._slices(60, self.start, min(first_hour, self.end))
            + self._slices(3600, first_hour, last_hour)
            + self._slices(60, last_hour, self.end)
        )
        counts = np.zeros(SHAPE, np.int64)
        for piece in slices:
            counts += piece["counts"]
        return Sweep.of(counts, sum(piece["seconds"] for piece in slices), self.sample())

    def sample(self) -> Sample:
        return Sample.of([verdict[1:] for verdict in self._drawn(self.start, self.end)])

    def points(self) -> list[Point]:
        """By the minute or, if there would be too many, by the hour."""
        ((minutes,),) = self._rows("count(*)", 60, self.start, self.end)
        span = 60 if minutes <= _MOST_POINTS else 3600
        slices = self._slices(span, self.start // span * span, self.end, _MOST_POINTS)
        drawn = np.array(self._drawn(self.start - _VERDICT_SPAN, self.end), float).reshape(-1, 5)
        points = []
        for piece in reversed(slices):
            counts, age = piece["counts"], piece["start"] + span - drawn[:, 0]
            connections, rates, auc = int(counts[CONNECTIONS].sum()), Rates(), None
            if piece["outcomes"].any():
                rates = rates_of(Confusion(*piece["outcomes"].tolist()))
                auc = area_under(counts[NORMAL:])
            elif len(verdicts := drawn[(age > 0) & (age <= _VERDICT_SPAN), 1:]):
                rates = Sample.of(verdicts).rates(connections)
            copied = ("start", "span", "alerts", "incidents", "threshold", "refits", "drift")
            figures = {name: piece[name] for name in copied}
            points.append(Point(connections=connections, auc=auc, rates=rates, **figures))
        return points

    def _slices(self, span: int, start: float, end: float, most: int = -1) -> list[dict[str, Any]]:
        rows = self._rows("body", span, start, end, f"ORDER BY start DESC LIMIT {most}")
        return [unpack(body) for (body,) in rows]

    def _rows(self, columns: str, span: int, start: float, end: float, rest: str = "") -> Any:
        query = (
            f"SELECT {columns} FROM slices "
            f"WHERE sensor = ? AND run = ? AND span = ? AND start >= ? AND start < ? {rest}"
        )
        return self._store.rows(query, self._run.sensor, self._run.id, span, start, end)

    def _drawn(self, start: float, end: float) -> Any:
        query = (
            "SELECT moment, probability, alert, label != 'normal', chance FROM verdicts "
            "WHERE chance > 0 AND run = ? AND moment >= ? AND moment < ? AND label != ''"
        )
        return self._store.rows(query, self._run.id, start, end)
