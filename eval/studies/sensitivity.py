"""Sensitivity analysis: change one thing, and watch a connection's probability."""

from collections.abc import Sequence

import numpy as np

from flowgauge.eval.metrics.dataset import Dataset, Detector, Figures
from flowgauge.eval.models.catalogue import method_for
from flowgauge.eval.models.datasets import as_dataset
from flowgauge.eval.models.spec import Choices, Spec
from flowgauge.eval.studies.connection import fields_of
from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.compiled import Floats
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import FEATURES, ROW

_POINTS, _CATEGORIES = 41, 15


def probability_of(record: Dataset, detector: Detector) -> float:
    """That this one record is an attack."""
    return float(detector.predict(record).probabilities[0])


def sweep_features(
    records: Records, row: int, detector: Detector, names: Sequence[str]
) -> list[Figures]:
    """Those named, or all that the connection has. The one that matters most comes first."""
    record = records[row : row + 1]
    present = [name for name in ROW if not np.isnan(record.features[ROW[name], 0])]
    if unknown := [name for name in names if name not in present]:
        raise InputError(unknown[0], f"the connection has no such feature: {', '.join(present)}")
    sweeps = []
    for name in names or present:
        values = _values_to_try(name, records.features[ROW[name]], record.features[ROW[name], 0])
        copies = records[np.full(len(values), row)]
        copies.features[ROW[name]] = values
        probabilities = detector.predict(as_dataset(name, copies, FEATURES)).probabilities
        sweeps.append(
            {
                "name": name,
                "kind": FEATURES[ROW[name]].kind,
                "actual": fields_of(record)[name],
                "values": to_table(copies)[name].to_pylist(),
                "probabilities": probabilities.tolist(),
            }
        )
    return sorted(sweeps, key=lambda sweep: -np.ptp(sweep["probabilities"]))


def sweep_parameter(
    training: Dataset, record: Dataset, spec: Spec, choices: Choices, seed: int
) -> Figures:
    """Trains a model for each value."""
    methods = [method_for(variant, seed) for variant in spec.varied([choices])]
    return {
        "name": choices[0],
        "kind": "parameter",
        "values": [str(value) for value in choices[1]],
        "probabilities": [probability_of(record, method.train(training)) for method in methods],
    }


def _values_to_try(name: str, column: Floats, actual: float) -> Floats:
    """Over the range that the input has, or the commonest categories."""
    kind, column = FEATURES[ROW[name]].kind, column[~np.isnan(column)]
    if kind == "category":
        codes, counts = np.unique(column, return_counts=True)
        tried = codes[np.argsort(-counts)[:_CATEGORIES]]
    elif kind == "rate":
        tried = np.linspace(0, 1, _POINTS).round(3)
    else:
        tried = (np.geomspace(1, max(column.max(), 1) + 1, _POINTS) - 1).round()
    return np.unique(np.append(tried, actual))
