"""Copies a state folder as it was at one moment, while its service goes on."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.log.durable import write_durably
from flowgauge.service.log.snapshot_files import DamagedSnapshot, manifests_in, read_snapshot
from flowgauge.service.store.summaries.folder import is_sound
from flowgauge.service.store.summaries.listing import FILES, Part, folder_of

_VIEW = "local.sqlite"
_ATTEMPTS = 20  # one fails if the service takes a snapshot, merges files or follows on meanwhile


def back_up(state: Path, target: Path) -> int:
    """`target` becomes a state folder, whole or not at all. Returns its size in bytes."""
    if not (state / "view" / _VIEW).exists():
        raise InputError(state, "this is not the state folder of a service; give --state")
    if target.exists():
        raise InputError(target, "it exists already, and a backup never overwrites")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", target.name, target.parent) as scratch:
        copy = Path(scratch, "state")
        try:
            if not any(_try_to_copy(state, copy) for _ in range(_ATTEMPTS)):
                raise InputError(state / "log", "it has no sound snapshot with a whole journal")
            for other in (state / "view").glob("*.sqlite"):
                if other.name != _VIEW:
                    _copy_view_of_kafka(other, copy / "view" / other.name)
        except sqlite3.DatabaseError as error:
            raise InputError(state / "view", f"cannot be copied: {error}") from error
        os.sync()
        copy.rename(target)
    return sum(file.stat().st_size for file in target.rglob("*") if file.is_file())


def _try_to_copy(state: Path, copy: Path) -> bool:
    """The snapshots, then the view, then the messages that lead from them to it."""
    shutil.rmtree(copy, ignore_errors=True)
    for folder in (copy, copy / "log", copy / "view"):
        folder.mkdir(0o700)
    _copy_files(state / "log", copy / "log", "*.snapshot", "*.component", "*.message")
    with contextlib.closing(sqlite3.connect(state / "view" / _VIEW)) as view:
        view.execute("BEGIN")  # from its first read on, it sees no later commit
        (applied,) = view.execute("SELECT value FROM positions WHERE name = 'log'").fetchone() or (
            0,
        )
        # A follower saves its position before it sends. If that stood still, the two agree.
        followed = _follower_files(state)
        _copy_files(state / "log", copy / "log", "*.message")
        if followed != _follower_files(state) or not _is_whole(copy / "log", applied):
            return False
        for name, content in followed.items():
            (copy / name).parent.mkdir(0o700, exist_ok=True)
            write_durably(copy / name, content)
        return _copy_view(view, state / "view" / _VIEW, copy / "view" / _VIEW)


def _follower_files(state: Path) -> dict[Path, bytes]:
    """As bytes, since the follower keeps its database locked."""
    return {path.relative_to(state): path.read_bytes() for path in state.glob("follower/*")}


def _is_whole(log: Path, applied: int) -> bool:
    manifests = manifests_in(log)
    if any(isinstance(read_snapshot(manifest), DamagedSnapshot) for manifest in manifests):
        return False
    numbers = {int(path.stem) for path in log.glob("*.message")}
    first, last = manifests[0].position if manifests else 0, max([applied, *numbers])
    return numbers.issuperset(range(first + 1, last + 1))


def _copy_files(source: Path, target: Path, *patterns: str) -> None:
    for path in (path for pattern in patterns for path in source.glob(pattern)):
        if not (target / path.name).exists():
            with contextlib.suppress(FileNotFoundError):  # if it was needed, the check will tell
                shutil.copy(path, target)


def _copy_view_of_kafka(source: Path, target: Path) -> None:
    for _ in range(_ATTEMPTS):
        with contextlib.closing(sqlite3.connect(source)) as view:
            view.execute("BEGIN")
            if _copy_view(view, source, target):
                return
    raise InputError(folder_of(source), "its files change faster than they can be copied")


def _copy_view(view: sqlite3.Connection, source: Path, target: Path) -> bool:
    """With the history that it lists. False if a merge has taken one of the files away."""
    has_history = view.execute("PRAGMA table_info(summary_files)").fetchall()  # since version 3
    files = [Part(*row) for row in view.execute(FILES)] if has_history else []
    history, copy = folder_of(source), folder_of(target)
    copy.mkdir(0o700, exist_ok=True)
    for file in sorted(files, key=lambda file: file.bytes):  # the small ones are merged soonest
        (copy / file.name).parent.mkdir(0o700, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            shutil.copy(history / file.name, copy / file.name)
        if not is_sound(copy, file):
            with contextlib.closing(sqlite3.connect(source)) as now:
                if file in map(Part._make, now.execute(FILES)):
                    raise InputError(history / file.name, "it is damaged or missing")
            return False
    target.touch(0o600)
    with contextlib.closing(sqlite3.connect(target)) as database:
        view.backup(database)
    return True
