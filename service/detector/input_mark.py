"""Knows an input again by how it begins, whatever it is called and however it is sent."""

import zlib
from dataclasses import dataclass

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array

_ROWS = 1000


@dataclass
class InputMark:
    """A checksum of an input's first rows."""

    rows: int = 0
    checksum: int = 0

    def add(self, times: Array, inputs: Array) -> None:
        """The next rows."""
        if (count := min(len(times), _ROWS - self.rows)) > 0:
            rows = np.column_stack([np.nan_to_num(times[:count]), inputs[:count]])
            self.rows += count
            self.checksum = zlib.crc32(rows.tobytes(), self.checksum)
