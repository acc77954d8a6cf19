"""What was read of some logs, and what was not."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from flowgauge.feature_extractor.sources.flow_logs import LogChunk, Stream
from flowgauge.feature_extractor.text.cells import BadCellsError, Cells
from flowgauge.feature_extractor.text.label_names import LabelNames

BAD_ROW, OTHER_PROTOCOL = "damaged", "not TCP, UDP or ICMP"
NUL_BYTES = "NUL bytes passed over"
_MOST_WARNINGS, _MOST_STREAMS = 10, 100


@dataclass
class LogReport:
    """Counts of rows. Each row is read, skipped or left out."""

    read: Counter[str] = field(default_factory=Counter)  # by stream
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    left_out: Counter[str] = field(default_factory=Counter)  # by stream: those of no use to us
    nul_bytes: int = 0  # that stood between or within rows
    warnings: list[str] = field(default_factory=list)  # they name the first bad rows
    shows: set[str] = field(default_factory=set)  # the kinds of event that these logs can show

    def bad_rows(self, count: int, first: str) -> None:
        """`first` says where the first of them is, and what is wrong with it."""
        self.skipped[BAD_ROW] += count
        if len(self.warnings) < _MOST_WARNINGS:
            others = f" and {count - 1:,} more like it were" if count > 1 else " was"
            self.warnings.append(f"{first}; that row{others} skipped")

    def advise(self, advice: str) -> None:
        """Add a warning, unless it has been given."""
        if advice not in self.warnings:
            self.warnings.append(advice)

    def leave_out(self, stream: str, count: int) -> None:
        """Count rows of a stream that we have no use for."""
        has_room = stream in self.left_out or len(self.left_out) < _MOST_STREAMS
        self.left_out[stream if stream and has_room else "other"] += count

    def rows_of(self, cells: Cells, name: str, stream: Stream, labels: LabelNames) -> LogChunk:
        """As `sound_rows`, for one of Zeek's or Suricata's streams."""
        chunk = self.sound_rows(
            cells, lambda c: stream.read(c, labels), name, stream.has_connections
        )
        if stream.advice and (advice := stream.advice(cells, chunk)):
            self.advise(advice)
        if len(cells):
            self.shows.update(stream.shows)
        if len(chunk.events):
            self.shows.update(chunk.events["kind"].unique().to_pylist())
        return chunk

    def sound_rows(
        self,
        cells: Cells,
        convert: Callable[[Cells], LogChunk],
        stream: str = "flow",
        has_connections: bool = True,
    ) -> LogChunk:
        """Convert and count the rows, less those with a cell that cannot be read."""
        while len(cells):
            try:
                chunk = convert(cells)
            except BadCellsError as error:
                self.bad_rows(len(error.lines), str(error))
                cells = cells.where(~np.isin(cells.lines[: len(cells)], error.lines))
                continue
            other_protocols = len(cells) - len(chunk) if has_connections else 0
            self.read += Counter({stream: len(cells) - other_protocols})
            self.skipped += Counter({OTHER_PROTOCOL: other_protocols})
            return chunk
        return LogChunk()
