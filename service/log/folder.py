"""The state folder: private, locked, and written whole or not at all."""

import fcntl
import os
import shutil
from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError


class InUseError(InputError):
    pass


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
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

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.path).free

    def close(self) -> None:
        os.close(self._lock)


def write_durably(path: Path, *parts: bytes) -> None:
    partial = path.with_suffix(".partial")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
