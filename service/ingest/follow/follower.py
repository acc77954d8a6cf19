"""The loop that sends a feed to its sensor, each row exactly once.

What was read is saved as numbered messages, in one transaction with the feed's new position, and
only then sent. After a crash the saved messages are sent again, and the sensor drops those whose
numbers it has had.
"""

import contextlib
import logging
import threading
import time
from itertools import count
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer

from flowgauge.feature_extractor.base.errors import InputError, printable
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.flow_tables.growing import GrowingFlows
from flowgauge.service.ingest.destination import Destination
from flowgauge.service.ingest.follow.checkpoint import Changes, Checkpoint
from flowgauge.service.ingest.follow.feed import Feed, Poll
from flowgauge.service.ingest.pieces import pieces
from flowgauge.service.ingest.retries import GaveUpError, Retries
from flowgauge.service.ingest.sender import Sender
from flowgauge.service.sensor.intake import grown
from flowgauge.service.state.codec import ByState, Packable, unpack_as
from flowgauge.service.state.counts import MOST_REASONS, NULS, TOO_OLD, Counts
from flowgauge.service.state.messages.base import new_id
from flowgauge.service.state.messages.traffic import Live

PAUSE_SECONDS = 1.0  # between polls, once it has caught up
_HEARTBEAT_SECONDS = 10
_REVIEW_SECONDS = 60  # at least, between two requests to judge every channel now
_METER_SILENCE_SECONDS = 360  # after which no more parts are expected of the flows that go on
_UNSENT = "unsent"
_ADVICE = {"netflow": "; enable `flow` in Suricata's EVE output"}

logger = logging.getLogger(__name__)


def _unsealed(stored: object) -> object:
    return unpack_as(Live, stored) if isinstance(stored, bytes) else stored


# Saved as the very bytes that are then sent, so that it is packed once.
_Sealed = Annotated[Live, PlainSerializer(lambda live: live.seal()), BeforeValidator(_unsealed)]


class _Unsent(Packable):
    sensor: str
    messages: list[_Sealed] = []
    flows: Annotated[GrowingFlows, ByState] = Field(default_factory=GrowingFlows)


