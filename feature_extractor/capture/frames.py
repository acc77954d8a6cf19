"""A batch of captured frames: one buffer and an index into it."""

from dataclasses import dataclass

from feature_extractor.compiled import I32, I64, Array, Bytes, Struct

SECOND = 1_000_000_000  # times are nanoseconds
LONGEST_FRAME = 1 << 20  # twice the largest segment that Linux offloads


class Frame(Struct):
    time: I64
    start: I32
    captured: I32
    wire_length: I32
    link_type: I32
    label: I32  # from a per-packet label file: a position in `Frames.label_names`


@dataclass(frozen=True)
class Frames:
    data: Bytes
    index: Array
    label_names: tuple[str, ...] = ("",)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: slice) -> "Frames":
        return Frames(self.data, self.index[rows], self.label_names)


class DamagedCaptureError(Exception):
    """What follows in the capture cannot be a packet."""
