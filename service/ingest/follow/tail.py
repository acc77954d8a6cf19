"""Reads one log or capture as it grows, from where it was left."""

import logging
import math
import zlib
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.capture.frames import SECOND, DamagedCaptureError, Frames
from flowgauge.feature_extractor.sources.logs.parser import LogParser
from flowgauge.feature_extractor.sources.merging import steady
from flowgauge.service.ingest.follow.content import Content
from flowgauge.service.ingest.follow.feed import BLOCK_BYTES, Poll
from flowgauge.service.ingest.follow.lines import add_lines
from flowgauge.service.ingest.follow.listing import Stamp
from flowgauge.service.ingest.follow.packets import FrameCutter
from flowgauge.service.state.codec import Packable

_CHECKED_BYTES = 256  # before the offset, to notice a file that was written anew

logger = logging.getLogger(__name__)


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
        header = position.header
        self._parser = LogParser.restored(header) if header else LogParser(position.name)

    def read(self, poll: Poll) -> bool:
        """Add a block to the poll. False if there was none."""
        position = self._position
        checked = min(position.offset, _CHECKED_BYTES)
        data = self.content.read_at(position.offset - checked, checked + BLOCK_BYTES)
        if len(data) < checked or zlib.crc32(data[:checked]) != position.checksum:
            raise ChangedError(has_shrunk=len(data) < checked)
        block, since = data[checked:], -math.inf
        backlog = int(min(max(position.backlog_bytes - position.offset, 0), len(block)))
        if cut := block.rfind(b"\n", 0, backlog) + 1:
            block, since = block[:cut], position.since
        is_last = len(data) - checked == len(block) < BLOCK_BYTES and self.content.is_complete
        end = len(block) if is_last else block.rfind(b"\n") + 1
        lines = block[:end]
        if position.is_within_a_line:
            lines = lines.partition(b"\n")[2]
        if not end and len(block) == BLOCK_BYTES:
            end = BLOCK_BYTES
            if not position.is_within_a_line:
                logger.warning("%s: skipped a line of over %d bytes", position.name, BLOCK_BYTES)
                poll.counts.skipped_rows["too long"] = (
                    poll.counts.skipped_rows.get("too long", 0) + 1
                )
        if not end:
            return False
        position.is_within_a_line = not is_last and block[end - 1 : end] != b"\n"
        position.time = add_lines(poll, self._parser, lines, since) or position.time
        position.header, position.offset = self._parser.state(), position.offset + end
        position.checksum = zlib.crc32(data[: checked + end][-_CHECKED_BYTES:])
        return True

    def skip_to_the_end(self) -> None:
        """Go on from the end of a file that has been cut back."""
        position = self._position
        position.offset = self.content.size
        checked = min(position.offset, _CHECKED_BYTES)
        last = self.content.read_at(position.offset - checked, checked)
        position.checksum, position.is_within_a_line = zlib.crc32(last), not last.endswith(b"\n")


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
