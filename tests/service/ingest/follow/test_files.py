import gzip
import json
import os
import random
import shutil

import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.ingest.follow import catalogue, opening, survey, tail
from flowgauge.service.ingest.sender import Sender
from tests import mutations
from tests.service.ingest.follow.growing import (
    HEADER,
    START,
    CrashError,
    append,
    json_row,
    json_rows,
    log,
    rows,
)
from tests.traffic import CLIENT, SERVER, Conversation, pcap, syn


def numbers(first, end):
    return list(range(first, end))


def compress(path, name):
    name.parent.mkdir(exist_ok=True)
    name.write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


def copy_and_truncate(path):
    shutil.copy(path, path.with_name("conn.log.1"))
    os.truncate(path, 0)


ROTATIONS = {
    "renamed": lambda path: path.rename(path.with_name("conn.log.1")),
    "renamed to anything": lambda path: path.rename(path.with_name("old")),
    "compressed": lambda path: compress(path, path.with_name("conn.09:00:00-10:00:00.log.gz")),
    "compressed to anything": lambda path: compress(path, path.with_name("yesterday.gz")),
    "copied and truncated": copy_and_truncate,
}


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("whole_folder", [True, False])
@pytest.mark.parametrize("rotation", ROTATIONS)
def test_each_row_counts_once_across_a_rotation(
    rotation, whole_folder, is_running, follow, logs, caplog
):
    append(live := logs / "conn.log", log(0, 5))
    followed = logs if whole_folder else live

    def rotate():
        append(live, rows(5, 10))
        ROTATIONS[rotation](live)
        append(live, log(10, 15))

    if is_running:
        follow(followed, steps=[rotate, lambda: None])
    else:
        follow(followed)
        rotate()
    append(live, rows(15, 20))
    follow(followed)
    assert sorted(follow.ports) == numbers(0, 20)
    assert caplog.messages == []


@pytest.mark.parametrize("followed", ["", "current", "current/conn.log"])
def test_zeekctl_archives_twice_while_it_is_down(followed, follow, logs, tmp_path):
    (spool := tmp_path / "spool").mkdir()
    (logs / "current").symlink_to(spool)
    append(spool / "conn.log", log(0, 5))
    append(spool / "weird.log", "#path\tweird\n#fields\tts\tname\n1700000000.0\todd\n")
    follow(logs / followed)
    for hour in (1, 2):
        append(spool / "conn.log", rows(10 * hour - 5, 10 * hour))
        compress(spool / "conn.log", logs / "2023-11-14" / f"conn.0{hour}:00:00.log.gz")
        append(spool / "conn.log", log(10 * hour, 10 * hour + 5))
    assert follow(logs / followed) == numbers(5, 25)


def test_a_restart_opens_no_old_archive_and_misses_no_folder_moved_in(follow, logs, monkeypatch):
    monkeypatch.setattr(catalogue, "_HOUR_SECONDS", 0)
    for first, folder in ((0, logs / "monday"), (5, logs.with_name("sunday"))):
        folder.mkdir()
        append(folder / "conn.log.gz", gzip.compress(log(first, first + 5).encode()))
    follow(logs)
    logs.with_name("sunday").rename(logs / "sunday")
    opened, content = [], survey.Content
    monkeypatch.setattr(survey, "Content", lambda path: opened.append(path) or content(path))
    assert follow(logs) == numbers(5, 10)
    assert opened == [logs / "sunday/conn.log.gz"]


def test_with_names_off_none_is_sent_or_saved(follow, logs):
    query = {"_path": "dns", "query": "secret.example", "trans_id": 1} | json_row(53)
    append(logs / "all.json", json_rows(0, 5) + json.dumps(query) + "\n")
    for names in (True, False):
        follow.run(
            opening.of_paths([logs], Sender("s", "", names=names), follow.state / str(names))
        )
    assert [len(m.rows.dns) for m in follow.messages if m.rows is not None] == [1, 0]


def test_files_carved_out_of_traffic_are_no_logs(follow, logs):
    (logs / "extract_files").mkdir()
    append(logs / "extract_files/conn.log", log(0, 5))
    assert follow(logs) == []


