import gzip

import pytest

from flowgauge.feature_extractor.base.errors import InputError
from tests.logs import conn, dns, flow_event, json_lines, read_whole, tsv
from tests.traffic import pcap, pick, syn

ROWS = [conn(at) for at in range(6)]
WEIRD = tsv([{"ts": 1, "count": 2, "duration": 3, "flag": "x", "service": "y"}], "weird")


@pytest.fixture
def fill(tmp_path):
    def fill(files):
        for name, content in files.items():
            content = content.encode() if isinstance(content, str) else content
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(gzip.compress(content) if name[-3:] == ".gz" else content)
        return tmp_path

    return fill


def test_a_folder_is_read_as_zeek_leaves_it(fill):
    root = fill(
        {
            "logs/2023-11-14/conn.22:00:00-23:00:00.log.gz": tsv(ROWS[:2]),
            "logs/2023-11-14/conn-summary.22:00:00-23:00:00.log.gz": ">== Total === 2023\n",
            "logs/2023-11-14/weird.22:00:00-23:00:00.log.gz": WEIRD,
            "logs/2023-11-14/dns.22:00:00-23:00:00.log.gz": tsv([dns(0, "a.example")], "dns"),
            "logs/2023-11-15/conn.00:00:00-01:00:00.log": tsv(ROWS[2:4]),
            "logs/2023-11-15/conn.00:00:00-01:00:00.log.gz": tsv(ROWS[2:4]),
            "spool/conn.log": tsv(ROWS[4:])[:-40],
            "spool/notice.log": json_lines([{"ts": 1, "id.orig_h": "10.0.0.1", "note": "x"}]),
            "spool/stderr.log": "",
            "spool/extract_files/extract-1-HTTP-F1": tsv([conn(99)]),
            "spool/.status": "RUNNING",
        }
    )
    for link, target in [("current", "spool"), ("again", "spool"), ("loop", "logs"), ("x", "gone")]:
        (root / "logs" / link).symlink_to(root / target)
    rows, queries, summary = read_whole(root / "logs")
    assert (pick(rows, "source_id"), len(queries)) == (["C0", "C1", "C2", "C3", "C4"], 1)
    assert (summary.files, summary.rows) == (4, {"conn": 5, "dns": 1})
    assert summary.left_out_files == dict.fromkeys(
        ["conn-summary", "weird", "compressed copy", "notice", "empty"], 1
    )
    (warning,) = summary.warnings
    assert "conn.log: line 5 has" in warning


def test_a_fresh_eve_log_does_not_stop_its_rotated_ones(fill):
    stats = json_lines([{"event_type": "stats"}])
    files = {"eve.json": stats, "eve.json.1": json_lines([flow_event(0)]), "fast.log": "11/14"}
    rows, _, summary = read_whole(fill(files))
    assert (len(rows), summary.left_out_rows, summary.warnings) == (1, {"stats": 1}, [])


def test_captures_below_logs_are_not_counted_as_well(fill):
    rows, _, summary = read_whole(fill({"conn.log": tsv(ROWS), "pcaps/a.pcap": pcap([syn()])}))
    assert (len(rows), summary.packets) == (6, 0)
    assert "a.pcap: not a log; left out" in summary.warnings[0]


def test_a_pattern_may_bring_other_logs_along(fill):
    root = fill({"conn.log": tsv(ROWS), "weird.log": WEIRD, "stdout.log": ""})
    rows, _, summary = read_whole(*sorted(root.iterdir()))
    assert (len(rows), summary.left_out_files) == (6, {"weird": 1, "empty": 1})


def test_what_is_left_of_a_cut_archive_is_read(fill, write):
    many = [conn(at) for at in range(3000)]
    rows, _, summary = read_whole(write(gzip.compress(tsv(many).encode())[:-2000]))
    assert pick(rows, "source_id") == pick(many[: len(rows)], "uid")
    assert len(rows) > 2000
    assert "cut off" in summary.warnings[0]


def test_a_folder_with_nothing_to_read_fails(fill):
    with pytest.raises(InputError, match=r"no capture, flow log or table \(found: empty, weird"):
        read_whole(fill({"conn.log": "", "weird.log": WEIRD}))


def test_a_capture_that_is_damaged_at_its_first_packet_fails(write):
    with pytest.raises(InputError, match="cut off"):
        read_whole(write(pcap([syn()])[:-10]))


@pytest.mark.parametrize(
    ("hunt", "connections"),
    [("apt29-day1", 613), ("cloud-server", 70440), ("home-proxy", 7260), ("taidoor", 12761)],
)
def test_real_folders_give_each_connection_once(hunt, connections, data):
    from flowgauge.feature_extractor.reading import Reading

    reading = Reading([data / "hunts" / hunt])
    ids = [i for records in reading for i in records.finished().text("source_id").to_pylist()]
    assert len(ids) == len(set(ids)) == connections
    assert not reading.summary.warnings
