"""flowgauge from Python. This module is the whole public interface."""

import os
import warnings
from pathlib import Path

import pyarrow as pa

from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.reading import Reading

__all__ = ["InputError", "extract"]

PathLike = str | os.PathLike[str]


def extract(
    *inputs: PathLike, labels: PathLike | None = None, label_offset: float | None = None
) -> pa.Table:
    """The connection records of captures, flow logs or tables, as `flowgauge extract` gives them.

    `label_offset` is in seconds. Raises `InputError` for input that cannot be used, and warns of
    input that could be read only in part.
    """
    labeller = open_labels(Path(labels), label_offset) if labels else None
    reading = Reading([Path(path) for path in inputs], labeller)
    table = pa.concat_tables(to_table(batch.finished()) for batch in [Records.blank(0), *reading])
    for warning in reading.summary.warnings:
        warnings.warn(warning, stacklevel=2)
    plain = [
        (f.name, pa.string() if pa.types.is_dictionary(f.type) else f.type) for f in table.schema
    ]
    return table.cast(pa.schema(plain))