def test_a_named_file_does_not_bring_its_earlier_rotations(follow, logs):
    append(logs / "eve.json.1", json_rows(0, 5))
    append(logs / "eve.json", json_rows(5, 10))
    assert follow(logs / "eve.json") == numbers(5, 10)
    compress(logs / "eve.json.1", logs / "eve.json.2.gz")
    assert follow(logs / "eve.json") == []


def test_a_line_or_an_archive_that_is_half_written_waits(follow, logs):
    archive, text = gzip.compress(log(100, 200).encode()), log(0, 5)
    append(logs / "conn.log", text[:-9])
    append(logs / "conn.1.log.gz", archive[:-300])
    follow(logs)
    append(logs / "conn.log", text[-9:])
    append(logs / "conn.1.log.gz", archive[-300:])
    follow(logs)
    assert sorted(follow.ports) == numbers(0, 5) + numbers(100, 200)
    assert not any(message.counts.skipped_rows for message in follow.messages)


def test_a_deleted_file_is_read_to_its_end(follow, logs):
    with (logs / "conn.log").open("w", buffering=1) as writer:
        writer.write(log(0, 5))
        steps = [(logs / "conn.log").unlink, lambda: writer.write(rows(5, 10))]
        assert follow(logs, steps=steps) == numbers(0, 10)


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("kept", ["", HEADER, log(0, 2)], ids=["nothing", "header", "some rows"])
def test_a_file_truncated_in_place_goes_on_and_says_so(kept, is_running, follow, logs, caplog):
    append(live := logs / "conn.log", log(0, 5))
    steps = [lambda: os.truncate(live, len(kept)), lambda: None, lambda: append(live, rows(5, 20))]
    follow(live, steps=steps if is_running else [])
    for step in [] if is_running else steps:
        step()
        follow(live)
    assert sorted(follow.ports) == numbers(0, 20)
    assert "lost" in caplog.text


@pytest.mark.parametrize("crash", ["before", "after"])
def test_a_crash_around_a_send_loses_and_repeats_nothing(crash, follow, logs):
    append(logs / "conn.log", log(0, 5))
    with pytest.raises(CrashError):
        follow(logs, crash=crash)
    (logs / "conn.log").write_text(log(5, 10))
    follow(logs)
    assert sorted(follow.ports) == numbers(0, 10)


def test_since_limits_only_the_first_backlog(follow, logs):
    append(live := logs / "conn.log", log(10, 20))
    append(logs / "conn.1.log.gz", gzip.compress(log(5, 10).encode()))
    steps = [lambda: append(live, rows(0, 2))]
    assert follow(logs, since=START + 15, steps=steps) == [0, 1, *numbers(15, 20)]
    append(live, rows(2, 4))
    assert follow(logs, since=START + 99) == [2, 3]


def test_a_backlog_goes_oldest_first_and_reports_its_lag(follow, logs, monkeypatch):
    monkeypatch.setattr("flowgauge.service.ingest.follow.feed.ROWS_A_POLL", 5)
    for name, first in (("b", 0), ("c", 5), ("a", 10)):
        append(logs / f"conn.{name}.log", log(first, first + 5))
    follow(logs)
    assert follow.ports == numbers(0, 15)
    first, last = follow.messages[1], follow.messages[-2]
    assert (first.is_caught_up, first.counts.lag_seconds > 1e6) == (False, True)
    assert (last.is_caught_up, last.counts.lag_seconds, last.counts.rows) == (True, 0, 15)


def test_bad_and_endless_lines_are_counted_and_named(follow, logs, caplog):
    endless = "7" * 3 * tail.BLOCK_BYTES + "\n"
    append(logs / "conn.log", log(0, 5) + "1700000000\tcut\n" + endless + rows(5, 10))
    assert follow(logs) == numbers(0, 10)
    assert follow.counts.skipped_rows == {"damaged": 1, "too long": 1}
    assert "conn.log: line 9" in caplog.text


