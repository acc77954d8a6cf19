"""The log as files: one for each message, and one for the latest snapshot.

The view's database holds the number of the last message applied, so outputs and progress commit
together.
"""

import contextlib
import sqlite3
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from flowgauge.service.config import Config
from flowgauge.service.log.folder import StateFolder, write_durably
from flowgauge.service.log.interface import BusyError, Claim, Health, LogError
from flowgauge.service.outputs.eve_file import EveFile
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.message import Entry, Message, read_message, weight_of
from flowgauge.service.state.messages.traffic import Traffic
from flowgauge.service.state.outbox import Outbox
from flowgauge.service.store.store import Store

SHARD = 0
_TIME = struct.Struct("<d")  # begins a message's file
_MOST_WAITING = 30_000  # records: a command queued behind them still applies at once
_PATIENCE = 0.5  # seconds


@contextlib.contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        raise LogError(f"the state cannot be written: {cause}") from error


class LocalLog:
    def __init__(self, folder: StateFolder, store: Store, config: Config) -> None:
        self._folder, self._store, self._config = folder, store, config
        self._files = folder.private("log")
        for partial in self._files.glob("*.partial"):
            partial.unlink()
        self._committed = self._read = store.position("log")
        self._last = max([self._committed, *self._numbers("message"), *self._numbers("snapshot")])
        self._waiting: deque[Entry] = deque()  # the latest appended, which need no reading back
        self._is_claimed = False
        self._failure: str | None = None  # of the last commit
        self._appending, self._changed = threading.Lock(), threading.Condition()

    def append(self, message: Message, packed: bytes | None = None) -> None:
        if isinstance(message, Traffic):
            self._wait_for_room()
        packed = packed or pack(message)
        with self._appending, _disk_errors():
            now = time.time()
            write_durably(self._path(self._last + 1, "message"), _TIME.pack(now), packed)
            with self._changed:
                self._last += 1
                self._waiting.append(Entry(now, message))
                self._changed.notify_all()

    def assigned(self) -> set[int]:
        return {SHARD}

    def claim(self, shard: int) -> Claim:
        config, store = self._config, self._store
        with _disk_errors():
            path = config.alerts or self._folder.path / "eve.json"
            self._eve = EveFile(
                path, config.alerts_mb << 20, config.alerts_kept, store.position("eve")
            )
            store.write([], {"eve": self._eve.size})
            taken_at = max(self._numbers("snapshot"), default=0)
            snapshot = self._path(taken_at, "snapshot").read_bytes() if taken_at else None
        self._committed = self._read = max(store.position("log"), taken_at)
        self._is_claimed = True
        return Claim(snapshot, ([self._load(n + 1)] for n in range(taken_at, self._committed)))

    def read(self, timeout: float) -> dict[int, list[Entry]]:
        if not self._is_claimed:
            time.sleep(timeout)
            return {}
        with self._changed:
            self._changed.wait_for(lambda: self._last > self._read, timeout)
            if self._last - self._read == len(self._waiting):
                entries, self._read = list(self._waiting), self._last
                self._waiting.clear()
                self._changed.notify_all()
                return {SHARD: entries} if entries else {}
        self._read += 1
        return {SHARD: [self._load(self._read)]}

    def commit(self, shard: int, outbox: Outbox) -> None:
        try:
            self._publish(outbox)
        except LogError as error:
            self._failure = str(error)
            raise
        self._failure = None

    def snapshot(self, shard: int, state: bytes) -> None:
        with _disk_errors():
            write_durably(self._path(self._committed, "snapshot"), state)
            for kind, newest in (("message", self._committed), ("snapshot", self._committed - 1)):
                for number in self._numbers(kind):
                    if number <= newest:
                        self._path(number, kind).unlink()

    def release(self, shard: int) -> None:
        self._is_claimed = False

    def health(self) -> Health:
        free, least = self._folder.free_bytes() >> 20, self._config.least_free_mb
        full = f"the disk is full: {free:,} MB are free, and traffic needs over {least:,} MB"
        return Health(
            full if free < least else self._failure, {SHARD: self._last - self._committed}
        )

    def tasks(self) -> list[Callable[[threading.Event], None]]:
        return []

    def close(self) -> None:
        pass

    def _publish(self, outbox: Outbox) -> None:
        with _disk_errors():
            self._eve.write(lines for _, lines in outbox.alerts)
            self._store.write(outbox.documents.values(), {"log": self._read, "eve": self._eve.size})
            self._committed = self._read
            if self._eve.is_due_to_rotate:
                self._eve.rotate()
                self._store.write([], {"eve": 0})

    def _wait_for_room(self) -> None:
        if trouble := self.health().trouble:
            raise LogError(trouble)

        def has_room() -> bool:
            return sum(weight_of(entry.message) for entry in self._waiting) < _MOST_WAITING

        with self._changed:
            if not self._changed.wait_for(has_room, _PATIENCE):
                raise BusyError

    def _load(self, number: int) -> Entry:
        with _disk_errors():
            content = self._path(number, "message").read_bytes()
        return Entry(_TIME.unpack_from(content)[0], read_message(content[_TIME.size :]))

    def _path(self, number: int, kind: str) -> Path:
        return self._files / f"{number:012}.{kind}"

    def _numbers(self, kind: str) -> list[int]:
        return [int(path.stem) for path in self._files.glob(f"*.{kind}")]
