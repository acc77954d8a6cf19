"""What a reading has read, skipped and left out so far."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from flowgauge.feature_extractor.labels.labeller import LabelSummary

LATE_ROWS = "rows that came late, and got their windows from the history around their start"
CROWDED_OUT = "connections that left a full minute window early"


@dataclass
class ReadingSummary:
    """What was read and what was left out, counted as it goes."""

    files: int = 0
    left_out_files: dict[str, int] = field(default_factory=dict)  # of folders, by name
    packets: int = 0
    skipped_packets: dict[str, int] = field(default_factory=dict)  # by reason
    rows: dict[str, int] = field(default_factory=dict)  # read from logs, by stream
    skipped_rows: dict[str, int] = field(default_factory=dict)  # by reason
    left_out_rows: dict[str, int] = field(default_factory=dict)  # of streams that are not used
    connections: int = 0
    unlabelled_connections: int = 0
    labels: LabelSummary | None = None
    label_words: dict[str, str] = field(default_factory=dict)  # how each was read
    events: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    shows: list[str] = field(default_factory=list)  # the kinds of event that the inputs can show

    def add_shown(self, kinds: Iterable[str]) -> None:
        """Note that an input can show these kinds of event."""
        self.shows = sorted({*self.shows, *kinds})


def added(counts: Mapping[str, int], more: Mapping[str, int]) -> dict[str, int]:
    """The sums, without those that are 0."""
    return dict(Counter(counts) + Counter(more))
