"""Alerts as lines in a rotating file, each written once even across a crash."""

import os
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from flowgauge.feature_extractor.base.writers import joined_lines


class EveFile:
    """A reader may have seen whatever was written, so nothing is ever taken back.

    Lines past the committed size are those of messages that will be applied again, with the
    same result. They are recognised then, and not written twice.
    """

    def __init__(self, path: Path, largest: int, older_files: int, committed_size: int) -> None:
        self._path, self._largest, self._older_files = path, largest, older_files
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._open() as file:
            self.size = min(committed_size, file.seek(0, os.SEEK_END))
            file.seek(self.size)
            self._written_already = memoryview(file.read())

    @property
    def is_due_to_rotate(self) -> bool:
        return self.size >= self._largest and not self._written_already

    def write(self, batches: Iterable[pa.Array]) -> None:
        if not (pieces := [joined_lines(lines) for lines in batches if len(lines)]):
            return
        with self._open() as file:
            for piece in pieces:
                file.write(self._unwritten(piece))
            file.flush()
            os.fdatasync(file)
            self.size = file.tell() - len(self._written_already)

    def rotate(self) -> None:
        """The new size must be committed before the next write."""
        names = [self._path, *(Path(f"{self._path}.{n + 1}") for n in range(self._older_files))]
        for newer, older in reversed(list(pairwise(names))):
            if newer.exists():
                newer.replace(older)
        self._path.unlink(missing_ok=True)
        self._open().close()
        self.size = 0

    def _unwritten(self, piece: memoryview) -> memoryview:
        former = self._written_already
        if not (overlap := min(len(former), len(piece))):
            return piece
        if bytes(former[:overlap]) == bytes(piece[:overlap]):
            self._written_already = former[overlap:]
            return piece[overlap:]
        # Something else changed the file. Better an alert twice than not at all.
        self._written_already = memoryview(b"")
        return piece if former[-1] == ord("\n") else memoryview(b"\n" + piece)

    def _open(self) -> BinaryIO:
        return open(self._path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o640))
