"""A file of alerts or incidents. Each line is written once, even across a crash, and for good."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.writers import joined_lines
from flowgauge.service.outputs.rotation import Rotation, private_opener
from flowgauge.service.state.documents.alert_plan import AlertPlan


class AlertFile:
    """Lines are committed first, as a plan, and written after. A plan can be carried out twice.

    So recovery never has to make the same alerts again, and newer code may decide differently.
    """

    def __init__(
        self, path: Path, largest_bytes: int, older_files: int, sensor_field: str = "host"
    ) -> None:
        self._path, self._largest_bytes = path, largest_bytes
        self._rotation = Rotation(path, largest_bytes, older_files, sensor_field)
        self.dropped = self._rotation.dropped  # lines that were deleted, by sensor

    def recover(self, plan: AlertPlan | None) -> None:
        """Finish what a crash interrupted: the last committed plan, or a rotation."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._rotation.finish_merging()
        self._open().close()
        if plan:
            self.write(plan)

    @property
    def is_due_to_rotate(self) -> bool:
        """Commit an empty plan before rotating, since a plan is about the present file."""
        return self._size() >= self._largest_bytes

    def plan(self, batches: Iterable[pa.Array], now: float) -> AlertPlan:
        """For these lines of JSON. Commit it with the step that made them."""
        content = b"".join(joined_lines(lines) for lines in batches if len(lines))
        lines = np.frombuffer(content, np.uint8)
        return AlertPlan(time=now, offset=self._size(), lines=lines)

    def write(self, plan: AlertPlan) -> None:
        """Append whatever of the plan the file does not have yet."""
        if not (lines := plan.lines.tobytes()):
            return
        with self._open() as file:
            file.write(_missing(file, plan.offset, lines))
            file.flush()
            os.fdatasync(file)

    def rotate(self) -> None:
        """Begin a new file."""
        self._rotation.rotate()
        self._open().close()

    def _size(self) -> int:
        try:
            return self._path.stat().st_size
        except FileNotFoundError:  # someone else rotated it
            return 0

    def _open(self) -> BinaryIO:
        return open(self._path, "a+b", opener=private_opener)


def _missing(file: BinaryIO, offset: int, lines: bytes) -> bytes:
    """If something else changed the file, that is all of it: better a line twice than never."""
    offset = min(offset, size := file.seek(0, os.SEEK_END))
    planned = _ending_for(file, offset) + lines
    file.seek(offset)
    written = file.read(len(planned))
    return (
        planned[len(written) :] if planned.startswith(written) else _ending_for(file, size) + lines
    )


def _ending_for(file: BinaryIO, offset: int) -> bytes:
    """What half a line before the offset needs."""
    file.seek(max(offset - 1, 0))
    return b"\n" if offset and file.read(1) != b"\n" else b""
