"""Settles the verdicts that no request has: from Kafka, after a thaw, or of a wide reach."""

import logging
import sqlite3
import threading

from fastapi import HTTPException

from flowgauge.service.api.context import PendingError, Service
from flowgauge.service.api.settling import settle, settle_all
from flowgauge.service.log.interface import LogError
from flowgauge.service.store.store import NotFoundError
from flowgauge.service.store.verdicts import find_verdict

_POLL_S = 1.0
_MOST_SINGLY = 20  # verdicts; after more, one look at every incident is less work
_CHANGED = "SELECT id, time FROM verdicts WHERE sensor = ? AND time > ?"
_FAILURES = (LogError, sqlite3.OperationalError, PendingError, HTTPException, NotFoundError)

logger = logging.getLogger(__name__)


def settle_verdicts(service: Service, stop: threading.Event) -> None:
    """For the sensors that this worker owns. It begins with all, as a crash may have left some."""
    done: dict[str, float] = {}  # by sensor, up to which time
    while not stop.wait(_POLL_S):
        done = {sensor: done.get(sensor, -1.0) for sensor in service.worker.sensors}
        try:
            for sensor, since in done.items():
                if service.log.health().is_view_current:
                    done[sensor] = _settle_since(service, sensor, since)
        except _FAILURES as error:
            logger.warning("incidents could not be checked against the verdicts: %s", error)


def _settle_since(service: Service, sensor: str, since: float) -> float:
    changed = dict(service.store.rows(_CHANGED, sensor, since))
    waiting = [key for key, time in changed.items() if service.settled.pop(key, None) != time]
    if len(waiting) > _MOST_SINGLY:
        settle_all(service, sensor)
    else:
        for verdict in filter(None, (find_verdict(service.store, key) for key in waiting)):
            settle(service, verdict)
    return float(max(changed.values(), default=since))
