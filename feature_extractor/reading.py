"""Any inputs, with any labels, as one stream of records."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import OPEN, Records, rebatched
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.feature_extractor.decode.packet import OTHER_PROTOCOL, SKIP_REASONS
from flowgauge.feature_extractor.flows.extractor import Extractor
from flowgauge.feature_extractor.labels.labeller import Labeller, LabelSummary
from flowgauge.feature_extractor.sources.captures import is_capture, read_frames
from flowgauge.feature_extractor.sources.flow_logs import LogChunk, with_windows
from flowgauge.feature_extractor.sources.folders import expand
from flowgauge.feature_extractor.sources.pacing import Pacer
from flowgauge.feature_extractor.sources.suricata import open_eve_log
from flowgauge.feature_extractor.sources.tables import open_table
from flowgauge.feature_extractor.sources.zeek import open_zeek_log
from flowgauge.feature_extractor.text.label_names import LabelNames
from flowgauge.feature_extractor.text.source import Source


@dataclass
class ReadingSummary:
    packets: int = 0
    skipped_packets: dict[str, int] = field(default_factory=dict)
    skipped_rows: dict[str, int] = field(default_factory=dict)
    connections: int = 0
    unlabelled_connections: int = 0
    labels: LabelSummary | None = None
    events: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class Reading:
    """Iterate once. Captures that follow each other are one link, and so are flow logs."""

    def __init__(
        self,
        paths: Sequence[Path],
        labeller: Labeller | None = None,
        on_progress: Callable[[int, int | None], None] = lambda done, total: None,
        pacer: Pacer | None = None,
    ) -> None:
        """With a `pacer`, batches come every moment, empty or not, as the recorded time passes."""
        self._pacer = pacer
        self._files, warnings = expand(paths)
        self.summary = ReadingSummary(warnings=warnings)
        self._labeller = labeller or Labeller()
        self._on_progress = on_progress
        self._rereadable = all(file.is_file() for file in self._files)
        self._total_bytes = sum(f.stat().st_size for f in self._files) if self._rereadable else None
        self._finished_bytes = self._labelled_packets = 0
        self._log_labels = LabelNames()

    def __iter__(self) -> Iterator[Records]:
        stream = self._unlabelled()
        held: list[Records] = []

        def preview() -> Iterable[Records]:
            if self._rereadable:
                return Reading(self._files, on_progress=self._on_progress)
            held.extend(stream)  # a pipe can be read only once
            return held

        self._labeller.prepare(preview)
        for records in held or stream:
            records = self._labeller.apply(records) if len(records) else records
            finished = records.keys["stage"] != OPEN
            self.summary.connections += int(finished.sum())
            self.summary.unlabelled_connections += int((finished & ~records.is_labelled).sum())
            yield records
        self.summary.labels = self._labeller.summary(self._labelled_packets)

    def frames(self) -> Iterator[tuple[Frames, float | None]]:
        """Instead of records: the packets, each lot with the time of any tick that follows it."""
        for convert, chunk in self._chunks():
            if convert != self._from_frames:
                raise InputError("--packets", "a log or a table has no packets")
            self.summary.packets += len(chunk)
            yield from self._paced(chunk)

    def _paced(self, frames: Frames) -> Iterable[tuple[Frames, float | None]]:
        frames = self._labeller.mark(frames)
        return self._pacer.frames(frames) if self._pacer else [(frames, None)]

    def _unlabelled(self) -> Iterator[Records]:
        next_id = 0
        for convert, group in groupby(self._chunks(), key=lambda pair: pair[0]):
            first_id = next_id
            batches = convert(chunk for _, chunk in group)
            if self._pacer and convert != self._from_frames:
                batches = self._pacer.records(batches)
            for records in batches:
                records.keys["id"] += first_id
                next_id = max(next_id, int(records.keys["id"].max(initial=-1)) + 1)
                if len(records) or self._pacer:
                    yield records

    def _chunks(self) -> Iterator[tuple[Callable[[Iterable[Any]], Iterable[Records]], Any]]:
        """Every piece of every file, beside what turns a run of such pieces into records."""
        for file in self._files:
            with Source(file) as source:
                convert, chunks = self._recognise(source)
                for chunk in chunks:
                    done = self._finished_bytes + source.stored_bytes_read
                    self._on_progress(done, self._total_bytes)
                    yield convert, chunk
                self._finished_bytes += source.stored_bytes_read
                self.summary.warnings += source.warnings

    def _recognise(self, source: Source) -> tuple[Callable[..., Iterable[Records]], Iterable[Any]]:
        if is_capture(source.head):
            return self._from_frames, read_frames(source)
        if log := open_zeek_log(source, self._log_labels) or open_eve_log(source):
            return self._from_log, log
        if table := open_table(source):
            return (lambda chunks: rebatched(chunks)), table  # each table numbers its own rows
        if not source.head:
            raise source.error(source.damage or "the file is empty")
        raise source.error(
            "not a pcap or pcapng capture, nor a Zeek conn.log, Suricata EVE log or KDD-style "
            "table in UTF-8"
        )

    def _from_frames(self, batches: Iterable[Frames]) -> Iterator[Records]:
        extractor, summary, before = Extractor(), self.summary, replace(self.summary)

        def extracted() -> Iterator[Records]:
            for frames, tick in chain.from_iterable(map(self._paced, batches)):
                yield from extractor.feed(frames)
                if self._pacer:
                    yield Records.concat(list(extractor.tick(tick) if tick else extractor.flush()))
            yield from extractor.finish()
            yield Records.blank(0)

        for records in extracted():
            summary.packets = before.packets + extractor.packets
            summary.skipped_packets = _sum(before.skipped_packets, extractor.skipped)
            summary.events = _sum(before.events, extractor.events)
            yield records
        self._labelled_packets += extractor.labelled_packets

    def _from_log(self, chunks: Iterable[LogChunk]) -> Iterator[Records]:
        def counted(chunk: LogChunk) -> LogChunk:
            skipped = {SKIP_REASONS[OTHER_PROTOCOL]: chunk.other_protocols}
            self.summary.skipped_rows = _sum(self.summary.skipped_rows, skipped)
            return chunk

        for records in with_windows(map(counted, chunks)):
            yield Records(records.keys, records.features, self._log_labels.names)


def _sum(a: dict[str, int], b: dict[str, int]) -> dict[str, int]:
    return dict(Counter(a) + Counter(b))
