"""Arguments that several commands share."""

import contextlib
import signal
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from flowgauge.service.state.budget import Budget

if TYPE_CHECKING:
    from flowgauge.feature_extractor.labels.labeller import Labeller

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path, readable=False)
SEED = click.IntRange(0, 2**32 - 1)

inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=PATH)
config = click.option(
    "--config", type=PATH, envvar="FLOWGAUGE_CONFIG", help="A TOML file of settings."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")


def _networks(text: str) -> list[str]:
    from flowgauge.service.detector.home import checked_networks

    return checked_networks(text)


home = click.option(
    "--home",
    type=_networks,
    metavar="NET[,NET]",
    help="The networks that are ours. By default the private ranges, and what the traffic shows.",
)


def duration(text: str) -> float:
    """Seconds, from text such as `2h`."""
    from flowgauge.service.store.periods import parse_duration

    return parse_duration(text)


def past_moment(text: str) -> float:
    """Seconds since 1970, from a time, from how long ago it was, or from `now`."""
    from flowgauge.service.store.periods import parse_duration, parse_moment

    if text.strip().lower() in ("now", "0"):
        return time.time()
    with contextlib.suppress(ValueError):
        return time.time() - parse_duration(text.removesuffix("ago"))
    with contextlib.suppress(ValueError):
        return parse_moment(text)
    raise ValueError("write a duration like 2h, a time like 2024-03-01 14:30+01:00, or now")


def learning(command: Command) -> Command:
    """Gives a command --label-budget, --label-delay and --seed."""
    return _all(
        command,
        click.option(
            "--label-budget",
            type=Budget.parse,
            default="0.01",
            metavar="SHARE",
            help="The share of labels the learner may ask for, or a rate: 40/day. 0 freezes it.",
        ),
        click.option(
            "--label-delay",
            type=click.IntRange(0, 10**12),
            default=100,
            metavar="RECORDS",
            help="Records scored before an asked-for label arrives.",
        ),
        click.option("--seed", type=SEED, default=0, help="The same seed gives the same run."),
    )


def _all(command: Command, *options: Callable[[Command], Command]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def _offset(text: str) -> float:
    from flowgauge.feature_extractor.text.times import parse_offset

    return parse_offset(text)


def _label(text: str) -> str:
    from flowgauge.feature_extractor.text.label_names import given_label

    if not (name := given_label(text)):
        raise ValueError("give `normal` or an attack's name")
    return name


def _mapping(text: str) -> tuple[str, str]:
    from flowgauge.feature_extractor.text.label_names import parse_mapping

    return parse_mapping(text)


def labels(command: Command) -> Command:
    """Gives a command the options that `open_labeller` reads."""
    return _all(
        command,
        click.option(
            "--labels",
            type=PATH,
            metavar="FILE",
            help="Rules, a DARPA list, labelled flows (CIC-IDS, UNSW-NB15, Zeek), or packets.",
        ),
        click.option("--label", type=_label, metavar="NAME", help="One label for all the input."),
        click.option(
            "--label-map",
            type=_mapping,
            multiple=True,
            metavar="WORD=LABEL",
            expose_value=False,  # only `open_labeller` needs it
            callback=lambda context, _, pairs: context.meta.update(label_map=dict(pairs)),
            help="What a word in the labels means: normal, attack or unlabelled. Repeatable.",
        ),
        click.option(
            "--label-offset",
            type=_offset,
            metavar="OFFSET",
            help="How far the labels' clock is ahead of the input's: -5, +05:30, 3600s.",
        ),
    )


def open_labeller(labels: Path | None, label: str | None, offset: float | None) -> "Labeller":
    """From the label options of the running command."""
    from flowgauge.feature_extractor.labels.files import open_labels
    from flowgauge.feature_extractor.labels.labeller import Labeller, OneLabel

    if labels and label:
        raise click.UsageError("Give --labels or --label, not both.")
    if offset is not None and not labels:
        raise click.UsageError("--label-offset needs --labels.")
    mapping = click.get_current_context().meta.get("label_map")
    if labels:
        return open_labels(labels, offset, mapping)
    return OneLabel(label) if label else Labeller(mapping)


def check_outputs(outputs: Iterable[Path | None], read: Iterable[Path | None]) -> None:
    """Refuse an output that would overwrite an input or another output."""
    taken = {path.resolve() for path in read if path and str(path) != "-"}
    for output in filter(None, outputs):
        if output.resolve() in taken and not output.is_char_device():
            raise click.UsageError(f"{output} is already an input or another output.")
        taken.add(output.resolve())


def exit_quietly_on_signals() -> None:
    """For commands that run until they are stopped."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
