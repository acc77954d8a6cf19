"""`flowgauge evaluate cases`."""

from pathlib import Path

import click

from flowgauge.cli import options
from flowgauge.cli.detecting import Detecting, detecting
from flowgauge.cli.evaluation.output import Output, output


@click.command(short_help="Count the known intrusions that are found, and the false incidents.")
@click.argument("table", type=options.PATH)
@click.option(
    "--root",
    type=options.PATH,
    metavar="FOLDER",
    help="Where the table's paths start.  [default: its own folder]",
)
@click.option(
    "--eve",
    type=options.PATH,
    metavar="FOLDER",
    help="Another detector's alerts, as NAME.eve.json for each case, to judge beside ours.",
)
@detecting
@output
def cases(
    table: Path, root: Path | None, eve: Path | None, detecting: Detecting, output: Output
) -> None:
    """Score each input of a table alone, and judge its incidents by the hosts that the table names.

    The columns are input, home, host and peers. A row without a host is a clean input.
    """
    from flowgauge.cli.progress import counted
    from flowgauge.eval.cases.figures import case_figures, side_by_side
    from flowgauge.eval.cases.other_detector import alert_files, their_outcomes
    from flowgauge.eval.cases.running import run_cases
    from flowgauge.eval.cases.table import read_cases
    from flowgauge.feature_extractor.base.errors import InputError

    listed = read_cases(table, root)
    if not any(case.path.exists() for case in listed):
        raise InputError(table, f"none of its inputs exists, such as {listed[0].path}; see --root")
    theirs = alert_files(listed, eve)
    read = [table, *detecting.files, *theirs, *(case.path for case in listed)]
    with output.of("cases", [], read, spinner=False) as result:
        running = run_cases(listed, detecting.runs(), detecting.names)
        outcomes = list(counted(running, len(listed), "Scoring cases"))
        result |= {"input": table.name, **case_figures(outcomes, detecting.finding_threshold)}
        if any(theirs):
            name = eve.resolve().name if eve else "the other detector"
            result["comparison"] = {"name": name, **side_by_side(their_outcomes(outcomes, theirs))}
