"""Sends an input to a sensor as one run."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.threads import ahead
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.feature_extractor.reading import Reading
from flowgauge.feature_extractor.sources.pacing import BEAT
from flowgauge.service.detector.origins import Provenance
from flowgauge.service.log.interface import LogError
from flowgauge.service.state.messages.message import Message
from flowgauge.service.state.messages.traffic import (
    RECORDS_A_MESSAGE,
    Batch,
    Begin,
    Counts,
    End,
    Packets,
)

_LABELS_A_MESSAGE = 200  # learning is slow, and commands wait for the message in hand
_PACKET_BYTES_A_MESSAGE = 4 << 20
_HEARTBEAT = 1  # seconds

Sink = Callable[[Message], object]  # returns once the message is safe


class Replay:
    """The run begins with its first batch, so that an unreadable input leaves no empty run."""

    def __init__(self, send: Sink, begin: Begin) -> None:
        self.receipt: object = None  # the sink's answer to the last message
        self._send, self._begin, self._has_begun = send, begin, False
        self._sequence, self._provenance = count(), Provenance()

    def send_records(self, reading: Reading) -> None:
        def counts() -> Counts:
            summary = reading.summary
            return Counts(
                packets=summary.packets, skipped=summary.skipped_packets, events=summary.events
            )

        sent_at = 0.0
        with self._ending(counts):
            for records in ahead(self._provenance.watching(reading)):
                if self._begin.budget.per_day and np.isnan(records.keys["ts"]).any():
                    raise InputError("--label-budget", "verdicts a day need an input with times")
                if len(records) or time.monotonic() - sent_at > _HEARTBEAT:
                    for piece in self._pieces(records):
                        self._send(Batch(**self._next(), records=piece, counts=counts()))
                    sent_at = time.monotonic()

    def send_packets(self, reading: Reading) -> None:
        with self._ending(lambda: None):
            for frames, tick in ahead(_gathered(reading.frames())):
                self._send(Packets(**self._next(), frames=frames, tick=tick))

    def _pieces(self, records: Records) -> Iterator[Records]:
        share = self._begin.budget.share if records.is_labelled.any() else 0
        size = min(RECORDS_A_MESSAGE, int(_LABELS_A_MESSAGE / max(share, 1e-6)))
        return (records[start : start + size] for start in range(0, len(records) or 1, size))

    def _next(self) -> dict[str, Any]:
        if not self._has_begun:
            self._send(self._begin)
            self._has_begun = True
        return {
            "sensor": self._begin.sensor,
            "run": self._begin.id,
            "sequence": next(self._sequence),
        }

    @contextlib.contextmanager
    def _ending(self, counts: Callable[[], Counts | None]) -> Iterator[None]:
        try:
            yield
        except (InputError, KeyboardInterrupt, SystemExit):
            if self._has_begun:
                with contextlib.suppress(InputError, LogError):
                    self._send(End(**self._next(), counts=counts(), interrupted=True))
            raise
        origins = self._provenance.shares()
        self.receipt = self._send(End(**self._next(), counts=counts(), origins=origins))


def _gathered(lots: Iterable[tuple[Frames, float | None]]) -> Iterator[tuple[Frames, float | None]]:
    """Into messages of a few megabytes, unless that would hold them back."""
    waiting: list[Frames] = []
    sent_at = time.monotonic()
    for frames, tick in lots:
        waiting.append(frames.trimmed())
        size = sum(lot.data.nbytes + lot.index.nbytes for lot in waiting)
        if tick or size > _PACKET_BYTES_A_MESSAGE or time.monotonic() - sent_at > BEAT / 2:
            yield Frames.concat(waiting), tick
            waiting, sent_at = [], time.monotonic()
    if waiting:
        yield Frames.concat(waiting), None
