"""The order of a file's rows, which lets a query skip most of them.

Rows sorted by source would scatter each name over the whole file, and the other way round. So the
sources are cut into bands, and each band is sorted by name and target. With as many bands as a band
has row groups, a search for a host and one for a name or a peer read the same small share.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from flowgauge.service.state.documents.channels import HOUR_S
from flowgauge.service.store.summaries.engine import Engine, literal, rows_in
from flowgauge.service.store.summaries.files import (
    KEY,
    LARGEST_SUM,
    MICROSECONDS,
    ROWS_A_GROUP,
    SUMS,
)

# SQL about a stored row, and about a group of them.
FIRST_US = "epoch_us(first_seen)"
LAST_US = f"{FIRST_US} + span_us"
HOUR = f"floor({FIRST_US} / {HOUR_S * MICROSECONDS})::BIGINT * {HOUR_S}"
SUMMED = ", ".join(f"least(sum({name}), {LARGEST_SUM})::BIGINT AS {name}" for name in SUMS)

_AFTER_ALL = b"\xff" * 17


def row_groups(engine: Engine, paths: Sequence[Path], fresh: pa.Table) -> Iterator[pa.Table]:
    """The summaries in the files and the table, with one row for each channel and hour."""
    source, key, tables = rows_in(paths), ", ".join(KEY), {"fresh": fresh}
    sources = engine.ask(f"SELECT src_key, count(*) FROM {source} GROUP BY 1 ORDER BY 1", tables)
    for first, end in pairwise([*_band_starts(*sources.columns), _AFTER_ALL]):
        yield from engine.pieces(
            f"""SELECT {key}, min(first_seen) AS first_seen,
                max({LAST_US}) - min({FIRST_US}) AS span_us, {SUMMED}
            FROM {source} WHERE src_key >= {literal(first)} AND src_key < {literal(end)}
            GROUP BY {key}, {HOUR} ORDER BY name_key, dst_key, port, src_key, first_seen""",
            tables,
            ROWS_A_GROUP,
        )


def _band_starts(sources: pa.ChunkedArray, counts: pa.ChunkedArray) -> list[bytes]:
    ends = np.cumsum(counts.to_numpy())
    bands = math.isqrt(ends[-1] // ROWS_A_GROUP) or 1
    starts = np.searchsorted(ends, np.arange(bands) * ends[-1] // bands, "right")
    return list(sources.take(np.unique(starts)).to_pylist())
