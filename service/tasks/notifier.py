"""Notifies each recipient of the intrusions that have opened or got worse since its last message.

What is pending follows from the store, and each delivery is logged. So a restart or another worker
goes on where this one stopped, and at worst repeats the one message that was under way.
"""

import contextlib
import functools
import logging
import sqlite3
import threading
import time
from collections.abc import Mapping, Sequence

from flowgauge.service.api.context import Service
from flowgauge.service.detector.intrusions.contacts import Contact
from flowgauge.service.detector.intrusions.telling import urgency
from flowgauge.service.log.interface import LogError
from flowgauge.service.outputs.delivery import Deliveries, recipient_label
from flowgauge.service.state.documents.base import Outcome
from flowgauge.service.state.documents.sensors import RunReport, Status
from flowgauge.service.state.messages.triage import Notified
from flowgauge.service.store.contacts import contacts
from flowgauge.service.store.intrusions import Joined, joined_at
from flowgauge.service.store.store import Store
from flowgauge.service.tasks.courier import Courier
from flowgauge.service.tasks.news import news_for, notification_of
from flowgauge.service.tasks.pacing import Backlogs

POLL_S = 1.0
_MOST_BUSY, _LONGEST_REST_S = 0.1, 5  # joining thousands of incidents must not slow the scoring
_LOOK_BACK_S = 30  # between two look-ups of the same peers, which read the history
_LAST_WAIT_S = 5  # for a message that is under way when the service stops
_HELD_UP = (LogError, sqlite3.OperationalError, OSError)

logger = logging.getLogger(__name__)


class Notifier:
    """`url` is the service's own, for links if there is no `public_url`."""

    def __init__(self, url: str) -> None:
        self._url, self._backlogs = url, Backlogs()
        self._couriers: list[Courier] = []
        self._unrecorded: list[Notified] = []  # delivered, and not yet in the store
        self._logged: set[str] = set()  # those of them that are in the log
        self._contacts: dict[str, tuple[float, Mapping[str, Sequence[Contact]]]] = {}  # by sensor

    def __call__(self, service: Service, stop: threading.Event) -> None:
        busy_s = 0.0
        while not stop.wait(max(POLL_S, busy_s / _MOST_BUSY)):
            began = time.thread_time()
            try:
                self._record(service)
                self._hire(service)
                if self._couriers and service.log.health().is_view_current:
                    self._step(service)
            except _HELD_UP as error:
                logger.warning("notifications are held up: %s", error)
            busy_s = min(time.thread_time() - began, _LONGEST_REST_S * _MOST_BUSY)
        with contextlib.suppress(*_HELD_UP):
            self._record(service, _LAST_WAIT_S)

    def _step(self, service: Service) -> None:
        store, sensors = service.store, list(service.worker.sensors)
        runs = (_current_run(store, sensor) for sensor in sensors)
        behind = self._backlogs.sensors(filter(None, runs), time.time())
        console = service.config.public_url or self._url
        word = functools.partial(
            notification_of, store=store, known=service.known(), console=console
        )
        with store.frozen():
            intrusions = [one for sensor in sensors for one in self._intrusions(service, sensor)]
            intrusions.sort(key=lambda joined: urgency(joined.brief))
            for courier in self._couriers:
                if not courier.is_away:
                    news = news_for(store, courier.recipient, sensors, intrusions, self._unrecorded)
                    courier.offer(news, behind, word)

    def _intrusions(self, service: Service, sensor: str) -> list[Joined]:
        def look_back(peers: list[str]) -> Mapping[str, Sequence[Contact]]:
            asked_at, found = self._contacts.get(sensor, (0, {}))
            if peers and (found.keys() < {*found, *peers} or time.time() - asked_at > _LOOK_BACK_S):
                found = contacts(service.store, sensor, peers)
                self._contacts[sensor] = time.time(), found
            return found

        return joined_at(service.store, service.known(), sensor, look_back, closed=False)

    def _hire(self, service: Service) -> None:
        """After a reload, a recipient that has not changed keeps its courier."""
        wanted = {recipient_label(*pair): pair[1] for pair in enumerate(service.config.notify)}
        kept = {c.label: c for c in self._couriers if wanted.get(c.label) == c.recipient}
        for label in service.deliveries.keys() - wanted.keys():
            del service.deliveries[label]
        self._couriers = [
            kept.get(label)
            or Courier(to, label, service.deliveries.setdefault(label, Deliveries()))
            for label, to in wanted.items()
        ]

    def _record(self, service: Service, wait_s: float = 0) -> None:
        """Logs each delivery once, and lets go of it when the store has it."""
        for courier in self._couriers:
            self._unrecorded += courier.delivered(wait_s)
        for sent in list(self._unrecorded):
            is_removed = not service.store.find(Status, sent.sensor, sent.sensor)
            if is_removed or service.store.find(Outcome, sent.sensor, sent.id):
                self._unrecorded.remove(sent)
                self._logged.discard(sent.id)
            elif sent.id not in self._logged:
                service.log.append(sent)
                self._logged.add(sent.id)


def _current_run(store: Store, sensor: str) -> RunReport | None:
    status = store.find(Status, sensor, sensor)
    return store.find(RunReport, sensor, status.run) if status and status.run else None
