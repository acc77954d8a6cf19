"""The state folder: private, locked, and written whole or not at all."""

import fcntl
import logging
import os
import shutil
import time
import zlib
from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.log.durable import write_durably
from flowgauge.service.state.codec import UnreadableError

DAMAGED = "damaged"
_CHECKSUM_MARK = b"fg-crc32"
_HEADER_BYTES = len(_CHECKSUM_MARK) + 4
_MOST_REPORTED = 20

logger = logging.getLogger(__name__)


class InUseError(InputError):
    """Another service has the folder's lock."""


class StateFolder:
    """Holds the folder's lock until it is closed."""

    def __init__(self, path: Path) -> None:
        self.path, self._report = path, path / DAMAGED / "report.txt"
        try:
            path.mkdir(0o750, parents=True, exist_ok=True)
            self._lock = os.open(path / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        except OSError as error:
            raise InputError(path, f"cannot hold the state: {error.strerror}") from error
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise InUseError(path, "another flowgauge service is using this state folder") from None

    def private(self, name: str, emptied: bool = False) -> Path:
        """A folder inside that only its owner can enter."""
        if emptied:
            shutil.rmtree(self.path / name, ignore_errors=True)
        (self.path / name).mkdir(0o700, exist_ok=True)
        return self.path / name

    def report_damage(self, text: str, *files: Path) -> None:
        """Log it, add it to the report in `damaged/`, and move these files there."""
        logger.error("%s", text)
        folder, now = self.private(DAMAGED), time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        with self._report.open("a") as report:
            print(now, text, file=report)
        for file in filter(Path.exists, files):
            file.replace(folder / f"{now}-{file.name}")

    def damage(self) -> list[str]:
        """The latest that was reported. It stands until the operator deletes `damaged/`."""
        try:
            return self._report.read_text(errors="replace").splitlines()[-_MOST_REPORTED:]
        except FileNotFoundError:
            return []

    def free_bytes(self) -> int:
        """On its disk."""
        return shutil.disk_usage(self.path).free

    def close(self) -> None:
        """Release the lock."""
        os.close(self._lock)


def write_checked(path: Path, content: bytes) -> None:
    """Durably, behind a checksum."""
    write_durably(path, _header_of(content), content)


def read_checked(path: Path) -> bytes:
    """What `write_checked` was given. Version 1's files have no checksum, and come as they are."""
    stored = path.read_bytes()
    if not stored.startswith(_CHECKSUM_MARK):
        return stored
    if stored[:_HEADER_BYTES] != _header_of(content := stored[_HEADER_BYTES:]):
        raise UnreadableError("its checksum is wrong")
    return content


def _header_of(content: bytes) -> bytes:
    return _CHECKSUM_MARK + zlib.crc32(content).to_bytes(4)
