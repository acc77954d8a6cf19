"""A label for each packet: `frame number;label`, counted from 1."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flowgauge.feature_extractor.base.records import UNLABELLED, Records
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.feature_extractor.labels.labeller import LabelSummary, Replacing
from flowgauge.feature_extractor.text.label_names import LabelNames
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import Layout, column_name, read_delimited

_COLUMNS = ("frame", "label")
_FRAME_HEADERS = {"frame", "frame_number", "packet", "packet_number", "no", "no_"}


def recognise_packet_labels(cells: list[str]) -> tuple[Sequence[str], bool] | None:
    """A `Recogniser` of two columns, with or without a header."""
    names = ["frame" if name in _FRAME_HEADERS else name for name in map(column_name, cells)]
    if set(_COLUMNS) <= set(names):
        return names, True
    if len(cells) < 2 or not cells[1] or any(cells[2:]):
        return None
    is_header = column_name(cells[0]) in _FRAME_HEADERS
    is_row = cells[0].isdigit() and " " not in cells[1]
    return (_COLUMNS, is_header) if is_header or is_row else None


class PacketLabels(Replacing):
    """A connection is an attack if any of its packets is."""

    def __init__(self, source: Source, layout: Layout, names: LabelNames) -> None:
        super().__init__()
        numbers, codes = [np.empty(0)], [np.empty(0, np.int32)]
        for cells in read_delimited(source, layout, _COLUMNS):
            numbers.append(cells.numbers("frame", whole=True))
            cells.require(numbers[-1] >= 1, "frame", "is no frame number; they count from 1")
            codes.append(names.read(cells, "label"))
        order = np.argsort(np.concatenate(numbers), kind="stable")
        self._numbers = np.concatenate(numbers)[order].astype(np.int64)
        self._codes = np.concatenate(codes)[order]
        self._names = names.names
        self._next_number = 1

    def mark(self, frames: Frames) -> Frames:
        first, self._next_number = self._next_number, self._next_number + len(frames)
        rows = slice(*np.searchsorted(self._numbers, [first, self._next_number]))
        index = frames.index.copy()
        np.maximum.at(index["label"], self._numbers[rows] - first, self._codes[rows])
        return replace(frames, index=index, label_names=self._names)

    def apply(self, records: Records) -> Records:
        return records if self._next_number > 1 else records.relabelled(UNLABELLED, [""])

    def summary(self, labelled_packets: int) -> LabelSummary:
        labels = int(np.count_nonzero(self._codes))
        return LabelSummary("packets", labels, labels - labelled_packets)
