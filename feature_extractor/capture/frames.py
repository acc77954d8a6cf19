"""A batch of captured frames: one buffer and an index into it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from flowgauge.feature_extractor.base.compiled import I32, I64, Array, Bytes, Struct

SECOND = 1_000_000_000  # times are nanoseconds
LONGEST_FRAME = 1 << 20  # twice the largest segment that Linux offloads


class Frame(Struct):
    """Where a frame lies in its buffer, and when it was captured."""

    time: I64
    start: I32
    captured: I32
    wire_length: I32
    link_type: I32
    label: I32  # from a per-packet label file: a position in `Frames.label_names`


@dataclass(frozen=True)
class Frames:
    """`index` is an array of `Frame`."""

    data: Bytes
    index: Array
    label_names: tuple[str, ...] = ("",)
    then_quiet: bool = False  # a pipe has had nothing to read for a while after these

    @classmethod
    def quiet(cls) -> "Frames":
        """No frames, and none for a while."""
        return cls(np.empty(0, np.uint8), Frame.zeros(0), then_quiet=True)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: slice) -> "Frames":
        return Frames(self.data, self.index[rows], self.label_names)

    @classmethod
    def concat(cls, batches: Sequence["Frames"]) -> "Frames":
        """One batch of several, in a new buffer."""
        index = np.concatenate([batch.index.view(np.uint8) for batch in batches]).view(Frame.dtype)
        shifts = np.cumsum([0, *(len(batch.data) for batch in batches[:-1])], dtype=np.int32)
        index["start"] += np.repeat(shifts, list(map(len, batches)))
        return replace(
            batches[-1], data=np.concatenate([batch.data for batch in batches]), index=index
        )

    def trimmed(self) -> "Frames":
        """Without the bytes of other frames that share the buffer."""
        index = self.index.copy()
        first = index["start"].min(initial=len(self.data))
        end = (index["start"] + index["captured"]).max(initial=0)
        index["start"] -= first
        return replace(self, data=self.data[first:end], index=index)


class DamagedCaptureError(Exception):
    """What follows in the capture cannot be a packet."""
