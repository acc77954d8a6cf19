import random

import numpy as np
import pytest

from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.logs import order
from flowgauge.feature_extractor.sources.logs.parser import LogParser
from flowgauge.feature_extractor.sources.logs.stream import LogStream
from flowgauge.service.state.codec import pack, unpack
from tests.logs import beside, conn, dns, json_lines, whole
from tests.traffic import pick


def day(count=600):
    """Rows of three streams, in the order in which Zeek would write them."""
    chance, rows = random.Random(0), []
    for number in range(count):
        at, server = chance.randrange(3000) / 2, f"192.0.2.{chance.randrange(20)}"
        row = conn(
            at, f"C{number}", dst=server, duration=chance.choice([0.1, 0.1, 30, 700]) + number / 1e6
        )
        row["id.orig_p"] += number  # or two calls at one time would be one, logged twice
        rows += [row, dns(at - (number + 1) / 1e5, f"n{number % 50}.example", [server])]
        rows += [beside(row, server_name=f"s{number}.example", established=True)] * (
            number % 3 == 0
        )
    return sorted(rows, key=lambda row: row["ts"] + row.get("duration", 0))


def chunks_of(rows, size):
    parser = LogParser("day")
    return [
        parser.feed(json_lines(rows[at : at + size]).encode()) for at in range(0, len(rows), size)
    ]


def at_once(rows):
    return whole(LogStream().feed_sorted(chunks_of(rows, len(rows)), float("inf")))


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_sorting_on_disk_changes_nothing(is_shuffled, monkeypatch):
    rows = day()
    expected = at_once(rows)
    small = {"_RUN_ROWS": 300, "_PIECE_ROWS": 80, "BATCH_ROWS": 150, "_BYTES_IN_MEMORY": 1}
    small |= {"_FIRST_CUTS": (5,), "_MOST_OVERLAPPING_ROWS": 400, "_ROWS_A_SAMPLE": 10}
    for name, value in small.items():
        monkeypatch.setattr(order, name, value)
    if is_shuffled:
        random.Random(1).shuffle(rows)
    stream, spans = LogStream(), list(order.by_start(chunks_of(rows, 200)))
    assert whole(batch for span in spans for batch in stream.feed_sorted(*span)) == expected
    given = np.empty(0)
    for lot, end in spans:
        given = np.append(given, LogChunk.concat(lot).starts())
        assert (given >= end).sum() < len(rows) / 5  # what has to wait in memory
    assert stream.late == 0


def test_a_backlog_that_fits_the_buffer_is_exact():
    stream = LogStream()
    assert not [batch for chunk in chunks_of(day(), 300) for batch in stream.feed(chunk)]
    handshakes = sum("server_name" in row for row in day())  # each is a note and an event
    assert stream.held == len(day()) + handshakes
    assert whole(stream.flush()) == at_once(day())
    assert stream.held == 0


def test_a_full_buffer_gives_the_same_however_the_rows_are_cut():
    def streamed(size):
        stream, rows = LogStream(buffer_rows=100), [row for row in day() if "history" in row]
        batches = [batch for chunk in chunks_of(rows, size) for batch in stream.feed(chunk)]
        assert len(batches) > 5
        return whole(batches + stream.finish()), stream.late

    assert streamed(37) == streamed(600)
    assert streamed(600)[1] > 0


def test_a_live_stream_counts_late_rows_and_survives_restarts():
    def live(restart):
        stream, batches = LogStream(), []
        for number, chunk in enumerate(chunks_of(day(), 200)):
            batches += stream.feed(chunk) + (stream.flush() if number % 2 else [])
            stream = restart(stream)
        return whole(batches + stream.finish()), stream.late

    (rows, queries), late = live(lambda stream: stream)
    assert live(lambda s: LogStream.restored(unpack(pack(s.state())))) == ((rows, queries), late)
    assert sorted(pick(rows, "id")) == list(range(600))
    assert (len(queries), late > 50) == (600, True)
    assert set(pick(rows, "source_id name")) == set(pick(at_once(day())[0], "source_id name"))


def test_turning_names_off_forgets_them():
    stream, (first, second) = LogStream(), chunks_of(day(), 700)
    stream.feed(first), stream.flush(), stream.feed(second)
    stream.keep_names(False)
    state = stream.state()
    assert not len(state["names"]["answers"]["texts"]) + len(state["notes"]["names"]["texts"])
    rows, queries = whole(stream.finish())
    assert (set(pick(rows, "name")), queries) == ({None}, [])