class Follower:
    """Owns the feed and the checkpoint, and closes them when it ends."""

    def __init__(self, feed: Feed, checkpoint: Checkpoint, sender: Sender) -> None:
        self.counts = Counts(lag_seconds=0, last_read_at=time.time())  # since this process began
        self._feed, self._checkpoint, self._sender = feed, checkpoint, sender
        self._run, self._sequence = new_id(), count()
        self._unsent = checkpoint.load(_Unsent, _UNSENT).get("", _Unsent(sensor=sender.sensor))
        self._sensor_holds_rows = True  # as it may, from before a restart
        self._sent_at = self._reviewed_at = 0.0
        if self._unsent.sensor != sender.sensor:
            cause = f"it belongs to the sensor {self._unsent.sensor}; give another --state"
            raise InputError(checkpoint.path, cause)

    def run(self, destination: Destination, stop: threading.Event) -> None:
        """Until `stop` is set or the feed ends."""
        destination.retries.end_with(stop)
        with contextlib.closing(self._checkpoint), contextlib.closing(self._feed):
            try:
                destination.send(self._message())  # a sensor that would refuse rows says so now
                self._deliver(destination)
                self._follow(destination, stop)
                self._save({}, stop)
            except GaveUpError as error:
                if not stop.is_set():
                    raise
                self._report_unsent(error)

    def _follow(self, destination: Destination, stop: threading.Event) -> None:
        has_saved_rows = bool(self._unsent.messages)
        while True:
            is_last = stop.is_set()
            poll = self._feed.poll(is_last)
            self._unsent.messages = self._messages(poll)
            # Rows hold paths and user names, so they stay on disk only until the next poll.
            if (changes := self._feed.changes()) or poll.chunks or has_saved_rows:
                self._save(changes, stop)
            has_saved_rows = bool(poll.chunks or poll.records)
            self._deliver(destination)
            if is_last or poll.has_ended:
                return
            if poll.behind_at is None:
                stop.wait(PAUSE_SECONDS)

    def _messages(self, poll: Poll) -> list[Live]:
        now, is_caught_up = time.time(), poll.behind_at is None
        self._log_new_causes(poll.counts)
        self.counts = grown(self.counts, poll.counts, Counts())
        self.counts.lag_seconds = max(now - poll.behind_at, 0) if poll.behind_at else 0
        if poll.counts.rows or poll.counts.packets:
            self.counts.last_read_at = now
        self._join_flows(poll)
        messages = [self._message(records=part) for batch in poll.records for part in pieces(batch)]
        if poll.chunks or (is_caught_up and self._sensor_holds_rows):
            rows = LogChunk.concat(poll.chunks) if poll.chunks else None
            messages.append(self._message(rows=rows, is_caught_up=is_caught_up))
            self._sensor_holds_rows = not is_caught_up
        if self._is_review_due(poll):
            messages.append(self._message(asks_for_review=True))
            self._reviewed_at = time.time()
        is_due = (
            poll.bytes_read
            or poll.counts.skipped_bytes
            or time.monotonic() - self._sent_at > _HEARTBEAT_SECONDS
        )
        return messages or ([self._message()] if is_due else [])

    def _log_new_causes(self, new: Counts) -> None:
        """Bad rows are named as they are met. The metrics count the rest from here on."""
        for stream in new.left_out_rows.keys() - self.counts.left_out_rows.keys() - {TOO_OLD}:
            if len(self.counts.left_out_rows) < MOST_REASONS:
                advice = _ADVICE.get(stream, "")
                logger.warning("rows of %s are not used%s", printable(stream), advice)
        if NULS in new.skipped_bytes.keys() - self.counts.skipped_bytes.keys():
            logger.warning("passed over %d NUL bytes", new.skipped_bytes[NULS])

    def _join_flows(self, poll: Poll) -> None:
        flows = self._unsent.flows
        if not (poll.parts or flows):
            return
        chunks = [flows.add(poll.parts)]
        is_silent = time.time() - (self.counts.last_read_at or 0) > _METER_SILENCE_SECONDS
        is_first_pause = poll.behind_at is None and not self._reviewed_at
        if poll.has_ended or is_silent or is_first_pause:
            chunks.append(flows.finish())
        poll.chunks += [chunk for chunk in chunks if chunk.rows]

    def _is_review_due(self, poll: Poll) -> bool:
        """After the first backlog and at pauses, so that finished logs give what `score` gives."""
        now, read_at = time.time(), self.counts.last_read_at or 0
        has_news = (self.counts.rows or self.counts.packets) and read_at > self._reviewed_at
        is_pause = now - read_at > _HEARTBEAT_SECONDS and now - self._reviewed_at > _REVIEW_SECONDS
        is_due = is_pause or poll.has_ended or not self._reviewed_at
        return bool(has_news and poll.behind_at is None and is_due)

    def _message(self, **content: Any) -> Live:
        return self._sender.message(self._run, next(self._sequence), self.counts, **content)

    def _save(self, changes: Changes, stop: threading.Event) -> None:
        retries = Retries()
        retries.end_with(stop)
        retries.retry(lambda: self._checkpoint.save(changes | {_UNSENT: self._unsent}))

    def _deliver(self, destination: Destination) -> None:
        while self._unsent.messages:
            destination.send(self._unsent.messages[0])
            self._unsent.messages.pop(0)
            self._sent_at = time.monotonic()
        self._feed.acknowledge()

    def _report_unsent(self, error: GaveUpError) -> None:
        messages = self._unsent.messages
        if unsent := sum(len(m.records) + (0 if m.rows is None else m.rows.rows) for m in messages):
            fate = "will be sent at the next start" if self._checkpoint.path else "are lost"
            logger.warning("%s; %d rows that were read %s", error, unsent, fate)
