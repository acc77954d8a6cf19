"""Delivers to one recipient, on a thread of its own, so that a slow one holds up no other."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from flowgauge.service.config import Recipient
from flowgauge.service.outputs.delivery import Deliveries, Delivery, fault_in
from flowgauge.service.outputs.notifications import Notification
from flowgauge.service.state.messages.triage import Notified
from flowgauge.service.tasks.news import News
from flowgauge.service.tasks.pacing import Pace

_MOST_UNFINISHED = 10  # messages that are kept for a target that is down, the latest

logger = logging.getLogger(__name__)


@dataclass
class _Trip:
    delivery: Delivery
    records: list[Notified]  # none if it was partly delivered, and so recorded, before
    failure: str | None = "it was not sent"

    def __post_init__(self) -> None:
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def _run(self) -> None:
        self.failure = self.delivery.attempt()


class Courier:
    """Only the notifier's thread calls it."""

    def __init__(self, recipient: Recipient, label: str, tally: Deliveries) -> None:
        self.recipient, self.label, self._tally = recipient, label, tally
        self._pace, self._retries = Pace(), Pace()
        self._trip: _Trip | None = None
        self._unfinished: deque[Delivery] = deque(maxlen=_MOST_UNFINISHED)
        tally.is_failing = bool(fault := fault_in(recipient))
        if fault:  # said at once, and not only when there is news
            logger.error("it cannot be notified: %s", fault, extra={"recipient": label})

    @property
    def is_away(self) -> bool:
        return self._trip is not None

    def offer(self, news: News, behind: set[str], word: Callable[[News], Notification]) -> None:
        """Sets off if it is time. `behind` has the sensors that are reading a backlog."""
        sensors, now = news.sensors_by_incident, time.monotonic()
        self._tally.waiting = len(sensors)
        if self._pace.is_due(frozenset(sensors), now, behind.issuperset(sensors.values())):
            self._trip = _Trip(Delivery(self.recipient, word(news)), news.records(self.recipient))
        elif self._unfinished and now >= self._retries.not_before:
            self._trip = _Trip(self._unfinished[0], [])

    def delivered(self, wait_s: float = 0) -> list[Notified]:
        """If it has come back, what there is to record. One target that took it is enough."""
        if not (trip := self._trip):
            return []
        trip.thread.join(wait_s)
        if trip.thread.is_alive():
            return []
        self._trip, tally, now = None, self._tally, time.monotonic()
        if trip.failure:
            logger.warning(
                "a notification failed: %s", trip.failure, extra={"recipient": self.label}
            )
            tally.failed += 1
        is_delivered = not trip.failure or trip.delivery.has_reached_some
        if not trip.records:
            self._retried(trip, now)
        elif is_delivered:
            count = sum(len(record.incidents) for record in trip.records)
            logger.info("notified", extra={"recipient": self.label, "incidents": count})
            tally.sent, tally.waiting = tally.sent + 1, 0
            self._pace.delivered(now)
            if trip.failure:
                self._unfinished.append(trip.delivery)
                self._retries.failed(now)
        else:
            self._pace.failed(now)
        tally.is_failing = bool(trip.failure or self._unfinished)
        return trip.records if is_delivered else []

    def _retried(self, trip: _Trip, now: float) -> None:
        if trip.failure:
            self._retries.failed(now)
        else:
            self._unfinished.popleft()
            self._retries = Pace()
