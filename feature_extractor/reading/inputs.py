"""Tells what each input is, opens it when its time comes, and follows the progress."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from flowgauge.feature_extractor.reading.summary import ReadingSummary, added
from flowgauge.feature_extractor.sources.captures import is_capture
from flowgauge.feature_extractor.sources.data_frames import ArrowStream, DataFrame, open_zeek_frame
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.flow_tables.opening import open_flow_table
from flowgauge.feature_extractor.sources.flow_tables.renamed_zeek import open_renamed_frame
from flowgauge.feature_extractor.sources.folders import Kind, survey
from flowgauge.feature_extractor.sources.logs.headers import (
    is_flow_log,
    is_json_document,
    lacks_its_header,
    unread_stream,
)
from flowgauge.feature_extractor.sources.logs.report import LogReport
from flowgauge.feature_extractor.sources.tables import open_table
from flowgauge.feature_extractor.text.label_names import IgnoredLabels, LabelNames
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
        return [file for file in self.inputs if not isinstance(file, DataFrame)]


class Inputs:
    """Paths as a user gives them. Nothing is opened before `links` is iterated."""

    def __init__(
        self, paths: Sequence[Path | ArrowStream], summary: ReadingSummary, on_progress: OnProgress
    ) -> None:
        self._paths, self._summary, self._on_progress = paths, summary, on_progress
        self.are_files = all(isinstance(path, Path) and _is_stored(path) for path in paths)
        self._total_bytes: int | None = None
        self._finished_bytes = 0

    def links(self) -> Iterator[Link]:
        found = [pair for path in self._paths for pair in self._expand(path, len(self._paths) == 1)]
        if self._paths and not found:  # all were passed over
            found = self._expand(self._paths[0], alone=True)
        self._summary.files = len(found)
        if self.are_files:
            self._total_bytes = sum(f.stat().st_size for _, f in found if isinstance(f, Path))
        for kind, group in groupby(found, key=lambda pair: pair[0]):
            files = [file for _, file in group]
            yield from (
                (Link(kind, [f]) for f in files) if kind == Kind.TABLE else [Link(kind, files)]
            )

    @contextmanager
    def opened(self, file: Path | Source) -> Iterator[Source]:
        with Source(file) if isinstance(file, Path) else file as source:
            yield source
            self._finished_bytes += source.stored_bytes_read
            self._summary.warnings += source.warnings

    def report_progress(self, stored_bytes: int) -> None:
        """`stored_bytes` are those read of what is now open."""
        self._on_progress(self._finished_bytes + stored_bytes, self._total_bytes)

    def _expand(self, path: Path | ArrowStream, alone: bool) -> list[tuple[Kind, Input]]:
        if not isinstance(path, Path):
            frame = DataFrame(path)
            is_log = open_log_frame(frame, IgnoredLabels(), LogReport())
            return [(Kind.LOG if is_log else Kind.TABLE, frame)]
        if path != STANDARD_INPUT and path.is_dir():
            folder = survey(path, kind_of)
            self._summary.left_out_files = added(self._summary.left_out_files, folder.left_out)
            self._summary.warnings += folder.warnings
            return [(folder.kind, file) for file in folder.files]
        source = Source(path)
        if source.is_pipe or path == STANDARD_INPUT:
            return [(_required_kind(source), source)]
        with source:
            if not alone and (what := _what_to_pass_over(source)):
                self._summary.left_out_files = added(self._summary.left_out_files, {what: 1})
                return []
            return [(_required_kind(source), path)]


def open_log_frame(
    frame: DataFrame, labels: LabelNames, report: LogReport
) -> Iterator[LogChunk] | None:
    """None unless the frame holds Zeek's rows, under Zeek's names or a data set's."""
    return open_zeek_frame(frame, labels, report) or open_renamed_frame(frame, labels, report)


def _is_stored(path: Path) -> bool:
    return path != STANDARD_INPUT and (path.is_file() or path.is_dir())


def kind_of(source: Source) -> Kind | None:
    """None if it is nothing that we read."""
    if is_capture(source.head):
        return Kind.CAPTURE
    while not is_flow_log(source.name, source.head.rpartition(b"\n")[0]):
        if lacks_its_header(source.head) or not source.extend_head():
            break
    if is_flow_log(source.name, source.head):
        return Kind.LOG
    if source.head.startswith(b"#separator"):
        return None
    if open_flow_table(source, IgnoredLabels(), LogReport()):
        return Kind.LOG
    return Kind.TABLE if open_table(source) else None


def _what_to_pass_over(source: Source) -> str | None:
    """A pattern such as `*.log` brings Zeek's other logs and fresh files along."""
    if not source.head and not source.damage:
        return "empty"
    return unread_stream(source.name, source.head)


def _required_kind(source: Source) -> Kind:
    if (kind := kind_of(source)) is not None:
        return kind
    if not source.head:
        raise source.error(source.damage or "the file is empty")
    if stream := unread_stream(source.name, source.head):
        raise source.error(f"Zeek's {stream} log has no connections; give conn.log or its folder")
    if is_json_document(source.head):
        raise source.error("JSON must have one object on each line, as `jq -c '.[]'` writes")
    if lacks_its_header(source.head):
        raise source.error(
            "these rows of a Zeek log lack the header that names their columns; give the log "
            "itself, or keep its header with `zeek-cut -m` or `tail -n +1`"
        )
    raise source.error(
        "not a pcap or pcapng capture, nor a Zeek conn.log, Suricata EVE log, Argus or nfdump "
        "output, or KDD-style table in UTF-8"
    )
