"""Records as an Arrow table, with the columns of the schema."""

from collections.abc import Container

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.addresses import format_addresses
from flowgauge.feature_extractor.base.community_id import community_ids
from flowgauge.feature_extractor.base.compiled import Array, Floats
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import COLUMNS, FEATURES, ROW, VOCABULARY, Column


def to_table(records: Records, features: Container[str] = ROW) -> pa.Table:
    """With these features. Missing values are null. Categories and labels are dictionaries."""
    keys = records.keys
    columns = {
        "id": pa.array(np.ascontiguousarray(keys["id"])),
        "ts": _nullable(keys["ts"], np.isnan(keys["ts"])),
        "community_id": community_ids(keys),
        "label": named(keys["label"], [None, *records.label_names[1:]]),
    }
    for side in ("src", "dst"):
        columns[f"{side}_ip"] = format_addresses(keys[f"{side}_high"], keys[f"{side}_low"])
        columns[f"{side}_port"] = _nullable(keys[f"{side}_port"], keys[f"{side}_port"] < 0)
    for column, values in zip(FEATURES, records.features, strict=True):
        if column.name in features:
            columns[column.name] = _feature(column, values, records.category_names)
    return pa.table({c.name: columns[c.name] for c in COLUMNS if c.name in columns})


def named(codes: Array, names: list[str | None]) -> pa.DictionaryArray:
    """A column of names from positions among them. The name None gives null."""
    missing = np.take([name is None for name in names], codes)
    dictionary = pa.array([name or "" for name in names], pa.string())
    return pa.DictionaryArray.from_arrays(_nullable(codes.astype(np.int32), missing), dictionary)


def _nullable(values: Array, missing: Array) -> pa.Array:
    return pa.array(np.ascontiguousarray(values), mask=missing if missing.any() else None)


def _feature(column: Column, values: Floats, other_names: dict[int, str]) -> pa.Array:
    missing = np.isnan(values)
    if column.kind in ("rate", "seconds"):
        return _nullable(values, missing)
    whole = (np.where(missing, 0, values) if missing.any() else values).astype(np.int64)
    if column.kind == "count":
        return _nullable(whole, missing)
    known = VOCABULARY[column.name]
    others = np.unique(whole[whole >= len(known)])
    if len(others):
        whole = np.where(whole < len(known), whole, len(known) + np.searchsorted(others, whole))
    names = [*known, *(other_names[code] for code in others.tolist()), None]
    return named(np.where(missing, len(names) - 1, whole), names)
