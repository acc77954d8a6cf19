import os
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.reading import Reading, logs
from tests.logs import conn, read_whole, tsv
from tests.traffic import pcap, syn

ROWS = [conn(2), conn(0.5, duration=30.0), conn(1, dst="192.0.2.9")]


def test_a_log_on_a_quiet_pipe_gives_its_rows_before_the_end(monkeypatch):
    monkeypatch.setattr(logs, "QUIET_SECONDS", 0.05)
    output, feed = os.pipe()
    os.write(feed, tsv(ROWS).encode())
    batches = iter(Reading([Path(f"/dev/fd/{output}")], live=True))
    assert len(next(batches)) == 3
    os.write(feed, tsv([conn(9)]).encode())
    assert next(batches).text("source_id").to_pylist() == ["C9"]
    os.close(feed)
    assert not list(batches)
    os.close(output)


@pytest.mark.parametrize(
    "content",
    [tsv(ROWS).encode() + b"17000", pcap([(n, syn(dport=n)) for n in (1, 2, 3, 4)])[:-9]],
    ids=["log", "capture"],
)
def test_a_stop_ends_a_pipe_after_what_was_written(content):
    (output, feed), stop = os.pipe(), threading.Event()
    os.write(feed, content)
    stop.set()
    reading = Reading([Path(f"/dev/fd/{output}")], live=True, stop=stop)
    assert sum(len(records.finished()) for records in reading) == 3
    (warning,) = reading.summary.warnings
    assert "reading was stopped" in warning
    os.close(feed)
    os.close(output)


def test_a_stop_ends_the_wait_for_a_named_pipes_writer(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    stop = threading.Event()
    threading.Timer(0.05, stop.set).start()
    with pytest.raises(InputError, match="reading was stopped"):
        list(Reading([pipe], live=True, stop=stop))


def test_a_pipe_that_trickles_gives_the_files_records(write):
    output, feed = os.pipe()

    def trickle():
        for byte in tsv(ROWS).encode():
            os.write(feed, bytes([byte]))
        os.close(feed)

    threading.Thread(target=trickle).start()
    assert read_whole(Path(f"/dev/fd/{output}"))[0] == read_whole(write(tsv(ROWS)))[0]
    os.close(output)


def test_a_data_frame_gives_the_logs_records_and_keeps_its_own_columns(write):
    columns = pa.Table.from_pylist(ROWS).to_pydict()
    nanoseconds = {
        name: [round(s * 1e3) * 10**6 for s in columns[name]] for name in ("ts", "duration")
    }
    frame = pa.table(
        columns
        | {
            "ts": pa.array(nanoseconds["ts"], pa.timestamp("ns")),
            "duration": pa.array(nanoseconds["duration"], pa.duration("ns")),
            "id.resp_p": pa.array([443.0] * 3),
            "proto": pa.array(columns["proto"]).dictionary_encode(),
            "uid": pa.array(columns["uid"], pa.string_view()),
            "Ticket No.": [2, 0, 1],
            "name": pa.array(["c", "a", "b"], pa.string_view()),
        }
    )
    assert read_whole(frame)[0] == read_whole(write(tsv(ROWS)))[0]
    assert Records.concat(list(Reading([frame]))).metadata.to_pydict() == {
        "source_id": ["C1", "C2", "C0.5"],
        "Ticket No.": [1, 2, 0],
        "input_name": ["b", "c", "a"],
    }


def test_views_inside_a_column_come_through_as_polars_gives_them():
    kind = pa.struct({"tags": pa.large_list(pa.string_view()), "raw": pa.binary_view()})
    notes = [{"tags": [tag], "raw": tag.encode()} for tag in "cab"]
    frame = pa.Table.from_pylist(ROWS).append_column("note", pa.array(notes, kind))
    records = Records.concat(list(Reading([frame])))
    assert records.metadata["note"].to_pylist() == [notes[2], notes[0], notes[1]]


def test_a_data_frame_of_something_else_is_refused():
    with pytest.raises(InputError, match="Table: its columns have neither"):
        read_whole(pa.table({"a": [1]}))


RENAMED_ROWS = [{name.removeprefix("id."): cell for name, cell in row.items()} for row in ROWS]
KDD_ROWS = [{"flag": "SF", "service": "http", "src_bytes": size} for size in (5, 6, 7)]


@pytest.mark.parametrize("save", [pyarrow.csv.write_csv, pyarrow.parquet.write_table])
@pytest.mark.parametrize(("rows", "order"), [(KDD_ROWS, "cab"), (RENAMED_ROWS, "bca")])
def test_a_table_file_keeps_its_own_columns_when_asked(save, rows, order, tmp_path):
    table = pa.Table.from_pylist(rows).append_column("Ticket No.", pa.array(["c", "a", "b"]))
    save(table, path := tmp_path / "table")
    kept, plain = (Records.concat(list(Reading([path], extra_columns=on))) for on in (True, False))
    assert kept.text("Ticket No.").to_pylist() == list(order)
    assert plain.text("Ticket No.").null_count == 3
    np.testing.assert_array_equal(kept.features, plain.features)
