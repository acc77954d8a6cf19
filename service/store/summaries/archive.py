"""Moves fresh summaries to files, merges small files, and keeps all within the limits."""

import contextlib
import logging
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from flowgauge.service.store.retention import Retention
from flowgauge.service.store.summaries import listing
from flowgauge.service.store.summaries.engine import Engine
from flowgauge.service.store.summaries.folder import Folder, is_sound
from flowgauge.service.store.summaries.listing import FILES, FRESH, Part, first_within
from flowgauge.service.store.summaries.sorting import row_groups

_MOST_FRESH = 250_000  # summaries; every search unpacks them all
_LONGEST_FRESH_S, _QUIET_S = 60, 5
_MERGED_AT_ONCE = 8  # files
_MOST_A_FILE = 8_000_000  # summaries
_ROWS_A_FILE_FOR_EACH_MB = 3000  # so that evicting one frees about a sixteenth of the space
_DAY_S = 86400

ReportDamage = Callable[[str, Path], None]

logger = logging.getLogger(__name__)


class _StoppedError(Exception):
    pass


class Archive:
    """Any thread may use it. A failure at any point leaves every summary where it was."""

    def __init__(self, view: Path, retention: Retention) -> None:
        self.folder = Folder(listing.folder_of(view))
        self.engine, self._retention = Engine(self.folder.scratch), retention
        self._most_a_file = min(_MOST_A_FILE, retention.summaries_mb * _ROWS_A_FILE_FOR_EACH_MB)
        self._database = sqlite3.connect(view, timeout=60, check_same_thread=False)
        self._using, self._flushing = threading.RLock(), threading.Lock()
        self.sweep()

    def tidy(self, stop: threading.Event, report_damage: ReportDamage) -> None:
        """Does what is due, but at most one merge."""
        now = time.time()
        self.flush(lambda parts: _is_due(parts, now))
        self._keep_within_limits(now)
        if self.engine.has_failed.is_set():
            self.engine.has_failed.clear()
            self._set_aside_damaged(self._parts(FILES), report_damage)
        merges = (self._due_merge(files, now) for files in _shelves(self._parts(FILES)))
        files = next(filter(None, merges), None)
        if files and not self._set_aside_damaged(files, report_damage):
            paths = [self.folder.path / file.name for file in files]
            with self.folder.held(), contextlib.suppress(_StoppedError):
                groups = _until(stop, row_groups(self.engine, paths, listing.fresh_table([])))
                self._replace("summary_files WHERE name", files, self.folder.write(files, groups))
        self.sweep()

    def flush(self, is_due: Callable[[Sequence[Part]], bool] = bool) -> None:
        """Writes fresh summaries to files: all, or those of the shelves that are due."""
        with self._flushing:
            for parts in filter(is_due, _shelves(self._parts(FRESH))):
                while some := first_within(parts, min(self._most_a_file, 2 * _MOST_FRESH)):
                    parts = parts[len(some) :]
                    with self._using:
                        bodies = self._database.execute(listing.bodies_of(some)).fetchall()
                    if bodies:  # or else their sensor has just been removed
                        groups = row_groups(self.engine, [], listing.fresh_table(bodies))
                        file = self.folder.write(some, groups)
                        self._replace("fresh_summaries WHERE id", some, file)

    def catch_up(self) -> None:
        """For the view's writer, which may outrun `tidy`. That reports any trouble."""
        with self._using:
            ((fresh,),) = self._database.execute("SELECT total(rows) FROM fresh_summaries")
        if fresh > 3 * _MOST_FRESH:
            with contextlib.suppress(OSError, sqlite3.OperationalError):
                self.flush()

    def sweep(self) -> None:
        """Deletes the files that are not listed."""
        with self._using:
            self.folder.sweep({file.name for file in self._parts(FILES)})

    def close(self) -> None:
        """What cannot be written now stays fresh."""
        with contextlib.suppress(OSError, sqlite3.DatabaseError):
            self.flush()
            self.sweep()
        self.engine.close()
        self._database.close()

    def _parts(self, query: str) -> list[Part]:
        with self._using:
            return [Part(*row) for row in self._database.execute(query).fetchall()]

    def _replace(self, where: str, parts: Sequence[Part], file: Part) -> None:
        """Unless some of the parts have gone meanwhile, as with a sensor that was removed."""
        with self._using, self._database as database:
            self.folder.put_in_place(file)
            names = [(part.name,) for part in parts]
            if database.executemany(f"DELETE FROM {where} = ?", names).rowcount < len(parts):
                database.rollback()
            else:
                places = ", ".join("?" * len(file))
                database.execute(f"INSERT INTO summary_files VALUES ({places})", file)

    def _due_merge(self, files: Sequence[Part], now: float) -> Sequence[Part] | None:
        """Of like size while their day lasts, so that a row is rewritten only a few times."""
        is_day_over = now // _DAY_S > files[0].time // _DAY_S
        is_done = is_day_over and now > max(file.written for file in files) + _LONGEST_FRESH_S
        for start in range(len(files)):
            some = first_within(files[start:], self._most_a_file)
            are_alike = some[0].rows * _MERGED_AT_ONCE <= 2 * sum(file.rows for file in some)
            if len(some) > 1 if is_done else len(some) >= _MERGED_AT_ONCE and are_alike:
                return some
        return None

    def _keep_within_limits(self, now: float) -> None:
        """Space is taken from the sensor that has the most, so that none can push out another."""
        oldest, own = now - self._retention.days * _DAY_S, defaultdict(list)
        with self._using, self._database as database:
            for table in ("summary_files", "evictions"):
                # Asked first, since even an idle DELETE waits for the view's writer.
                if database.execute(f"SELECT 1 FROM {table} WHERE time < ?", (oldest,)).fetchall():
                    database.execute(f"DELETE FROM {table} WHERE time < ?", (oldest,))
            for file in self._parts(FILES):
                own[file.sensor].append(file)
            sizes = {sensor: sum(file.bytes for file in files) for sensor, files in own.items()}
            while sum(sizes.values()) > self._retention.summaries_mb << 20:
                file = own[max(sizes, key=sizes.__getitem__)].pop(0)
                sizes[file.sensor] -= file.bytes
                listing.note_eviction(database, file)
                logger.warning(
                    "evicted %d summaries before their time; raise summaries_mb to keep them",
                    file.rows,
                    extra={"sensor": file.sensor, "days": round((now - file.time) / _DAY_S, 1)},
                )

    def _set_aside_damaged(self, files: Iterable[Part], report: ReportDamage) -> bool:
        with self.folder.held():
            listed = self._parts(FILES)
            damaged = [f for f in files if f in listed and not is_sound(self.folder.path, f)]
            for file in damaged:
                path = self.folder.path / file.name
                report(f"{path} is damaged or missing, so {file.rows:,} summaries are lost", path)
                with self._using, self._database as database:
                    listing.note_eviction(database, file)
        return bool(damaged)


def _shelves(parts: Iterable[Part]) -> Iterable[Sequence[Part]]:
    shelves = defaultdict(list)
    for part in parts:
        shelves[part.shelf].append(part)
    return shelves.values()


def _is_due(fresh: Sequence[Part], now: float) -> bool:
    is_old = now - fresh[0].time > _LONGEST_FRESH_S or now - fresh[-1].time > _QUIET_S
    return is_old or sum(part.rows for part in fresh) > _MOST_FRESH


def _until(stop: threading.Event, groups: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for group in groups:
        if stop.is_set():
            raise _StoppedError
        yield group
