"""Holds a live link's messages while their destination cannot take them."""

import logging
import threading
from collections import deque
from typing import NamedTuple, Self

from flowgauge.service.ingest.destination import Destination
from flowgauge.service.ingest.retries import GaveUpError
from flowgauge.service.state.codec import pack, unpack_as
from flowgauge.service.state.messages.traffic import Live

MOST_BYTES = 64 << 20  # of packed messages
_DRAIN_SECONDS = 10  # for delivering what is left at a stop

logger = logging.getLogger(__name__)


class _Waiting(NamedTuple):
    packed: bytes
    records: int
    message: Live | None  # only if it is next: a backlog must take little memory

    def sealed(self) -> Live:
        message = self.message or unpack_as(Live, self.packed)
        message.seal(self.packed)
        return message


class SendBuffer:
    """Sends from a thread of its own, so that capture goes on. When full it drops the oldest."""

    def __init__(self, destination: Destination, most_bytes: int = MOST_BYTES) -> None:
        self.lost_records = 0
        self._destination, self._most_bytes = destination, most_bytes
        self._waiting: deque[_Waiting] = deque()
        self._bytes, self._is_closing, self._is_dropping = 0, False, False
        self._failure: Exception | None = None
        self._changed = threading.Condition()
        self._sender = threading.Thread(target=self._deliver, daemon=True)

    def __enter__(self) -> Self:
        self._sender.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify()
        self._sender.join(_DRAIN_SECONDS)
        self._destination.retries.end()
        self._sender.join()
        if unsent := sum(waiting.records for waiting in self._waiting):
            logger.error("%d connections were lost: they could not be sent before the stop", unsent)

    @property
    def is_empty(self) -> bool:
        """Whether nothing waits. One message may still be on its way."""
        return not self._waiting

    def put(self, message: Live) -> None:
        """Never waits. Raises what ended the sending, such as a refusal."""
        if self._failure:
            raise self._failure
        packed = pack(message)
        with self._changed:
            is_next = not self._waiting
            self._waiting.append(
                _Waiting(packed, len(message.records), message if is_next else None)
            )
            self._bytes += len(packed)
            while self._bytes > self._most_bytes and len(self._waiting) > 1:
                self.lost_records += self._take().records
                if not self._is_dropping:
                    logger.error("the send buffer is full, so the oldest connections are lost")
                self._is_dropping = True
            self._changed.notify()

    def _take(self) -> _Waiting:
        waiting = self._waiting.popleft()
        self._bytes -= len(waiting.packed)
        return waiting

    def _deliver(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closing)
                if not self._waiting:
                    return
                waiting = self._take()
            try:
                self._destination.send(waiting.sealed())
            except Exception as error:  # noqa: BLE001  (raised again by `put`)
                self._failure = error
                if isinstance(error, GaveUpError):
                    self._waiting.appendleft(waiting)
                return
            self._is_dropping = False
