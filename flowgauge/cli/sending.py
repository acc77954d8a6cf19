"""What `replay` and `follow` share: where they send, and how they stop."""

import os
import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click
from click.core import ParameterSource

from flowgauge.cli import remote

if TYPE_CHECKING:
    from flowgauge.service.ingest.destination import Destination
    from flowgauge.service.ingest.sender import Sender


def destination(
    url: str | None,
    kafka: str | None,
    config: Path | None,
    purpose: Literal["replay", "interface", "follow"],
) -> "Destination":
    """A typed `--url` excludes `--kafka`, which in turn overrides FLOWGAUGE_URL."""
    from flowgauge.service.ingest.destination import HttpDestination
    from flowgauge.service.ingest.retries import REPLAY_SECONDS, Retries

    if not (url or kafka) or (kafka and url_is_typed()):
        raise click.UsageError("Give either --url or --kafka.")
    if not kafka:
        # A follower loses nothing by waiting, so it may start before its service does.
        retries = {"replay": Retries(0, REPLAY_SECONDS), "interface": Retries(0)}
        return HttpDestination(remote.client(url or ""), retries.get(purpose, Retries()))
    from flowgauge.service.config import Config
    from flowgauge.service.ingest.kafka import KafkaDestination

    return KafkaDestination(Config.load(config, kafka={"bootstrap": kafka}), purpose != "replay")


def url_is_typed() -> bool:
    """Whether --url came from the command line, and not from FLOWGAUGE_URL."""
    return click.get_current_context().get_parameter_source("url") == ParameterSource.COMMANDLINE


def sender(sensor: str | None, home: list[str] | None) -> "Sender":
    """For a live sensor, in the name of the user who runs the command."""
    from flowgauge.service.ingest.sender import Sender

    return Sender(sensor or "live", os.environ.get("USER", ""), home or ())


def stop_on_signals() -> threading.Event:
    """An event that Ctrl-C, SIGTERM or SIGHUP sets. A second signal does not wait."""
    stop = threading.Event()

    def finish(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, finish)
    return stop
