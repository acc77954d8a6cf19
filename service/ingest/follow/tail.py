"""Reads one log or capture as it grows, from where it was left."""

import logging
import math
import re
import time
import zlib
from typing import Any, NamedTuple

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.capture.frames import SECOND, DamagedCaptureError, Frames
from flowgauge.feature_extractor.sources.logs.parser import AFTER_NULS
from flowgauge.feature_extractor.sources.merging import steady
from flowgauge.service.ingest.follow.content import Content
from flowgauge.service.ingest.follow.feed import BLOCK_BYTES, Poll
from flowgauge.service.ingest.follow.lines import LineReader
from flowgauge.service.ingest.follow.listing import Stamp
from flowgauge.service.ingest.follow.packets import FrameCutter
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.counts import NULS

CHECKED_BYTES = 256  # before the offset, to notice a file that was written anew
GAP_SECONDS = 600  # for which NULs may still be filled in
_MOST_GAPS, _LONGEST_GAP = 100, 8 * BLOCK_BYTES
_GAP_END = re.compile(rb"\n|\0" + AFTER_NULS)
_TOO_LONG = "too long"

logger = logging.getLogger(__name__)


class Gap(NamedTuple):
    """A line with NULs. Over NFS, they stand for bytes that have not reached this machine yet."""

    start: int
    end: int
    seen_at: float


class Position(Packable):
    """How far one content has been read, under whatever names it has had."""

    name: str  # its last path, for messages
    inode: int
    is_capture: bool
    is_compressed: bool
    time: float  # about when the next rows were written
    offset: int = 0  # in the decompressed content
    checksum: int = 0  # of the bytes just before the offset
    header: dict[str, Any] | None = None  # the parser's state
    is_within_a_line: bool = False  # one that is being skipped
    gaps: list[Gap] = []  # before the offset, and not read yet
    packets: int = 0
    read_through: Stamp | None = None  # the file had nothing more when it looked like this
    since: float = -math.inf  # older rows are left out, but only among the first `backlog_bytes`
    backlog_bytes: float = 0
    missing_since: float | None = None


class ChangedError(Exception):
    """The file no longer holds what was read from it."""

    def __init__(self, has_shrunk: bool) -> None:
        self.has_shrunk = has_shrunk


class LogTail:
    """Takes whole lines only, since the last may be half written."""

    def __init__(self, content: Content, position: Position) -> None:
        self.content, self._position = content, position
        self._reader = LineReader(position.name, position.header)

    def read(self, poll: Poll, size: int) -> bool:
        """Add a block of up to so many bytes to the poll. False if there was none."""
        position = self._position
        if position.gaps and self._close_a_gap(poll):
            return True
        before, block = self._read_on(size)
        since, is_last = -math.inf, len(block) < BLOCK_BYTES and self.content.is_complete
        backlog = int(min(max(position.backlog_bytes - position.offset, 0), len(block)))
        if cut := block.rfind(b"\n", 0, backlog) + 1:
            block, since, is_last = block[:cut], position.since, is_last and cut == len(block)
        if not self.content.is_compressed and (nul := block.find(0)) >= 0:
            if not (end := block.rfind(b"\n", 0, nul) + 1):
                return self._open_a_gap(poll)
            block = block[:end]
        end = len(block) if is_last else _end_of_lines(block)
        lines = block[:end]
        if position.is_within_a_line:
            lines = lines.partition(b"\n")[2]
        if not end and len(block) >= BLOCK_BYTES:
            end = BLOCK_BYTES
            if not position.is_within_a_line:
                logger.warning("%s: skipped a line of over %d bytes", position.name, BLOCK_BYTES)
                poll.counts.skipped_rows[_TOO_LONG] = poll.counts.skipped_rows.get(_TOO_LONG, 0) + 1
        if not end:
            return False
        position.is_within_a_line = not is_last and block[end - 1 : end] != b"\n"
        position.time = self._reader.add(poll, lines, since) or position.time
        position.header, position.offset = self._reader.state(), position.offset + end
        position.checksum = zlib.crc32((before + block[:end][-CHECKED_BYTES:])[-CHECKED_BYTES:])
        return True

    def _read_on(self, size: int) -> tuple[bytes, bytes]:
        """The bytes just before the offset, which must be as they were, and a block from there."""
        offset = self._position.offset
        checked = min(offset, CHECKED_BYTES)
        data = self.content.read_at(offset - checked, checked + size)
        before = self._without_gaps(data[:checked])
        if len(data) < checked or zlib.crc32(before) != self._position.checksum:
            raise ChangedError(has_shrunk=len(data) < checked)
        return before, data[checked:]

    def _without_gaps(self, before: bytes) -> bytes:
        """With NULs wherever a gap lies, so that the checksum holds when it is filled."""
        blanked, first = np.frombuffer(before, np.uint8).copy(), self._position.offset - len(before)
        for gap in self._position.gaps:
            blanked[max(gap.start - first, 0) : max(gap.end - first, 0)] = 0
        return blanked.tobytes()

    def _renew_checksum(self) -> None:
        position = self._position
        checked = min(position.offset, CHECKED_BYTES)
        before = self.content.read_at(position.offset - checked, checked)
        position.checksum = zlib.crc32(self._without_gaps(before))

    def _open_a_gap(self, poll: Poll) -> bool:
        """Go on after the line with NULs at the offset. False if nothing follows them yet."""
        position = self._position
        at, nuls = position.offset, 0
        while block := self.content.read_at(at, BLOCK_BYTES):
            if end := _GAP_END.search(block):
                poll.pass_over(NULS, nuls + block.count(0, 0, end.end()))
                position.gaps.append(Gap(position.offset, at + end.end(), time.time()))
                position.offset, position.is_within_a_line = at + end.end(), False
                self._renew_checksum()
                return True
            at, nuls = at + len(block), nuls + block.count(0)
        return False

    def _close_a_gap(self, poll: Poll) -> bool:
        """Read one that has been filled, or give up one that has waited for long enough."""
        position, content = self._position, self.content
        if not content.is_compressed:  # which can be read only forwards, and cannot change
            self._read_on(0)
        for gap in position.gaps:
            start = min(gap.start, max(position.offset - CHECKED_BYTES, 0))
            size = min(gap.end - gap.start, _LONGEST_GAP)
            text = content.read_at(start, gap.start - start + size)[gap.start - start :]
            is_late = time.time() - gap.seen_at > GAP_SECONDS or len(position.gaps) > _MOST_GAPS
            if 0 not in text or is_late or content.is_compressed:
                position.gaps.remove(gap)
                self._reader.add(poll, text.replace(b"\0", b"").removesuffix(b"\n") + b"\n")
                if gap.end > position.offset - CHECKED_BYTES:
                    self._renew_checksum()
                return True
        return False

    def skip_to_the_end(self) -> None:
        """Go on from the end of a file that has been cut back."""
        position = self._position
        position.offset = self.content.size
        position.gaps = []
        self._renew_checksum()
        position.is_within_a_line = self.content.read_at(max(position.offset - 1, 0), 1) != b"\n"


