from random import Random

import pytest

from flowgauge.feature_extractor.base.schema import CONTENT
from flowgauge.feature_extractor.content.session import HTTP_DEPTH
from tests.traffic import Conversation, extract, read

C, S = 0, 1
BREAK_IN = [
    (S, b"\xff\xfd\x18login: "), (C, b"\xff\xfa\x18\x00vt100\xff\xf0root\r\n"), (S, b"Password: "),
    (C, b"guest\r\n"), (S, b"Login incorrect\r\nlogin: "), (C, b"guest\r\n"), (S, b"Password: "),
    (C, b"guest\r\n"), (S, b"Last login: never\r\n$ "), (C, b"cat notes\r\n"),
    (S, b"# a comment\r\n$ "), (C, b"gcx\x7fc x.c\r\n"), (S, b"x.c: not found\r\n$ "),
    (C, b"su -\r\n"), (S, b"Password: "), (C, b"secret\r\n"), (S, b"host# "),
    (C, b"cp /etc/shadow .\r\n"), (S, b"host# "), (C, b"bash\r\n"), (S, b"host# "),
]  # fmt: skip
BREAK_IN_CONTENT = {
    "hot": 1, "num_failed_logins": 1, "logged_in": 1, "num_compromised": 1, "root_shell": 1,
    "su_attempted": 1, "num_root": 2, "num_file_creations": 1, "num_shells": 1,
    "num_access_files": 1, "is_guest_login": 1,
}  # fmt: skip


def content_of(row):
    return {column.name: row[column.name] for column in CONTENT if row[column.name]}


def content(port, turns, cut=lambda talk, side, text: [talk.send(side, "PA", text)]):
    talk = Conversation(port)
    packets = talk.open() + [packet for side, text in turns for packet in cut(talk, side, text)]
    (row,) = extract(packets + talk.close())
    return content_of(row)


def test_a_telnet_break_in():
    assert content(23, BREAK_IN) == BREAK_IN_CONTENT


@pytest.mark.parametrize("size", [1, 3, 7])
@pytest.mark.parametrize("seed", range(3))
def test_segment_size_order_and_retransmission_change_nothing(size, seed):
    random = Random(seed)

    def cut(talk, side, text):
        segments = [talk.send(side, "PA", text[at : at + size]) for at in range(0, len(text), size)]
        return random.sample([*segments, random.choice(segments)], len(segments) + 1)

    assert content(23, BREAK_IN, cut) == BREAK_IN_CONTENT


def test_a_lost_segment_does_not_hide_what_follows():
    talk = Conversation(21)
    packets = talk.open() + [talk.send(S, "PA", line) for line in [b"220 hi\r\n", b"530 no\r\n"]]
    del packets[3]
    assert content_of(extract(packets)[0]) == {"num_failed_logins": 1}


LOGGED_IN = {"logged_in": 1}


@pytest.mark.parametrize(
    ("port", "turns", "expected"),
    [
        (
            21,
            [b"USER anonymous\r\n", b"230 ok\r\n", b"STOR x\r\n"],
            LOGGED_IN | {"is_guest_login": 1, "hot": 1, "num_file_creations": 1},
        ),
        (21, [b"USER root\r\n", b"530-no\r\n530 no\r\n"] * 7, {"num_failed_logins": 5}),
        (21, [b"USER root\r\n", b"230 ok\r\n"], LOGGED_IN | {"is_host_login": 1}),
        (
            513,
            [b"\0joe\0root\0xterm/9600\0", b"\0host# "],
            LOGGED_IN | {"is_host_login": 1, "root_shell": 1},
        ),
        (514, [b"0\0root\0joe\0ls\0", b"\0"], LOGGED_IN),
        (514, [b"0\0joe\0root\0ls\0", b"\x01Permission denied.\n"], {"num_failed_logins": 1}),
        (80, [b"GET / HTTP/1.1\r\n\r\n", b"HTTP/1.1 404 Not Found\r\n"], LOGGED_IN),
        (
            80,
            [b"GET " + b"/" * 500, b"HTTP/1.0 200 OK\r\n"],
            LOGGED_IN | {"hot": 2, "num_compromised": 1},
        ),
        (80, [b"GET /" + b"x" * HTTP_DEPTH + b"/etc/passwd"], {}),
        (25, [b"EHLO x\r\n", b"250 hello\r\n"], LOGGED_IN),
        (
            110,
            [b"USER joe\r\n", b"+OK\r\n", b"PASS x\r\n", b"-ERR no\r\n"],
            {"num_failed_logins": 1},
        ),
        (
            110,
            [b"USER joe\r\n", b"+OK\r\n", b"PASS x\r\n", b"+OK\r\n", b"X\r\n", b"-ERR\r\n"],
            LOGGED_IN,
        ),
        (
            143,
            [b"a LOGIN joe x\r\n", b"a NO bad\r\n", b"b LOGIN joe y\r\n", b"b OK done\r\n"],
            LOGGED_IN | {"num_failed_logins": 1},
        ),
        (443, [b"su -\r\n", b"Login incorrect"], {}),
    ],
)
def test_other_protocols(port, turns, expected):
    assert content(port, [(at % 2, text) for at, text in enumerate(turns)]) == expected


def test_darpas_guess_and_phf_sessions_show(data):
    folder = data / "captures/labelled/darpa1998-sample"
    rows, _ = read(folder / "sample_data01.tcpdump", labels=folder / "tcpdump.list")
    assert [row["num_failed_logins"] for row in rows if row["label"] == "guess"] == [3, 3, 3, 1]
    (phf,) = (content_of(row) for row in rows if row["label"] == "phf")
    assert phf == {"hot": 2, "logged_in": 1, "root_shell": 1, "num_access_files": 1}
