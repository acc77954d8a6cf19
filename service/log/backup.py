"""Copies a state folder as it was at one moment, while its service goes on."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.log.folder import write_durably
from flowgauge.service.log.snapshot_files import DamagedSnapshot, manifests_in, read_snapshot

_VIEW = "local.sqlite"
_ATTEMPTS = 20  # one fails if the service takes a snapshot, or its follower moves, meanwhile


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
                    with contextlib.closing(sqlite3.connect(other)) as database:
                        _copy_database(database, copy / "view" / other.name)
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
        _copy_database(view, copy / "view" / _VIEW)
    return True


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


def _copy_database(database: sqlite3.Connection, target: Path) -> None:
    target.touch(0o600)
    with contextlib.closing(sqlite3.connect(target)) as copy:
        database.backup(copy)
