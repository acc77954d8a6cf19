"""Sorts finished logs by start in flat memory, with a temporary file for those that need one.

A row is written when its connection ends, so some stand hours from their place. Each run of rows is
cut by time into pieces, and the pieces are read back in order of their first rows. Only a log in
no order at all, whose pieces all overlap, is cut a second time, at the same times for every run.
"""

import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np

from flowgauge.feature_extractor.base.compiled import Floats
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import BATCH_ROWS
from flowgauge.feature_extractor.base.threads import ahead
from flowgauge.feature_extractor.sources.flow_logs import LogChunk

_RUN_ROWS, _PIECE_ROWS = 25_000, 12_500
# A run's earliest rows are long connections. In small pieces, they drag few others along.
_FIRST_CUTS = (30, 1000)
_MOST_OVERLAPPING_ROWS, _ROWS_A_SAMPLE = 400_000, 1000
_BYTES_IN_MEMORY = 16 << 20


class _Piece(NamedTuple):
    first: float
    last: float
    rows: int
    offset: int  # in the file


def by_start(chunks: Iterable[LogChunk]) -> Iterator[tuple[list[LogChunk], float]]:
    """The rows nearly in order. With each batch comes a time before which no later row began."""
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
        pieces, samples = _stored_as_they_come(chunks, file)
        if _most_overlapping(pieces) > _MOST_OVERLAPPING_ROWS:
            pieces = _stored_again(pieces, samples, file)
        pieces.sort()
        batch: list[LogChunk] = []
        for piece, end in zip(pieces, [*(p.first for p in pieces[1:]), np.inf], strict=False):
            batch.append(_loaded(piece, file))
            if sum(chunk.rows for chunk in batch) >= BATCH_ROWS or end == np.inf:
                yield batch, end
                batch = []


def _stored_as_they_come(
    chunks: Iterable[LogChunk], file: IO[bytes]
) -> tuple[list[_Piece], list[float]]:
    """The pieces, and an even sample of the rows' times."""
    pieces: list[_Piece] = []
    samples: list[float] = []
    for run in ahead(_runs(chunks, _RUN_ROWS)):
        starts = np.sort(run.starts())
        places = [*_FIRST_CUTS, *range(_PIECE_ROWS, run.rows, _PIECE_ROWS)]
        pieces += _stored(run, starts[[place for place in places if place < run.rows]], file)
        samples += starts[len(pieces) % _ROWS_A_SAMPLE :: _ROWS_A_SAMPLE].tolist()
    return pieces, samples


def _most_overlapping(pieces: list[_Piece]) -> int:
    """The most rows of pieces that have begun and not ended: those that wait in memory."""
    changes = sorted([(p.first, p.rows) for p in pieces] + [(p.last, -p.rows) for p in pieces])
    return int(np.cumsum([rows for _, rows in changes]).max(initial=0))


def _stored_again(pieces: list[_Piece], samples: list[float], file: IO[bytes]) -> list[_Piece]:
    rows = _MOST_OVERLAPPING_ROWS // 2
    cuts = np.sort(samples)[:: rows // _ROWS_A_SAMPLE]
    runs = _runs((_loaded(piece, file) for piece in pieces), rows)
    return [piece for run in runs for piece in _stored(run, cuts, file)]


def _runs(chunks: Iterable[LogChunk], least_rows: int) -> Iterator[LogChunk]:
    run, rows = [], 0
    for chunk in chunks:
        run.append(chunk)
        if (rows := rows + chunk.rows) >= least_rows:
            yield LogChunk.concat(run)
            run, rows = [], 0
    if rows:
        yield LogChunk.concat(run)


def _stored(run: LogChunk, cuts: Floats, file: IO[bytes]) -> Iterator[_Piece]:
    starts = run.starts()
    for first, end in pairwise([-np.inf, *cuts, np.inf]):
        within = (starts >= first) & (starts < end)
        if len(times := starts[within]):
            try:
                offset = file.seek(0, os.SEEK_END)
                pickle.dump(run.where(within), file, pickle.HIGHEST_PROTOCOL)
                file.flush()
            except OSError as error:
                cause = f"cannot hold the logs while they are sorted ({error.strerror}); set TMPDIR"
                raise InputError(tempfile.gettempdir(), cause) from error
            yield _Piece(float(times.min()), float(times.max()), len(times), offset)


def _loaded(piece: _Piece, file: IO[bytes]) -> LogChunk:
    file.seek(piece.offset)
    chunk: LogChunk = pickle.load(file)  # from our own file, which has no name
    return chunk
