"""Everything that can be said of one set of verdicts."""

from dataclasses import dataclass

import numpy as np

from flowgauge.eval.metrics.activities import activity_figures
from flowgauge.eval.metrics.calibration import calibration_figures, informational_loss
from flowgauge.eval.metrics.confusion import Confusion, ratio
from flowgauge.eval.metrics.costs import Costs, cost_figures
from flowgauge.eval.metrics.dataset import NORMAL, Dataset, Figures, Verdicts
from flowgauge.eval.metrics.episodes import episodes_caught
from flowgauge.eval.metrics.histogram import Array
from flowgauge.eval.metrics.overlap import seen_in
from flowgauge.eval.metrics.ranking import auc, ranking
from flowgauge.eval.metrics.rates import interval, rates_of
from flowgauge.eval.studies.assumptions import check, compare_features

_PERIODS, _FEWEST_A_PERIOD = 50, 20


@dataclass(frozen=True)
class Criteria:
    """What verdicts are judged by."""

    costs: Costs
    threshold: float = 0.5
    attack_rate: float = 0.001  # the share of attacks on a real link


def scores(data: Dataset, verdicts: Verdicts, criteria: Criteria) -> Figures:
    """The few figures by which folds and models are compared."""
    probabilities = verdicts.probabilities
    alerts = probabilities >= criteria.threshold
    counts = Confusion.of(data.is_attack, alerts)
    named = activity_figures(data.labels, verdicts.activities(criteria.threshold))
    quiet, alerting = criteria.costs.prices(data.labels, verdicts)
    return {
        **{name: getattr(counts, name) for name in ("f1", "tp_rate", "fp_rate", "precision")},
        **{name: named[name] for name in ("accuracy", "weighted_f1", "macro_f1")},
        "auc": auc(data.is_attack, probabilities),
        "informational_loss": informational_loss(data.is_attack, probabilities),
        "mean_cost": float(np.where(alerts, alerting, quiet).mean()),
    }


def assess(data: Dataset, verdicts: Verdicts, criteria: Criteria) -> Figures:
    """Every figure of one detector on one test set."""
    is_attack, probabilities = data.is_attack, verdicts.probabilities
    alerts = probabilities >= criteria.threshold
    counts = Confusion.of(is_attack, alerts)
    rates = rates_of(counts)
    named = activity_figures(data.labels, verdicts.activities(criteria.threshold))
    calibration = calibration_figures(is_attack, probabilities)
    return {
        "threshold": criteria.threshold,
        **scores(data, verdicts, criteria),
        **counts.figures(),
        "tp_interval": rates.tp_interval,
        "fp_interval": rates.fp_interval,
        "accuracy_interval": interval(named["accuracy"], len(data)),
        "binary_accuracy": (counts.tp + counts.tn) / counts.total,
        "baselines": _baselines(data),
        "episodes": episodes_caught(data.episodes[is_attack], alerts[is_attack])
        | {"by": "time" if data.is_timed else "row order"},
        "realistic": _at_attack_rate(counts, criteria.attack_rate),
        **named,
        **calibration,
        "cost": cost_figures(criteria.costs, data.labels, verdicts, criteria.threshold),
        "ranking": ranking(is_attack, probabilities, criteria.threshold),
        "by_attack": _by_attack(data, verdicts, criteria.threshold),
        "timeline": _timeline(data, alerts),
        "assumptions": check("calibration", calibration["calibration_error"]),
    }


def assess_against(
    training: Dataset, test: Dataset, verdicts: Verdicts, criteria: Criteria
) -> Figures:
    """With all that takes knowing the training data too."""
    figures, compared = assess(test, verdicts, criteria), compare_features(training, test)
    alerts = verdicts.probabilities >= criteria.threshold
    return figures | {
        "overlap": overlap_figures(seen_in(training, test), test.is_attack, alerts),
        "features": compared["features"],
        "assumptions": compared["assumptions"] | figures["assumptions"],
    }


def overlap_figures(seen: Array, is_attack: Array, alerts: Array) -> Figures:
    """The share of test rows that were in training, and F1 on the rest."""
    unseen = Confusion.of(is_attack[~seen], alerts[~seen])
    return {"share": float(seen.mean()), "unseen": unseen.total, "unseen_f1": unseen.f1}


def _baselines(data: Dataset) -> Figures:
    guesses = {"alert_on_everything": np.ones(len(data), bool), "repeat_label": data.follows_attack}
    each = {name: Confusion.of(data.is_attack, alerts) for name, alerts in guesses.items()}
    return {
        name: counts.figures() | {"binary_accuracy": (counts.tp + counts.tn) / counts.total}
        for name, counts in each.items()
    }


def _at_attack_rate(counts: Confusion, attack_rate: float) -> Figures:
    """Precision if attacks were that rare. A few false alarms decide it, hence the interval."""

    def precision(tp_rate: float, fp_rate: float) -> float | None:
        return ratio(attack_rate * tp_rate, attack_rate * tp_rate + (1 - attack_rate) * fp_rate)

    figures: Figures = {"attack_rate": attack_rate}
    if counts.tp_rate is not None and counts.fp_rate is not None:
        caught = interval(counts.tp_rate, counts.attacks)
        false = interval(counts.fp_rate, counts.normal)
        figures["precision"] = precision(counts.tp_rate, counts.fp_rate)
        figures["interval"] = [precision(caught[0], false[1]), precision(caught[1], false[0])]
    return figures


def _by_attack(data: Dataset, verdicts: Verdicts, threshold: float) -> Figures:
    """Each attack against the normal connections, under whatever name it was alerted on."""
    is_normal, alerts = data.labels == NORMAL, verdicts.probabilities >= threshold
    each = {}
    for name in np.unique(data.labels[~is_normal]).tolist():
        is_this = data.labels == name
        rows = is_this | is_normal
        each[name] = {
            "connections": int(is_this.sum()),
            "tp_rate": float(alerts[is_this].mean()),
            "episodes": episodes_caught(data.episodes[is_this], alerts[is_this]),
            "ranking": ranking(is_this[rows], verdicts.probabilities[rows], threshold),
        }
    return each


def _timeline(data: Dataset, alerts: Array) -> list[Figures]:
    order = np.argsort(data.times, kind="stable") if data.is_timed else np.arange(len(data))
    periods = np.array_split(order, np.clip(len(data) // _FEWEST_A_PERIOD, 1, _PERIODS))
    is_attack = data.is_attack
    return [Confusion.of(is_attack[rows], alerts[rows]).figures() for rows in periods]
