"""Standard input or a named pipe as a feed, of a log or of a capture."""

import logging
import os
import select
import time
from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.capture.frames import DamagedCaptureError
from flowgauge.feature_extractor.sources.captures import is_capture
from flowgauge.feature_extractor.text.source import STANDARD_INPUT
from flowgauge.service.ingest.follow.checkpoint import Changes
from flowgauge.service.ingest.follow.feed import BLOCK_BYTES, Poll
from flowgauge.service.ingest.follow.lines import LineReader
from flowgauge.service.ingest.follow.packets import CapturedLink, FrameCutter

_MAGIC_BYTES = 4
_QUIET_SECONDS = 0.2  # without a byte, after which the writer is taken to have no backlog
_LONGEST_POLL_SECONDS = 1

logger = logging.getLogger(__name__)


class PipeFeed:
    """Ends with standard input. A named pipe is kept open, for whoever writes to it next."""

    def __init__(self, path: Path, max_flows: int) -> None:
        self._max_flows = max_flows
        is_standard = path == STANDARD_INPUT
        self._name = "standard input" if is_standard else str(path)
        self._descriptor = os.dup(0) if is_standard else _open_named(path)
        self._reader, self._rest = LineReader(self._name), b""
        self._capture: tuple[FrameCutter, CapturedLink] | None = None
        self._is_recognised, self._is_shown, self._time = False, True, time.time()
        logger.warning(
            "%s cannot be read twice: rows that are written while no follower runs, or are under "
            "way when it is killed, are lost",
            self._name,
        )

    def poll(self, is_last: bool) -> Poll:
        poll, deadline = Poll(), time.monotonic() + _LONGEST_POLL_SECONDS
        while not (poll.is_full or poll.has_ended) and time.monotonic() < deadline:
            block, poll.has_ended = self._read(deadline)
            if not block:
                break
            self._take(poll, block)
        if poll.has_ended:
            self._take(poll, b"" if self._capture else b"\n")
        elif poll.is_full and not is_last:
            poll.behind_at = self._time
        if self._capture:
            self._end_packets(poll, self._capture[1], is_last or poll.has_ended)
        return poll

    def changes(self) -> Changes:
        return {}

    def acknowledge(self) -> None:
        pass

    def close(self) -> None:
        os.close(self._descriptor)

    def _read(self, deadline: float) -> tuple[bytes, bool]:
        """Up to a block, and whether the writer has closed the pipe."""
        block = bytearray()
        while len(block) < BLOCK_BYTES and time.monotonic() < deadline:
            if not select.select([self._descriptor], [], [], _QUIET_SECONDS)[0]:
                break
            if not (part := os.read(self._descriptor, BLOCK_BYTES - len(block))):
                return bytes(block), True
            block += part
        return bytes(block), False

    def _take(self, poll: Poll, block: bytes) -> None:
        data, self._rest = self._rest + block, b""
        if not self._is_recognised and len(data) >= _MAGIC_BYTES:
            if is_capture(data):
                self._capture = FrameCutter(data), CapturedLink().limited_to(self._max_flows)
            self._is_recognised = True
        if self._capture:
            self._take_packets(poll, data, *self._capture)
            return
        end = data.rfind(b"\n") + 1 if self._is_recognised else 0
        if len(data) - end > BLOCK_BYTES:  # no row is so long, and the parser counts it as bad
            end = len(data)
        self._rest = data[end:]
        self._time = self._reader.add(poll, data[:end]) or self._time

    def _take_packets(
        self, poll: Poll, data: bytes, cutter: FrameCutter, link: CapturedLink
    ) -> None:
        poll.bytes_read += len(data)
        self._time = time.time()
        try:
            for frames in cutter.feed(data):
                link.feed(poll, frames)
        except DamagedCaptureError as error:
            logger.error("%s is damaged, so nothing more can be read: %s", self._name, error)
            poll.has_ended = True

    def _end_packets(self, poll: Poll, link: CapturedLink, is_final: bool) -> None:
        if is_final:
            link.finish(poll)
        elif poll.counts.packets:
            link.flush(poll)
        elif not self._is_shown:
            link.show_open(poll)
        self._is_shown = not poll.counts.packets


def _open_named(path: Path) -> int:
    try:
        # As a writer too, so that it does not end whenever its real writer restarts.
        is_inherited = path.is_relative_to("/dev") or path.is_relative_to("/proc")
        return os.open(path, os.O_RDONLY if is_inherited else os.O_RDWR)
    except OSError as error:
        raise InputError(path, (error.strerror or "cannot be opened").lower()) from error
