import contextlib
import errno
import itertools
import logging
import os
import re
import sqlite3
import tarfile
import threading
import time
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

from flowgauge.service.log.backup import back_up
from flowgauge.service.state.documents.base import Removal
from flowgauge.service.store.channel_models import ChannelQuery, ChannelSearch
from flowgauge.service.store.channels import exported, search
from flowgauge.service.store.contacts import contacts
from flowgauge.service.store.coverage import history_sizes
from flowgauge.service.store.retention import Retention
from flowgauge.service.store.store import Store
from flowgauge.service.store.summaries import archive, sorting
from flowgauge.service.store.summaries.engine import HistoryError
from flowgauge.service.store.summaries.folder import Folder
from tests.storing import DAY, summarised, traffic

ROOT = Path(__file__).parents[3]
CALLS = [(97 * n, f"10.0.0.{n % 7}", f"192.0.2.{n % 5}", 443) for n in range(160)]
OFFICE = traffic(*CALLS, names=[f"www.site{n % 5}.example" for n in range(160)])


def everything(store):
    return [channel for piece in exported(store, ChannelSearch()) for channel in piece]


def files(store):
    return sorted(store.archive.folder.path.glob("*/*.parquet"))


def tidy(store):
    reports = []
    store.archive.tidy(threading.Event(), lambda text, _: reports.append(text))
    return reports


def in_eight_files(store, **facts):
    for document in summarised(OFFICE, rows=20, **facts):
        store.write([document], {})
        store.archive.flush()


def test_answers_are_the_same_fresh_in_files_and_merged(store, monkeypatch):
    monkeypatch.setattr(sorting, "ROWS_A_GROUP", 10)  # so that there are several bands
    store.write(summarised(OFFICE), {})
    fresh = everything(store)
    assert (len(fresh), sum(channel.connections for channel in fresh)) == (35, 160)
    store.write([Removal(sensor="s", id="x", time=time.time(), who="")], {})
    in_eight_files(store)
    assert (len(files(store)), everything(store)) == (8, fresh)
    tidy(store)
    assert (len(files(store)), everything(store)) == (1, fresh)
    assert pq.read_metadata(files(store)[0]).metadata[b"flowgauge_version"] == b"3"


@pytest.mark.parametrize("step", ["write", "put_in_place", "sweep"])
@pytest.mark.parametrize("is_merge", [False, True])
def test_a_kill_after_any_step_counts_each_summary_once(tmp_path, monkeypatch, step, is_merge):
    store, real = Store(tmp_path / "view", Retention(14, 100)), getattr(Folder, step)
    in_eight_files(store) if is_merge else store.write(summarised(OFFICE, now=time.time() - 9), {})
    before = everything(store)

    def killed(*arguments):
        if step != "sweep":  # which follows the commit
            real(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Folder, step, killed)
        tidy(store)
    with contextlib.closing(Store(tmp_path / "view", Retention(14, 100))) as again:
        assert everything(again) == before
        tidy(again)
        assert everything(again) == before
        assert list(tmp_path.glob("view.history/*/*")) == files(again)
        assert len(files(again)) == 1


