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

_RUN_ROWS, _PIECE_ROWS = 25_000, 12_500
# A run's earliest rows are long connections. In small pieces, they drag few others along.
_FIRST_CUTS = (30, 1000)
_BYTES_IN_MEMORY = 16 << 20


def by_start(chunks: Iterable[LogChunk]) -> Iterator[tuple[list[LogChunk], float]]:
    """The rows nearly in order. With each lot comes a time before which no later row began."""
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
        pieces = sorted(_stored(piece, file) for run in _runs(chunks) for piece in _pieces(run))
        loaded: list[LogChunk] = []
        for (_, offset), (end, _) in pairwise([*pieces, (np.inf, 0)]):
            file.seek(offset)
            loaded.append(pickle.load(file))  # from our own file, which has no name
            if sum(piece.rows for piece in loaded) >= BATCH_ROWS or end == np.inf:
                yield loaded, end
                loaded = []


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
