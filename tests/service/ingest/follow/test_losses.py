"""No row is lost without a word."""

import json
import os
import subprocess

import pytest
from kafka import KafkaProducer

from flowgauge.feature_extractor.base.records import OPEN
from flowgauge.service.config import Config
from flowgauge.service.ingest.follow import opening, tail
from flowgauge.service.ingest.sender import Sender
from tests.logs import event, json_lines
from tests.service.ingest.follow.growing import (
    HEADER,
    START,
    append,
    json_row,
    json_rows,
    log,
    rows,
)
from tests.service.ingest.follow.test_files import compress, numbers
from tests.serving import eventually


def wait():
    pass


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize(("header", "written"), [(HEADER, rows), ("", json_rows)], ids="tj")
def test_logrotates_copytruncate(header, written, is_running, follow, logs, tmp_path, program):
    settings = tmp_path / "logrotate.conf"
    settings.write_text(
        f"{logs}/conn.log {{\ncopytruncate\nrotate 9\ncompress\ndelaycompress\n}}\n"
    )
    settings.chmod(0o644)
    command = [program("logrotate"), "-f", "-s", tmp_path / "status", settings]
    with (logs / "conn.log").open("wb", buffering=0) as zeek:  # which does not append
        zeek.write((header + written(0, 2000)).encode())
        steps = []
        for first in (2000, 4000, 6000):
            steps += [lambda: subprocess.run(command, check=True), wait]
            steps += [lambda first=first: zeek.write(written(first, first + 2000).encode())]
        follow(logs / "conn.log", steps=[*steps, wait] if is_running else [])
        for step in [] if is_running else steps:
            step()
        follow(logs / "conn.log")
    assert sorted(follow.ports) == numbers(0, 8000)


def test_a_first_start_takes_the_lost_header_from_a_rotation(follow, logs):
    append(logs / "conn.log.1", log(0, 5))
    append(logs / "conn.log", bytes(300_000) + rows(5, 9).encode())
    assert follow(logs / "conn.log") == numbers(5, 9)
    assert follow.counts.skipped_bytes == {"NULs": 300_000}


@pytest.mark.parametrize("then", ["running", "restarted", "compressed"])
@pytest.mark.parametrize("is_aligned", [True, False])
def test_nuls_that_are_filled_in_later(is_aligned, then, follow, logs, caplog):
    text, live = log(0, 9).encode(), logs / "conn.log"
    start, end = (len(log(0, row)) + 20 * (not is_aligned) for row in (3, 6))
    append(live, text[:start] + bytes(end - start) + text[end:])

    def fill():
        with live.open("r+b") as file:
            file.write(text)

    assert len(follow(logs, steps=[fill, wait] * (then == "running"))) >= 5
    fill()
    if then == "compressed":
        compress(live, logs / "conn.log.1.gz")
    follow(logs)
    assert (sorted(follow.ports), follow.counts.skipped_rows) == (numbers(0, 9), {})
    assert caplog.messages == [f"passed over {end - start} NUL bytes"]


def test_nuls_that_stay_hold_nothing_up(follow, logs, monkeypatch):
    append(logs / "conn.log", log(0, 4)[:-20].encode() + bytes(3 << 20) + rows(4, 9).encode())
    assert follow(logs) == [0, 1, 2, *numbers(4, 9)]
    assert follow.counts.skipped_bytes == {"NULs": 3 << 20}
    monkeypatch.setattr(tail, "GAP_SECONDS", 0)
    assert (follow(logs), follow.counts.skipped_rows) == ([], {"damaged": 1})


@pytest.mark.parametrize("first", ["dns.json", "eve.json", None])
def test_two_files_that_begin_alike_are_two(first, follow, logs):
    later = {"dns.json": json_rows(10, 15), "eve.json": json_rows(20, 25)}
    for name in later:
        append(logs / name, json_rows(0, 2))
    if first:
        append(logs / first, later.pop(first))
        assert len(follow(logs)) == 7
    for name, text in later.items():
        append(logs / name, text)
    follow(logs)
    for at, name in enumerate(["dns.json", "eve.json"]):
        append(logs / name, json_rows(30 + at, 31 + at))
        compress(logs / name, logs / f"{name}.1.gz")
    follow(logs)
    # Both have the first two rows, which the sensor knows as copies.
    assert sorted(follow.ports) == [0, 0, 1, 1, *numbers(10, 15), *numbers(20, 25), 30, 31]


