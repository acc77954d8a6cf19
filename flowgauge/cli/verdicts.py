"""The commands of `flowgauge review` that give, list and withdraw verdicts."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import click

from flowgauge.cli import remote
from flowgauge.cli.remote import Remote, columns, when


@click.command()
@click.argument("subject")
@click.argument("label")
@remote.connected
def verdict(service: Remote, subject: str, label: str) -> None:
    """Say that an incident or connection is `normal`, an `attack`, or `attack:NAME`."""
    answer = service.client.change("PUT", f"/verdicts/{quote(subject, '')}", label=label)
    service.show(answer, _change)


@click.command()
@click.argument("subject")
@remote.connected
def withdraw(service: Remote, subject: str) -> None:
    """Take a verdict back. The sensor is then as if it had never been given."""
    service.show(service.client.change("DELETE", f"/verdicts/{quote(subject, '')}"), _change)


@click.command()
@click.option("--limit", type=click.IntRange(1, 1000), default=50, help="How many to show.")
@remote.connected
def verdicts(service: Remote, limit: int) -> None:
    """The latest verdicts, and how many recent alerts each removed and added."""
    service.show(service.get("/verdicts", limit=limit), _listed)


def _change(given: dict[str, Any]) -> Iterator[str]:
    said = f"is {given['label']}" if given["label"] else "has no verdict any more"
    yield f"{given['id']} {said}."
    if not (effect := given["effect"]):
        yield "The model is frozen, and will learn this when it thaws."
        return
    yield effect["text"]
    if len(effect["hosts"]) > 1:
        rows = [[h["address"], f"{h['removed']:,}", f"{h['added']:,}"] for h in effect["hosts"]]
        yield from columns([["Source", "Removed", "Added"], *rows])
    if given["label"] == "normal" and effect["scope"] == "source":
        yield "It holds for this host only, until other hosts have the same verdict."


def _listed(answer: dict[str, Any]) -> Iterator[str]:
    rows = [
        [
            given["id"],
            when(given["time"]),
            given["who"],
            given["label"] or "(withdrawn)",
            *(f"{given['effect'][n]:,}" if given["effect"] else "" for n in ("removed", "added")),
            given["description"],
        ]
        for given in answer["items"]
    ]
    yield from columns([["Subject", "Given", "Who", "Label", "Removed", "Added", "About"], *rows])
