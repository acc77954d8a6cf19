"""Turns the bytes of captures that are still being written into records of a poll."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.capture.frames import Frame, Frames
from flowgauge.feature_extractor.capture.pcap import PcapParser, is_pcap
from flowgauge.feature_extractor.capture.pcapng import PcapngParser
from flowgauge.feature_extractor.flows.extractor import Extractor
from flowgauge.service.ingest.follow.feed import Poll
from flowgauge.service.sensor.intake import grown
from flowgauge.service.state.codec import ByState, Packable
from flowgauge.service.state.counts import Counts
from flowgauge.service.state.messages.traffic import RECORDS_A_MESSAGE

_FRAMES_A_BATCH = 1 << 14


class FrameCutter:
    """Finds the frames of one capture, however its bytes are cut."""

    def __init__(self, head: bytes) -> None:
        self._parser = PcapParser() if is_pcap(head) else PcapngParser()
        self._rest = b""

    def feed(self, block: bytes) -> Iterator[Frames]:
        """Raises `DamagedCaptureError` after the last sound frame."""
        data, at = np.frombuffer(bytearray(self._rest + block), np.uint8), 0
        while True:
            index = Frame.zeros(_FRAMES_A_BATCH)
            count, after = self._parser.parse(data, at, index)
            if count:
                yield Frames(data, index[:count])
            if after == at:
                self._rest = data[at:].tobytes()
                return
            at = after


class CapturedLink(Packable):
    """The connections of captures that follow each other. No payload leaves this process."""

    extractor: Annotated[Extractor, ByState] = Field(
        default_factory=lambda: Extractor(batch_rows=RECORDS_A_MESSAGE)
    )
    # So that a follower which starts afresh gives no id twice.
    first_id: int = Field(default_factory=lambda: time.time_ns() // 1000)

    def limited_to(self, max_flows: int) -> Self:
        """With the setting in force now, whatever it was when the link was saved."""
        self.extractor.configure(max_flows, names=True)  # the sender drops unwanted names
        return self

    def feed(self, poll: Poll, frames: Frames) -> None:
        """Add the connections that these frames complete."""
        self._add(poll, lambda: self.extractor.feed(frames))

    def flush(self, poll: Poll) -> None:
        """End a poll."""
        self._add(poll, self.extractor.flush)

    def show_open(self, poll: Poll) -> None:
        """The captures are quiet, but their writer may only be buffering: end no connection."""
        self._add(poll, self.extractor.show_open)

    def finish(self, poll: Poll) -> None:
        """No more packets will come: end every connection."""
        self._add(poll, self.extractor.finish)

    def _add(self, poll: Poll, extract: Callable[[], Iterable[Records]]) -> None:
        before = self._counts()
        for records in extract():
            records.keys["id"] += self.first_id
            poll.records.append(records)
        poll.counts = grown(poll.counts, self._counts(), before)

    def _counts(self) -> Counts:
        extractor = self.extractor
        return Counts(
            packets=extractor.packets,
            skipped=extractor.skipped,
            events=extractor.events,
            shows=extractor.shows,
        )
