"""Tells sensors when a Sigma rule changes, or the asset file that rules read."""

import logging
import sqlite3
import threading
from collections.abc import Callable

from flowgauge.service.api.context import Service
from flowgauge.service.config import Config
from flowgauge.service.context.detections import RuleFiles, RuleSet
from flowgauge.service.context.files import ContextFiles, Known
from flowgauge.service.detector.detections.detections import stored_rules
from flowgauge.service.log.interface import LogError
from flowgauge.service.state.documents.context import DETECTIONS, ContextInUse, PackedContext
from flowgauge.service.state.messages.detections import SetDetections
from flowgauge.service.tasks.context_watcher import POLL_S

logger = logging.getLogger(__name__)


def first_rules(
    rules: RuleFiles, files: ContextFiles, config: Config
) -> Callable[[str], PackedContext]:
    """For new sensors, whose first traffic cannot wait. Raises `InputError` for a bad file."""

    def packed(sensor: str) -> PackedContext:
        known = files.read(config.assets, config.indicators)
        return _packed(rules.read(config.detections), known, sensor)

    for problem in rules.read(config.detections, strict=True).problems:
        logger.warning("%s", problem)
    return packed


def watch_rules(service: Service, stop: threading.Event) -> None:
    """Only a sensor's owner tells it, so workers whose files differ do not undo each other."""
    told: dict[str, tuple[RuleSet, Known]] = {}
    while not stop.wait(POLL_S):
        files, owned = (service.rules(), service.known()), service.worker.sensors
        told = {sensor: was for sensor, was in told.items() if sensor in owned}
        try:
            for sensor in owned:
                if told.get(sensor) != files and service.log.health().is_view_current:
                    _tell(service, sensor, _packed(*files, sensor))
                    told[sensor] = files
        except (LogError, sqlite3.OperationalError) as error:
            logger.warning("the Sigma rules could not be passed on: %s", error)


def _packed(given: RuleSet, known: Known, sensor: str) -> PackedContext:
    return PackedContext.of(stored_rules(given.rules, known.assets_at(sensor)))


def _tell(service: Service, sensor: str, packed: PackedContext) -> None:
    in_use = service.store.find(ContextInUse, sensor, DETECTIONS)
    if packed != (in_use.context if in_use else PackedContext()):
        service.log.append(SetDetections(sensor=sensor, detections=packed))
        logger.info("passed on the Sigma rules", extra={"sensor": sensor})
