"""Sends an input to a sensor as one run."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.errors import InputError, printable
from flowgauge.feature_extractor.base.records import BATCH_ROWS, Records
from flowgauge.feature_extractor.base.threads import ahead
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.feature_extractor.reading import Reading
from flowgauge.feature_extractor.sources.pacing import DELIVERY_SECONDS
from flowgauge.feature_extractor.text.label_names import describe_words
from flowgauge.service.files.provenance import Provenance
from flowgauge.service.ingest.destination import Sink
from flowgauge.service.ingest.pieces import large_pieces, pieces
from flowgauge.service.log.interface import LogError
from flowgauge.service.state.counts import Counts
from flowgauge.service.state.messages.base import LARGEST_MESSAGE
from flowgauge.service.state.messages.traffic import (
    MOST_WARNINGS,
    Batch,
    Begin,
    End,
    Packets,
)

_LABELS_A_MESSAGE = 200  # learning is slow, and commands wait for the message in hand
_PACKET_BYTES_A_MESSAGE = 4 << 20
_PROGRESS_SECONDS = 1  # between the counts of a paced replay
_HEARTBEAT_SECONDS = 10  # of silence, after which the sensor is told that the sender is alive


class _TooLargeError(Exception):
    """The message has not been sent."""


class Replay:
    """The run begins with its first batch, so that an unreadable input leaves no empty run."""

    def __init__(self, send: Sink, begin: Begin, reword: Callable[[str], str] = str) -> None:
        """`reword` is applied to the reading's warnings, which the run keeps."""
        self._reword = reword
        self.receipt: object = None  # the sink's answer to the last message
        self._send, self._begin, self._has_begun = send, begin, False
        self._sequence, self._provenance = 0, Provenance()
        self._sending, self._sent_at = threading.Lock(), 0.0

    def send_records(self, reading: Reading, batches: Iterable[Records] | None = None) -> None:
        """Extract here, and send the records: the reading's own, or `batches` made of them."""

        def counts() -> Counts:
            summary = reading.summary
            return Counts(
                packets=summary.packets,
                skipped=summary.skipped_packets,
                events=summary.events,
                skipped_rows=summary.skipped_rows,
                shows=summary.shows,
            )

        with self._ending(reading, counts):
            for records in ahead(self._provenance.watching(batches or reading)):
                if self._begin.budget.per_day and np.isnan(records.keys["ts"]).any():
                    raise InputError("--label-budget", "verdicts a day need an input with times")
                is_due = time.monotonic() - self._sent_at > _PROGRESS_SECONDS
                if not records.is_empty or is_due:
                    self._send_batch(records, counts())

    def send_packets(self, reading: Reading) -> None:
        """Send the packets, for the sensor to extract."""
        with self._ending(reading, lambda: None):
            for frames, tick in ahead(_gathered(reading.frames())):
                self._send_next(Packets, frames=frames, tick=tick)

    def _send_batch(self, records: Records, counts: Counts) -> None:
        """In few messages, since each costs the sensor as much as thousands of records do."""
        share = self._begin.budget.share if records.is_labelled.any() else 0
        most = min(BATCH_ROWS, int(_LABELS_A_MESSAGE / max(share, 1e-6)))
        for large in large_pieces(records, most):
            try:
                self._send_next(Batch, records=large, counts=counts)
            except _TooLargeError:
                for piece in pieces(large):
                    self._send_next(Batch, records=piece, counts=counts)

    def _send_next(self, kind: type[Batch | Packets | End], **content: Any) -> object:
        with self._sending:
            message = kind(**self._next(), **content)
            if isinstance(message, Batch) and len(message.seal()) > LARGEST_MESSAGE:
                raise _TooLargeError
            if not self._has_begun:
                self._send(self._begin)
                self._has_begun = True
            self._sequence += 1  # even if sending fails, since the message may have arrived
            receipt = self._send(message)
            self._sent_at = time.monotonic()
            return receipt

    def _next(self) -> dict[str, Any]:
        begin = self._begin
        return {"sensor": begin.sensor, "run": begin.id, "sequence": self._sequence}

    def _beat(self, done: threading.Event) -> None:
        """An input can be silent for long: a quiet pipe, or a large log that is being sorted."""
        while not done.wait(_HEARTBEAT_SECONDS / 2):
            if self._has_begun and time.monotonic() - self._sent_at > _HEARTBEAT_SECONDS:
                with contextlib.suppress(InputError, LogError):  # the next batch will meet it too
                    self._send_next(Batch, records=Records.blank(0))

    @contextlib.contextmanager
    def _ending(self, reading: Reading, counts: Callable[[], Counts | None]) -> Iterator[None]:
        done = threading.Event()
        threading.Thread(target=self._beat, args=[done], daemon=True).start()
        try:
            yield
        except (InputError, KeyboardInterrupt, SystemExit) as error:
            if self._has_begun:  # without the lock, which a heartbeat may hold through a fault
                with contextlib.suppress(InputError, LogError):
                    self._send(End(**self._next(), counts=counts(), interrupted=True))
                    if isinstance(error, InputError):
                        kept = f"what came before is now the latest run of {self._begin.sensor}"
                        error.args = (f"{error}; {kept}",)
            raise
        finally:
            done.set()
        warnings = reading.summary.warnings[:MOST_WARNINGS]
        self.receipt = self._send_next(
            End,
            counts=counts(),
            origins=self._provenance.shares(),
            warnings=[printable(self._reword(text))[:500] for text in warnings],
            label_words=printable(describe_words(reading.summary.label_words))[:500],
        )


def _gathered(lots: Iterable[tuple[Frames, float | None]]) -> Iterator[tuple[Frames, float | None]]:
    """Into messages of a few megabytes, unless that would hold them back."""
    waiting: list[Frames] = []
    sent_at = time.monotonic()
    for frames, tick in lots:
        frames = frames.trimmed()
        if waiting and _bytes_of([*waiting, frames]) > _PACKET_BYTES_A_MESSAGE:
            yield Frames.concat(waiting), None  # one lot can be over half of the largest message
            waiting = []
        waiting.append(frames)
        if (
            tick
            or frames.then_quiet
            or _bytes_of(waiting) > _PACKET_BYTES_A_MESSAGE
            or time.monotonic() - sent_at > DELIVERY_SECONDS / 2
        ):
            yield Frames.concat(waiting), tick
            waiting, sent_at = [], time.monotonic()
    if waiting:
        yield Frames.concat(waiting), None


def _bytes_of(lots: list[Frames]) -> int:
    return sum(lot.data.nbytes + lot.index.nbytes for lot in lots)
