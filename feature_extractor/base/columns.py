"""Arrays of structs as named columns, which keep their meaning when a struct changes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array


def columns_of(rows: Array, prefix: str = "") -> dict[str, Array]:
    """A view of each field. A field of a nested struct is called `outer.inner`."""
    columns: dict[str, Array] = {}
    for name in rows.dtype.names or ():
        field = rows[name]
        nested = columns_of(field, f"{prefix}{name}.")
        columns |= nested or {prefix + name: field}
    return columns


def rows_from(columns: Mapping[str, Array], dtype: np.dtype[Any], shape: Any) -> Array:
    """A field without a column is zero. A column without a field is an error, not a silent loss."""
    rows = np.zeros(shape, dtype)
    fields = columns_of(rows)
    for name, column in columns.items():
        if name not in fields or fields[name].shape != column.shape:
            raise ValueError(f"no field fits the stored column {name!r:.60}")
        fields[name][...] = column
    return rows
