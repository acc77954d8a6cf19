"""Keeps the history's files in order, in the background."""

import logging
import sqlite3
import threading

from flowgauge.service.api.context import Service

_PAUSE_S, _RETRY_S = 1, 30

logger = logging.getLogger(__name__)


def keep_history(service: Service, stop: threading.Event) -> None:
    """Outlasts a full disk: the summaries stay where they are, and searches still find them."""
    pause_s = _PAUSE_S
    while not stop.wait(pause_s):
        try:
            service.store.archive.tidy(stop, service.folder.report_damage)
            pause_s = _PAUSE_S
        except (OSError, sqlite3.OperationalError) as error:
            logger.warning("the history cannot be written: %s; retrying in %d s", error, _RETRY_S)
            pause_s = _RETRY_S
