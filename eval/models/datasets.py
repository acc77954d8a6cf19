"""Records as the evaluator's data sets, and back."""

from collections.abc import Callable, Sequence

import numpy as np

from flowgauge.eval.metrics.dataset import Dataset, Feature
from flowgauge.eval.metrics.episodes import number_episodes
from flowgauge.feature_extractor.base.addresses import packed_addresses
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import FEATURES, NORMAL, ROW, Column
from flowgauge.service.detector.classifier.families import family_of

RENAMINGS: dict[str, Callable[[str], str]] = {
    "activity": str,
    "family": lambda name: family_of(name).lower(),
    "binary": lambda name: "attack",
}


def labelled_dataset(name: str, records: Records) -> Dataset:
    """Of the records that have a label. There must be some."""
    if not records.is_labelled.any():
        raise InputError(name, "no record has a label; give some with --labels")
    return as_dataset(name, records[records.is_labelled])


def as_dataset(name: str, records: Records, columns: Sequence[Column] = ()) -> Dataset:
    """By default, over the features that the input has."""
    keys = records.keys
    labels = np.array([label or NORMAL for label in records.label_names])[keys["label"]]
    columns = columns or [c for c in FEATURES if not np.isnan(records.features[ROW[c.name]]).all()]
    if not columns:
        raise InputError(name, "every feature is empty")
    hosts = (packed_addresses(keys[f"{end}_high"], keys[f"{end}_low"]) for end in ("src", "dst"))
    return Dataset(
        name=name,
        features=tuple(Feature(column.name, column.kind == "category") for column in columns),
        values=np.ascontiguousarray(records.features[[ROW[column.name] for column in columns]].T),
        labels=labels,
        times=keys["ts"].copy(),
        episodes=number_episodes(labels, keys["ts"], *hosts),
        follows_attack=np.append(False, records.is_attack[:-1]),
        identity=keys,
    )


def as_records(data: Dataset) -> Records:
    """A feature that the data set lacks is missing."""
    records = Records.blank(len(data))
    records.keys[:] = data.identity
    records.features[[ROW[feature.name] for feature in data.features]] = data.values.T
    names, codes = np.unique(data.labels, return_inverse=True)
    return records.relabelled(codes + 1, ["", *names.tolist()])
