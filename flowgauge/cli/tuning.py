"""`flowgauge tuning`: a sensor's thresholds, suppression rules and verdicts as one file."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flowgauge.cli import losses, options, remote
from flowgauge.cli.remote import Remote
from flowgauge.feature_extractor.base.errors import printable
from flowgauge.service.state.wording import counted, when

if TYPE_CHECKING:
    from flowgauge.service.state.tuning import Tuning

_SIGNS = {"add": "+", "change": "~", "remove": "-"}

file = click.argument("file", type=options.PATH)
every_sensor = click.option("--all", "is_for_all", is_flag=True, help="For every sensor.")


@click.group(short_help="Keep a sensor's tuning in a file, check it and apply it.")
def tuning() -> None:
    """A sensor's thresholds, suppression rules and verdicts, as one TOML file."""


@tuning.command()
@click.option("-o", "--output", type=options.PATH, default="-", help="- is standard output.")
@remote.connected
def export(service: Remote, output: Path) -> None:
    """Write the sensor's tuning, with who made each part, when and why."""
    from flowgauge.feature_extractor.base.writers import STANDARD_OUTPUT, replacing
    from flowgauge.service.state.tuning import Tuning
    from flowgauge.service.tuning.file import written

    current = Tuning.model_validate(service.get("/tuning"))
    with replacing(output) as stream:
        stream.write(written(current).encode())
    if output != STANDARD_OUTPUT:
        rules, verdicts = len(current.suppress), len(current.verdict)
        said = f"Wrote {counted(rules, 'rule')} and {counted(verdicts, 'verdict')} to {output}."
        service.show(
            {"sensor": current.sensor, "rules": rules, "verdicts": verdicts}, lambda _: [said]
        )


@tuning.command()
@file
@every_sensor
@click.option(
    "--drill",
    "backgrounds",
    type=options.PATH,
    multiple=True,
    metavar="INPUT",
    help="Lay the drill's attacks over this traffic, instead of the demo's.",
)
@click.option("--no-drill", is_flag=True, help="Leave the drill out.")
@remote.connected
def check(
    service: Remote, file: Path, is_for_all: bool, backgrounds: tuple[Path, ...], no_drill: bool
) -> None:
    """Say what FILE would change. It fails if an incident that was judged an attack is lost."""
    from flowgauge.cli.tuning_drill import drill_change
    from flowgauge.service.tuning.file import read_tuning

    given, answers = read_tuning(file), []
    for sensor in _sensors(service, given, is_for_all):
        answers.append(answer := _checked(sensor, given))
        if answer["differences"] and not no_drill:
            answer["drill"] = drill_change(sensor, given, backgrounds)
    _show(service, answers, is_for_all, _check_lines)
    if lost := sum(len(answer["lost"]) for answer in answers):
        raise click.ClickException(f"{file} loses {counted(lost, 'confirmed attack')}")


@tuning.command()
@file
@every_sensor
@losses.yes
@remote.reason
@remote.connected
def apply(service: Remote, file: Path, is_for_all: bool, yes: bool, reason: str) -> None:
    """Show the difference, and apply FILE as one change that `tuning undo` takes back."""
    from flowgauge.service.tuning.file import read_tuning

    given = read_tuning(file)
    sensors = _sensors(service, given, is_for_all)
    for sensor in sensors:
        if sensor.sensor not in _names(service):
            sensor.change("PUT", "")
            click.echo(f"There was no sensor {sensor.sensor}, so it is made.", err=True)
    checks = [_checked(sensor, given) for sensor in sensors]
    for line in (line for answer in checks for line in _check_lines(answer)):
        click.echo(printable(line), err=service.as_json)
    if any(answer["differences"] for answer in checks):
        losses.confirm("Apply it?", yes)
    body = {"tuning": _as_json(given), "reason": reason}
    _show(
        service, [sensor.change("PUT", "/tuning", **body) for sensor in sensors], is_for_all, _done
    )


@tuning.command()
@remote.reason
@remote.connected
def undo(service: Remote, reason: str) -> None:
    """Take back the file that was last applied. What has been changed since stays."""
    service.show(service.change("POST", "/tuning/undo", reason=reason), _change)


@tuning.command()
@remote.limit
@remote.connected
def history(service: Remote, limit: int) -> None:
    """The files that were applied and undone, the latest first."""
    service.show(
        service.get("/tuning/changes", limit=limit),
        lambda page: [line for one in page["items"] for line in _change(one)] or ["There is none."],
    )


def _names(service: Remote) -> list[str]:
    return [status["sensor"] for status in service.sensors["items"]]


def _sensors(service: Remote, given: "Tuning", is_for_all: bool) -> list[Remote]:
    """Unless others are asked for, the one whose file it is."""
    if is_for_all and service.named:
        raise click.UsageError("Give --sensor or --all, not both.")
    names = _names(service)
    if not is_for_all:
        is_its_own = given.sensor in names or not (names or given.sensor == "*")
        names = [given.sensor if is_its_own and not service.named else service.sensor]
    return [replace(service, named=name) for name in names]


def _as_json(given: "Tuning") -> dict[str, Any]:
    return given.model_dump(mode="json", exclude_none=True)


def _checked(sensor: Remote, given: "Tuning") -> Any:
    return sensor.change("POST", "/tuning/check", **_as_json(given))


def _show(service: Remote, answers: list[Any], is_for_all: bool, lines: Any) -> None:
    whole = {"items": answers} if is_for_all else answers[0]
    service.show(whole, lambda _: [line for answer in answers for line in lines(answer)])


def _differences(answer: dict[str, Any]) -> Iterator[str]:
    for one in answer["differences"]:
        yield f"  {_SIGNS[one['action']]} {one['kind']:<9}  {one['text']}"


def _check_lines(answer: dict[str, Any]) -> Iterator[str]:
    count, others = len(answer["differences"]), answer["others"]
    yield f"{answer['sensor']}: {counted(count, 'difference') if count else 'no difference'}"
    yield from _differences(answer)
    if count or answer["lost"]:
        yield from losses.loss_lines(answer)
    if not count:
        return
    yield "Other recent incidents: {go:,} of {tried:,} go, {come:,} come".format_map(others)
    for fate, some in (("goes", others["going"]), ("comes", others["coming"])):
        yield from (f"  {fate}: {one['id']}  {one['summary']}" for one in some[:3])
    if others["unseen"]:
        yield f"  A lower threshold would have added about {others['unseen']:,} more."
    if others["unsilenced"]:
        yield f"  The removed rules have silenced {others['unsilenced']:,} alerts and findings."
    if drill := answer.get("drill"):
        before, after = (
            f"{drill[n]['tp_rate']:.0%} ({drill[n]['caught']})" for n in ("before", "after")
        )
        planted = f"{drill['planted']} attacks on {drill['input']}"
        yield f"Drill: TP rate {before} -> {after}, of {planted}"
        for fate in ("missed", "gained"):
            if drill[fate]:
                yield f"  {fate}: {', '.join(drill[fate])}"


def _done(answer: dict[str, Any]) -> Iterator[str]:
    if answer["id"]:
        sensor = answer["sensor"]
        yield f"Applied to {sensor}. `flowgauge tuning undo --sensor {sensor}` takes it back."


def _change(one: dict[str, Any]) -> Iterator[str]:
    what = f"undid {one['undoes']}" if one["undoes"] else f"applied {one['id']}"
    yield f"{when(one['time'])}  {one['who']} {what}{': ' * bool(one['reason'])}{one['reason']}"
    yield from _differences(one)
