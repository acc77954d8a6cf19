"""Files and folders as a feed. Rotation is no special case: a file is known by its content."""

import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError, printable
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.sources.merging import in_order
from flowgauge.service.ingest.follow.catalogue import Catalogue
from flowgauge.service.ingest.follow.checkpoint import Changes, Checkpoint
from flowgauge.service.ingest.follow.content import Content, identity_of
from flowgauge.service.ingest.follow.feed import BLOCK_BYTES, Poll
from flowgauge.service.ingest.follow.forks import first_identity
from flowgauge.service.ingest.follow.packets import CapturedLink
from flowgauge.service.ingest.follow.tail import CaptureTail, ChangedError, LogTail

_SCAN_SECONDS = 1  # between scans, during a backlog
_QUICK_SCAN_SECONDS, _LONGEST_REST_SECONDS = 0.1, 5  # a large tree is scanned less often
_UNLINKED_SECONDS = 60  # for which a file that was moved or deleted is still read
_MOST_OPEN = 100  # files
_LARGE_BLOCK_BYTES = 4 * BLOCK_BYTES  # its rows still fit a message
_LINK = "link"

logger = logging.getLogger(__name__)


class FileFeed:
    """Reads the oldest first, so that the logs of one folder go roughly in step."""

    def __init__(
        self, paths: Sequence[Path], checkpoint: Checkpoint, since: float, max_flows: int
    ) -> None:
        paths = [path.absolute() for path in paths]
        for path in paths:
            if not path.parent.is_dir():
                raise InputError(path, "no such file or folder")
            if not path.exists():
                logger.warning("%s is not there yet; waiting for it", printable(str(path)))
        self._catalogue = Catalogue(paths, checkpoint, since)
        saved = checkpoint.load(CapturedLink, _LINK).get("")
        self._link, self._max_flows = saved and saved.limited_to(max_flows), max_flows
        self._link_has_changed = self._link_is_shown = False
        self._tails: dict[str, LogTail | CaptureTail] = {}  # the last was read most recently
        self._named_at: dict[str, float] = {}
        self._waiting: set[str] = set()
        self._scanned_at, self._rest_seconds = -math.inf, 0.0

    def poll(self, is_last: bool) -> Poll:
        poll, positions = Poll(), self._catalogue.positions
        if is_last:
            return Poll(behind_at=self._behind_at())
        pause_seconds = max(self._rest_seconds, _SCAN_SECONDS if self._waiting else 0)
        if time.time() - self._scanned_at >= pause_seconds:
            self._scan(poll)
        elif not self._waiting:
            self._waiting = set(self._tails)
        while self._waiting and not poll.is_full:
            identity = min(self._waiting, key=lambda identity: (positions[identity].time, identity))
            if not self._read(identity, poll):
                self._waiting.discard(identity)
            elif isinstance(tail := self._tails[identity], CaptureTail):
                self._take_packets(tail, poll)
        poll.behind_at = self._behind_at()
        if not self._waiting:
            self._catalogue.catch_up(self._scanned_at)
        if self._link and poll.counts.packets:
            self._link.flush(poll)
            self._link_has_changed, self._link_is_shown = True, False
        elif self._link and not (self._waiting or self._link_is_shown):
            self._link.show_open(poll)
            self._link_has_changed = self._link_is_shown = True
        return poll

    def changes(self) -> Changes:
        link: Changes = {_LINK: self._link} if self._link_has_changed else {}
        self._link_has_changed = False
        return self._catalogue.changes() | link

    def acknowledge(self) -> None:
        pass

    def close(self) -> None:
        for identity in list(self._tails):
            self._close(identity)

    def _behind_at(self) -> float | None:
        positions = self._catalogue.positions
        return min((positions[identity].time for identity in self._waiting), default=None)

    def _scan(self, poll: Poll) -> None:
        now = self._scanned_at = time.time()
        catalogue = self._catalogue
        for cause, size in catalogue.scan(now, self._tails).items():
            poll.pass_over(cause, size)
        if (seconds := time.time() - now) > _QUICK_SCAN_SECONDS:
            self._rest_seconds = min(seconds / _QUICK_SCAN_SECONDS, _LONGEST_REST_SECONDS)
        else:
            self._rest_seconds = 0
        self._waiting = {
            identity
            for identity, found in catalogue.files.items()
            if found.entry.stamp != catalogue.positions[identity].read_through
            or catalogue.positions[identity].gaps
        }
        for identity in self._tails:
            if identity in catalogue.files:
                self._named_at[identity] = now
            else:
                self._waiting.add(identity)

    def _read(self, identity: str, poll: Poll) -> bool:
        """One block of a content. False if it has no more for now."""
        position, found = self._catalogue.positions[identity], self._catalogue.files.get(identity)
        try:
            if not (tail := self._tail(identity)):
                return False
            if self._read_block(tail, poll):
                position.read_through = None
                self._catalogue.note(identity)
                return True
        except ChangedError as error:
            return self._after_a_change(identity, error.has_shrunk)
        except (OSError, InputError) as error:
            logger.warning("%s cannot be read: %s", position.name, printable(str(error)))
            self._close(identity)
        if found:
            if position.read_through != found.entry.stamp:
                position.read_through = found.entry.stamp
                self._catalogue.note(identity)
            if found.is_compressed:
                self._close(identity)
        elif time.time() - self._named_at.get(identity, 0) > _UNLINKED_SECONDS:
            position.missing_since = time.time()
            self._catalogue.note(identity)
            self._close(identity)
        return False

    def _read_block(self, tail: LogTail | CaptureTail, poll: Poll) -> bool:
        """A large one costs less for each row, but would put its log out of step with others."""
        if isinstance(tail, CaptureTail):
            return tail.read(poll)
        is_alone = len(self._waiting) == 1 and not poll.bytes_read
        return tail.read(poll, _LARGE_BLOCK_BYTES if is_alone else BLOCK_BYTES)

    def _take_packets(self, first: CaptureTail, poll: Poll) -> None:
        """Merged by time with those of any captures that overlap, such as a tap's other half."""
        positions, until_ns, tails = self._catalogue.positions, int(first.times_ns[-1]), [first]
        captures = (identity for identity in self._waiting if positions[identity].is_capture)
        for identity in sorted(captures, key=lambda identity: (positions[identity].time, identity)):
            if positions[identity].time * SECOND > until_ns or len(tails) > _MOST_OPEN // 2:
                break
            if not self._read(identity, poll):
                self._waiting.discard(identity)
            elif isinstance(tail := self._tails[identity], CaptureTail) and tail is not first:
                until_ns = min(until_ns, int(tail.times_ns[-1]))
                tails.append(tail)
        self._link = self._link or CapturedLink().limited_to(self._max_flows)
        parts = [tail.take(until_ns) for tail in tails if tail.times_ns[0] <= until_ns]
        self._link.feed(poll, in_order(parts))

    def _tail(self, identity: str) -> LogTail | CaptureTail | None:
        position, found = self._catalogue.positions[identity], self._catalogue.files.get(identity)
        tail = self._tails.get(identity)
        if found and tail and tail.content.inode != found.entry.stamp.inode:
            self._close(identity)
            tail = None
        if found and not tail:
            try:
                content = Content(found.entry.path)
            except (FileNotFoundError, InputError):
                return None  # rotated since the scan; the next will find it
            if identity_of(content.head) != first_identity(identity):
                content.close()
                return None
            tail = (CaptureTail if position.is_capture else LogTail)(content, position)
            self._named_at[identity] = time.time()
        if tail:
            self._tails.pop(identity, None)
            self._tails[identity] = tail
            if len(self._tails) > _MOST_OPEN:
                self._close(next(iter(self._tails)))
        if found:
            position.name, position.missing_since = printable(str(found.entry.path)), None
            position.is_compressed = found.is_compressed
        return tail

    def _after_a_change(self, identity: str, has_shrunk: bool) -> bool:
        position, found = self._catalogue.positions[identity], self._catalogue.files.get(identity)
        tail = self._tails[identity]
        # The file may have been truncated since the scan. The next one looks for a copy.
        if not found or isinstance(tail, CaptureTail) or not self._catalogue.still_has(found):
            position.read_through = None
        elif not has_shrunk:
            logger.warning("%s was written anew; reading it from its start", position.name)
            position.offset = position.checksum = 0
            position.gaps = []
            position.inode, position.is_within_a_line = tail.content.inode, False
        elif tail.content.inode == position.inode and not found.is_compressed:
            logger.warning("%s was cut back: rows in the part cut off may be lost", position.name)
            tail.skip_to_the_end()
        else:  # a copy that is still being written
            position.read_through = found.entry.stamp
        self._catalogue.note(identity)
        self._close(identity)
        return False

    def _close(self, identity: str) -> None:
        self._named_at.pop(identity, None)
        if tail := self._tails.pop(identity, None):
            tail.content.close()
