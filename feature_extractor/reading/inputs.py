"""Tells what each input is, opens it when its time comes, and follows the progress.

A capture needs none of the readers of text, so `kinds` is imported only for other inputs.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from flowgauge.feature_extractor.reading.summary import ReadingSummary, added
from flowgauge.feature_extractor.sources.captures import is_capture
from flowgauge.feature_extractor.sources.data_frames import ArrowStream, DataFrame
from flowgauge.feature_extractor.sources.folders import Kind, survey
from flowgauge.feature_extractor.text.source import STANDARD_INPUT, Source

OnProgress = Callable[[int, int | None], None]  # stored bytes read, and their total if known
Input = Path | Source | DataFrame  # a pipe stays open, since its head can be read only once


@dataclass(frozen=True)
class Link:
    """Inputs of one kind that follow each other, and so show one network."""

    kind: Kind
    inputs: list[Input]

    @property
    def files(self) -> list[Path | Source]:
        """The inputs that are not data frames."""
        return [file for file in self.inputs if not isinstance(file, DataFrame)]


class Inputs:
    """Paths as a user gives them. Nothing is opened before `links` is iterated."""

    def __init__(
        self,
        paths: Sequence[Path | ArrowStream],
        summary: ReadingSummary,
        on_progress: OnProgress,
        stop: threading.Event | None = None,
        extra_columns: bool = False,
    ) -> None:
        self._stop, self._extra_columns = stop, extra_columns
        self._paths, self._summary, self._on_progress = paths, summary, on_progress
        self.are_files = all(isinstance(path, Path) and _is_stored(path) for path in paths)
        self._total_bytes: int | None = None
        self._finished_bytes = 0

    def links(self) -> Iterator[Link]:
        """Folders are expanded, and each table is a link of its own."""
        found = [pair for path in self._paths for pair in self._expand(path, len(self._paths) == 1)]
        if self._paths and not found:  # all were passed over
            found = self._expand(self._paths[0], alone=True)
        self._summary.files = len(found)
        if self.are_files:
            self._total_bytes = sum(f.stat().st_size for _, f in found if isinstance(f, Path))
        for kind, group in groupby(found, key=lambda pair: pair[0]):
            files = [file for _, file in group]
            for together in [[file] for file in files] if kind == Kind.TABLE else [files]:
                yield Link(kind, together)

    @contextmanager
    def opened(self, file: Path | Source) -> Iterator[Source]:
        """On closing, its warnings and its size go into the summary and the progress."""
        with Source(file) if isinstance(file, Path) else file as source:
            source.keeps_extra_columns = self._extra_columns
            yield source
            self._finished_bytes += source.stored_bytes_read
            self._summary.warnings += source.warnings

    def report_progress(self, stored_bytes: int) -> None:
        """`stored_bytes` are those read of what is now open."""
        self._on_progress(self._finished_bytes + stored_bytes, self._total_bytes)

    def _expand(self, path: Path | ArrowStream, alone: bool) -> list[tuple[Kind, Input]]:
        if not isinstance(path, Path):
            from flowgauge.feature_extractor.reading.kinds import kind_of_frame

            frame = DataFrame(path)
            return [(kind_of_frame(frame), frame)]
        if path != STANDARD_INPUT and path.is_dir():
            folder = survey(path, _kind_of)
            self._summary.left_out_files = added(self._summary.left_out_files, folder.left_out)
            self._summary.warnings += folder.warnings
            return [(folder.kind, file) for file in folder.files]
        source = Source(path, self._stop)
        is_kept_open = source.is_pipe or path == STANDARD_INPUT
        with nullcontext() if is_kept_open else source:
            if (kind := _kind_of(source)) is not None:
                return [(kind, source if is_kept_open else path)]
            from flowgauge.feature_extractor.reading.kinds import refusal, what_to_pass_over

            if alone or not (what := what_to_pass_over(source)):
                raise refusal(source)
        self._summary.left_out_files = added(self._summary.left_out_files, {what: 1})
        return []


def _is_stored(path: Path) -> bool:
    return path != STANDARD_INPUT and (path.is_file() or path.is_dir())


def _kind_of(source: Source) -> Kind | None:
    if is_capture(source.head):
        return Kind.CAPTURE
    from flowgauge.feature_extractor.reading.kinds import kind_of_text

    return kind_of_text(source)
