"""A row that was logged twice counts once, and a real repeat counts again."""

import pytest

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.reading import Reading
from flowgauge.feature_extractor.sources.logs.parser import LogParser
from flowgauge.feature_extractor.sources.logs.stream import LogStream
from flowgauge.service.state.codec import pack, unpack
from tests.logs import beside, conn, dns, json_lines

REFUSED = {"conn_state": "REJ", "history": "Sr", "duration": 0.00002}
SILENT = {"conn_state": "S0", "history": "S", "orig_bytes": 0, "resp_bytes": 0}


def traffic(worker="", skew=0.0):
    call = conn(1 + skew, uid=f"C{worker}")
    requests = [beside(call, method="GET", request_body_len=0, trans_depth=n) for n in (1, 2)]
    return [dns(skew, "a.example") | {"uid": f"D{worker}"}, call, *requests]


def counts(batches):
    records = Records.concat(list(batches))
    return len(records), len(records.dns or ()), len(records.events or ())


@pytest.mark.parametrize(
    "copies",
    [traffic(), [row for worker in range(1, 10) for row in traffic(worker, worker * 1e-4)]],
    ids=["two writers", "ten workers"],
)
def test_copies_count_once(copies, write):
    reading = Reading([write(json_lines(traffic() + copies))])
    assert counts(reading) == (1, 1, 2)
    assert reading.summary.skipped_rows == {"logged twice": len(copies)}


@pytest.mark.parametrize(
    "calls",
    [
        [conn(0), conn(0, uid="D") | {"id.orig_p": 40001}],
        [conn(0), conn(0.3)],
        [conn(0), conn(0.0001, orig_bytes=5000)],
        [conn(0, **SILENT), conn(0.0001, **SILENT, orig_pkts=5000)],
        [conn(0, **REFUSED), conn(0.0001, **REFUSED)],
        [conn(at, conn_state="OTH", history="C", duration=None) for at in (0, 0.0001)],
    ],
    ids=["another port", "after the end", "other bytes", "more SYNs", "a flood", "bad checksums"],
)
def test_real_repeats_count(calls, write):
    assert counts(Reading([write(json_lines(calls))]))[0] == 2


@pytest.mark.parametrize(
    "calls",
    [
        [conn(0, orig_pkts=500), conn(0.0001, uid="D", orig_pkts=497)],
        [conn(at, conn_state="SH", history="F", duration=None) for at in (0, 0.0001)],
    ],
    ids=["one worker dropped packets", "a lone packet"],
)
def test_copies_need_not_be_exact(calls, write):
    assert counts(Reading([write(json_lines(calls))]))[0] == 1


def test_a_query_that_was_sent_again_at_once_counts_again(write):
    log = json_lines([conn(1), dns(0, "a.example"), dns(0.0003, "a.example")])
    assert counts(Reading([write(log)]))[1] == 2


def test_a_live_copy_is_known_after_a_flush_and_a_restart():
    chunk, stream = LogParser("a").feed(json_lines(traffic()).encode()), LogStream()
    assert counts(stream.feed(chunk) + stream.flush()) == (1, 1, 2)
    stream = LogStream.restored(unpack(pack(stream.state())))
    assert (counts(stream.feed(chunk) + stream.flush()), stream.copies) == ((0, 0, 0), 4)
