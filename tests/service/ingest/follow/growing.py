"""Synthetic Zeek rows, and a follower whose sensor only notes what reaches it."""

import json
import math
import threading

from flowgauge.feature_extractor.base.records import OPEN
from flowgauge.service.ingest.destination import OwnDestination
from flowgauge.service.ingest.follow import opening
from flowgauge.service.ingest.retries import Retries
from flowgauge.service.ingest.sender import Sender
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.message import read_message

START = 1_700_000_000
FIELDS = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto duration conn_state history"
HEADER = "#separator \\x09\n#path\tconn\n#fields\t" + FIELDS.replace(" ", "\t") + "\n"


def cells(number):
    """An unanswered probe, which is known by its port."""
    return (
        START + number + 0.5,
        f"C{number}",
        "203.0.113.5",
        40000,
        "10.0.0.2",
        number,
        "tcp",
        0,
        "S0",
        "S",
    )


def rows(first, end):
    return "".join("\t".join(map(str, cells(number))) + "\n" for number in range(first, end))


def log(first, end):
    return HEADER + rows(first, end)


def json_row(number):
    return dict(zip(FIELDS.split(), cells(number), strict=True))


def json_rows(first, end):
    return "".join(json.dumps(json_row(number)) + "\n" for number in range(first, end))


def append(path, content):
    with path.open("ab") as file:
        file.write(content.encode() if isinstance(content, str) else content)


class CrashError(Exception):
    pass


class Steps(threading.Event):
    """In place of each pause the next step is taken, and after the last the follower stops."""

    def __init__(self, steps):
        super().__init__()
        self._steps = list(steps)

    def wait(self, timeout=None):
        self._steps.pop(0)() if self._steps else self.set()


class Following:
    def __init__(self, state):
        self.state, self.ports, self.messages = state, [], []
        self._had = set()

    def __call__(self, *paths, steps=(), since=-math.inf, crash=None):
        """Returns the ports that this start brought. `crash` is `before` or `after` a send."""
        return self.run(opening.of_paths(paths, Sender("s", ""), self.state, since), steps, crash)

    def run(self, follower, steps=(), crash=None):
        def send(message):
            is_doomed = message.rows is not None or len(message.records)
            if is_doomed and crash == "before":
                raise CrashError
            self._receive(read_message(pack(message)))
            if is_doomed and crash == "after":
                raise CrashError

        before = len(self.ports)
        follower.run(OwnDestination(send, Retries()), Steps(steps))
        self.counts = follower.counts
        return sorted(self.ports[before:])

    def _receive(self, message):
        if (message.run, message.sequence) not in self._had:
            self._had.add((message.run, message.sequence))
            self.messages.append(message)
            content = message.records if message.rows is None else message.rows
            self.ports += content.keys["dst_port"][content.keys["stage"] != OPEN].tolist()
