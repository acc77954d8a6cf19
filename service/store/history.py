"""A run's past: counts to sweep thresholds over, points in time, and changes of threshold."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from typing import Any

import numpy as np

from flowgauge.eval.metrics.confusion import Confusion
from flowgauge.eval.metrics.histogram import area_under
from flowgauge.eval.metrics.rates import Rates, Sample, rates_of
from flowgauge.eval.metrics.sweep import (
    CONNECTIONS,
    NORMAL,
    SHAPE,
    Sweep,
    judged_by_step,
    sweep_of_findings,
)
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.state.codec import unpack_as
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.state.documents.sensors import Breakdown, Change, RunReport, Slice
from flowgauge.service.state.documents.thresholds import (
    MOST_NEAR_FINDINGS,
    STEP_PREFIX,
    NearFinding,
    Scope,
)
from flowgauge.service.store.periods import parse_period
from flowgauge.service.store.store import Store

_MINUTE_S, _HOUR_S = 60, 3600
_MOST_POINTS = 360
_VERDICT_SPAN_S = 86400  # a point without labels takes the verdicts of the day before it
_FOREVER_S = 1e12
_MOST_JUDGED = 1000
_MOST_CHANGES = 2000  # that are looked through: a policy makes up to 1,440 steps a day


@dataclass(frozen=True)
class Point:
    """A minute or an hour that had traffic."""

    start: float
    span: int
    connections: int
    alerts: int
    incidents: int  # opened above low priority
    threshold: float
    refits: int  # so far in the run
    drift: float | None
    auc: float | None
    rates: Rates


@dataclass(frozen=True)
class Summary:
    """What happened in a period, at the thresholds that were in force."""

    period: str
    start: float | None  # None for the whole run
    end: float | None
    connections: int
    alerts: int
    incidents: int  # opened above low priority
    thresholds: tuple[float, float] | None  # the lowest and the highest
    rates: Rates
    auc: float | None


class Period:
    """Whole minutes: those that overlap it."""

    def __init__(self, store: Store, run: RunReport, name: str | None = None) -> None:
        self.name = name or ("7d" if run.state == "live" else "run")
        self._store, self._run = store, run
        # Records without times have a clock of their own, which only the slices know.
        latest = run.clock or self._rows("max(start)", _MINUTE_S, -_FOREVER_S, _FOREVER_S)[0][0]
        bounds = parse_period(self.name, (latest or 0) + 0.001)
        start, self.end = np.clip(bounds, -_FOREVER_S, _FOREVER_S).tolist()
        self.start = start // _MINUTE_S * _MINUTE_S

    def sweep(self, scope: Scope = "connections") -> Sweep:
        """What every threshold would have done."""
        slices = self._covering
        seconds = sum(piece.seconds for piece in slices)
        if scope == "findings":
            return sweep_of_findings(_total(s.findings for s in slices), seconds, self._judged())
        return Sweep.of(_total(piece.counts for piece in slices), seconds, self.sample())

    def sample(self) -> Sample:
        """The verdicts on connections that were drawn at random."""
        return Sample.of([verdict[1:] for verdict in self._drawn(self.start, self.end)])

    def summary(self) -> Summary:
        """Rates are counted from labels or, without any, estimated from verdicts."""
        slices, sweep = self._covering, self.sweep()
        connections = int(sweep.counts[CONNECTIONS].sum())
        alerts = sum(s.alerts for s in slices)
        thresholds = [threshold for s in slices for threshold in s.thresholds or [s.threshold]]
        if sweep.sample:
            rates = sweep.sample.rates(connections, _flagged(slices))
        else:
            rates = rates_of(Confusion(*np.sum([s.outcomes for s in slices], axis=0).tolist()))
        return Summary(
            period=self.name,
            start=self.start if self.end < _FOREVER_S else None,
            end=self.end if self.end < _FOREVER_S else None,
            connections=connections,
            alerts=alerts,
            incidents=sum(piece.incidents for piece in slices),
            thresholds=(min(thresholds), max(thresholds)) if slices else None,
            rates=rates,
            auc=sweep.auc(),
        )

    def breakdown(self) -> Breakdown:
        """Its labelled connections, by their label."""
        total = Breakdown(sensor=self._run.sensor, id=self._run.id, time=0)
        for piece in self._covering:
            for label, steps in piece.steps.items():
                total.steps[label] = total.steps.get(label, 0) + steps
                total.named[label] = Counter(total.named.get(label)) + Counter(piece.named[label])
        return total

    def near_findings(self, threshold: float) -> list[NearFinding]:
        """The likeliest of those that stayed under this threshold, each as it last was."""
        hours = self._slices(_HOUR_S, self.start // _HOUR_S * _HOUR_S, self.end)
        near = {key: found for hour in reversed(hours) for key, found in hour.near_findings.items()}
        under = (found for found in near.values() if found.probability < threshold)
        return sorted(under, key=lambda found: -found.probability)[:MOST_NEAR_FINDINGS]

    def points(self) -> list[Point]:
        """By the minute or, if there would be too many, by the hour."""
        ((minutes,),) = self._rows("count(*)", _MINUTE_S, self.start, self.end)
        span = _MINUTE_S if minutes <= _MOST_POINTS else _HOUR_S
        slices = self._slices(span, self.start // span * span, self.end, _MOST_POINTS)
        drawn = np.array(self._drawn(self.start - _VERDICT_SPAN_S, self.end), float).reshape(-1, 5)
        # A clock that steps back passes the same minutes twice.
        by_start = groupby(reversed(slices), lambda piece: piece.start)
        return [_point(list(same), drawn) for _, same in by_start]

    @cached_property
    def _covering(self) -> list[Slice]:
        """Hours where whole ones fit, and minutes at the two ends."""
        first_hour = math.ceil(self.start / _HOUR_S) * _HOUR_S
        last_hour = max(self.end // _HOUR_S * _HOUR_S, first_hour)
        return (
            self._slices(_MINUTE_S, self.start, min(first_hour, self.end))
            + self._slices(_HOUR_S, first_hour, last_hour)
            + self._slices(_MINUTE_S, last_hour, self.end)
        )

    def _slices(self, span: int, start: float, end: float, most: int = -1) -> list[Slice]:
        """The latest first."""
        rows = self._rows("body", span, start, end, f"ORDER BY start DESC, rowid DESC LIMIT {most}")
        return [unpack_as(Slice, body) for (body,) in rows]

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

    def _judged(self) -> Array:
        """The whole run's labelled findings or, without labels, its latest verdicts on them."""
        if (hosts := self._run.by_host) and hosts.basis == "labels":
            return hosts.findings()
        query = (
            "SELECT body FROM verdicts WHERE sensor = ? AND run = ? "
            "AND label != '' AND NOT instr(id, '.') ORDER BY time DESC LIMIT ?"
        )
        run = self._run
        rows = self._store.rows(query, run.sensor, run.id, _MOST_JUDGED)
        verdicts = (unpack_as(Verdict, body) for (body,) in rows)
        return judged_by_step((v.probability, v.label != "normal") for v in verdicts if v.example)


