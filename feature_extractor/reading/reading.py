"""Joins the records of all inputs into one stream, numbers them and labels them."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import OPEN, Records
from flowgauge.feature_extractor.base.threads import ahead
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.feature_extractor.labels.labeller import Labeller, Replacing
from flowgauge.feature_extractor.reading.captures import CaptureReader
from flowgauge.feature_extractor.reading.inputs import Inputs, Link, OnProgress
from flowgauge.feature_extractor.reading.summary import ReadingSummary
from flowgauge.feature_extractor.sources.data_frames import ArrowStream
from flowgauge.feature_extractor.sources.folders import Kind
from flowgauge.feature_extractor.sources.pacing import Pacer


class Reading:
    """Iterate once. Captures that follow each other are one link, and so are flow logs.

    With a `pacer`, batches come every moment, empty or not, as the recorded time passes.
    Without `names`, no record has a name and there are no DNS queries. If `live`, a log on a pipe
    gives its rows within seconds; otherwise it is sorted when it has ended, as a file is.
    Setting `stop` ends a pipe, and the connections that are still open follow. With
    `extra_columns`, a table file's own columns go into the metadata, as a data frame's always do.
    """

    def __init__(
        self,
        paths: Sequence[Path | ArrowStream],
        labeller: Labeller | None = None,
        on_progress: OnProgress = lambda done, total: None,
        pacer: Pacer | None = None,
        names: bool = True,
        live: bool = False,
        stop: threading.Event | None = None,
        extra_columns: bool = False,
    ) -> None:
        self._paths, self._on_progress, self._is_paced = paths, on_progress, pacer is not None
        self._labeller = labeller or Labeller()
        self.summary = ReadingSummary(label_words=self._labeller.words)
        self._inputs = Inputs(paths, self.summary, on_progress, stop, extra_columns)
        self._shared = (self._inputs, self.summary, self._labeller, pacer, names, live)
        self._captures = CaptureReader(*self._shared)
        self._ahead: Iterator[Records] | None = None

    def start(self) -> None:
        """Begin `read_ahead` now, unless an input is a pipe, which must not be used up in vain."""
        if self._inputs.are_files:
            self.read_ahead()

    def read_ahead(self) -> Iterator[Records]:
        """The same batches, made on another thread."""
        self._ahead = self._ahead or ahead(self)
        return self._ahead

    def __iter__(self) -> Iterator[Records]:
        stream = self._unlabelled()
        held: list[Records] = []

        def preview() -> Iterable[Records]:
            if self._inputs.are_files:
                return Reading(self._paths, Replacing(), self._on_progress, names=False)
            held.extend(stream)  # a pipe can be read only once
            return held

        self._labeller.prepare(preview)
        for records in held or stream:
            records = self._labeller.apply(records) if len(records) else records
            finished = records.keys["stage"] != OPEN
            self.summary.connections += int(finished.sum())
            self.summary.unlabelled_connections += int((finished & ~records.is_labelled).sum())
            yield records
        labels = self.summary.labels = self._labeller.summary(self._captures.labelled_packets)
        if labels and 0 < labels.labels == labels.unmatched_labels:
            self.summary.warnings.append(f"none of the {labels.kind} matched a connection")

    def frames(self) -> Iterator[tuple[Frames, float | None]]:
        """Instead of records: the packets, each batch with the time of any tick that follows it."""
        for link in self._inputs.links():
            if link.kind != Kind.CAPTURE:
                raise InputError("--packets", "a log or a table has no packets")
            yield from self._captures.frames(link)

    def _records_of(self, link: Link) -> Iterator[Records]:
        """The other readers are imported only for an input that needs them."""
        if link.kind == Kind.LOG:
            from flowgauge.feature_extractor.reading.logs import LogReader

            return LogReader(*self._shared).records(link)
        if link.kind == Kind.TABLE:
            from flowgauge.feature_extractor.reading.tables import TableReader

            return TableReader(*self._shared).records(link)
        return self._captures.records(link)

    def _unlabelled(self) -> Iterator[Records]:
        next_id, is_empty = 0, True
        for link in self._inputs.links():
            first_id = next_id
            for records in self._records_of(link):
                records.keys["id"] += first_id
                next_id = max(next_id, int(records.keys["id"].max(initial=-1)) + 1)
                is_empty &= records.is_empty
                if not records.is_empty or self._is_paced:
                    yield records
        if is_empty and not self.summary.packets and self.summary.warnings:
            raise InputError("nothing could be read", self.summary.warnings[0])
