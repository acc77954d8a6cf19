"""The files on disk. One that is no longer listed stays until those who may be reading it end."""

import contextlib
import os
import secrets
import shutil
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

from flowgauge.service.store.summaries.files import write_file
from flowgauge.service.store.summaries.listing import Part


class Folder:
    """Has a folder for each sensor, and `scratch` for what is not yet whole."""

    def __init__(self, path: Path) -> None:
        self.path, self.scratch = path, path / ".scratch"
        path.mkdir(0o700, exist_ok=True)
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(0o700)
        self._present = {str(file.relative_to(path)) for file in path.glob("*/*.parquet")}
        self._readers: set[object] = set()
        self._unlisted: dict[str, set[object]] = {}  # with the readers of that moment

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Within it, no file is deleted that was listed at its start or later."""
        self._readers.add(reader := object())
        try:
            yield
        finally:
            self._readers.remove(reader)

    def write(self, parts: Sequence[Part], groups: Iterable[pa.Table]) -> Part:
        """A file of what these parts hold. It is in `scratch` until it is put in place."""
        day = f"{datetime.fromtimestamp(parts[0].time, UTC):%Y-%m-%d}"
        name, rows = f"{parts[0].sensor}/{day}-{secrets.token_hex(6)}.parquet", 0

        def counted() -> Iterator[pa.Table]:
            nonlocal rows
            for group in groups:
                rows += len(group)
                yield group

        draft = self._draft(name)
        try:
            draft.touch(0o600)
            with draft.open("wb") as file:
                write_file(file, counted())
                file.flush()
                os.fsync(file)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
        return parts[0]._replace(
            name=name,
            time=max(part.time for part in parts),
            first_seen=min(part.first_seen for part in parts),
            last_seen=max(part.last_seen for part in parts),
            rows=rows,
            bytes=draft.stat().st_size,
            checksum=_checksum(draft),
            written=time.time(),
        )

    def put_in_place(self, file: Part) -> None:
        """Durably. The next sweep deletes it unless it has been listed."""
        path, draft = self.path / file.name, self._draft(file.name)
        try:
            path.parent.mkdir(0o700, exist_ok=True)
            draft.rename(path)
        finally:
            draft.unlink(missing_ok=True)
        self._present.add(file.name)
        for folder in (path.parent, self.path):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def sweep(self, listed: Collection[str]) -> None:
        """Deletes the other files, as far as nobody may be reading them."""
        readers = self._readers.copy()
        for name in self._present.difference(listed):
            if self._unlisted.setdefault(name, readers).isdisjoint(readers):
                (self.path / name).unlink(missing_ok=True)
                self._present.remove(name)
                del self._unlisted[name]
                with contextlib.suppress(OSError):  # unless that was its sensor's last
                    (self.path / name).parent.rmdir()

    def _draft(self, name: str) -> Path:
        return self.scratch / Path(name).with_suffix(".partial").name


def is_sound(folder: Path, file: Part) -> bool:
    """Whether it is there, with the bytes that were written."""
    try:
        return _checksum(folder / file.name) == file.checksum
    except FileNotFoundError:
        return False


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
