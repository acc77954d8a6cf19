"""What a follower needs from the thing that it follows."""

from dataclasses import dataclass, field
from typing import Protocol

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.flow_tables.parts import Parts
from flowgauge.service.ingest.follow.checkpoint import Changes
from flowgauge.service.state.counts import Counts

BLOCK_BYTES = 1 << 20  # read at a time
ROWS_A_POLL = 8000  # a poll ends once it has so many; with one more block they fit a message


@dataclass
class Poll:
    """What was new at one look."""

    chunks: list[LogChunk] = field(default_factory=list)  # from logs
    parts: list[Parts] = field(default_factory=list)  # from flow meters
    records: list[Records] = field(default_factory=list)  # from packets
    counts: Counts = field(default_factory=Counts)  # of this poll alone
    bytes_read: int = 0
    behind_at: float | None = None  # if more is waiting: about when that was written
    has_ended: bool = False

    @property
    def is_full(self) -> bool:
        """Whether it should be sent before more is read."""
        rows = sum(chunk.rows for chunk in self.chunks) + sum(map(len, self.records))
        rows += sum(len(batch.parts) for batch in self.parts)
        return rows >= ROWS_A_POLL or self.bytes_read >= 64 * BLOCK_BYTES

    def pass_over(self, cause: str, size: int) -> None:
        """Count bytes that are in no row."""
        if size:
            self.counts.skipped_bytes[cause] = self.counts.skipped_bytes.get(cause, 0) + size


class Feed(Protocol):
    """A source of rows or packets that can say where it has got to."""

    def poll(self, is_last: bool) -> Poll:
        """Does not wait. `is_last` asks only for what could not be taken up again later."""

    def changes(self) -> Changes:
        """What must be saved so that a restart goes on after the last poll."""

    def acknowledge(self) -> None:
        """All that was polled has reached the sensor."""

    def close(self) -> None:
        """Release its files or connections."""
