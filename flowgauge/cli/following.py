"""Feeds a service from logs or captures that grow on its own machine."""

import threading
from pathlib import Path

from fastapi import HTTPException

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.api.context import PendingError, Service
from flowgauge.service.config import Config
from flowgauge.service.ingest.destination import OwnDestination
from flowgauge.service.ingest.follow import opening
from flowgauge.service.ingest.retries import Retries
from flowgauge.service.ingest.sender import Sender
from flowgauge.service.log.interface import BusyError
from flowgauge.service.server import Feeder
from flowgauge.service.state.messages.message import Message, is_answered


def following(config: Config, state: Path) -> Feeder:
    """Opens the paths at once, so that a mistake stops the start."""
    sender = Sender(config.sensor, "follower", names=config.names)
    follower = opening.of_paths(config.follow, sender, state, max_flows=config.max_flows)

    def feed(service: Service, stop: threading.Event) -> None:
        def append(message: Message) -> None:
            try:
                (service.apply if is_answered(message) else service.log.append)(message)
            except PendingError as error:
                raise BusyError from error
            except HTTPException as refusal:
                raise InputError("--follow", refusal.detail) from refusal

        follower.run(OwnDestination(append, Retries()), stop)

    return feed
