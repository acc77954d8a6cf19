"""What every kind of labels can do."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.capture.frames import Frames


@dataclass(frozen=True)
class LabelSummary:
    kind: str
    labels: int
    unmatched_labels: int
    offset_seconds: float | None = None  # how far the labels' clock is ahead of the input's
    offset_note: str = ""


class Labeller:
    """Leaves records with the labels that their input gave them."""

    def prepare(self, connections: Callable[[], Iterable[Records]]) -> None:
        """Look through the whole input first, if these labels need to."""

    def mark(self, frames: Frames) -> Frames:
        return frames

    def apply(self, records: Records) -> Records:
        return records

    def summary(self, labelled_packets: int) -> LabelSummary | None:
        return None


class OneLabel(Labeller):
    def __init__(self, name: str) -> None:
        self.name = name

    def apply(self, records: Records) -> Records:
        return records.relabelled(1, ("", self.name))
