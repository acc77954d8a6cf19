"""Scored records as a table."""

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.arrow import named, to_table
from flowgauge.service.detector.scored import Scored


def scores_table(scored: Scored) -> pa.Table:
    """The records' columns, and then the six of their scores and any `incident`."""
    scores = scored.scores
    learned = scores["asked"] & scored.records.is_labelled
    columns = {
        "probability": pa.array(np.ascontiguousarray(scores["probability"])),
        "alert": pa.array(scores["alert"].astype(np.int8)),
        "activity": named(scores["activity"], list(scored.activities)),
        "learned": pa.array(learned.astype(np.int8)),
        "random_chance": pa.array(
            np.ascontiguousarray(scores["chance"]), mask=scores["chance"] == 0
        ),
        "novelty": pa.array(scores["novelty"].round(3)),
    }
    if (numbers := scored.incidents) is not None:
        columns["incident"] = pa.array(numbers, mask=numbers == 0).cast(pa.string())
    table = to_table(scored.records)
    for name, column in columns.items():
        table = table.append_column(name, column)
    return table
