"""`flowgauge sensor`: list or remove a service's sensors."""

from collections.abc import Iterator
from typing import Any

import click

from flowgauge.cli import remote
from flowgauge.cli.remote import Remote, columns
from flowgauge.service.state.wording import when


@click.group(short_help="List or remove a service's sensors.")
def sensor() -> None:
    """A sensor is made by its first traffic."""


@sensor.command("list")
@remote.connected
def list_(service: Remote) -> None:
    """Each sensor, and when it was last heard."""
    service.show(service.sensors, _sensors)


@sensor.command()
@click.option("--yes", is_flag=True, help="Do not ask.")
@remote.connected
def remove(service: Remote, yes: bool) -> None:
    """Delete a sensor with its models, verdicts, incidents and history. Stop its senders first."""
    if not yes:
        click.confirm(f"Delete {service.sensor} and all that it has learned?", abort=True, err=True)
    service.show(service.change("DELETE", ""), _sensors)


def _sensors(page: dict[str, Any]) -> Iterator[str]:
    rows = [
        [
            s["sensor"],
            "live" if s["live"] else "replaying" if s["active"] else "idle",
            f"{s['threshold']:g}",
            *(f"{s['totals'][name]:,}" for name in ("connections", "alerts")),
            when(s["last_traffic"]),
        ]
        for s in page["items"]
    ]
    header = ["Sensor", "State", "Threshold", "Connections", "Alerts", "Last heard"]
    yield from columns([header, *rows]) if rows else ["There is no sensor."]
