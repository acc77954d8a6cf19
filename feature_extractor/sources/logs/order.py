"""Sorts finished logs by start in flat memory, with a temporary file for those that need one.

A row is written when its connection ends, so some stand hours from their place.
"""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import IO

import numpy as np

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import BATCH_ROWS
from flowgauge.feature_extractor.sources.flow_logs import LogChunk

_RUN_ROWS, _PIECE_ROWS = 100_000, 12_500
# A run's earliest rows are long connections. In small pieces, they drag few others along.
_FIRST_CUTS = (50, 400, 3200)
_BYTES_IN_MEMORY = 16 << 20


def by_start(chunks: Iterable[LogChunk]) -> Iterator[tuple[LogChunk, float]]:
    """The rows in consecutive spans of time, each with the time that ends it; at last, infinity."""
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
        pieces = sorted(_stored(piece, file) for run in _runs(chunks) for piece in _pieces(run))
        held, fresh, fresh_rows = LogChunk(), [], 0
        for (_, offset), (end, _) in pairwise([*pieces, (np.inf, 0)]):
            file.seek(offset)
            fresh.append(pickle.load(file))  # from our own file, which has no name
            fresh_rows += fresh[-1].rows
            if fresh_rows >= max(BATCH_ROWS, held.rows) or end == np.inf:
                rows = LogChunk.concat([held, *fresh])
                is_ready = rows.starts() < end
                held, fresh, fresh_rows = rows.where(~is_ready), [], 0
                yield rows.where(is_ready), end


def _runs(chunks: Iterable[LogChunk]) -> Iterator[LogChunk]:
    run, rows = [], 0
    for chunk in chunks:
        run.append(chunk)
        if (rows := rows + chunk.rows) >= _RUN_ROWS:
            yield LogChunk.concat(run)
            run, rows = [], 0
    if rows:
        yield LogChunk.concat(run)


def _pieces(run: LogChunk) -> Iterator[LogChunk]:
    starts = run.starts()
    places = [*_FIRST_CUTS, *range(_PIECE_ROWS, run.rows, _PIECE_ROWS)]
    cuts = np.sort(starts)[[place for place in places if place < run.rows]]
    for first, end in pairwise([-np.inf, *cuts, np.inf]):
        if (within := (starts >= first) & (starts < end)).any():
            yield run.where(within)


def _stored(piece: LogChunk, file: IO[bytes]) -> tuple[float, int]:
    """The piece's first time, and where it now lies in the file."""
    offset = file.tell()
    try:
        pickle.dump(piece, file, pickle.HIGHEST_PROTOCOL)
    except OSError as error:
        cause = f"cannot hold the logs while they are sorted ({error.strerror}); set TMPDIR"
        raise InputError(tempfile.gettempdir(), cause) from error
    return float(piece.starts().min()), offset