def threshold_changes(store: Store, sensor: str, scope: Scope, limit: int) -> list[Change]:
    """Up to `limit` of a policy's steps, and as many other changes, the latest first."""
    found: list[tuple[float, int, Change]] = []
    for is_step in (False, True):
        query = (
            "SELECT time, rowid, body FROM documents WHERE kind = 'change:threshold' "
            "AND sensor = ? AND (id LIKE ?) = ? ORDER BY time DESC, rowid DESC LIMIT ?"
        )
        rows = store.rows(query, sensor, f"{STEP_PREFIX}%", is_step, _MOST_CHANGES)
        changes = ((time, row, unpack_as(Change, body)) for time, row, body in rows)
        found += islice((entry for entry in changes if entry[2].scope == scope), limit)
    return [change for *_, change in sorted(found, key=lambda entry: entry[:2], reverse=True)]


def _total(tables: Iterable[Array | None]) -> Array:
    return sum((table for table in tables if table is not None), np.zeros(SHAPE, np.int64))


def _flagged(slices: list[Slice]) -> int:
    """Suppression changes no error rate. A slice of format 1 counted only the alerts raised."""
    return sum(s.flagged or min(s.alerts, int(s.counts[CONNECTIONS].sum())) for s in slices)


def _point(slices: list[Slice], drawn: Array) -> Point:
    last, counts = slices[-1], _total(piece.counts for piece in slices)
    connections, alerts = int(counts[CONNECTIONS].sum()), sum(piece.alerts for piece in slices)
    outcomes, age_s = (
        np.sum([s.outcomes for s in slices], axis=0),
        last.start + last.span - drawn[:, 0],
    )
    rates, auc = Rates(), None
    if outcomes.any():
        rates, auc = rates_of(Confusion(*outcomes.tolist())), area_under(counts[NORMAL:])
    elif len(verdicts := drawn[(age_s > 0) & (age_s <= _VERDICT_SPAN_S), 1:]):
        rates = Sample.of(verdicts).rates(connections, _flagged(slices))
    return Point(
        start=last.start,
        span=last.span,
        connections=connections,
        alerts=alerts,
        incidents=sum(piece.incidents for piece in slices),
        threshold=last.threshold,
        refits=last.refits,
        drift=last.drift,
        auc=auc,
        rates=rates,
    )
