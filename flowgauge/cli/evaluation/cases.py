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
@click.option(
    "--leave-out",
    is_flag=True,
    help="Score each publisher's cases by weights that are fitted on all the others.",
)
@click.option("--signatures/--no-signatures", default=True, help="Use the alerts in the logs.")
@detecting
@output
def cases(
    table: Path,
    root: Path | None,
    eve: Path | None,
    leave_out: bool,
    signatures: bool,
    detecting: Detecting,
    output: Output,
) -> None:
    """Score each input of a table alone, and judge its incidents by the hosts that the table names.

    The columns are input, home, host and peers. A row without a host is a clean input.
    """
    from flowgauge.cli.progress import counted
    from flowgauge.eval.cases.figures import case_figures, side_by_side
    from flowgauge.eval.cases.other_detector import alert_files, their_outcomes
    from flowgauge.eval.cases.running import Outcome, on_each, run_case
    from flowgauge.eval.cases.table import Case, read_cases
    from flowgauge.feature_extractor.base.allocator import reuse_freed_memory
    from flowgauge.feature_extractor.base.errors import InputError

    listed = read_cases(table, root)
    if not any(case.path.exists() for case in listed):
        raise InputError(table, f"none of its inputs exists, such as {listed[0].path}; see --root")
    if leave_out and len({case.publisher for case in listed}) < 2:
        raise InputError(table, "--leave-out needs a column `publisher`, with two or more")
    reuse_freed_memory()
    theirs = alert_files(listed, eve)
    read = [table, *detecting.files, *theirs, *(case.path for case in listed)]
    with output.of("cases", [], read, spinner=False) as result:
        new_run, weights = detecting.runs(), {}
        if leave_out:
            from flowgauge.eval.cases.fitting import fitted_without_each, lesson_of

            lessons = counted(on_each(lesson_of, listed), len(listed), "Fitting weights")
            weights = fitted_without_each(list(lessons))

        def run(case: Case) -> Outcome:
            return run_case(case, new_run, detecting.names, signatures, weights.get(case.publisher))

        outcomes = list(counted(on_each(run, listed), len(listed), "Scoring cases"))
        result |= {"input": table.name, "left_out": leave_out}
        result |= case_figures(outcomes, detecting.finding_threshold)
        if any(theirs):
            name = eve.resolve().name if eve else "the other detector"
            result["comparison"] = {"name": name, **side_by_side(their_outcomes(outcomes, theirs))}
