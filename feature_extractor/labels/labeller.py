"""What every kind of labels can do."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.feature_extractor.text.label_names import IgnoredLabels, LabelNames


@dataclass(frozen=True)
class LabelSummary:
    """How many of a file's labels found their connections."""

    kind: str
    labels: int
    unmatched_labels: int
    offset_seconds: float | None = None  # how far the labels' clock is ahead of the input's
    offset_note: str = ""


class Labeller:
    """Leaves records with the labels that their input gave them."""

    def __init__(self, mapping: Mapping[str, str] | None = None) -> None:
        self.input_labels = LabelNames(mapping)  # for reading the input's own label column
        self.words = self.input_labels.words  # how each word was read

    def prepare(self, connections: Callable[[], Iterable[Records]]) -> None:
        """Look through the whole input first, if these labels need to."""

    def mark(self, frames: Frames) -> Frames:
        """Label packets, before they become records."""
        return frames

    def apply(self, records: Records) -> Records:
        """Label a batch of records."""
        return records

    def summary(self, labelled_packets: int) -> LabelSummary | None:
        """After the last batch: how many labels matched. None without a label file."""
        return None


class Replacing(Labeller):
    """Labels that take the place of the input's own."""

    def __init__(self) -> None:
        self.input_labels, self.words = IgnoredLabels(), {}


class OneLabel(Replacing):
    """The same label for every record."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.input_labels.note(name, name)
        self.words = self.input_labels.words

    def apply(self, records: Records) -> Records:
        return records.relabelled(1, ("", self.name))
