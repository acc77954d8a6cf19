import contextlib
import sqlite3
import tarfile
from pathlib import Path

import numpy as np
import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Key
from flowgauge.feature_extractor.base.schema import ROW
from flowgauge.service.context.files import Known
from flowgauge.service.store import connections, migration
from flowgauge.service.store.incidents import IncidentQuery, search
from flowgauge.service.store.kept import Layout
from flowgauge.service.store.ranking import ranked_hosts
from flowgauge.service.store.retention import Retention
from flowgauge.service.store.store import Store


def stored_view(version, folder):
    with tarfile.open(Path(__file__).parents[2] / f"stored/{version}/state.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "view/local.sqlite"


@pytest.fixture
def version_1(tmp_path):
    return stored_view(1, tmp_path)


def ask(path, query):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


def test_a_migration_that_fails_changes_nothing_and_the_next_loses_nothing(version_1, monkeypatch):
    before = ask(version_1, "SELECT id, status, alerts FROM incidents ORDER BY id")
    schema = ask(version_1, "SELECT sql FROM sqlite_schema")
    with monkeypatch.context() as patch:
        patch.setattr(migration, "write_document", lambda database, _: database.execute("broken"))
        with pytest.raises(InputError):
            Store(version_1, Retention(3650, 1000))
    assert ask(version_1, "PRAGMA user_version") == [(1,)]
    assert ask(version_1, "SELECT sql FROM sqlite_schema") == schema

    with contextlib.closing(Store(version_1, Retention(3650, 1000))) as store:
        incidents = search(store, IncidentQuery()).items
        assert sorted((i.id, i.status, i.alerts) for i in incidents) == before
        assert {"attack", "suppressed", "open"} == {i.status for i in incidents}
        flood = max(incidents, key=lambda incident: incident.sources)
        kept = connections.of_incident(store, flood.id, 100)
        assert {(c.dst_ip, c.dst_port, c.features["flag"]) for c in kept} == {
            (flood.dst, flood.port, "S0")
        }
        assert all(c.reasons and c.probability >= 0.5 for c in kept)
        assert (flood.direction, flood.hosts) == ("inbound", [flood.dst])
        assert flood.dst in [host.address for host in ranked_hosts(store, Known())]
        assert flood in search(store, IncidentQuery(search=kept[-1].src_ip)).items


@pytest.mark.parametrize("version", [1, 2])
def test_a_migrated_file_has_the_tables_of_a_new_one(version, tmp_path):
    old = stored_view(version, tmp_path)
    columns = "SELECT t.name, c.name FROM sqlite_schema t LEFT JOIN pragma_table_info(t.name) c"
    for path in (old, tmp_path / "new"):
        Store(path, Retention(3650, 1000)).close()
    order = "ORDER BY t.name, c.cid"
    assert ask(old, f"{columns} {order}") == ask(tmp_path / "new", f"{columns} {order}")


def test_a_row_keeps_its_meaning_when_fields_and_features_move():
    key, score = [("dst_port", "<i2"), ("src_port", "<i8")], [("reasons", "|i1", 3)]
    row = np.dtype([("features", "<f8", 2), ("score", score), ("key", key)], align=True)
    layout = Layout.of(row, ["dst_bytes", "src_bytes"], ["dst_bytes", "src_bytes"])
    (read,) = layout.read([np.array([([7, 9], ([1, 0, -1],), (80, 5000))], row).tobytes()])
    assert read["key"].dtype == Key.dtype
    assert (read["key"]["src_port"], read["key"]["dst_port"]) == (5000, 80)
    assert read["features"][[ROW["src_bytes"], ROW["dst_bytes"]]].tolist() == [9, 7]
    assert np.isnan(read["features"][ROW["duration"]])
    assert read["score"]["reasons"].tolist() == [ROW["src_bytes"], ROW["dst_bytes"], -1]


def test_a_later_version_is_refused_in_words(tmp_path):
    ask(tmp_path / "view", "PRAGMA user_version = 99")
    with pytest.raises(InputError, match="version 99; upgrade flowgauge"):
        Store(tmp_path / "view", Retention(14, 100))
