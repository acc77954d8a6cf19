"""`flowgauge evaluate`. Its subcommands are in `evaluation`."""

import click

from flowgauge.cli.evaluation.across import cross
from flowgauge.cli.evaluation.cases import cases
from flowgauge.cli.evaluation.one_connection import sensitivity, trace
from flowgauge.cli.evaluation.other_judges import agreement, turing
from flowgauge.cli.evaluation.within import compare, cv, holdout


@click.group(
    commands=[cases, holdout, cv, compare, cross, sensitivity, trace, agreement, turing],
    short_help="Judge the detector on known intrusions, and models on labelled data.",
)
def evaluate() -> None:
    """Judge models by the methods of Abouzakhar and Manson, and of Al-Riyami, Coenen and Lisitsa.

    Each command prints a summary, or JSON with --json, and writes one HTML page with --report.
    """
