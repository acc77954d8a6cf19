"""The commands of `flowgauge review` that give, list and withdraw verdicts."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import click

from flowgauge.cli import losses, options, remote
from flowgauge.cli.remote import Remote, columns
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.state.wording import counted, when

_PAGE = 1000


@click.command()
@click.argument("subject")
@click.argument("label")
@click.option("--everywhere", is_flag=True, help="With `normal`: this is fine on every host.")
@losses.yes
@remote.reason
@remote.connected
def verdict(service: Remote, subject: str, yes: bool, **said: Any) -> None:
    """Say that an incident or connection is `normal`, an `attack`, or `attack:NAME`."""
    from flowgauge.feature_extractor.text.label_words import meaning_of

    is_checked = meaning_of(said["label"]).name == "normal" and losses.can_be_checked(service)
    if is_checked and (sensor := _sensor_of(service, subject)):
        proposal = {"normal": subject, "everywhere": said["everywhere"]}
        losses.warn_of_losses(replace(service, named=sensor), yes, **proposal)
    answer = service.client.change("PUT", f"/verdicts/{quote(subject, '')}", **said)
    service.show(answer, _change)


@click.command()
@click.argument("subject", required=False)
@click.option(
    "--since",
    type=options.past_moment,
    metavar="TIME",
    help="Instead, all that were given since 2024-03-01T14:30Z, or in the last 2h.",
)
@remote.connected
def withdraw(service: Remote, subject: str | None, since: float | None) -> None:
    """Take a verdict back. The sensor is then as if it had never been given."""
    if (subject is None) == (since is None):
        raise click.UsageError("Give SUBJECT or --since.")
    subjects = [subject] if subject else _standing_since(service, since or 0)
    answers = [service.client.change("DELETE", f"/verdicts/{quote(s, '')}") for s in subjects]
    if subject:
        service.show(answers[0], _change)
    else:
        service.show({"items": answers}, lambda _: [f"Verdicts withdrawn: {len(answers):,}."])


@click.command()
@click.option("--limit", type=click.IntRange(1, _PAGE), default=50, help="How many to show.")
@remote.connected
def verdicts(service: Remote, limit: int) -> None:
    """The latest verdicts, and how many recent alerts each removed and added."""
    service.show(service.get("/verdicts", limit=limit), _listed)


def _sensor_of(service: Remote, subject: str) -> str | None:
    """If only its verdict is still stored, the one that was named."""
    kind = "connections" if "." in subject else "incidents"
    try:
        return str(service.client.get(f"/{kind}/{quote(subject, '')}", limit=1)["sensor"])
    except InputError:
        return service.named


def _standing_since(service: Remote, since: float) -> list[str]:
    given: list[dict[str, Any]] = []
    while page := service.get("/verdicts", limit=_PAGE, offset=len(given))["items"]:
        given += page
    return [each["id"] for each in given if each["label"] and each["time"] >= since]


def _change(given: dict[str, Any]) -> Iterator[str]:
    said = f"is {given['label']}" if given["label"] else "has no verdict any more"
    yield f"{given['id']} {said}."
    if not given["learned"]:
        yield "The model is frozen, and will learn this when it thaws."
    if not (effect := given["effect"]):
        return
    yield effect["text"]
    if len(effect["hosts"]) > 1:
        rows = [[h["address"], f"{h['removed']:,}", f"{h['added']:,}"] for h in effect["hosts"]]
        yield from columns([["Source", "Removed", "Added"], *rows])
    if given["label"] == "normal":
        yield effect["covers"]
    if given["explains"]:
        yield f"It explains {counted(given['explains'], 'other incident')}, now resolved."
    if given["reopened"]:
        yield f"It opened {counted(given['reopened'], 'explained incident')} again."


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
