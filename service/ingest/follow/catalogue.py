"""Keeps a position for each content that is followed, and knows which file has it now."""

import logging
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from flowgauge.feature_extractor.base.errors import printable
from flowgauge.feature_extractor.sources.logs.files import family_of, header_among_rotations
from flowgauge.feature_extractor.sources.logs.parser import LogParser, is_flow_log
from flowgauge.service.ingest.follow.checkpoint import Changes, Checkpoint
from flowgauge.service.ingest.follow.forks import Forks
from flowgauge.service.ingest.follow.listing import ARCHIVES, Entry, Lister, entries_for
from flowgauge.service.ingest.follow.survey import Found, Survey
from flowgauge.service.ingest.follow.tail import Position
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.counts import NULS, TOO_OLD, UNUSED_FILES

_HOUR_SECONDS, _DAY_SECONDS = 3600, 86400
_FORGOTTEN_AFTER_SECONDS = 30 * _DAY_SECONDS  # without its file, which may be on a lost mount
_POSITIONS, _ROOTS = "file/", "path/"
_MOST_UNUSED = 100_000  # files whose sizes are remembered
_UNUSED = "passed over, as are others like it: no log or flow table that is used, nor a capture"
_CAPTURES_LEFT_OUT = "its captures are left out, since its logs show the same traffic"

logger = logging.getLogger(__name__)


class _Root(Packable):
    """A path that the user named."""

    # Times are seconds since 1970.
    began: float  # when it was first followed
    since: float  # older rows in its backlog are left out
    caught_up_at: float = 0
    began_with_logs: bool | None = None  # None until it has had a log or a capture

    def passes_over(self, entry: Entry, read_folders: Collection[str]) -> bool:
        """Whether the file needs no look. So years of archives do not slow a restart."""
        modified_at = entry.stamp.modified_ns / 1e9
        if entry.is_rotated and modified_at < self.began - 2 * _DAY_SECONDS:
            return True
        is_old = entry.changed_at < self.caught_up_at - _HOUR_SECONDS
        was_read = is_old and str(entry.path).rpartition("/")[0] in read_folders
        return (was_read or modified_at < self.since) and entry.path.suffix in ARCHIVES


