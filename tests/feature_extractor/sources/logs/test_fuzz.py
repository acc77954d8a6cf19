"""The parsers against Python's own, and against damage."""

import csv
import io
import json

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.logs.parser import LogParser
from flowgauge.feature_extractor.sources.logs.stream import LogStream
from flowgauge.feature_extractor.text.addresses import dotted_addresses
from flowgauge.feature_extractor.text.json_fields import pick_fields
from flowgauge.feature_extractor.text.lines import Lines, split_cells
from flowgauge.service.state.soundness import sound_records
from tests.feature_extractor.sources.logs import test_events
from tests.logs import SERVER, START, beside, conn, dns, event, flow_event, json_lines, tsv

quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)
FIRST = np.arange(1)
texts = st.text('ab1"\\/{}[],: ', max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
STREAMS = {
    "conn": conn(1, orig_l2_addr="00:01:02:03:04:05"),
    "open_conn": conn(2),
    "dns": dns(0, "a.example", [SERVER, "2001:db8::1"]),
    "http": beside(conn(1), host="a.example:80"),
    "ssl": beside(conn(1), server_name="a.example", established=True),
    "quic": beside(conn(1), server_name="a.example", client_initial_dcid="0a"),
    "ssh": beside(conn(1), auth_success=True),
    "dhcp": {"ts": START, "mac": "00:01:02:03:04:05", "assigned_addr": SERVER},
}
EVENTS = [
    flow_event(1),
    event(1, "alert", alert={"signature": "x", "severity": 2}),
    event(1, "tls", tls={"sni": "a.example"}),
    event(1, "http", http={"hostname": "a.example"}),
    event(1, "dns", dns={"type": "answer", "id": 1, "rrname": "a", "answers": [{"rdata": SERVER}]}),
]
LOGS = [
    *(tsv([row], stream) for stream, row in STREAMS.items()),
    *(json_lines([{stream: row}]) for stream, row in STREAMS.items()),
    *(json_lines([row]) for row in EVENTS),
]
ODD = [
    "",
    "-1",
    "1e999",
    "nan",
    "9" * 30,
    "0x1f",
    "::",
    "1.2.3",
    "é",
    "²",
    "\0",
    "a,b",
    '"',
    "1/2/24",
]


@quick
@given(values, texts, values, st.sampled_from([(",", ":"), (" , ", " : ")]))
def test_json_fields_are_what_json_says_and_a_cut_line_is_not_whole(before, wanted, after, gaps):
    line = json.dumps({"x": before, "y": {"Z": wanted}, "w": after}, separators=gaps).encode()
    cuts = b"\n".join(line[:end] for end in range(len(line), 0, -1))
    spans, is_whole = pick_fields(Lines.of(cuts), np.arange(len(line)), ["y_z"])
    assert spans.column("y_z", FIRST).to_pylist() == [wanted or None]
    assert np.flatnonzero(is_whole).tolist() == [0]


@quick
@given(st.lists(st.text("ab1,;", max_size=4), min_size=2, max_size=5), st.sampled_from([0, 1]))
def test_cells_are_what_csv_says(cells, quoting):
    line, names = io.StringIO(), [str(at) for at in range(len(cells))]
    csv.writer(line, quoting=quoting).writerow(cells)
    spans, widths = split_cells(Lines.of(line.getvalue().encode()), FIRST, ",", names)
    assert [spans.column(name, FIRST)[0].as_py() or "" for name in names] == cells
    assert widths.tolist() == [len(cells)]


@quick
@given(
    st.lists(
        st.sampled_from(["0", "7", "007", "255", "256", "", "x", "9" * 20]), min_size=3, max_size=5
    )
)
def test_dotted_addresses_are_what_ipaddress_says(parts):
    try:
        expected = parse_address(".".join(parts))[1]
    except ValueError:
        expected = -1
    assert dotted_addresses(pa.array([".".join(parts)])).tolist() == [expected]


def test_no_damage_raises_or_harms_the_next_row():
    random, stream = np.random.default_rng(0), LogStream()
    for at in range(25):
        lines = []
        for log in LOGS:
            for _ in range(3):
                start, length = random.integers(len(log) // 3, len(log) - 1), random.integers(12)
                odd = random.choice(ODD).encode() if random.random() < 0.7 else random.bytes(3)
                lines.append(log.encode()[:start] + odd + log.encode()[start + length :] + b"\n")
        chunk = LogParser("fuzz").feed(b"".join(lines) + tsv([conn(99 + at, "Csound")]).encode())
        stream.feed(LogChunk.restored(chunk.state()))
        (records,) = stream.flush()
        assert "Csound" in sound_records(records).text("source_id").to_pylist()


def test_no_odd_value_in_any_field_raises():
    def changed(row):
        for name, value in row.items():
            inner = changed(value) if isinstance(value, dict) else []
            yield from (row | {name: odd} for odd in [*inner, *ODD, None, [], {"a": 1}, True])

    rows = [*({"_path": stream} | row for stream, row in STREAMS.items()), *EVENTS]
    rows += [beside(conn(0), _path=stream, **fields) for stream, fields, *_ in test_events.ZEEK]
    rows += [beside(conn(0), **test_events.HELLO), test_events.CERTIFICATE]
    rows += [row for flow, *_ in test_events.EVE for row in flow]
    text = "".join(json.dumps(odd, ensure_ascii=False) + "\n" for r in rows for odd in changed(r))
    parser, stream = LogParser("fuzz"), LogStream()
    stream.feed(LogChunk.restored(parser.feed(text.encode()).state()))
    assert len(sound_records(stream.finish()[0])) + stream.copies > 100
    report = parser.report
    assert (report.read + report.skipped + report.left_out).total() == text.count("\n")


@given(
    st.lists(st.text('ab1,, "', min_size=1, max_size=40), min_size=1, max_size=6), st.integers(1, 9)
)
def test_a_line_splits_alike_with_simd_and_too_near_the_end_for_it(pieces, columns):
    line, names = ",".join(pieces), list("abcdefghi"[:columns])

    def cells(text):
        spans, (width,) = split_cells(Lines.of(text.encode()), FIRST, ",", names)
        return width, spans.bounds[:width, 0].tolist()

    assert cells(line + "\n" + "x" * 70) == cells(line)
