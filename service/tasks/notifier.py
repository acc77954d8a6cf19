"""Notifies each recipient of the incidents that have opened or risen since its last message.

What is pending follows from the store, and each delivery is logged. So a restart or another worker
goes on where this one stopped, and at worst repeats the one message that was under way.
"""

import logging
import sqlite3
import threading
import time
from collections import defaultdict
from typing import Any

from flowgauge.service.api.context import Service
from flowgauge.service.config import Recipient
from flowgauge.service.detector.home import Networks
from flowgauge.service.detector.hosts import rank_hosts
from flowgauge.service.log.interface import LogError
from flowgauge.service.outputs import notifications
from flowgauge.service.outputs.notifications import Deliveries, recipient_id, recipient_label
from flowgauge.service.state.documents.base import Outcome
from flowgauge.service.state.documents.sensors import RunReport, Status
from flowgauge.service.state.messages.triage import Notified
from flowgauge.service.state.priorities import PRIORITIES
from flowgauge.service.store.hosts import briefs, sites_of
from flowgauge.service.store.store import Store
from flowgauge.service.tasks.pacing import Backlogs, Pace

POLL_S = 1.0
_MOST_IN_A_DIGEST = 10_000  # incidents
_PENDING = """priority >= ?1 AND status IN ('open', 'acknowledged')
    AND instr(?2, ' ' || sensor || ' ') AND NOT EXISTS (
        SELECT 1 FROM notices WHERE incident = id AND recipient = ?3
        AND notices.priority >= incidents.priority)"""

logger = logging.getLogger(__name__)


class Notifier:
    """`url` is the service's own, for links if there is no `public_url`."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._paces: dict[str, Pace] = defaultdict(Pace)
        self._unrecorded: list[Notified] = []  # delivered, and not yet in the store
        self._logged: set[str] = set()  # those of them that are in the log
        self._backlogs, self._recipients = Backlogs(), list[Recipient]()

    def __call__(self, service: Service, stop: threading.Event) -> None:
        while not stop.wait(POLL_S):
            try:
                self._check_recipients(service)
                if self._recipients and service.log.health().is_view_current:
                    self._step(service, stop)
            except (LogError, sqlite3.OperationalError) as error:
                logger.warning("notifications are held up: %s", error)

    def _step(self, service: Service, stop: threading.Event) -> None:
        self._record(service)
        runs = (_current_run(service.store, sensor) for sensor in service.worker.sensors)
        behind = self._backlogs.sensors(filter(None, runs), time.time())
        for position, recipient in enumerate(self._recipients):
            label, pending = recipient_label(position, recipient), self._pending(service, recipient)
            pace, tally = self._paces[label], service.deliveries[label]
            tally.waiting = len(pending)
            is_backlog = bool(pending) and all(incident["sensor"] in behind for incident in pending)
            ids = frozenset(incident["id"] for incident in pending)
            if stop.is_set() or not pace.is_due(ids, time.monotonic(), is_backlog):
                continue
            if failure := self._deliver(service, recipient, pending):
                logger.warning("a notification failed: %s", failure, extra={"recipient": label})
                tally.failed, tally.is_failing = tally.failed + 1, True
                pace.failed(time.monotonic())
            else:
                logger.info("notified", extra={"recipient": label, "incidents": len(pending)})
                tally.sent, tally.waiting, tally.is_failing = tally.sent + 1, 0, False
                pace.delivered(time.monotonic())
                self._record(service)

    def _check_recipients(self, service: Service) -> None:
        """A URL that cannot be read shows at once, and not only when there is news for it."""
        if self._recipients == (recipients := service.config.notify):
            return
        self._recipients, self._paces = recipients, defaultdict(Pace)
        labels = [recipient_label(*pair) for pair in enumerate(recipients)]
        for label in service.deliveries.keys() - set(labels):
            del service.deliveries[label]
        for label, recipient in zip(labels, recipients, strict=True):
            fault = notifications.deliver(recipient, None)
            service.deliveries.setdefault(label, Deliveries()).is_failing = bool(fault)
            if fault:
                logger.error("it cannot be notified: %s", fault, extra={"recipient": label})

    def _pending(self, service: Service, recipient: Recipient) -> list[dict[str, Any]]:
        key = recipient_id(recipient)
        sensors = [s for s in service.worker.sensors if s in (recipient.sensors or [s])]
        values = PRIORITIES.index(recipient.priority), f" {' '.join(sensors)} ", key
        delivered = {
            i for sent in self._unrecorded if sent.recipient == key for i in sent.incidents
        }
        pending = [i for i in briefs(service.store, _PENDING, *values) if i["id"] not in delivered]
        if recipient.hosts:
            wanted = Networks(recipient.hosts)
            pending = [
                i | {"hosts": own}
                for i in pending
                if (own := [a for a in i["hosts"] if a in wanted])
            ]
        return pending[-_MOST_IN_A_DIGEST:]

    def _deliver(
        self, service: Service, to: Recipient, pending: list[dict[str, Any]]
    ) -> str | None:
        sites = sites_of(service.store, service.known(), pending)
        hosts = rank_hosts([i for i in pending if i["hosts"]], sites=sites)
        hosts += rank_hosts(i | {"hosts": [""]} for i in pending if not i["hosts"])
        message = notifications.about(hosts, len(pending), service.config.public_url or self._url)
        if not (failure := notifications.deliver(to, message)):
            by_sensor: dict[str, dict[str, Any]] = defaultdict(dict)
            for incident in pending:
                by_sensor[incident["sensor"]][incident["id"]] = incident["priority"]
            self._unrecorded += [
                Notified(sensor=sensor, recipient=recipient_id(to), incidents=own)
                for sensor, own in by_sensor.items()
            ]
        return failure

    def _record(self, service: Service) -> None:
        """Logs each delivery once, and lets go of it when the store has it."""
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
