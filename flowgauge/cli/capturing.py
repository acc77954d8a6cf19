"""Feeds a service from an interface of its own machine."""

import contextlib
import logging
import threading

from flowgauge.feature_extractor.sources.live import Interface
from flowgauge.service.api.context import Service
from flowgauge.service.config import Config
from flowgauge.service.ingest.live import filter_without, forward
from flowgauge.service.log.interface import BusyError, LogError
from flowgauge.service.server import Feeder
from flowgauge.service.state.messages.message import Message

logger = logging.getLogger(__name__)


def capturing(config: Config) -> Feeder:
    """Opens the interface at once, so that a mistake stops the start."""
    interface = Interface(config.interface or "", filter_without([], config.filter))

    def feed(service: Service, stop: threading.Event) -> None:
        def send(message: Message) -> None:
            """Meanwhile the kernel drops packets, and counts them."""
            while True:
                try:
                    service.log.append(message)
                    return
                except (BusyError, LogError) as error:
                    if isinstance(error, LogError):
                        logger.error("capture is paused: %s", error)
                    if stop.wait(5 if isinstance(error, LogError) else 0):
                        return

        with contextlib.closing(interface):
            forward(interface, config.sensor, "capture", send, stop)

    return feed
