"""Which data sets teach which, and which of them are too closely related for that to count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flowgauge.eval.metrics.dataset import Dataset, EvaluationError, Figures
from flowgauge.eval.metrics.overlap import fingerprints
from flowgauge.eval.studies.transfer import Transfer, rank_teachers
from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.origins import flattered

MANY_ROWS, _MANY_HOSTS = 0.01, 0.2  # shares of the test connections
_ONE_CLASS = "does not have both attacks and normal connections"


@dataclass(frozen=True)
class Network:
    """One side of a test across networks, with the public origins that its rows show."""

    data: Dataset
    origins: set[str]


def cross(transfer: Transfer, teachers: Sequence[Network], tests: Sequence[Network]) -> Figures:
    """Each teacher alone on each test set but itself, and then all of them together."""
    _check_withheld(transfer, teachers)
    pairs, warnings, own_f1 = [], [], {}
    for test in tests:
        others = [teacher for teacher in teachers if teacher is not test]
        if len(others) < len(teachers):
            own_f1[test.data.name] = transfer.same_set_f1(transfer.training_set([test.data]))
        for group in [[teacher] for teacher in others] + [others] * (len(others) > 1):
            training = transfer.training_set([teacher.data for teacher in group])
            if not training.has_both_classes:
                warnings.append(f"{training.name} {_ONE_CLASS}, so nothing was trained on it alone")
                continue
            pair = transfer.between(training, test.data)
            related = _relation(group, test, pair["overlap"]["share"])
            pairs.append(pair | {"pooled": len(group) > 1, "related": related})
            if related and len(group) == 1:
                warnings.append(flattered(f"{training.name} and {test.data.name} {related}"))
    if not pairs:
        raise EvaluationError(f"the training data {_ONE_CLASS}")
    return {
        **(pairs[-1] if len(tests) == 1 else {}),
        "model": transfer.method.name,
        "threshold": transfer.criteria.threshold,
        "label_budget": transfer.label_budget,
        "withheld": sorted(transfer.withheld),
        "seed": transfer.seed,
        "data_sets": list({n.data.name: n.data.figures() for n in [*teachers, *tests]}.values()),
        "own_f1": own_f1,
        "pairs": pairs,
        "teachers": rank_teachers(pairs),
        "warnings": list(dict.fromkeys(warnings)),
    }


def _check_withheld(transfer: Transfer, teachers: Sequence[Network]) -> None:
    labels = {label for teacher in teachers for label in np.unique(teacher.data.labels).tolist()}
    known = {name for label in labels for name in transfer.names_of(label)}
    if unknown := sorted(set(transfer.withheld) - known):
        raise EvaluationError(f"cannot withhold {unknown[0]}; there are {', '.join(sorted(known))}")


def _relation(teachers: Sequence[Network], test: Network, shared_rows: float) -> str | None:
    reasons = []
    if shared_rows >= MANY_ROWS:
        reasons.append(f"share rows ({shared_rows:.1%} of the test set)")
    if origins := test.origins & set().union(*(teacher.origins for teacher in teachers)):
        reasons.append(f"share an origin ({', '.join(sorted(origins))})")
    known = np.concatenate([_host_pairs(teacher.data) for teacher in teachers])
    if (share := np.isin(_host_pairs(test.data), known).sum() / len(test.data)) >= _MANY_HOSTS:
        reasons.append(f"share hosts (both ends of {share:.0%} of the test connections)")
    return ", and ".join(reasons) or None


def _host_pairs(data: Dataset) -> Array:
    keys = data.identity[data.identity["src_high"] != NO_ADDRESS]
    return fingerprints(keys[name] for name in ("src_high", "src_low", "dst_high", "dst_low"))
