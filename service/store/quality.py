"""How well a run is doing: from its labels if it has any, or else from verdicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flowgauge.eval.metrics.confusion import Confusion
from flowgauge.eval.metrics.histogram import area_under, curves_of
from flowgauge.eval.metrics.rates import Rates, rates_of
from flowgauge.eval.metrics.sweep import GRID
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.state.documents.sensors import Breakdown, RunReport
from flowgauge.service.store.history import Period
from flowgauge.service.store.store import Store

_ATTACK_CURVE_POINTS = 41


@dataclass(frozen=True)
class Quality:
    """Error rates, and the area under the ROC curve."""

    rates: Rates
    auc: float | None


@dataclass(frozen=True)
class AttackQuality:
    """How well the connections with one label were caught."""

    attack: str
    connections: int
    caught: int
    auc: float | None
    curves: dict[str, list[float]] | None  # against the normal connections


def overall_quality(store: Store, run: RunReport) -> Quality:
    """Over a whole replay, or a live run's last week."""
    return _counted(run.figures) if run.figures else _estimated(Period(store, run))


def recent_quality(store: Store, run: RunReport) -> Quality:
    """Over the latest labelled connections, or the last day's verdicts."""
    return _counted(run.figures["window"]) if run.figures else _estimated(Period(store, run, "1d"))


def quality_by_attack(breakdown: Breakdown) -> list[AttackQuality]:
    """The commonest first."""
    normal, attacks = breakdown.steps.get(NORMAL, np.zeros(len(GRID))), []
    for name in breakdown.steps.keys() - {NORMAL}:
        counts, total = np.stack([normal, breakdown.steps[name]]), int(breakdown.steps[name].sum())
        curves = curves_of(counts, GRID)
        points = curves.thinned(_ATTACK_CURVE_POINTS).lists() if curves else None
        caught = total - breakdown.named[name].get(NORMAL, 0)
        attacks.append(AttackQuality(name, total, caught, area_under(counts), points))
    return sorted(attacks, key=lambda attack: (-attack.connections, attack.attack))


def _counted(figures: dict[str, Any]) -> Quality:
    confusion = Confusion(figures["tp"], figures["fp"], figures["fn"], figures["tn"])
    return Quality(rates_of(confusion), figures.get("auc"))


def _estimated(period: Period) -> Quality:
    if not len(period.sample().chances):
        return Quality(Rates(), None)
    summary = period.summary()
    return Quality(summary.rates, summary.auc)
