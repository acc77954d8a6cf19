"""`flowgauge serve`."""

import logging
import sys
from pathlib import Path
from typing import Any

import click

from flowgauge.cli import options
from flowgauge.service.state.budget import parse_share


@click.command(short_help="Run the service.")
@click.option("--listen", metavar="HOST:PORT", help="[default: 127.0.0.1:8470]")
@click.option(
    "--state", type=options.PATH, metavar="DIR", help="[default: the user's state folder]"
)
@click.option("--kafka", metavar="BOOTSTRAP", help="Be one of a group of workers on this cluster.")
@click.option("--interface", metavar="NAME", help="Also capture from this interface.")
@click.option("--filter", metavar="BPF", help="Capture only these packets.")
@click.option(
    "--follow",
    type=options.PATH,
    multiple=True,
    metavar="PATH",
    help="Also follow these Zeek logs, EVE logs or captures: a file or a folder. Repeatable.",
)
@click.option("--sensor", metavar="NAME", help="For --interface and --follow.  [default: live]")
@click.option("--model", type=options.PATH, help="For new sensors.  [default: the starter model]")
@click.option(
    "--threshold", type=parse_share, metavar="PROBABILITY", help="For new sensors.  [default: 0.5]"
)
@options.home
@options.config
def serve(config: Path | None, kafka: str | None, **given: Any) -> None:
    """Score the traffic of any number of sensors, and answer the API and /metrics."""
    from flowgauge.service.config import Config

    def load() -> Config:
        return Config.load(config, kafka={"bootstrap": kafka}, **given)

    settings = load()
    _log_as_json()
    options.exit_quietly_on_signals()

    from flowgauge.cli.precompile import compiling_beside, tracker
    from flowgauge.feature_extractor.base.allocator import reuse_freed_memory
    from flowgauge.service.server import Server, opened

    reuse_freed_memory()
    feeders = []
    with compiling_beside(tracker), opened(settings) as service:
        if settings.interface:
            from flowgauge.cli.capturing import capturing

            feeders.append(capturing(settings))
        if settings.follow:
            from flowgauge.cli.following import following

            feeders.append(following(settings, service.folder.private("follower")))
        server = Server(service, *feeders)
        if terminals := [out for out in (sys.stdout, sys.stderr) if out and out.isatty()]:
            click.echo(f"The console is at {server.link()}", terminals[0])
        server.run(reload=load)


def _log_as_json() -> None:
    from pythonjsonlogger.json import JsonFormatter

    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(JsonFormatter([*names, "message"], rename_fields=names, timestamp=True))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("flowgauge").setLevel(logging.INFO)
