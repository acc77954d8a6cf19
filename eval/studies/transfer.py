"""Al-Riyami, Coenen and Lisitsa's evaluation: train on one network, and test on another."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from flowgauge.eval.metrics.confusion import Confusion
from flowgauge.eval.metrics.dataset import (
    NORMAL,
    UNNAMED,
    Dataset,
    Detector,
    Feature,
    Figures,
    Method,
    Verdicts,
    mapped,
    pooled,
    shared_features,
)
from flowgauge.eval.metrics.histogram import Array
from flowgauge.eval.studies.assessment import Criteria, assess_against
from flowgauge.eval.studies.holdout import Split

LEAST_F1 = 0.5  # below it a model has not transferred
_BUDGET_MULTIPLES = (0.1, 0.3, 1, 3)  # the points of the label curve

_Trained = tuple[str, tuple[Feature, ...]]  # a training set's name, and the features used


@dataclass
class Transfer:
    """Trains on some data sets and tests on another, perhaps with some attacks withheld."""

    method: Method
    criteria: Criteria
    family_of: Callable[[str], str]
    label_budget: float = 0.01
    seed: int = 0
    withheld: Collection[str] = ()  # attacks or families, in lower case
    _detectors: dict[_Trained, Detector] = field(default_factory=dict)
    _same_set: dict[_Trained, float | None] = field(default_factory=dict)

    def training_set(self, teachers: Sequence[Dataset]) -> Dataset:
        """These pooled, without the withheld attacks."""
        data = pooled(teachers)
        withheld = mapped(
            data.labels, lambda name: not self.names_of(name).isdisjoint(self.withheld)
        )
        return data[~withheld]

    def names_of(self, activity: str) -> set[str]:
        """Those by which an attack can be withheld: its own, and its family's."""
        return set() if activity == NORMAL else {activity, self.family_of(activity).lower()}

    def between(self, training: Dataset, test: Dataset) -> Figures:
        """Over the features that both have."""
        features = shared_features([training, test])
        training, test = training.over(features), test.over(features)
        if (key := (training.name, features)) not in self._detectors:
            self._detectors[key] = self.method.train(training)
        detector, at_home = self._detectors[key], self.same_set_f1(training)
        verdicts = detector.predict(test)
        figures = assess_against(training, test, verdicts, self.criteria)
        f1 = figures["f1"] if figures["attacks"] else None
        curve = [{"share": 0, "labels": 0, "f1": f1}, *self._label_curve(detector, test)]
        return figures | {
            "train": training.name,
            "test": test.name,
            "shared_features": [feature.name for feature in features],
            "f1": f1,
            "same_set_f1": at_home,
            "drop": None if at_home is None or f1 is None else at_home - f1,
            "transfers": None if f1 is None else f1 >= LEAST_F1,
            "adapted_f1": next(p["f1"] for p in curve if p["share"] == self.label_budget),
            "label_curve": curve,
            **self._scenarios(training, test, verdicts),
            "settings": detector.describe(),
        }

    def same_set_f1(self, data: Dataset) -> float | None:
        """What the usual evaluation would claim: F1 on a random fifth that was held out."""
        if (key := (data.name, data.features)) not in self._same_set:
            training, _, test = Split(seed=self.seed).parts(data)
            if not training.has_both_classes:
                return None
            self._same_set[key] = self._f1(test, self.method.train(training).predict(test))
        return self._same_set[key]

    def _f1(self, test: Dataset, verdicts: Verdicts) -> float | None:
        counts = Confusion.of(test.is_attack, verdicts.probabilities >= self.criteria.threshold)
        return counts.f1 if counts.attacks else None

    def _label_curve(self, detector: Detector, test: Dataset) -> list[Figures]:
        shares = {min(self.label_budget * times, 1) for times in _BUDGET_MULTIPLES} - {0}
        runs = {share: detector.adapt(test, share) for share in sorted(shares)}
        return [
            {"share": share, "labels": spent, "f1": self._f1(test, verdicts)}
            for share, (verdicts, spent) in runs.items()
        ]

    def _scenarios(self, training: Dataset, test: Dataset, verdicts: Verdicts) -> Figures:
        """Attacks are matched by name, so one without a name is neither known nor new."""
        is_attack, alerts = test.is_attack, verdicts.probabilities >= self.criteria.threshold

        def against_normal(chosen: Array) -> Figures | None:
            if not (chosen := chosen & is_attack).any():
                return None
            counts = Confusion.of(chosen[chosen | ~is_attack], alerts[chosen | ~is_attack])
            names = np.unique(test.labels[chosen]).tolist()
            return {"names": names} | {n: getattr(counts, n) for n in ("attacks", "tp_rate", "f1")}

        taught = np.unique(training.labels[training.is_attack]).tolist()
        is_named, is_known = test.labels != UNNAMED, np.isin(test.labels, taught)
        is_new = is_named & ~is_known & (UNNAMED not in taught)
        families = mapped(test.labels, self.family_of)
        return {
            "same_attacks": against_normal(is_named & is_known),
            "zero_day": against_normal(is_new),
            "by_category": {
                family: (against_normal(families == family) or {})
                | {"in_training": family in map(self.family_of, taught)}
                for family in np.unique(families[is_attack]).tolist()
            },
        }


def rank_teachers(pairs: Sequence[Figures]) -> list[Figures]:
    """Best first, by mean F1 on other networks. A related test set would flatter its teacher."""
    marks: dict[str, list[float]] = {}
    for pair in pairs:
        if not pair["pooled"] and pair["f1"] is not None and not pair["related"]:
            marks.setdefault(pair["train"], []).append(pair["f1"])
    ranked = sorted(marks, key=lambda name: -np.mean(marks[name]))
    return [
        {
            "name": name,
            "mean_f1": float(np.mean(marks[name])),
            "tests": len(marks[name]),
            "transfers": sum(f1 >= LEAST_F1 for f1 in marks[name]),
        }
        for name in ranked
    ]
