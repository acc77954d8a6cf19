"""A worker on a local log, stepped by hand, so that each test can stop it anywhere."""

import contextlib
import errno
import shutil
import sqlite3
import tarfile
import threading
from pathlib import Path

import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.config import Config
from flowgauge.service.log import folder, snapshot_files
from flowgauge.service.log.backup import back_up
from flowgauge.service.outputs.alert_file import AlertFile
from flowgauge.service.server import opened
from flowgauge.service.state.documents.base import Outcome
from flowgauge.service.state.messages.traffic import Begin, End
from flowgauge.service.state.messages.tuning import SetThreshold
from flowgauge.service.store.sensors import sensor_called


@contextlib.contextmanager
def recovered(state):
    """It ends as by `kill -9`, without a last snapshot."""
    with opened(Config.checked(state=state, retention_days=3650)) as service:
        service.worker.step(0)
        yield service


def change(service, threshold, sensor="office"):
    service.log.append(SetThreshold(sensor=sensor, threshold=threshold))
    service.worker.step(0)
    while any(service.log.health().backlog.values()):  # a stored state may have expiries due
        service.worker.step(0)


def changes(service, sensor="office"):
    """As the sensor in memory counts them, not the view."""
    change(service, 0.5, sensor)
    return sensor_called(service.store, sensor).totals.threshold_changes - 1


@pytest.fixture
def state(tmp_path):
    """Five changes: one in the earlier snapshot, three in the later, and two in the journal."""
    with recovered(tmp_path / "state") as service:
        for number in range(5):
            change(service, number / 10)
            if number == 2:
                service.worker._snapshot(0)
    return tmp_path / "state"


def newest(state, pattern):
    return max(state.glob(f"log/{pattern}"), key=lambda path: (path.stat().st_mtime_ns, path))


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip(path):
    path.write_bytes(path.read_bytes()[:-1] + bytes([path.read_bytes()[-1] ^ 1]))


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [("*.snapshot", truncate), ("*.component", flip), ("*.component", Path.unlink)],
)
def test_the_earlier_snapshot_stands_in_for_a_damaged_one(state, pattern, damage):
    damage(file := newest(state, pattern))
    for _ in range(2):
        with recovered(state) as service:
            (report,) = service.folder.damage()
            assert str(file) in report
    assert list(state.glob("damaged/*.snapshot"))
    with recovered(state) as service:
        assert changes(service) == 5


def test_a_missing_snapshot_loses_nothing(state):
    newest(state, "*.snapshot").unlink()
    with recovered(state) as service:
        assert changes(service) == 5


@pytest.mark.parametrize("damage", [flip, Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_damaged_message_is_the_only_loss(state, damage):
    damage(file := state / "log/000000000004.message")
    with recovered(state) as service:
        assert changes(service) == 4
        assert sensor_called(service.store, "office").totals.lost == 1
        assert str(file) in service.folder.damage()[0]


@pytest.mark.parametrize("damage", [truncate, Path.unlink])
def test_it_starts_empty_only_when_told_to(state, damage):
    for file in state.glob("log/*.snapshot"):
        damage(file)
    for _ in range(2):
        with pytest.raises(InputError, match="cannot be recovered"), recovered(state):
            pass
    (state / "log").rename(state / "aside")
    with recovered(state) as service:
        assert "starts afresh" in service.folder.damage()[0]
        assert changes(service) == 0


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"?" * 9000)])
def test_a_lost_view_is_reported_and_the_sensors_go_on(state, damage):
    for log in state.glob("view/local.sqlite-*"):
        log.unlink()
    damage(state / "view/local.sqlite")
    with recovered(state) as service:
        assert "was lost" in service.folder.damage()[-1]
        assert sensor_called(service.store, "office").threshold >= 0.2
        service.worker.step(0)
        assert changes(service) == 5


def test_damage_inside_the_view_is_named(state):
    with contextlib.closing(sqlite3.connect(view := state / "view/local.sqlite")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        ((page,),) = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'positions'")
    with view.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"?" * 4096)
    with pytest.raises(InputError, match="view: it is damaged"), recovered(state):
        pass


def test_a_run_is_not_said_to_have_ended_until_its_lines_are_written(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with recovered(tmp_path) as service:
        service.log.append(Begin(sensor="s", id="a"))
        service.log.append(End(sensor="s", id="b", run="a", sequence=0))
        with monkeypatch.context() as patch:
            patch.setattr(AlertFile, "write", full)
            service.worker.step(0)
        assert not service.store.find(Outcome, "s", "b")
        service.log.claim(0)
        assert service.store.find(Outcome, "s", "b")


def test_a_snapshot_rewrites_only_what_changed(state):
    with recovered(state) as service:
        before = {file: file.stat().st_ino for file in state.glob("log/*.component")}
        change(service, 0.9)
        service.worker._snapshot(0)
    files = list(state.glob("log/*.component"))
    (written,) = (file for file in files if before.get(file) != file.stat().st_ino)
    assert written.stat().st_size < max(file.stat().st_size for file in files) / 10


def test_a_migration_loses_nothing_wherever_it_is_killed(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parents[2] / "stored/1/state.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    write, allowed = folder.write_durably, []

    def until_killed(path, *parts):
        if not allowed:
            raise KeyboardInterrupt
        write(path, *parts)
        allowed.pop()

    with monkeypatch.context() as patch:
        for module in (folder, snapshot_files):
            patch.setattr(module, "write_durably", until_killed)
        for writes in range(0, 100, 3):
            allowed[:] = range(writes)
            with contextlib.suppress(KeyboardInterrupt), recovered(tmp_path):
                break
    assert 3 < writes < 99
    with recovered(tmp_path) as service:
        assert (changes(service, "replay"), changes(service, "packets")) == (2, 1)
        assert not service.folder.damage()


def test_a_backup_taken_under_load_restores_to_one_moment(state, tmp_path):
    stop, backups = threading.Event(), [tmp_path / f"backup-{n}" for n in range(3)]

    def work(service):
        while not stop.is_set():
            change(service, 0.7)
            service.worker._snapshot(0) if service.store.position("log") % 8 == 0 else None

    with recovered(state) as service:
        (service.folder.private("follower") / "follow.sqlite").write_text("position")
        (thread := threading.Thread(target=work, args=(service,))).start()
        try:
            for backup in backups:
                back_up(state, backup)
        finally:
            stop.set()
            thread.join()
    with pytest.raises(InputError, match="never overwrites"):
        back_up(state, backups[0])
    shutil.rmtree(state)
    for backup in backups:
        assert (backup / "follower/follow.sqlite").read_text() == "position"
        with recovered(backup) as service:
            while service.log.health().backlog[0]:
                service.worker.step(0)
            audited = service.store.rows("SELECT id FROM documents WHERE kind = 'change:threshold'")
            assert changes(service) == len(audited) >= 5
            assert not service.folder.damage()
