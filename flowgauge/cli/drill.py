"""`flowgauge drill`."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flowgauge.cli import options, remote, sending
from flowgauge.cli.detecting import Detecting, detecting
from flowgauge.cli.evaluation import shared
from flowgauge.cli.evaluation.output import Output, output
from flowgauge.service.state.names import DRILL

if TYPE_CHECKING:
    from flowgauge.eval.drill.running import Drill
    from flowgauge.service.ingest.destination import Destination


@click.command(short_help="Lay attacks over your own traffic, and see which would be caught.")
@options.inputs
@options.home
@click.option(
    "--cases",
    "table",
    type=options.PATH,
    metavar="TABLE",
    help="Lay the recorded intrusions of this table, instead of synthetic attacks.",
)
@click.option("--kind", "kinds", multiple=True, help="Only this kind of attack. Repeatable.")
@click.option(
    "--rounds",
    type=click.IntRange(1),
    help="Score the input up to so many times, so that fewer attacks are laid on stand-ins.",
)
@shared.seed
@detecting
@click.option("--url", help="Also replay it, with labels, to a sensor of its own on this service.")
@click.option("--kafka", metavar="BOOTSTRAP", help="The same, through this cluster.")
@click.option(
    "--sensor", type=remote.sensor_name, default=DRILL, metavar="NAME", help="That sensor."
)
@options.config
@output
def drill(
    inputs: tuple[Path, ...],
    home: list[str] | None,
    table: Path | None,
    kinds: tuple[str, ...],
    rounds: int | None,
    seed: int,
    detecting: Detecting,
    url: str | None,
    kafka: str | None,
    sensor: str,
    config: Path | None,
    output: Output,
) -> None:
    """Plant attacks in captures or logs, as data only, and report what is caught and how soon.

    No packet is sent, and the input is not changed.
    """
    from flowgauge.cli.progress import counted, progress_bar
    from flowgauge.eval.cases.table import read_cases
    from flowgauge.eval.drill.attacks import KINDS
    from flowgauge.eval.drill.figures import drill_figures
    from flowgauge.eval.drill.running import Drill
    from flowgauge.feature_extractor.base.allocator import reuse_freed_memory
    from flowgauge.feature_extractor.base.errors import InputError
    from flowgauge.feature_extractor.labels.labeller import Replacing
    from flowgauge.feature_extractor.reading import Reading

    if kinds and table:
        raise click.UsageError("Give --kind or --cases, not both.")
    if unknown := set(kinds) - KINDS.keys():
        raise click.UsageError(f"{min(unknown)!r} is not one of {', '.join(KINDS)}.")
    if shared.was_given("sensor") and not (url or kafka):
        raise click.UsageError("--sensor needs --url or --kafka.")
    cases = read_cases(table) if table else []
    if table and not any(case.compromises for case in cases):
        raise InputError(table, "it lists no compromised host, so there is nothing to plant")
    reuse_freed_memory()
    read = [*inputs, table, *detecting.files, *(case.path for case in cases)]
    with output.of("drill", [], read, spinner=False) as result, contextlib.ExitStack() as stack:
        if url or kafka:
            destination = sending.destination(url, kafka, config, "replay")
            stack.callback(destination.close)
        with progress_bar("Scoring the untouched traffic") as on_progress:
            bars = iter([on_progress])  # only the first reading has one

            def reading() -> Reading:
                return Reading(
                    inputs, Replacing(), next(bars, lambda *_: None), names=detecting.names
                )

            is_pipe = not all(path.is_file() or path.is_dir() for path in inputs)
            planned = Drill(reading, detecting.runs(), home or (), is_pipe)
        chosen, lists = dict.fromkeys(kinds) or KINDS, detecting.known.context_for()
        planned.plan(seed, cases, chosen, rounds, detecting.names, lists)
        numbers = counted(range(planned.rounds), planned.rounds, "Drilling")
        trials = [trial for number in numbers for trial in planned.run(number)]
        result |= {"input": shared.name_of(inputs), "seed": seed, **drill_figures(planned, trials)}
        if url or kafka:
            result |= _sent(planned, destination, sensor, result["input"])


def _sent(planned: "Drill", destination: "Destination", sensor: str, name: str) -> dict[str, Any]:
    from flowgauge.service.ingest.replay import Replay
    from flowgauge.service.state.budget import Budget
    from flowgauge.service.state.messages.base import new_id
    from flowgauge.service.state.messages.traffic import Begin

    placements = planned.for_a_sensor()
    begin = Begin(
        id=DRILL + new_id(),
        sensor=sensor,
        who=os.environ.get("USER", ""),
        name=f"a drill on {click.format_filename(name)}"[:200],
        budget=Budget.parse("0"),
        home=planned.home_with(placements),
    )
    Replay(destination.send, begin).send_records(planned.reading, planned.labelled(placements))
    return {"sensor": sensor, "run": begin.id}
