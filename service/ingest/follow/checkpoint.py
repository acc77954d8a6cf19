"""Where a follower has got to, kept so that it outlives `kill -9`."""

import sqlite3
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.log.interface import LogError
from flowgauge.service.state.codec import Packable, pack, unpack_as

Value = TypeVar("Value", bound=Packable)
Changes = dict[str, Packable | None]  # None deletes

_SET_UP = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = TRUNCATE;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS saved (name TEXT PRIMARY KEY, value BLOB NOT NULL, checksum INT);
    COMMIT;
"""


class Checkpoint:
    """Named values that change together or not at all. With no folder they are only in memory."""

    def __init__(self, folder: Path | None) -> None:
        self.path = folder / "follow.sqlite" if folder else None
        if self.path:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self.path.touch(0o600)
        self._database = sqlite3.connect(self.path or ":memory:", 1, check_same_thread=False)
        try:
            self._database.executescript(_SET_UP)
        except (sqlite3.DatabaseError, ValueError) as error:  # its message may be damaged too
            self._database.close()
            if isinstance(error, sqlite3.Error) and error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                cause = "another follower is using it; give each its own --sensor or --state"
                raise InputError(self.path, cause) from None
            raise self._unreadable(error) from error

    def load(self, kind: type[Value], prefix: str) -> dict[str, Value]:
        """The values whose names begin with `prefix`, by the rest of their names."""
        try:
            rows = self._database.execute("SELECT name, value, checksum FROM saved").fetchall()
            # A damaged position could skip rows in silence.
            if any(_checksum(name, value) != checksum for name, value, checksum in rows):
                raise ValueError("a checksum is wrong")
            return {
                name.removeprefix(prefix): unpack_as(kind, value)
                for name, value, _ in rows
                if name.startswith(prefix)
            }
        except (sqlite3.DatabaseError, ValueError, TypeError) as error:
            raise self._unreadable(error) from error

    def save(self, changes: Mapping[str, Packable | None]) -> None:
        """Durable once it returns."""
        try:
            with self._database as database:
                for name, value in changes.items():
                    if value is None:
                        database.execute("DELETE FROM saved WHERE name = ?", [name])
                    else:
                        row = name, (packed := pack(value)), _checksum(name, packed)
                        database.execute("REPLACE INTO saved VALUES (?, ?, ?)", row)
        except sqlite3.OperationalError as error:
            raise LogError(f"{self.path} cannot be written: {error}") from error
        except sqlite3.DatabaseError as error:
            raise self._unreadable(error) from error

    def close(self) -> None:
        """Let another follower use it."""
        self._database.close()

    def _unreadable(self, error: Exception) -> InputError:
        return InputError(
            self.path,
            f"cannot be read ({error!s:.200}). Without it every row is sent again, so if you "
            "remove it, start with --since",
        )


def _checksum(name: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(f"{name}".encode()))
