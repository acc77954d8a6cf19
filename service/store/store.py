"""The SQLite file, with the history beside it: one writer, any number of readers."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.state.codec import unpack_as
from flowgauge.service.state.documents.base import Document, Removal
from flowgauge.service.store.migration import VERSION, upgrade
from flowgauge.service.store.retention import Retention, prune
from flowgauge.service.store.status import status_of
from flowgauge.service.store.summaries.archive import Archive
from flowgauge.service.store.writing import write_document

_PRUNING_INTERVAL = 10  # seconds
_CHANGES_A_PRUNING = 20_000  # rows; fewer than it can delete, so that no sensor outruns it

Kind = TypeVar("Kind", bound=Document)
Found = TypeVar("Found")


class NotFoundError(Exception):
    """The message says what was looked for, and what there is instead."""


class Store:
    """The view: all that the API answers from. Only the log writes to it."""

    def __init__(self, path: Path, retention: Retention) -> None:
        self._path, self._retention = path, retention
        self._readers, self._written = threading.local(), threading.Condition()
        self._pruned_at, self._unpruned = 0.0, 0  # rows written since
        path.touch(0o600)
        try:
            self._writer = sqlite3.connect(path, check_same_thread=False)
            self._writer.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 67108864; "
                "PRAGMA wal_autocheckpoint = 8192; "  # pages; an index's are rewritten often
                "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -32768"  # KiB
            )
            self._writer.create_function("status_of", 3, status_of)
            ((version,),) = self._writer.execute("PRAGMA user_version")
            if version < VERSION:
                upgrade(self._writer, version)
        except sqlite3.DatabaseError as error:
            raise InputError(path, f"cannot be opened: {error}") from error
        if version > VERSION:
            raise InputError(path, f"its format is version {version}; upgrade flowgauge to read it")
        self.archive = Archive(path, retention)
        self.archive.catch_up()  # after a migration, all summaries are fresh

    def write(self, documents: Iterable[Document], positions: Mapping[str, int]) -> None:
        """All in one transaction. `positions` say how far the sources have been read."""
        self.archive.catch_up()
        changes, has_removal = self._writer.total_changes, False
        with self._writer as database:
            for document in documents:
                write_document(database, document)
                has_removal |= isinstance(document, Removal)
            self._unpruned += database.total_changes - changes
            database.executemany("REPLACE INTO positions VALUES (?, ?)", positions.items())
            self._prune_if_due()
        if has_removal:
            with contextlib.suppress(OSError):  # it is committed, and the next sweep will do
                self.archive.sweep()
        with self._written:
            self._written.notify_all()

    def belong_to(self, source: int) -> None:
        """Start afresh if what is stored came from elsewhere."""
        if self.position("source") != source:
            with self._writer as database:
                for (table,) in self.rows("SELECT name FROM sqlite_schema WHERE type = 'table'"):
                    if table != "sqlite_sequence":
                        database.execute(f"DELETE FROM {table}")
            self.write([], {"source": source})

    def rows(self, query: str, *values: object) -> Sequence[Any]:
        """The answer to a query, on this thread's own connection."""
        return self._reader().execute(query, values).fetchall()

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Within it, this thread's queries all see the store as it was at the first of them."""
        self._reader().execute("SAVEPOINT frozen")
        try:
            with self.archive.folder.held():
                yield
        finally:
            self._reader().execute("RELEASE frozen")

    def position(self, name: str) -> int:
        """How far a source has been read."""
        found = self.rows("SELECT value FROM positions WHERE name = ?", name)
        return int(found[0][0]) if found else 0

    def find(self, kind: type[Kind], sensor: str, key: str) -> Kind | None:
        """A document of a kind that has no table of its own."""
        query = "SELECT body FROM documents WHERE kind = ? AND sensor = ? AND id = ?"
        found = self.rows(query, kind.kind, sensor, key)
        return unpack_as(kind, found[0][0]) if found else None

    def latest(self, kind: type[Kind], sensor: str, limit: int) -> list[Kind]:
        """The last changed first."""
        query = (
            "SELECT body FROM documents WHERE kind = ? AND sensor = ? "
            "ORDER BY time DESC, rowid DESC LIMIT ?"
        )
        return [unpack_as(kind, body) for (body,) in self.rows(query, kind.kind, sensor, limit)]

    def wait_for(self, look: Callable[[], Found | None], seconds: float) -> Found | None:
        """Looks again after each write, until something is found or the time is up."""
        deadline = time.monotonic() + seconds
        while (found := look()) is None and time.monotonic() < deadline:
            with self._written:
                self._written.wait(0.05)
        return found

    def close(self) -> None:
        self.archive.close()
        self._writer.close()

    def _reader(self) -> sqlite3.Connection:
        if not hasattr(self._readers, "connection"):
            self._readers.connection = sqlite3.connect(self._path)
        return cast(sqlite3.Connection, self._readers.connection)

    def _prune_if_due(self) -> None:
        now, is_busy = time.time(), self._unpruned >= _CHANGES_A_PRUNING
        if is_busy or now - self._pruned_at > _PRUNING_INTERVAL:
            self._pruned_at, self._unpruned = now, 0
            prune(self._writer, now, self._retention)
