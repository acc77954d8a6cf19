"""Waits out a destination that is away, busy or short of disk."""

import logging
import math
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.log.interface import BusyError, LogError

REPLAY_SECONDS = 300  # for which a replay outlasts a fault
_PAUSE_SECONDS, _REMINDER_SECONDS = 0.5, 60
_FINAL_TRIES = 3  # after a stop, at a service that is only busy

Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class UnreachableError(LogError):
    """Nothing answers at the destination's address, which may be a wrong one."""


class GaveUpError(InputError):
    """The destination's fault lasted longer than the sender could wait."""


class Retries:
    """How long to keep trying: `seconds`, or `first_seconds` if nothing has answered yet."""

    def __init__(self, first_seconds: float = math.inf, seconds: float = math.inf) -> None:
        self._seconds, self._later_seconds = first_seconds, seconds
        self._ended = threading.Event()

    def end(self) -> None:
        """From now on a fault is final. Any thread may call this."""
        self._ended.set()

    def end_with(self, stop: threading.Event) -> None:
        """As if `end` were called when `stop` is set."""
        self._ended = stop

    def retry(self, attempt: Callable[[], Result]) -> Result:
        """Repeat something that is safe to repeat, as sending traffic is, until it succeeds."""
        failed_at, warned_at, final_tries = math.inf, -math.inf, 0
        while True:
            try:
                result = attempt()
            except BusyError as error:  # the log has waited for room already
                final_tries += self._ended.is_set()
                if final_tries > _FINAL_TRIES:
                    raise GaveUpError("gave up", "the service has a backlog") from error
            except LogError as error:
                if not isinstance(error, UnreachableError):
                    self._seconds = self._later_seconds
                now = time.monotonic()
                failed_at = min(failed_at, now)
                if now - failed_at >= self._seconds or self._ended.is_set():
                    raise GaveUpError("gave up", str(error)) from error
                if now - warned_at >= _REMINDER_SECONDS:
                    logger.warning("%s; retrying", error)
                    warned_at = now
                self._ended.wait(_PAUSE_SECONDS)
            else:
                if failed_at < math.inf:
                    logger.warning("sending again, after %.0f s", time.monotonic() - failed_at)
                self._seconds = self._later_seconds
                return result