def test_what_is_not_used_is_counted_and_named(follow, logs, caplog):
    append(logs / "eve.json", json_lines([event(at, "netflow") for at in range(3)]))
    append(logs / "notes.txt", "no log\n")
    assert follow(logs, steps=[lambda: append(logs / "notes.txt", "at all\n")]) == []
    unused = "3 rows: 3 of netflow; 14 bytes: 14 in files that are not used"
    assert follow.messages[-1].counts.passed_over() == unused
    assert "netflow are not used; enable `flow`" in caplog.text
    assert "notes.txt: passed over" in caplog.text


def argus(at, port, state="FSPA_FSPA", seconds=1):
    return f"{START + at},{seconds},tcp,10.0.0.5,40000,->,192.0.2.7,{port},{state},8,4000,2000\n"


def nfdump(port):
    ends = [("10.0.0.5", 40000), ("192.0.2.7", port)]
    for src, dst in (ends, ends[::-1]):
        flow = {"first": START + port, "last": START + port, "proto": 6, "tcp_flags": "APSF"}
        flow |= {"src4_addr": src[0], "src_port": src[1], "dst4_addr": dst[0], "dst_port": dst[1]}
        yield json.dumps(flow | {"in_packets": 4, "in_bytes": 900}, indent=1) + ",\n"


ARGUS = "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes\n"


def test_argus_rows_of_a_long_connection_are_one_connection(follow, logs):
    append(live := logs / "flows.csv", ARGUS + argus(0, 1) + "cut,off\n")
    parts = [argus(10 + 5 * at, 2, "SPA_SPA" if at < 3 else "FA_FA", 5) for at in range(4)]
    steps = [step for part in parts for step in (lambda part=part: append(live, part), wait)]
    assert follow(logs, steps=steps) == [1, 2]
    shown = [message.rows for message in follow.messages if message.rows is not None][1:]
    assert [(c.keys["stage"][0] == OPEN, c.flows["duration"][0]) for c in shown] == [
        (True, 5), (True, 10), (True, 15), (False, 20)
    ]  # fmt: skip
    assert len({chunk.metadata["source_id"][0].as_py() for chunk in shown}) == 1
    assert follow.counts.skipped_rows == {"damaged": 1}


def test_nfdumps_directions_are_paired_wherever_a_poll_ends(follow, logs):
    append(live := logs / "flows.json", "[\n" + "".join(nfdump(1)))
    there, back = nfdump(2)
    steps = [lambda: append(live, there + back[:50]), lambda: append(live, back[50:]), wait]
    assert follow(logs, steps=steps) == [1, 2]
    assert (follow.counts.rows, follow.counts.skipped_rows) == (4, {})


def test_flows_on_a_pipe(follow):
    reader, writer = os.pipe()
    os.write(writer, (ARGUS + argus(0, 1, "SPA_SPA", 9) + argus(1, 2)).encode())
    os.close(writer)
    saved = os.dup(0)
    os.dup2(reader, 0)
    try:
        assert follow(opening.STANDARD_INPUT) == [1, 2]
    finally:
        os.dup2(saved, 0)


def test_a_topic_that_was_made_again_is_read_from_its_start(follow, topics, broker):
    name, config = f"{topics.prefix}-zeek", Config.load(kafka=topics.settings)

    def make(first, end):
        with broker.admin() as admin:
            if first:
                admin.delete_topics([name])
                eventually(lambda: name not in admin.list_topics())
            admin.create_topics({name: {"num_partitions": 1, "replication_factor": 1}})
            admin.wait_for_topics([name])
        producer = KafkaProducer(bootstrap_servers=broker.address)
        for number in range(first, end):
            producer.send(name, json.dumps(json_row(number)).encode())
        producer.close()

    def read_until(count, *steps):
        follower = opening.of_topics([name], config, Sender("s", ""), follow.state)
        follow.run(follower, [wait, *steps, wait, wait])
        return len(follow.ports) >= count

    make(0, 10)
    eventually(lambda: read_until(10))
    make(10, 25)
    eventually(lambda: read_until(25))
    read_until(45, lambda: make(25, 45))
    eventually(lambda: read_until(45))
    assert sorted(follow.ports) == numbers(0, 45)
