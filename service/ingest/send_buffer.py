"""Holds a live link's messages while their destination cannot take them."""

import logging
import threading
from collections import deque
from typing import Self

from flowgauge.service.ingest.destination import Destination
from flowgauge.service.ingest.retries import GaveUpError
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.message import read_message
from flowgauge.service.state.messages.traffic import Live

MOST_BYTES = 64 << 20  # of packed messages
_DRAIN_SECONDS = 10  # for delivering what is left at a stop

logger = logging.getLogger(__name__)


class SendBuffer:
    """Sends from a thread of its own, so that capture goes on. When full it drops the oldest."""

    def __init__(self, destination: Destination, most_bytes: int = MOST_BYTES) -> None:
        self.lost_records = 0
        self._destination, self._most_bytes = destination, most_bytes
        self._waiting: deque[tuple[bytes, int]] = deque()  # with the number of records in each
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
        if unsent := sum(count for _, count in self._waiting):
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
            self._waiting.append((packed, len(message.records)))
            self._bytes += len(packed)
            while self._bytes > self._most_bytes and len(self._waiting) > 1:
                self.lost_records += self._take()[1]
                if not self._is_dropping:
                    logger.error("the send buffer is full, so the oldest connections are lost")
                self._is_dropping = True
            self._changed.notify()

    def _take(self) -> tuple[bytes, int]:
        packed, count = self._waiting.popleft()
        self._bytes -= len(packed)
        return packed, count

    def _deliver(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closing)
                if not self._waiting:
                    return
                packed, count = self._take()
            try:
                self._destination.send(read_message(packed))
            except Exception as error:  # noqa: BLE001  (raised again by `put`)
                self._failure = error
                if isinstance(error, GaveUpError):
                    self._waiting.appendleft((packed, count))
                return
            self._is_dropping = False
