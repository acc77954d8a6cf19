"""Writes each judgement of the behaviour detector, with its signals, as a line of JSON."""

import json
from collections.abc import Callable
from typing import IO

from flowgauge.service.detector.behaviour.finding import Finding

_FIELDS = (
    "time", "key", "activity", "probability", "direction", "src", "dst", "port", "protocol", "name",
    "first_seen", "last_seen", "connections",
)  # fmt: skip


def candidate_writer(file: IO[bytes]) -> Callable[[Finding], None]:
    """`signals` are values from 0 to about 1, and `weights` the terms of the log odds."""

    def write(candidate: Finding) -> None:
        line = {name: getattr(candidate, name) for name in _FIELDS} | {
            "signals": candidate.example.inputs,
            "weights": {item.name: item.weight for item in candidate.evidence},
        }
        file.write(json.dumps(line).encode() + b"\n")

    return write