class Catalogue:
    """`since` limits what is already there under a path that is followed for the first time."""

    def __init__(self, paths: Sequence[Path], checkpoint: Checkpoint, since: float) -> None:
        self.positions = checkpoint.load(Position, _POSITIONS)  # by identity
        self.files: dict[str, Found] = {}  # by identity, as of the last scan
        self._paths, self._since = paths, since
        self._roots = checkpoint.load(_Root, _ROOTS)
        self._renamed: list[Path] = []  # files that were renamed to something unforeseen
        self._lister, self._survey = Lister(), Survey()
        self._changes: Changes = {}
        self._looked_at: set[Path] = set()
        self._passed_over: set[str] = set()
        self._forks = Forks()
        self._unused: dict[str, int] = {}  # the bytes counted so far, by identity
        self._unused_families: set[str] = set()
        self._skipped_bytes: Counter[str] = Counter()

    def scan(self, now: float, held: Collection[str]) -> Counter[str]:
        """Returns the bytes that it passed over, by cause.

        `held` are the contents that are open, and so can be read without a name.
        """
        self.files, self._skipped_bytes = {}, Counter()
        self._forks.begin_scan(self.positions)
        for found in self._search(now):
            other = self.files.get(found.identity)
            self.files[found.identity] = max(filter(None, (other, found)), key=self._preference)
        for identity, position in list(self.positions.items()):
            if not (
                identity in self.files or identity in held or position.name in self._passed_over
            ):
                self._miss(identity, position, now)
        for folder in self._lister.refused:
            self._survey.warn_once(folder, "cannot be read: permission denied")
        return self._skipped_bytes

    def still_has(self, found: Found) -> bool:
        """Whether the file begins as it did at the last scan."""
        now = next(self._identify(entries_for([found.entry.path])), None)
        return bool(now and now.identity == found.identity)

    def catch_up(self, scanned_at: float) -> None:
        """All that this scan found has been read."""
        for name in map(printable, map(str, self._paths)):
            root = self._roots[name]
            if self.files and scanned_at - root.caught_up_at > _HOUR_SECONDS:
                root.caught_up_at = scanned_at
                self._changes[_ROOTS + name] = root

    def note(self, identity: str) -> None:
        """This content's position has changed."""
        self._changes[_POSITIONS + identity] = self.positions.get(identity)

    def changes(self) -> Changes:
        """What must be saved since the last call."""
        changes, self._changes = self._changes, {}
        return changes

    def _search(self, now: float) -> Iterator[Found]:
        self._looked_at, self._passed_over = set(self._renamed), set()
        folders = {position.name.rpartition("/")[0] for position in self.positions.values()}
        for path in self._paths:
            yield from self._search_under(path, now, folders)
        renamed = self._identify(entries_for(self._renamed))
        known = [found for found in renamed if found.identity in self.positions]
        self._renamed = [found.entry.path for found in known]
        yield from known
        self._survey.keep_only(self._looked_at)

    def _search_under(self, path: Path, now: float, folders: Collection[str]) -> Iterator[Found]:
        name = printable(str(path))
        if is_new := name not in self._roots:
            self._changes[_ROOTS + name] = self._roots[name] = _Root(began=now, since=self._since)
        root = self._roots[name]
        files = list(self._identified(path, root, now, folders))
        if root.began_with_logs is None and any(f.is_log or f.is_capture for f in files):
            root.began_with_logs = any(found.is_log for found in files)
            self._changes[_ROOTS + name] = root
        for listed in files:
            found = self._forks.resolved(listed)
            if (rival := self.files.get(found.identity)) and (
                fork := self._forks.parted(rival, found, self.positions)
            ):
                if fork.entry != found.entry:
                    self.files[found.identity] = found
                found = fork
            if found.identity in self.positions:
                yield found
            elif found.is_capture and root.began_with_logs:
                self._survey.warn_once(path, _CAPTURES_LEFT_OUT)
                self._count_unused(found)
            elif self._admit(found, root, is_new):
                yield found
            else:
                self._count_unused(found)
                if (family := family_of(found.entry.path)[1]) not in self._unused_families:
                    self._unused_families.add(family)
                    self._survey.warn_once(found.entry.path, _UNUSED)
        if is_new and root.began_with_logs is None and path.is_dir():
            logger.warning("%s has no Zeek log, EVE log or capture to read yet", name)

    def _identified(
        self, path: Path, root: _Root, now: float, folders: Collection[str]
    ) -> Iterator[Found]:
        for entry in self._lister.under(path, now):
            if root.passes_over(entry, folders):
                self._passed_over.add(str(entry.path))
                continue
            self._looked_at.add(entry.path)
            if found := self._survey.identify(entry):
                yield found

    def _admit(self, found: Found, root: _Root, was_there: bool) -> bool:
        entry, name = found.entry, printable(str(found.entry.path))
        header = None if found.is_log or found.is_capture else self._lost_header(found)
        if not (found.is_capture or found.is_log or header):
            return False
        position = self.positions[found.identity] = Position(
            name=name,
            inode=entry.stamp.inode,
            is_capture=found.is_capture,
            is_compressed=found.is_compressed,
            time=found.start,
            header=header,
        )
        if was_there or found.is_compressed:
            position.since = math.inf if was_there and entry.is_rotated else root.since
            position.backlog_bytes = (
                math.inf if found.is_compressed else entry.stamp.size - found.hole_bytes
            )
            if entry.stamp.modified_ns / 1e9 < position.since:
                position.read_through = entry.stamp
                self._skipped_bytes[TOO_OLD] += entry.stamp.size * (not entry.is_rotated)
        self._skipped_bytes[NULS] += found.hole_bytes
        self.note(found.identity)
        return True

    def _lost_header(self, found: Found) -> dict[str, Any] | None:
        """A parser's state, for a log that was truncated in place and goes on without a header."""
        path, inode = found.entry.path, found.entry.stamp.inode
        earlier = [
            position
            for position in self.positions.values()
            if (found.has_rows_only or position.inode == inode)
            and position.header
            and family_of(Path(position.name)) == family_of(path)
        ]
        if earlier:
            return max(earlier, key=lambda position: position.time).header
        # The rotations of a file that is not used need no search at each scan.
        if not found.has_rows_only or found.identity in self._unused:
            return None
        if not is_flow_log(path.name, header := header_among_rotations(path)):
            return None
        (parser := LogParser(printable(str(path)))).assume(header)
        return parser.state()

    def _count_unused(self, found: Found) -> None:
        counted = self._unused.pop(found.identity, 0)
        size = self._unused[found.identity] = max(counted, found.entry.stamp.size)
        self._skipped_bytes[UNUSED_FILES] += size - counted
        if len(self._unused) > _MOST_UNUSED:
            del self._unused[next(iter(self._unused))]

    def _identify(self, entries: Iterable[Entry]) -> Iterator[Found]:
        return map(self._forks.resolved, filter(None, map(self._survey.identify, entries)))

    def _preference(self, found: Found) -> tuple[bool, int, bool]:
        """Of two files with one content, the other is a copy that may not be whole yet."""
        is_original = found.entry.stamp.inode == self.positions[found.identity].inode
        return not found.is_compressed, found.entry.stamp.size, is_original

    def _miss(self, identity: str, position: Position, now: float) -> None:
        if position.missing_since is None:
            if not position.is_compressed and (found := self._find_beside(identity, position)):
                self._renamed.append(found.entry.path)
                self.files[identity] = found
                return
            if self._may_have_grown(position):
                logger.warning(
                    "%s was truncated or removed, and no copy of it is in sight: any rows that it "
                    "had after the last one read are lost",
                    position.name,
                )
            position.missing_since = now
            self.note(identity)
        elif now - position.missing_since > _FORGOTTEN_AFTER_SECONDS:
            del self.positions[identity]
            self.note(identity)

    def _find_beside(self, identity: str, position: Position) -> Found | None:
        entries = entries_for(self._lister.children(Path(position.name).parent))
        return next(
            (found for found in self._identify(entries) if found.identity == identity), None
        )

    def _may_have_grown(self, position: Position) -> bool:
        if position.read_through is None:
            return True
        if position.is_capture:  # a ring of captures overwrites its oldest
            return not any(p.packets and p.time > position.time for p in self.positions.values())
        return not position.is_compressed and position.since < math.inf
