"""Tells sensors when the asset file or an indicator list changes, with any matches in the past."""

import logging
import sqlite3
import threading
from collections.abc import Callable

from flowgauge.service.api.context import Service
from flowgauge.service.config import Config
from flowgauge.service.context.files import ContextFiles, Known
from flowgauge.service.detector.behaviour.context import Context
from flowgauge.service.log.interface import LogError
from flowgauge.service.state.documents.context import ContextInUse, PackedContext
from flowgauge.service.state.messages.context import SetContext
from flowgauge.service.store.past_matches import MOST_MATCHES, past_matches

POLL_S = 1.0

logger = logging.getLogger(__name__)


def first_context(files: ContextFiles, config: Config) -> Callable[[str], PackedContext]:
    """For new sensors, whose first traffic cannot wait. Raises `InputError` for a bad file."""

    def packed(sensor: str) -> PackedContext:
        known = files.read(config.assets, config.indicators)
        return PackedContext.of(vars(known.context_for(sensor)))

    files.read(config.assets, config.indicators, strict=True)
    return packed


def watch_context(service: Service, stop: threading.Event) -> None:
    """Only a sensor's owner tells it, so workers whose files differ do not undo each other."""
    told: dict[str, Known] = {}
    while not stop.wait(POLL_S):
        known, owned = service.known(), service.worker.sensors
        told = {sensor: was for sensor, was in told.items() if sensor in owned}
        try:
            for sensor in owned:
                if told.get(sensor) is not known and service.log.health().is_view_current:
                    _tell(service, sensor, known.context_for(sensor))
                    told[sensor] = known
        except (LogError, OSError, sqlite3.OperationalError) as error:
            logger.warning("the assets and indicators could not be passed on: %s", error)


def _tell(service: Service, sensor: str, context: Context) -> None:
    in_use = service.store.find(ContextInUse, sensor, sensor)
    before = Context(**in_use.context.fields()) if in_use else Context()
    if context == before:
        return
    networks = {k: v for k, v in context.bad_networks.items() if k not in before.bad_networks}
    domains = {k: v for k, v in context.bad_domains.items() if k not in before.bad_domains}
    with service.store.frozen():
        matches = past_matches(service.store, sensor, networks, domains)
    if len(matches) > MOST_MATCHES:
        logger.warning(
            "new indicators have %d matches in the past; only %d become incidents",
            *(len(matches), MOST_MATCHES),
            extra={"sensor": sensor},
        )
    packed = PackedContext.of(vars(context))
    service.log.append(SetContext(sensor=sensor, context=packed, matches=matches[:MOST_MATCHES]))
    facts = {"sensor": sensor, "new_indicators": len(networks) + len(domains)}
    logger.info("passed on the assets and indicators", extra=facts)
