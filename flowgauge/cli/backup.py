"""`flowgauge backup`."""

from pathlib import Path

import click

from flowgauge.cli import options


@click.command(short_help="Copy the service's state, even while it runs.")
@click.argument("target", type=options.PATH)
@click.option(
    "--state", type=options.PATH, metavar="DIR", help="[default: the user's state folder]"
)
@options.config
def backup(target: Path, state: Path | None, config: Path | None) -> None:
    """Copy the sensors, incidents, verdicts and models to TARGET, a new folder.

    TARGET is a state folder itself. To restore it, stop the service and put a copy in the place
    of its state folder. Alert files and settings are not included.
    """
    from flowgauge.service.config import Config
    from flowgauge.service.log.backup import back_up

    settings = Config.load(config, state=state)
    if settings.kafka.bootstrap:
        raise click.UsageError("With Kafka the state is in its topics, and the folder is a cache.")
    size_bytes = back_up(settings.state_folder, target)
    click.echo(f"Copied {settings.state_folder} to {target} ({size_bytes / 1e6:,.1f} MB).")
