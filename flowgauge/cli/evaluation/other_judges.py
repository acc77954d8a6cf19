"""Our verdicts beside another detector's, and before an expert."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from flowgauge.cli import options
from flowgauge.cli.evaluation import shared
from flowgauge.cli.evaluation.output import Output, output
from flowgauge.cli.evaluation.shared import Input

if TYPE_CHECKING:
    from flowgauge.feature_extractor.base.compiled import Array
    from flowgauge.feature_extractor.base.records import Records


def _verdicts(source: Input, model: Path | None, threshold: float) -> "tuple[Records, Array]":
    """The connections, and the activity that the frozen model sees in each."""
    from flowgauge.eval.models.ours import Ours
    from flowgauge.service.files.models import load_model

    ours, records = Ours(load_model(model)), source.records()
    return records.finished(), ours.score(records)[0].activities(threshold)


@click.command(short_help="Compare our alerts with another detector's.")
@shared.source
@click.option("--eve", type=options.PATH, required=True, help="Its alerts, as Suricata's EVE JSON.")
@shared.model_file
@shared.threshold
@output
def agreement(
    source: Input, eve: Path, model: Path | None, threshold: float, output: Output
) -> None:
    """Predictive validation: count the connections that we, the other detector or both alert on."""
    from flowgauge.eval.studies.eve_alerts import match_alerts
    from flowgauge.eval.studies.predictive import compare_detectors

    with output.of("agreement", [source], [eve, model]) as result:
        records, activities = _verdicts(source, model, threshold)
        alerts = match_alerts(eve, records)
        result |= compare_detectors(records, activities, alerts) | {
            "model": model.name if model else "starter",
            "reference": eve.name,
            "threshold": threshold,
            "warnings": alerts.warnings,
        }


@click.group(short_help="Can an expert tell our verdicts from the reference's?")
def turing() -> None:
    """Make a blinded sheet, have an expert fill it in, and mark it."""


@turing.command(short_help="Write a blinded sheet and its key.")
@shared.source
@click.option("-o", "--output", "path", type=options.PATH, required=True, help="The CSV sheet.")
@click.option("--key", type=options.PATH, required=True, help="The key. Keep it from the expert.")
@click.option(
    "--eve", type=options.PATH, help="Suricata's alerts as the reference, not the labels."
)
@click.option("--cases", type=click.IntRange(2, 10**6), default=60, help="Rows of the sheet.")
@shared.model_file
@shared.threshold
@shared.seed
@options.as_json
def sheet(
    source: Input,
    path: Path,
    key: Path,
    eve: Path | None,
    cases: int,
    model: Path | None,
    threshold: float,
    seed: int,
    as_json: bool,
) -> None:
    """Each row has a connection and a verdict. The expert writes whose: flowgauge or reference."""
    from flowgauge.eval.studies.eve_alerts import match_alerts
    from flowgauge.eval.studies.turing_sheet import Key, make_sheet
    from flowgauge.feature_extractor.base.errors import InputError
    from flowgauge.feature_extractor.base.schema import NORMAL
    from flowgauge.feature_extractor.base.writers import replacing, table_writer

    with Output(None, as_json).of("turing sheet", [source], [eve, model], [path, key]) as result:
        records, activities = _verdicts(source, model, threshold)
        if eve:
            alerts = match_alerts(eve, records)
            theirs, result["warnings"] = alerts.flags(len(records)), alerts.warnings
        elif (known := records.is_labelled).any():
            records, activities, theirs = (
                records[known],
                activities[known],
                records.is_attack[known],
            )
        else:
            raise InputError(source.name, "there is no reference; give --labels or --eve")
        table, drawn = make_sheet(records, activities != NORMAL, theirs, cases, seed)
        answers = Key(input=source.name, reference=eve.name if eve else "the labels", cases=drawn)
        with table_writer(path, table, "csv") as write, replacing(key) as key_file:
            write(table)
            key_file.write(answers.model_dump_json(indent=1).encode())
        disputed = sum(case.disputed for case in drawn.values())
        result |= {"sheet": str(path), "key": str(key), "cases": len(drawn), "disputed": disputed}


@turing.command(short_help="Score the expert's answers.")
@click.argument("path", metavar="SHEET", type=options.PATH)
@click.option("--key", type=options.PATH, required=True, help="The key that came with the sheet.")
@output
def mark(path: Path, key: Path, output: Output) -> None:
    """Test whether the expert told the two apart more often than guessing would."""
    from flowgauge.eval.studies.turing_sheet import Key, mark_sheet

    with output.of("turing mark", [], [path, key]) as result:
        result |= mark_sheet(path, Key.load(key))
