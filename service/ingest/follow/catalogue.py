"""Keeps a position for each content that is followed, and knows which file has it now."""

import logging
import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from flowgauge.feature_extractor.base.errors import printable
from flowgauge.service.ingest.follow.checkpoint import Changes, Checkpoint
from flowgauge.service.ingest.follow.listing import Entry, Lister, entries_for
from flowgauge.service.ingest.follow.survey import Found, Survey
from flowgauge.service.ingest.follow.tail import Position
from flowgauge.service.state.codec import Packable

_DAY_SECONDS = 86400
_FORGOTTEN_AFTER_SECONDS = 30 * _DAY_SECONDS  # without its file, which may be on a lost mount
_POSITIONS, _ROOTS = "file/", "path/"

logger = logging.getLogger(__name__)


class _Root(Packable):
    """A path that the user named."""

    began: float
    since: float

    def passes_over(self, entry: Entry) -> bool:
        """Whether the file is so old that it needs no look, even after a change of name."""
        if entry.is_rotated:
            return entry.stamp.modified_ns / 1e9 < self.began - 2 * _DAY_SECONDS
        return entry.path.suffix == ".gz" and entry.stamp.modified_ns / 1e9 < self.since


class Catalogue:
    """`since` limits what is already there under a path that is followed for the first time."""

    def __init__(self, paths: Sequence[Path], checkpoint: Checkpoint, since: float) -> None:
        self.positions = checkpoint.load(Position, _POSITIONS)  # by identity
        self.files: dict[str, Found] = {}  # by identity, as of the last scan
        self._paths, self._since = paths, since
        self._roots = checkpoint.load(_Root, _ROOTS)
        self._strays: list[Path] = []  # files that were renamed to something unforeseen
        self._lister, self._survey = Lister(), Survey()
        self._changes: Changes = {}

    def scan(self, now: float, held: Collection[str]) -> None:
        """`held` are the contents that are open, and so can be read without a name."""
        self.files = {}
        for found in self._search(now):
            rival = self.files.get(found.identity)
            self.files[found.identity] = max(filter(None, (rival, found)), key=self._merit)
        for identity, position in list(self.positions.items()):
            if identity not in self.files and identity not in held:
                self._miss(identity, position, now)
        for folder in self._lister.refused:
            self._survey.warn_once(folder, "cannot be read: permission denied")

    def note(self, identity: str) -> None:
        """This content's position has changed."""
        self._changes[_POSITIONS + identity] = self.positions.get(identity)

    def changes(self) -> Changes:
        changes, self._changes = self._changes, {}
        return changes

    def _search(self, now: float) -> Iterator[Found]:
        listed = list(self._strays)
        for path in self._paths:
            name = printable(str(path))
            if is_new := name not in self._roots:
                self._changes[_ROOTS + name] = self._roots[name] = _Root(
                    began=now, since=self._since
                )
            for entry in self._lister.under(path, now):
                listed.append(entry.path)
                if self._roots[name].passes_over(entry):
                    continue
                if not (found := self._survey.identify(entry)):
                    continue
                if found.identity in self.positions or self._admit(
                    found, self._roots[name], is_new
                ):
                    yield found
                elif entry.path == path:
                    self._survey.warn_once(
                        path, "not a Zeek or EVE log that flowgauge uses, nor a capture"
                    )
        strays = filter(None, map(self._survey.identify, entries_for(self._strays)))
        known = [found for found in strays if found.identity in self.positions]
        self._strays = [found.entry.path for found in known]
        yield from known
        self._survey.keep_only(listed)

    def _admit(self, found: Found, root: _Root, was_there: bool) -> bool:
        entry, name = found.entry, printable(str(found.entry.path))
        # A log that was truncated in place goes on without a header.
        earlier = (
            p for p in self.positions.values() if (p.name, p.inode) == (name, entry.stamp.inode)
        )
        header = None if was_there else next((p.header for p in earlier if p.header), None)
        if not (found.is_capture or found.is_log or header):
            return False
        position = self.positions[found.identity] = Position(
            name=name,
            inode=entry.stamp.inode,
            is_capture=found.is_capture,
            is_compressed=found.is_compressed,
            time=found.start,
            header=None if found.is_log else header,
        )
        if was_there or found.is_compressed:
            position.since = math.inf if was_there and entry.is_rotated else root.since
            position.backlog_bytes = math.inf if found.is_compressed else entry.stamp.size
            if entry.stamp.modified_ns / 1e9 < position.since:
                position.read_through = entry.stamp
        self.note(found.identity)
        return True

    def _merit(self, found: Found) -> tuple[bool, bool, int]:
        """Of two files with one content, the other is a copy that may not be whole yet."""
        is_original = found.entry.stamp.inode == self.positions[found.identity].inode
        return not found.is_compressed, is_original, found.entry.stamp.size

    def _miss(self, identity: str, position: Position, now: float) -> None:
        if position.missing_since is None:
            if not position.is_compressed and (found := self._find_beside(identity, position)):
                self._strays.append(found.entry.path)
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
        neighbours = filter(None, map(self._survey.identify, entries))
        return next((found for found in neighbours if found.identity == identity), None)

    def _may_have_grown(self, position: Position) -> bool:
        if position.read_through is None:
            return True
        if position.is_capture:  # a ring of captures overwrites its oldest
            return not any(p.packets and p.time > position.time for p in self.positions.values())
        return not position.is_compressed and position.since < math.inf
