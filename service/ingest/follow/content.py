"""A file's content, whatever the file is called and whether or not it has been compressed."""

import contextlib
import hashlib
import os
import re
import statistics
from datetime import UTC, datetime
from pathlib import Path

from flowgauge.feature_extractor.capture.frames import SECOND, DamagedCaptureError
from flowgauge.feature_extractor.sources.captures import is_capture
from flowgauge.feature_extractor.text.source import Source
from flowgauge.service.ingest.follow.feed import BLOCK_BYTES
from flowgauge.service.ingest.follow.packets import FrameCutter

HEAD_BYTES = 1 << 17
_FIRST_ROW = re.compile(rb"^(?!#).*\d{4}.*\n", re.M)  # unlike a header, a row has a time in it
_TIME = re.compile(rb"(?<![\d.])(\d{10})(?:\d{3})?\b|(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?)")
_SAMPLED_ROWS = 50


class Content:
    """Read forwards. It stays readable when its file is renamed or deleted."""

    def __init__(self, path: Path) -> None:
        with contextlib.ExitStack() as stack:
            self._descriptor = stack.enter_context(path.open("rb", buffering=0)).fileno()
            self._source = stack.enter_context(Source(path))
            self._opened = stack.pop_all()
        self.head = self._source.head[:HEAD_BYTES]
        self.inode = os.fstat(self._descriptor).st_ino
        self.hole_bytes = self._source.hole_bytes  # NULs before it, which offsets do not count
        self.is_compressed = self._source.is_recoded
        self._window, self._window_at = b"", 0  # what was last decompressed

    @property
    def is_complete(self) -> bool:
        """After reading to its end: whether nothing more can come."""
        return self.is_compressed and not self._source.damage

    @property
    def size(self) -> int:
        """In bytes, as stored just now."""
        return os.fstat(self._descriptor).st_size - self.hole_bytes

    def read_at(self, offset: int, size: int) -> bytes:
        """In compressed content, not before the offset of the last call."""
        if not self.is_compressed:
            return os.pread(self._descriptor, size, self.hole_bytes + offset)
        while True:
            passed = min(offset - self._window_at, len(self._window))
            self._window, self._window_at = self._window[passed:], self._window_at + passed
            if len(self._window) >= size or not (block := self._source.stream.read(BLOCK_BYTES)):
                return self._window[:size]
            self._window += block

    def close(self) -> None:
        """Release the file."""
        self._opened.close()


def identity_of(head: bytes) -> str | None:
    """A hash of the content up to the end of its first row or packet; None until it has one."""
    if is_capture(head):
        end = _first_packet(head)[0]
    else:
        end = row.end() if (row := _FIRST_ROW.search(head)) else 0
    if not end and len(head) < HEAD_BYTES:
        return None
    return hashlib.blake2b(head[: end or None], digest_size=12).hexdigest()


def start_of(head: bytes) -> float:
    """About when the first rows or packets were written, for reading files in order."""
    if is_capture(head):
        return _first_packet(head)[1]
    times = []
    for line in head.split(b"\n", _SAMPLED_ROWS)[:_SAMPLED_ROWS]:
        if not line.startswith(b"#") and (match := _TIME.search(line)):
            with contextlib.suppress(ValueError, OverflowError):
                times.append(int(match[1]) if match[1] else _seconds(match[2].decode()))
    return statistics.median(times or [0])


def _seconds(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _first_packet(head: bytes) -> tuple[int, float]:
    """Where it ends, and its time."""
    with contextlib.suppress(DamagedCaptureError):
        for frames in FrameCutter(head).feed(head):
            first = frames.index[0]
            return int(first["start"] + first["captured"]), float(first["time"] / SECOND)
    return 0, 0
