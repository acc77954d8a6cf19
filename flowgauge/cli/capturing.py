"""Feeds a service from an interface of its own machine."""

import contextlib
import threading

from flowgauge.feature_extractor.sources.live import Interface
from flowgauge.service.api.context import Service
from flowgauge.service.config import Config
from flowgauge.service.ingest.destination import OwnDestination
from flowgauge.service.ingest.live import filter_without, forward
from flowgauge.service.ingest.retries import Retries
from flowgauge.service.ingest.sender import Sender
from flowgauge.service.server import Feeder


def capturing(config: Config) -> Feeder:
    """Opens the interface at once, so that a mistake stops the start."""
    interface = Interface(config.interface or "", filter_without([], config.filter))

    def feed(service: Service, stop: threading.Event) -> None:
        destination = OwnDestination(service.log.append, Retries())
        with contextlib.closing(interface):
            forward(interface, Sender(config.sensor, "capture"), destination, config, stop)

    return feed
