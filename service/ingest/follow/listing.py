"""Which files a followed path stands for just now."""

import contextlib
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from flowgauge.feature_extractor.sources.folders import CARVED_FILES

ARCHIVES = (".gz", ".xz", ".zst")
_DAY_FOLDER = re.compile(r"\d{4}-\d\d-\d\d")
_RECENT_DAYS = 31
_SETTLED_SECONDS = 3600  # for which a folder of archives has not changed


class Stamp(NamedTuple):
    """Changes whenever a file does."""

    inode: int
    size: int
    modified_ns: int


class Entry(NamedTuple):
    """An ordinary file."""

    path: Path
    stamp: Stamp
    changed_at: float  # in any way, as by being copied here with its old times
    is_rotated: bool = False  # not under the followed path, but where rotation puts its files


class Lister:
    """Remembers folders of old archives, so that years of them cost little to watch."""

    def __init__(self) -> None:
        self.refused: set[Path] = set()  # folders that may not be read
        self._settled: dict[Path, tuple[int, list[Entry]]] = {}

    def under(self, root: Path, now: float) -> Iterator[Entry]:
        """The file, or all in the folder; then the files that they may have been rotated to."""
        if root.is_dir():
            yield from self._walk(root, now, set())
        else:
            yield from entries_for([root])
        for place in self._rotation_places(root):
            found = self._walk(place, now, set()) if place.is_dir() else entries_for([place])
            yield from (entry._replace(is_rotated=True) for entry in found)

    def children(self, folder: Path) -> list[Path]:
        """Without hidden ones, which are often another program's unfinished work."""
        try:
            return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
        except PermissionError:
            self.refused.add(folder)
        except OSError:
            pass  # rotation has just removed it, or will soon make it
        return []

    def _rotation_places(self, root: Path) -> list[Path]:
        if root.name == "current":  # zeekctl archives its logs beside that folder, by day
            return [p for p in self.children(root.parent) if _DAY_FOLDER.fullmatch(p.name)]
        if root.is_dir():
            return []
        rotated = re.compile(rf"{re.escape(root.name)}[._-]|{re.escape(root.stem)}[._-]+\d")
        places = [path for path in self.children(root.parent) if rotated.match(path.name)]
        if root.parent.name == "current":
            days = self._rotation_places(root.parent)[-_RECENT_DAYS:]
            places += [p for day in days for p in self.children(day) if rotated.match(p.name)]
        return places

    def _walk(self, folder: Path, now: float, visited: set[tuple[int, int]]) -> Iterator[Entry]:
        try:
            status = folder.stat()
        except OSError:
            return
        if (status.st_dev, status.st_ino) in visited:  # links can make a loop
            return
        visited.add((status.st_dev, status.st_ino))
        modified_ns, entries = self._settled.get(folder, (None, []))
        if modified_ns != status.st_mtime_ns:
            children = self.children(folder)
            entries = list(entries_for(children))
            latest_ns = max([status.st_mtime_ns, *(entry.stamp.modified_ns for entry in entries)])
            is_old = now - latest_ns / 1e9 > _SETTLED_SECONDS
            if is_old and children and all(child.suffix in ARCHIVES for child in children):
                self._settled[folder] = status.st_mtime_ns, entries
            for child in sorted(set(children) - {entry.path for entry in entries}):
                if child.is_dir() and child.name not in CARVED_FILES:
                    yield from self._walk(child, now, visited)
        yield from entries


def entries_for(paths: list[Path]) -> Iterator[Entry]:
    """Of those that are ordinary files."""
    for path in paths:
        with contextlib.suppress(OSError):
            status = path.stat()
            if stat.S_ISREG(status.st_mode):
                stamp = Stamp(status.st_ino, status.st_size, status.st_mtime_ns)
                yield Entry(path, stamp, status.st_ctime)
