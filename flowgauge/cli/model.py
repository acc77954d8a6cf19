"""`flowgauge model`: a running sensor's versions, shadow and rollback."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from flowgauge.cli import options, remote
from flowgauge.cli.remote import Remote, columns, figure, rate
from flowgauge.service.state.wording import when

_BYTES = {"content-type": "application/octet-stream"}


@click.group(short_help="Freeze, shadow, promote, roll back or export a sensor's model.")
def model() -> None:
    """Manage a running sensor's model. MODEL is a version from `list`, or a model file."""


@model.command()
@remote.connected
def show(service: Remote) -> None:
    """The model in use, and how a candidate in shadow compares."""
    status = service.get()
    run = service.get("/quality")["run"] if status["run"] else {}
    facts = {name: run.get(name) for name in ("labels_learned", "refits_adopted", "drift")}
    service.show(status | facts | {"comparison": run.get("shadow")}, _in_full)


@model.command("list")
@remote.connected
def list_(service: Remote) -> None:
    """The versions that are kept."""
    service.show(service.get("/models") | {"promoted": service.get()["promoted"]}, _versions)


@model.command()
@click.option("--off", is_flag=True, help="Learn again.")
@remote.reason
@remote.connected
def freeze(service: Remote, off: bool, reason: str) -> None:
    """Stop learning. Verdicts still count towards the error rates, and are learned on thawing."""
    service.show(service.change("PUT", "/model/frozen", frozen=not off, reason=reason), _state)


@model.command()
@click.argument("candidate", metavar="[MODEL]", required=False)
@click.option("--stop", is_flag=True, help="End the comparison.")
@remote.reason
@remote.connected
def shadow(service: Remote, candidate: str | None, stop: bool, reason: str) -> None:
    """Let MODEL score the same traffic without alerting. `show` compares the two."""
    if bool(candidate) == stop:
        raise click.UsageError("Give MODEL or --stop.")
    if candidate:
        status = service.change(
            "PUT", "/model/shadow", version=_version(service, candidate), reason=reason
        )
    else:
        status = service.change("DELETE", "/model/shadow")
    service.show(status, _state)


@model.command()
@click.argument("candidate", metavar="[MODEL]", required=False)
@remote.reason
@remote.connected
def promote(service: Remote, candidate: str | None, reason: str) -> None:
    """Use MODEL from now on. Without it: the candidate in shadow, or else what the run learned."""
    if candidate:
        version = _version(service, candidate)
    else:
        version = service.get()["shadow"] or _save(service)
    service.show(service.change("POST", "/model/promote", version=version, reason=reason), _state)


@model.command()
@click.argument("moment", metavar="[TIME]", type=options.past_moment, required=False)
@remote.reason
@remote.connected
def rollback(service: Remote, moment: float | None, reason: str) -> None:
    """Go back to the version of TIME (2024-03-01T14:30Z, or 2h), or to before the last promotion.

    Each rollback goes one promotion further back. Verdicts stand until they are withdrawn.
    """
    service.show(service.change("POST", "/model/rollback", time=moment, reason=reason), _state)


@model.command()
@click.argument("version", type=click.IntRange(1), required=False)
@click.option("-o", "--output", type=options.PATH, required=True, help="The file to write.")
@click.option("--records", is_flag=True, help="Export the records behind the verdicts instead.")
@remote.connected
def export(service: Remote, version: int | None, output: Path, records: bool) -> None:
    """Write VERSION, or the model that is scoring now, as a file that `score --model` takes.

    It holds no address, and so none of the normal verdicts that hold for one host only.
    """
    from flowgauge.feature_extractor.base.writers import STANDARD_OUTPUT, layout_of, replacing

    with replacing(output) as file:
        if records:
            path = f"labelled-records?format={layout_of(output)}"
        else:
            path = f"models/{version or _save(service)}"
        file.write(service.client.request("GET", f"/sensors/{service.sensor}/{path}").content)
    if output != STANDARD_OUTPUT:
        service.show({"output": str(output)}, lambda _: [f"Wrote {output}."])


def _version(service: Remote, candidate: str) -> int:
    if candidate.isdecimal():
        return int(candidate)
    from flowgauge.service.files.models import load_model

    return _save(service, load_model(Path(candidate)).to_bytes(), Path(candidate).name)


def _save(service: Remote, content: bytes = b"", name: str = "") -> int:
    path = f"/sensors/{service.sensor}/models"
    answer = service.client.applied(
        "POST", path, content=content, params={"name": name}, headers=_BYTES
    )
    return int(answer["version"])


def _state(status: dict[str, Any]) -> Iterator[str]:
    learning = "is frozen" if status["frozen"] else "learns from labels"
    yield f"{status['sensor']} starts from version {status['promoted']}, and {learning}."
    if status["shadow"]:
        yield f"Version {status['shadow']} runs in shadow."


def _in_full(status: dict[str, Any]) -> Iterator[str]:
    yield from _state(status)
    if status["run"]:
        learned = f"{status['labels_learned']:,} labels and {status['refits_adopted']} refits"
        yield f"This run has had {learned}. Drift is {figure(status['drift'], '.0%')}."
    if comparison := status["comparison"]:
        sides = comparison["current"], comparison["candidate"]
        yield from ["", f"At equal alert volume, over {comparison['connections']:,} connections:"]
        yield from columns(
            [
                ["", "In use", comparison["name"] or f"Version {comparison['version']}"],
                ["Threshold", *(f"{side['threshold']:g}" for side in sides)],
                ["Alerts", *(figure(side["alerts"]) for side in sides)],
                ["Alerts that both raise", *[figure(comparison["shared_alerts"])] * 2],
                ["TP rate", *(rate(side["rates"], "tp") for side in sides)],
                ["FP rate", *(rate(side["rates"], "fp") for side in sides)],
            ]
        )
        if comparison["warning"]:
            yield f"Warning: {comparison['warning']}."


def _versions(answer: dict[str, Any]) -> Iterator[str]:
    rows = [
        [
            f"{v['number']}{' (promoted)' * (v['number'] == answer['promoted'])}",
            when(v["kept"]),
            v["labels_learned"],
            v["who"],
            v["origin"],
        ]
        for v in answer["items"]
    ]
    yield from columns([["Version", "Kept", "Labels", "Who", "From"], *rows])
