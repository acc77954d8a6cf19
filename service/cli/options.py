"""Arguments that several commands share."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from feature_extractor.labels.labeller import Labeller
    from service.learner.asking import Budget

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path, readable=False)
SEED = click.IntRange(0, 2**32 - 1)

inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=PATH)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")


def share(text: str) -> float:
    value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 <= value <= 1:
        raise ValueError(f"{text} is not between 0 and 1")
    return value


def budget(text: str) -> "Budget":
    from service.learner.asking import Budget

    if not text.endswith("/day"):
        return Budget(share(text))
    if not 0 <= (per_day := float(text.removesuffix("/day"))) < math.inf:
        raise ValueError(f"{text} is not a number of verdicts")
    return Budget(0, per_day)


def _offset(text: str) -> float:
    from feature_extractor.inputs.times import parse_offset

    return parse_offset(text)


def _label(text: str) -> str:
    from feature_extractor.labels.names import label_name

    if not (name := label_name(text)):
        raise ValueError("give `normal` or an attack's name")
    return name


def labels(command: Command) -> Command:
    options = [
        click.option(
            "--labels",
            type=PATH,
            metavar="FILE",
            help="Rules, a DARPA list, a CIC-IDS or UNSW-NB15 flow file, or per-packet labels.",
        ),
        click.option("--label", type=_label, metavar="NAME", help="One label for all the input."),
        click.option(
            "--label-offset",
            type=_offset,
            metavar="OFFSET",
            help="How far the labels' clock is ahead of the input's: -5, +05:30, 3600s.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def open_labeller(labels: Path | None, label: str | None, offset: float | None) -> "Labeller":
    from feature_extractor.labels.files import open_labels
    from feature_extractor.labels.labeller import Labeller, OneLabel

    if labels and label:
        raise click.UsageError("Give --labels or --label, not both.")
    if offset is not None and not labels:
        raise click.UsageError("--label-offset needs --labels.")
    return open_labels(labels, offset) if labels else OneLabel(label) if label else Labeller()


def check_outputs(outputs: Iterable[Path | None], read: Iterable[Path | None]) -> None:
    taken = {path.resolve() for path in read if path and str(path) != "-"}
    for output in filter(None, outputs):
        if output.resolve() in taken and not output.is_char_device():
            raise click.UsageError(f"{output} is already an input or another output.")
        taken.add(output.resolve())
