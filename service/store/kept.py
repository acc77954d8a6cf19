"""A kept connection as one row of bytes, and back."""

import functools
import json
from collections.abc import Sequence

import numpy as np

from flowgauge.feature_extractor.base.columns import columns_of, rows_from
from flowgauge.feature_extractor.base.records import Key, Records
from flowgauge.feature_extractor.base.schema import ROW, VOCABULARY
from flowgauge.service.detector.scored import Scored
from flowgauge.service.state import version1
from flowgauge.service.state.documents.incidents import Connections

_KEPT_ROW = np.dtype(
    [
        ("key", version1.LAYOUTS["Key"]),
        ("score", version1.LAYOUTS["Score"]),
        ("features", "<f8", len(version1.FEATURES)),
    ],
    align=True,
)


def rows_of(kept: Connections) -> tuple[list[str], list[bytes]]:
    """For each connection, its names as JSON, and its bytes."""
    records, rows = kept.records, np.zeros(len(kept.records), _KEPT_ROW)
    rows["score"], rows["features"] = kept.scores, records.features.T
    for name, column in columns_of(rows["key"]).items():
        column[:] = records.keys[name]

    @functools.cache
    def names(activity: int, label: int, *categories: float) -> str:
        known = records.category_names
        rare = {int(code): known[int(code)] for code in categories if code in known}
        return json.dumps([kept.activities[activity], records.label_names[label], rare])

    categories = np.nan_to_num(records.features[[ROW[name] for name in VOCABULARY]]).tolist()
    codes = kept.scores["activity"].tolist(), records.keys["label"].tolist(), *categories
    return list(map(names, *codes)), rows.view(f"V{rows.itemsize}").tolist()


def scored_from(names: Sequence[str], bodies: Sequence[bytes]) -> Scored:
    rows = np.frombuffer(bytearray().join(bodies), _KEPT_ROW)
    keys, scores = rows_from(columns_of(rows["key"]), Key.dtype, len(rows)), rows["score"].copy()
    activities, labels, rare = zip(*map(json.loads, names), strict=True) if names else ((), (), ())
    label_names = tuple(dict.fromkeys(["", *labels]))
    keys["label"], scores["activity"] = list(map(label_names.index, labels)), range(len(rows))
    categories = {int(code): name for some in rare for code, name in some.items()}
    features = np.ascontiguousarray(rows["features"].T)
    return Scored(Records(keys, features, label_names, categories), scores, activities)
