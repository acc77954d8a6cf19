"""Warns before a change that would lose an incident which was judged an attack."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from flowgauge.cli.remote import Remote
from flowgauge.feature_extractor.base.errors import printable

yes = click.option("--yes", is_flag=True, help="Do not ask. Without a terminal it never does.")


def confirm(question: str, is_agreed: bool) -> None:
    """Ends the command if there is a terminal and the answer is no."""
    if not is_agreed and sys.stdin.isatty():
        click.confirm(question, abort=True, err=True)


def can_be_checked(service: Remote) -> bool:
    """A token may have the right to change things without the right to read."""
    return "read" in service.client.get("/whoami")["rights"]


def warn_of_losses(service: Remote, is_agreed: bool, **proposal: Any) -> None:
    """Says on standard error what this one change would lose or lower, and then asks."""
    losses = service.change("POST", "/tuning/losses", **proposal)
    if losses["lost"] or losses["lowered"]:
        for line in loss_lines(losses):
            click.echo(printable(line), err=True)
        confirm("Go ahead?", is_agreed)


def loss_lines(losses: dict[str, Any]) -> Iterator[str]:
    """How many, and each with its cause."""
    lost, lowered = losses["lost"], losses["lowered"]
    yield f"Confirmed attacks: {len(lost)} of {losses['attacks']:,} lost, {len(lowered)} lowered"
    for fate, some in (("lost", lost), ("lowered", lowered)):
        for one in some:
            yield f"  {fate}{' already' * one['already']}: {one['id']}  {one['summary']}"
            yield f"    {one['why']}"