def test_a_full_disk_loses_nothing_and_leaves_nothing(store, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    store.write(summarised(OFFICE, now=time.time() - 9), {})
    before = everything(store)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
        patch.setattr(os, "fsync", full)
        tidy(store)
    assert not list(store.archive.folder.path.glob("*/*"))
    assert everything(store) == before


def test_a_search_outlasts_the_merge_of_its_files(store):
    in_eight_files(store)
    with store.frozen():
        before = search(store, ChannelQuery())
        tidy(store)
        assert (len(files(store)), search(store, ChannelQuery())) == (9, before)
    tidy(store)
    assert len(files(store)) == 1


def test_a_sensor_that_is_removed_during_a_merge_stays_removed(store, monkeypatch):
    in_eight_files(store)
    in_eight_files(store, sensor="t", run="b")
    write = Folder.write

    def meanwhile(*arguments):
        store.write([Removal(sensor="s", id="x", time=time.time(), who="")], {})
        return write(*arguments)

    monkeypatch.setattr(Folder, "write", meanwhile)
    tidy(store)
    assert {channel.sensor for channel in everything(store)} == {"t"}
    assert not (store.archive.folder.path / "s").exists()


def test_a_writer_that_outruns_the_background_writes_files_itself(store, monkeypatch):
    monkeypatch.setattr(archive, "_MOST_FRESH", 10)
    for document in summarised(OFFICE, rows=20):
        store.write([document], {})
    assert store.rows("SELECT sum(rows) FROM fresh_summaries")[0][0] <= 50
    assert sum(channel.connections for channel in everything(store)) == 160


def test_eviction_takes_the_largest_sensors_oldest_and_every_answer_says_so(store, caplog):
    store.write(summarised(OFFICE, sensor="small", run="b", now=time.time() - 86400), {})
    in_eight_files(store)
    with store._writer as database:
        database.execute("UPDATE summary_files SET bytes = 150000 WHERE sensor = 's'")
    with caplog.at_level(logging.WARNING):
        tidy(store)
    assert "evicted 20 summaries" in caplog.text
    assert {sensor: gone for sensor, *_, gone in history_sizes(store)} == {"s": 40, "small": 0}
    found, last_gone = search(store, ChannelQuery(search="203.0.113.1")), DAY + 97 * 39 + 1
    assert (found.total, found.complete, found.coverage.evicted_until) == (0, False, last_gone)
    assert (found.coverage.since, found.coverage.until) == (last_gone, DAY + 97 * 159 + 1)
    assert search(store, ChannelQuery(since=last_gone + 1)).complete
    assert search(store, ChannelQuery(sensor="small")).coverage.since == DAY
    assert search(store, ChannelQuery(until=DAY - 7200)).coverage.since is None


def test_a_damaged_file_is_reported_and_the_rest_is_searched(store):
    in_eight_files(store)
    files(store)[0].write_bytes(b"PAR1")
    with pytest.raises(HistoryError):
        everything(store)
    (report,) = tidy(store)
    assert "20 summaries are lost" in report
    assert sum(channel.connections for channel in everything(store)) == 140
    assert not search(store, ChannelQuery()).complete


def test_the_same_traffic_in_two_runs_counts_once(store):
    store.write(summarised(OFFICE[:100], run="interrupted") + summarised(OFFICE, run="whole"), {})
    other = traffic((5, "10.0.0.0", "192.0.2.0", 443), names=["www.site0.example"])
    store.write(summarised(other, run="other"), {})
    assert sum(channel.src_bytes for channel in everything(store)) == 100 * 161
    assert sum(c.connections for c in contacts(store, "s", ["192.0.2.1"])["192.0.2.1"]) == 32


def test_contacts_say_who_talked_to_a_peer_and_since_when(store):
    knock = traffic((9, "192.0.2.1", "10.0.0.99", 23), answered=False)
    store.write(summarised(OFFICE) + summarised(knock), {})
    found = contacts(store, "s", ["192.0.2.1", "site1.example", "2001:db8::1"])
    assert found["192.0.2.1"] == found["site1.example"]
    assert [(c.host, c.first_seen) for c in found["192.0.2.1"][:2]] == [
        ("10.0.0.1", DAY + 97),
        ("10.0.0.6", DAY + 6 * 97),
    ]
    assert (len(found["192.0.2.1"]), found["2001:db8::1"]) == (7, [])


def test_several_domains_at_once_have_the_contacts_that_each_has_alone(store):
    store.write(summarised(OFFICE), {})
    domains = ["site1.example", "WWW.site1.example", "example", "ite2.example", "a(b|.*\\.é"]
    found = contacts(store, "s", domains)
    assert found == {domain: contacts(store, "s", [domain])[domain] for domain in domains}
    assert [len(own) for own in found.values()] == [7, 7, 7, 0, 0]
    assert sum(contact.connections for contact in found["example"]) == len(OFFICE)


def test_a_backup_has_the_listed_files_and_the_fresh_summaries(tmp_path):
    state = tmp_path / "odd [state]*'"
    for name in ("view", "log"):
        (state / name).mkdir(parents=True)
    with contextlib.closing(Store(state / "view/local.sqlite", Retention(14, 100))) as store:
        in_eight_files(store)
        store.write(summarised(traffic((5, "fd00::1", "2001:db8::1", 22))), {})
        back_up(state, tmp_path / "copy")
        before = everything(store)
    with contextlib.closing(Store(tmp_path / "copy/view/local.sqlite", Retention(14, 100))) as copy:
        assert everything(copy) == before


def test_the_summaries_of_version_2_are_migrated_whole(tmp_path):
    with tarfile.open(ROOT / "tests/stored/2/state.tar.xz") as stored:
        stored.extractall(tmp_path, filter="data")
    figures = "run, port, first_seen, last_seen, connections, queries, src_bytes, duration_s"
    with contextlib.closing(sqlite3.connect(tmp_path / "view/local.sqlite")) as old, old:
        old.execute("UPDATE channels SET first_seen = first_seen - 99999 WHERE id = 1")
        before = old.execute(f"SELECT {figures} FROM channels").fetchall()
    with contextlib.closing(Store(tmp_path / "view/local.sqlite", Retention(3650, 100))) as store:
        store.archive.flush()
        after = [[getattr(c, name) for name in figures.split(", ")] for c in everything(store)]

    def rounded(rows):
        return sorted(
            (run, -1 if port is None else port, *(round(n * 1e6) for n in rest))
            for run, port, *rest in rows
        )

    # The same traffic in two runs is listed once.
    assert len(after) > 100
    assert set(rounded(after)) <= set(rounded(before))
    assert {row[1:] for row in rounded(after)} == {row[1:] for row in rounded(before)}


def test_the_documented_columns_and_query_hold(store):
    page = (ROOT / "docs/history.md").read_text()
    in_eight_files(store)
    rows = re.findall(r"^\| (`.*?) \|", page, re.M)
    named = itertools.chain.from_iterable(re.findall(r"`(\w+)`", row) for row in rows)
    assert sorted(named) == sorted(pq.read_schema(files(store)[0]).names)
    query = re.search(r"```sql\n(.*?)```", page, re.S)[1]
    query = re.sub(r"'/var/\S+\.history", f"'{store.archive.folder.path}", query)
    store.write(summarised(traffic((5, "10.0.0.1", "192.0.2.9", 443), names=["rare.example"])), {})
    store.archive.flush()
    assert duckdb.sql(query).to_arrow_table()["name"].to_pylist() == ["rare.example"]