def test_a_folder_of_captures_resumes_within_a_packet(follow, logs):
    first, second = (pcap([(10 * n, syn(dport=n)) for n in range(k, k + 5)]) for k in (1, 6))
    append(logs / "cap9", first[:-100])
    follow(logs)
    append(logs / "cap9", first[-100:])
    compress(logs / "cap9", logs / "cap9.gz")
    append(logs / "cap10", second)
    follow(logs, steps=[lambda: None])
    assert follow.ports == numbers(1, 10)
    assert any(10 in m.records.keys["dst_port"] for m in follow.messages)  # shown while open


def test_a_folder_gives_logs_or_captures_but_not_the_same_traffic_twice(follow, logs, caplog):
    follow(logs)
    assert "has no Zeek log, EVE log or capture to read yet" in caplog.text
    append(logs / "conn.log", log(1, 4))
    assert follow(logs) == numbers(1, 4)
    append(logs / "log.pcap", pcap([(10 * n, syn(dport=n)) for n in range(1, 5)]))
    append(logs / "conn.log", rows(4, 5))
    assert follow(logs) == [4]
    assert "its captures are left out" in caplog.text


def test_max_flows_holds_for_followed_captures(follow, logs):
    append(logs / "cap", pcap([syn(dport=n) for n in range(50)]))
    follow.run(opening.of_paths([logs], Sender("s", ""), follow.state, max_flows=8))
    assert follow.counts.events["connections ended early by a full flow table"] >= 42


def test_the_two_files_of_a_tap_are_merged(follow, logs):
    packets = [
        (20 * port + n / 100, p)
        for port in (1, 2, 3)
        for n, p in enumerate(Conversation(port).whole())
    ]
    for side in (CLIENT, SERVER):
        append(logs / side, pcap([(time, p) for time, p in packets if p["IP"].src == side]))
    assert follow(logs) == [1, 2]
    assert not any(message.counts.events for message in follow.messages)


@pytest.mark.parametrize("content", [log(0, 5), pcap([syn(dport=n) for n in range(5)])], ids="lc")
def test_a_pipe_is_read_to_its_end(content, follow, caplog):
    reader, writer = os.pipe()
    os.write(writer, content[:-1].encode() if isinstance(content, str) else content)
    os.close(writer)
    saved = os.dup(0)
    os.dup2(reader, 0)
    try:
        assert follow(opening.STANDARD_INPUT) == numbers(0, 5)
    finally:
        os.dup2(saved, 0)
    assert "are lost" in caplog.text


def test_a_state_serves_one_follower_of_one_sensor(follow, logs):
    running = opening.of_paths([logs], Sender("s", ""), follow.state)
    with pytest.raises(InputError, match="another follower is using it"):
        follow(logs)
    follow.run(running)
    with pytest.raises(InputError, match="belongs to the sensor s"):
        opening.of_paths([logs], Sender("other", ""), follow.state)
    (follow.state / "follow.sqlite").write_text("damaged" * 99)
    with pytest.raises(InputError, match=r"follow\.sqlite: cannot be read"):
        follow(logs)


def test_no_damaged_file_ends_a_follower(follow, logs):
    chance, folders = random.Random(1), [logs, logs.with_name("captures")]
    folders[1].mkdir()
    samples = [log(0, 9).encode(), json_rows(0, 9).encode(), pcap([syn(dport=n) for n in range(9)])]
    for number in range(90):
        content = mutations.of_bytes(samples[number % 3], chance)
        packed = mutations.of_bytes(gzip.compress(content), chance) if number % 5 == 0 else content
        append(folders[number % 3 == 2] / f"conn.{number}.log", packed)
    append(logs / "conn.log", log(500, 505))
    assert set(follow(*folders)) >= set(numbers(500, 505))


def test_a_damaged_checkpoint_is_refused_in_words_or_loses_no_row(follow, logs):
    append(logs / "conn.log", log(0, 5))
    follow(logs)
    append(logs / "conn.log", rows(5, 9))
    file, chance, refused = follow.state / "follow.sqlite", random.Random(1), 0
    sound = file.read_bytes()
    used = [at for at, byte in enumerate(sound) if byte]
    for _ in range(mutations.ROUNDS):
        at = chance.choice(used)
        file.write_bytes(sound[:at] + chance.randbytes(1) + sound[at + 1 :])
        try:
            assert set(follow(logs)) >= set(numbers(5, 9))
        except InputError:
            refused += 1
    assert refused
