"""`flowgauge notify`: try the notifications that the settings ask for."""

from pathlib import Path

import click

from flowgauge.cli import options
from flowgauge.feature_extractor.base.errors import printable


@click.group(short_help="Try the notifications.")
def notify() -> None:
    """The setting `notify` lists Apprise URLs, which are told of intrusions."""


@notify.command()
@options.config
def test(config: Path | None) -> None:
    """Send a message to each recipient in the settings. No service need be running."""
    from flowgauge.service.config import Config
    from flowgauge.service.outputs.delivery import Delivery, recipient_label
    from flowgauge.service.outputs.notifications import TEST

    if not (recipients := Config.load(config).notify):
        raise click.ClickException(
            "the setting `notify` lists nobody; give the service's --config, or FLOWGAUGE_NOTIFY"
        )
    failures = 0
    for position, recipient in enumerate(recipients):
        failure = Delivery(recipient, TEST).attempt()
        failures += bool(failure)
        outcome = f"failed: {printable(failure)}" if failure else "delivered"
        click.echo(f"{recipient_label(position, recipient)}: {outcome}")
    if failures:
        raise click.ClickException(f"{failures} of {len(recipients)} could not be notified")