class CaptureTail:
    """Reads from the first byte, for the headers, and skips the packets that were sent before."""

    def __init__(self, content: Content, position: Position) -> None:
        self.content, self._position = content, position
        self.times_ns: Array = np.empty(0, np.int64)  # of the buffered frames, never falling
        self._frames, self._cutter = Frames.quiet(), FrameCutter(content.head)
        self._offset = self._packets = 0
        self._is_damaged = False

    def read(self, poll: Poll) -> bool:
        """Fill the buffer if it is empty. False if there are no more frames."""
        content = self.content
        if not content.is_compressed and content.read_at(0, len(content.head)) != content.head:
            raise ChangedError(has_shrunk=True)
        while not len(self.times_ns):
            if self._is_damaged or not (block := content.read_at(self._offset, BLOCK_BYTES)):
                return False
            self._frames = self._new_frames(block)
            self.times_ns = steady(self._frames.index["time"])
            self._offset += len(block)
            poll.bytes_read += len(block)
        return True

    def take(self, until_ns: int) -> tuple[Frames, Array]:
        """The buffered frames up to this time, and their times."""
        count = int(np.searchsorted(self.times_ns, until_ns, "right"))
        taken = self._frames[:count], self.times_ns[:count]
        self._position.packets += count
        self._position.time = float(self.times_ns[min(count, len(self.times_ns) - 1)] / SECOND)
        self._frames, self.times_ns = self._frames[count:], self.times_ns[count:]
        return taken

    def _new_frames(self, block: bytes) -> Frames:
        position, batches = self._position, []
        try:
            for batch in self._cutter.feed(block):
                batches.append(batch.trimmed())
        except DamagedCaptureError as error:
            logger.warning("%s is damaged, so the rest of it is lost: %s", position.name, error)
            self._is_damaged = True
        frames = Frames.concat(batches) if batches else Frames.quiet()
        if self._offset < position.backlog_bytes:
            is_recent = np.append(frames.index["time"] >= position.since * SECOND, True)
            position.packets = max(position.packets, self._packets + int(is_recent.argmax()))
        first, self._packets = max(position.packets - self._packets, 0), self._packets + len(frames)
        return frames[first:]


def _end_of_lines(block: bytes) -> int:
    """Of the whole ones, up to the first that is too long."""
    end = 0
    while further := block.rfind(b"\n", end, end + BLOCK_BYTES) + 1:
        end = further
    return end
