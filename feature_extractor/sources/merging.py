"""Several captures as one stream: rotated files in turn, and files that overlap merged by time."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.feature_extractor.sources.captures import read_frames
from flowgauge.feature_extractor.text.source import Source

MAX_OPEN_FILES = 128
_EARLIEST, _LATEST = -(2**63), 2**63 - 1

Opener = Callable[[Path | Source], AbstractContextManager[Source]]


class _Cursor:
    """The frames of one capture that are next in line."""

    _frames: Frames
    times_ns: Array  # by which they are merged; empty at the end of the capture

    def __init__(self, capture: Path | Source, opened: Opener) -> None:
        self.stored_bytes_read = 0
        self.batches = self._read(capture, opened)
        self._advance()

    def take(self, until_ns: int) -> tuple[Frames, Array]:
        count = int(np.searchsorted(self.times_ns, until_ns, "right"))
        taken = self._frames[:count], self.times_ns[:count]
        self._frames, self.times_ns = self._frames[count:], self.times_ns[count:]
        if not len(self.times_ns):
            self._advance()
        return taken

    def _advance(self) -> None:
        self._frames = next(self.batches, Frames.quiet())
        self.times_ns = steady(self._frames.index["time"])

    def _read(self, capture: Path | Source, opened: Opener) -> Generator[Frames, None, None]:
        with opened(capture) as source:
            for frames in read_frames(source, one_of_many=True):
                self.stored_bytes_read = source.stored_bytes_read
                yield frames


def merged_frames(
    captures: Sequence[Path | Source],
    opened: Opener,
    on_read: Callable[[int], None],
    quiet_seconds: float | None = None,
) -> Iterator[Frames]:
    """The captures may be given in any order. A file is opened when its first packet is due.

    `on_read` is told the stored bytes read of the captures that are open. `quiet_seconds` is for a
    pipe that is read alone; see `read_frames`.
    """
    if len(captures) == 1:
        with opened(captures[0]) as source:
            for frames in read_frames(source, quiet_seconds):
                on_read(source.stored_bytes_read)
                yield frames
        return
    starts = list(map(_first_time_ns, captures))
    if set(starts) == {_LATEST}:  # there is no packet at all, so let any damage be an error
        for capture in captures:
            yield from merged_frames([capture], opened, on_read)
        return
    waiting = sorted(zip(starts, captures, strict=True), key=lambda pair: pair[0])[::-1]
    yield from _merged(waiting, opened, on_read)


def _merged(
    waiting: list[tuple[int, Path | Source]], opened: Opener, on_read: Callable[[int], None]
) -> Iterator[Frames]:
    cursors: list[_Cursor] = []
    with ExitStack() as stack:
        while (cursors := [cursor for cursor in cursors if len(cursor.times_ns)]) or waiting:
            until_ns = min((cursor.times_ns[-1] for cursor in cursors), default=_LATEST)
            if waiting and waiting[-1][0] <= until_ns and len(cursors) < MAX_OPEN_FILES:
                cursors.append(_Cursor(waiting.pop()[1], opened))
                stack.enter_context(closing(cursors[-1].batches))
                continue
            on_read(sum(cursor.stored_bytes_read for cursor in cursors))
            yield in_order([c.take(until_ns) for c in cursors if c.times_ns[0] <= until_ns])


def in_order(parts: list[tuple[Frames, Array]]) -> Frames:
    """One batch from several, each with its `steady` times."""
    if len(parts) == 1:
        return parts[0][0]
    frames = Frames.concat([batch.trimmed() for batch, _ in parts])
    order = np.argsort(np.concatenate([times_ns for _, times_ns in parts]), kind="stable")
    return Frames(frames.data, frames.index.take(order))


def steady(times_ns: Array) -> Array:
    """Never falling, so that a file keeps its own order, and without any lone leap ahead."""
    smoothed = times_ns.copy()
    smoothed[1:-1] = np.minimum(times_ns[1:-1], np.maximum(times_ns[:-2], times_ns[2:]))
    return np.maximum.accumulate(smoothed)


def _first_time_ns(capture: Path | Source) -> int:
    if isinstance(capture, Source):
        return _EARLIEST  # a pipe can be read only once
    with Source(capture) as source:
        batches = read_frames(source, one_of_many=True)
        return next((int(frames.index["time"][0]) for frames in batches), _LATEST)
