"""Finds the logs and captures under the followed paths, and tells them apart by their content."""

import contextlib
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from flowgauge.feature_extractor.base.errors import InputError, printable
from flowgauge.feature_extractor.sources.captures import is_capture
from flowgauge.feature_extractor.sources.flow_tables.growing import table_header
from flowgauge.feature_extractor.sources.logs.headers import has_rows_only, is_flow_log
from flowgauge.service.ingest.follow.content import Content, identity_of, start_of
from flowgauge.service.ingest.follow.listing import Entry, Stamp

logger = logging.getLogger(__name__)


class Found(NamedTuple):
    """A file with at least one row or packet."""

    entry: Entry
    identity: str
    is_capture: bool
    is_log: bool  # of a kind that flowgauge uses
    is_compressed: bool
    start: float
    hole_bytes: int = 0  # NULs at its start
    has_rows_only: bool = False  # it looks like a TSV log without a header


class Survey:
    """Looks into a file only when it has changed."""

    def __init__(self) -> None:
        self._known: dict[Path, tuple[Stamp, Found | None]] = {}
        self._warned: set[Path] = set()

    def identify(self, entry: Entry) -> Found | None:
        """None for a file that cannot be read, or has no row or packet yet."""
        stamp, found = self._known.get(entry.path, (None, None))
        if stamp != entry.stamp:
            try:
                found = _look_into(entry, found)
            except (OSError, InputError) as error:
                if entry.path.exists():
                    self.warn_once(
                        entry.path, f"cannot be read: {getattr(error, 'strerror', None) or error}"
                    )
                return None
            self._known[entry.path] = entry.stamp, found
        return found and found._replace(entry=entry)

    def keep_only(self, paths: Iterable[Path]) -> None:
        """Forget the files that have gone."""
        self._known = {path: self._known[path] for path in paths if path in self._known}

    def warn_once(self, path: Path, trouble: str) -> None:
        """Log only the first trouble of each path."""
        if path not in self._warned:
            logger.warning("%s", printable(f"{path}: {trouble}"))
        self._warned.add(path)


def _look_into(entry: Entry, before: Found | None) -> Found | None:
    with contextlib.closing(Content(entry.path)) as content:
        head = content.head
        if not (identity := identity_of(head) or _identity_without_rows(entry, head)):
            return None
        if before and before.identity == identity and (before.is_log or before.is_capture):
            return before
        is_log = not is_capture(head) and _is_log(entry, head)
        kind = (is_capture(head), is_log, content.is_compressed)
        return Found(
            entry, identity, *kind, start_of(head), content.hole_bytes, has_rows_only(head)
        )


def _is_log(entry: Entry, head: bytes) -> bool:
    name = entry.path.name
    if is_flow_log(name, head):
        return True
    return not head.startswith(b"#separator") and table_header(name, head) is not None


def _identity_without_rows(entry: Entry, head: bytes) -> str | None:
    """For text that no row will follow, so that it is counted as passed over."""
    may_be_a_header = head.lstrip()[:1] in b"#[{" or b"\n" not in head or is_capture(head)
    return None if may_be_a_header or _is_log(entry, head) else f"inode {entry.stamp.inode}"
