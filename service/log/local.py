"""The log as files: the two latest snapshots, and every message since the earlier one.

The view's database holds the number of the last message applied, so outputs and progress commit
together.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.config import Config
from flowgauge.service.log.commits import Commits, disk_errors
from flowgauge.service.log.folder import StateFolder
from flowgauge.service.log.interface import BusyError, Claim, Health, LogError
from flowgauge.service.log.message_files import MessageFiles
from flowgauge.service.log.snapshot_files import SLOTS, SnapshotFiles
from flowgauge.service.outputs.alert_file import AlertFile
from flowgauge.service.outputs.incident_lines import IncidentLines
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.base import Remove
from flowgauge.service.state.messages.message import Entry, Message, is_farewell, weight_of
from flowgauge.service.state.messages.traffic import End, Packets, Traffic
from flowgauge.service.state.outbox import Outbox
from flowgauge.service.state.snapshot import Snapshot
from flowgauge.service.store.store import Store

SHARD = 0
_MOST_WAITING = 30_000  # records: a command queued behind them still applies at once
_PATIENCE_SECONDS = 2  # longer than a batch takes, or it would be sent and unpacked twice

logger = logging.getLogger(__name__)


class LocalLog:
    """A `Log` with one shard, in the state folder."""

    def __init__(self, folder: StateFolder, store: Store, config: Config) -> None:
        self._folder, self._store, self._config = folder, store, config
        self._files = folder.path / "log"
        was_there = self._files.exists()
        self._messages, self._snapshots = MessageFiles(folder), SnapshotFiles(folder)
        for partial in self._files.glob("*.partial"):
            partial.unlink()
        self._read = store.position("log")
        if self._read and not was_there:
            folder.report_damage(
                f"{self._files} is gone, so every sensor starts afresh, without its thresholds, "
                "rules and what it had learned; the incidents are kept"
            )
            self._snapshots.write(self._read, {})
        self._last = max([self._read, *self._messages.numbers(), *self._snapshots.positions()])
        self._must_forget = self._is_disk_full = False
        alerts = config.alerts or folder.path / "eve.json"
        limits = config.alerts_mb << 20, config.alerts_kept
        self._alerts = AlertFile(alerts, *limits)
        incidents = AlertFile(
            config.incidents or folder.path / "incidents.jsonl", *limits, "sensor"
        )
        wording = IncidentLines(config.incidents_format)
        self._commits = Commits(store, self._alerts, incidents, wording)
        self._ends: set[str] = set()  # the ids of the step's `End` messages
        self._waiting: deque[Entry] = deque()  # the latest appended, which need no reading back
        self._is_claimed = False
        self._appending, self._changed = threading.Lock(), threading.Condition()

    def append(self, message: Message, packed: bytes | None = None) -> None:
        if isinstance(message, Traffic) and not is_farewell(message):
            self._wait_for_room()
        packed = packed or pack(message)
        with self._appending, disk_errors():
            now = time.time()
            self._messages.write(self._last + 1, now, packed)
            with self._changed:
                self._last += 1
                self._waiting.append(Entry(now, message))
                self._changed.notify_all()

    def assigned(self) -> set[int]:
        return {SHARD}

    def claim(self, shard: int) -> Claim:
        store = self._store
        with disk_errors():
            self._commits.recover()
            taken_at, snapshot = self._sound_snapshot()
            if is_view_lost := store.position("log") < taken_at:
                self._folder.report_damage(
                    f"the view in {self._folder.path / 'view'} was lost, and with it past "
                    "incidents, history and model versions; the sensors go on as they were"
                )
        self._commits.position = self._read = max(store.position("log"), taken_at)
        self._is_claimed = self._must_forget = True
        history = ([self._load(number + 1)] for number in range(taken_at, self._read))
        return Claim(str(self._files), snapshot, history, is_view_lost)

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
                return self._handed_out(entries)
        self._read += 1
        return self._handed_out([self._load(self._read)])

    def commit(self, shard: int, outbox: Outbox) -> None:
        is_last = self._read == self._last  # or else another commit follows at once
        self._commits.commit(outbox, self._read, self._ends, waits=is_last)

    def snapshot(self, shard: int, state: Snapshot) -> None:
        self._commits.wait()
        with disk_errors():
            for _ in range(len(SLOTS) if self._must_forget else 1):
                self._snapshots.write(self._commits.position, state)
            self._messages.discard_through(self._snapshots.positions()[0])
        self._must_forget = False

    def release(self, shard: int) -> None:
        self._is_claimed = False

    def health(self) -> Health:
        trouble = self._lack_of_space() or self._commits.failure
        backlog = self._last - self._commits.position
        return Health(trouble, {SHARD: backlog}, dropped_lines=dict(self._alerts.dropped))

    def tasks(self) -> list[Callable[[threading.Event], None]]:
        return []

    def close(self) -> None:
        self._commits.close()

    def _wait_for_room(self) -> None:
        if trouble := self.health().trouble:
            raise LogError(trouble)

        def has_room() -> bool:
            return sum(weight_of(entry.message) for entry in self._waiting) < _MOST_WAITING

        with self._changed:
            if not self._changed.wait_for(has_room, _PATIENCE_SECONDS):
                raise BusyError

    def _lack_of_space(self) -> str | None:
        free_mb, least_mb = self._folder.free_bytes() >> 20, self._config.least_free_mb
        lack = f"the disk is full: {free_mb:,} MB are free, and traffic needs over {least_mb:,} MB"
        if (is_full := free_mb < least_mb) != self._is_disk_full:
            self._is_disk_full = is_full
            logger.warning(lack if is_full else "the disk has room again")
        return lack if is_full else None

    def _sound_snapshot(self) -> tuple[int, Snapshot]:
        """With nothing to recover from, it moves no file, so that every start says the same."""
        latest, snapshot, damaged = self._snapshots.read()
        if not latest and self._last and 1 not in self._messages.numbers():
            faults = "; ".join(fault for fault, _ in damaged) or "its snapshots are missing"
            raise InputError(
                self._files,
                f"the sensors cannot be recovered: {faults}. Restore a backup, or move this "
                "folder away to keep the incidents and start the sensors afresh",
            )
        source = f"{latest.path.name} and the journal" if latest else "the journal"
        for fault, files in damaged:
            self._folder.report_damage(f"{fault}; recovered from {source}", *files)
        return latest.position if latest else 0, snapshot

    def _handed_out(self, entries: list[Entry]) -> dict[int, list[Entry]]:
        # Payload and removed sensors must not live on for the sake of the earlier snapshot.
        self._must_forget |= any(isinstance(entry.message, Packets | Remove) for entry in entries)
        self._ends = {message.id for _, message in entries if isinstance(message, End)}
        return {SHARD: entries} if entries else {}

    def _load(self, number: int) -> Entry:
        with disk_errors():
            return self._messages.read(number)
