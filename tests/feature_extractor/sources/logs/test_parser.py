import json

import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.logs.parser import LogParser
from flowgauge.feature_extractor.sources.logs.stream import LogStream
from flowgauge.service.state.codec import pack, unpack
from tests.logs import SERVER, START, beside, conn, dns, iso, json_lines, read_whole, tsv, whole
from tests.traffic import pick

ROWS = [conn(1), conn(2.5, dst="2001:db8::7", src="2001:db8::5"), conn(4, port=80)]
TSV = tsv(ROWS)
PLAIN = "".join(line.removeprefix("#fields\t") + "\n" for line in TSV.splitlines()[2:-1])


def nested(row):
    ends = {name[3:]: value for name, value in row.items() if name[:3] == "id."}
    return {"id": ends} | {name: value for name, value in row.items() if name[:3] != "id."}


FORMS = {
    "a second header": tsv(ROWS[:1]) + tsv([row | {"ip_proto": 6} for row in ROWS[1:]]),
    "a reordered header": tsv(ROWS[:1]) + tsv([dict(reversed(row.items())) for row in ROWS[1:]]),
    "another log in between": tsv(ROWS[:1]) + tsv([{"ts": 1, "x": 2}], "weird") + tsv(ROWS[1:]),
    "TSV, then JSON": tsv(ROWS[:1]) + json_lines(ROWS[1:]),
    "a renamed log": tsv(ROWS, "conn-internal"),
    "windows": "\ufeff" + TSV.replace("\n", "\r\n"),
    "returns alone": TSV.replace("\n", "\r"),
    "UTF-16": TSV.encode("utf-16"),
    "zeek-cut -m": PLAIN,
    "a title, and no last newline": f"Export of 14 November\n\n{PLAIN}".rstrip(),
    "quoted CSV": "".join('"' + line.replace("\t", '","') + '"\n' for line in PLAIN.splitlines()),
    "semicolons": PLAIN.replace("\t", ";").replace("0.25", "0,25").replace("2.5;C", "2,5;C"),
    "protocol numbers": TSV.replace("tcp", "6"),
    "JSON": json_lines(ROWS),
    "JSON by _path": json_lines({"_path": "conn"} | row for row in ROWS),
    "JSON wrapped": json_lines({"conn": row} for row in ROWS),
    "JSON nested": json_lines(map(nested, ROWS)),
    "JSON with underscores": json_lines(ROWS).replace("id.", "id_"),
    "JSON of strings": json_lines({name: str(value) for name, value in r.items()} for r in ROWS),
    "JSON with other fields": json_lines(r | {"geo": {"ts": [{"uid": '"}'}]}} for r in ROWS),
    "a JSON array": "[\n" + ",\n".join(map(json.dumps, ROWS)) + "\n]\n",
    "milliseconds": json_lines(row | {"ts": int(row["ts"] * 1000)} for row in ROWS),
    "ISO 8601": json_lines(row | {"ts": iso(row["ts"] - START)} for row in ROWS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_log_gives_the_same_records(form, write):
    rows, _, summary = read_whole(write(FORMS[form], "other"))
    assert rows == read_whole(write(TSV))[0]
    assert pick(rows, "source_id dst_bytes") == [("C1", 2000), ("C2.5", 2000), ("C4", 2000)]
    assert not summary.warnings


@pytest.mark.parametrize(
    "tagged",
    [
        lambda stream, row: {"_path": stream} | row,
        lambda stream, row: row | {"@stream": stream},
        lambda stream, row: {stream: row},
        lambda stream, row: row,
    ],
    ids=["_path", "@stream", "wrapped", "untagged"],
)
def test_all_streams_may_share_a_file(tagged, write):
    streams = [
        ("known_services", {"ts": START, "host": SERVER, "service": ["HTTP"]}),
        ("dns", dns(0, "a.example", [SERVER])),
        ("ssl", beside(ROWS[2], server_name="b.example", established=True)),
        *(("conn", row) for row in ROWS),
    ]
    rows, queries, summary = read_whole(write(json_lines(tagged(*pair) for pair in streams)))
    assert pick(rows, "name") == ["a.example", None, "b.example"]
    assert (len(queries), summary.rows) == (1, {"conn": 3, "dns": 1, "ssl": 1})
    assert sum(summary.left_out_rows.values()) == 1


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (tsv([conn(9, orig_bytes="lots")]), "line 11: orig_bytes 'lots' is not a number"),
        (tsv([conn(9, duration=-1)]), "line 11: duration '-1' is negative"),
        (tsv([conn(9, src="10.0.0.256")]), "line 11: id_orig_h '10.0.0.256' cannot be read"),
        (tsv([conn(9, port=70000)]), "line 11: id_resp_p '70000' cannot be read"),
        (tsv([conn(9, conn_state="XX")]), "line 11: conn_state 'XX' cannot be read"),
        (tsv([conn(9, proto=None)]), "line 11: proto '' cannot be read"),
        (tsv([conn(9, ts="#N/A")]), "line 11: ts '#N/A' cannot be read"),
        (tsv([conn(9, ts=None)]), "line 11: ts '' is missing"),
        (tsv([conn(9, ts="soon")]), "line 11: ts 'soon' cannot be read"),
        (TSV.splitlines()[3][:30] + "\n", "line 8 has 5 cells, not 17"),
        ("x" * 2**22 + "\n", "line 8 has 1 cells, not 17"),
        (json.dumps(conn(9))[:90] + json_lines([conn(10)]), "line 8 is not a whole JSON object"),
        ('{"a":' * 10_000 + "\n", "line 8 is not a whole JSON object"),
    ],
    ids=range(13),
)
def test_a_bad_row_is_skipped_counted_and_named(bad, cause, write):
    rows, _, summary = read_whole(write(TSV + bad + tsv([conn(20)])))
    assert pick(rows, "source_id") == ["C1", "C2.5", "C4", "C20"]
    assert summary.skipped_rows == {"damaged": 1}
    assert cause in summary.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (tsv([conn(1, ts="soon")]), "no connection could be read: .* line 4: ts 'soon'"),
        (tsv([dns(1, "a.example")], "dns"), "no connections, only rows of dns"),
        (tsv([{"ts": 1, "name": "x"}], "weird"), "Zeek's weird log has no connections"),
        (tsv([conn(1, proto="unknown_transport")]), "none of its connections is TCP"),
        (json.dumps(ROWS, indent=2), "one object on each line"),
        (json_lines([{"event_type": "stats"}]), "enable `flow`"),
        (PLAIN.partition("\n")[2], "lack the header .* `zeek-cut -m`"),
    ],
    ids=range(7),
)
def test_a_log_that_gives_no_connection_fails_and_says_why(text, cause, write):
    with pytest.raises(InputError, match=cause):
        read_whole(write(text))


def test_a_parser_may_be_stored_after_any_line(write):
    text = FORMS["a reordered header"] + "1\t2\n" + tsv([conn(0, duration=9)], "open_conn")
    parser, chunks, warnings = LogParser("x.log"), [], []
    for line in text.encode().splitlines(keepends=True):
        chunks.append(LogChunk.restored(unpack(pack(parser.feed(line).state()))))
        warnings += parser.report.warnings
        parser = LogParser.restored(unpack(pack(parser.state())))
    stream = LogStream()
    assert not stream.feed(LogChunk.concat(chunks))
    assert whole(stream.flush()) == read_whole(write(text))[:2]
    assert warnings == ["x.log: line 12 has 2 cells, not 17; that row was skipped"]


@pytest.mark.parametrize(
    ("part", "field", "value"), [("flows", "state", 99), ("keys", "ts", float("nan"))]
)
def test_a_chunk_from_elsewhere_is_checked(part, field, value):
    state = LogParser("x").feed(TSV.encode()).state()
    state[part][field][0] = value
    with pytest.raises(ValueError, match="unsound"):
        LogChunk.restored(state)
