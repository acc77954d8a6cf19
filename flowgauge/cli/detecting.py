"""The settings of the detector, for commands that run it on files more than once."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flowgauge.cli import options
from flowgauge.cli.evaluation import shared
from flowgauge.service.state.budget import parse_share

if TYPE_CHECKING:
    from flowgauge.eval.cases.running import NewRun
    from flowgauge.run_tuning import RunTuning
    from flowgauge.service.context.files import Known
    from flowgauge.service.detector.classifier.model import Model


@dataclass
class Detecting:
    """As the options of `score` with the same names."""

    model: Path | None
    assets: Path | None
    indicators: Sequence[Path]
    detections: Sequence[Path]
    tuning: Path | None
    names: bool
    threshold: float
    finding_threshold: float

    @property
    def files(self) -> list[Path | None]:
        """Those that are read, and so must not be written."""
        return [self.model, self.assets, self.tuning, *self.indicators, *self.detections]

    @functools.cached_property
    def known(self) -> "Known":
        """What the asset file and the indicator lists say."""
        from flowgauge.service.context.files import ContextFiles

        return ContextFiles().read(self.assets, self.indicators, strict=True)

    def runs(self) -> "NewRun":
        """Reads the files once, and gives a function that starts a run."""
        from flowgauge.file_run import FileRun
        from flowgauge.service.context.detections import RuleFiles
        from flowgauge.service.detector.pipeline import Pipeline, Settings
        from flowgauge.service.files.models import load_model
        from flowgauge.service.state.budget import Budget

        model = load_model(self.model)
        tuning, self.threshold, self.finding_threshold = tuned(
            self.tuning, model, self.threshold, self.finding_threshold
        )
        settings = Settings(self.threshold, Budget.parse("0"))
        known, rules = self.known, RuleFiles().read(self.detections, strict=True)

        def new_run(home: Sequence[str]) -> FileRun:
            run = (tuning.run if tuning else FileRun)(
                Pipeline(model, settings), home, self.finding_threshold
            )
            run.set_context(known.context_for(), known.assets_at(None))
            run.set_rules(rules)
            return run

        return new_run


def tuned(
    path: Path | None, model: "Model", threshold: float, finding_threshold: float
) -> tuple["RunTuning | None", float, float]:
    """The tuning file, if there is one, and the two thresholds as it and the options leave them."""
    if not path:
        return None, threshold, finding_threshold
    from flowgauge.run_tuning import RunTuning
    from flowgauge.service.tuning.file import read_tuning

    tuning = RunTuning(read_tuning(path), model)
    return (
        tuning,
        tuning.threshold("connections", threshold, shared.was_given("threshold")),
        tuning.threshold("findings", finding_threshold, shared.was_given("finding_threshold")),
    )


tuning_option = click.option(
    "--tuning", type=options.PATH, help="Thresholds, rules and verdicts, from `tuning export`."
)
detections_option = click.option(
    "--detections", type=options.PATH, multiple=True, help="A file or folder of Sigma rules."
)

detecting = shared.bundle(
    "detecting",
    Detecting,
    shared.model_file,
    click.option("--assets", type=options.PATH, help="The names and roles of home hosts."),
    click.option(
        "--indicators",
        type=options.PATH,
        multiple=True,
        help="A list of bad addresses, networks and domains.",
    ),
    detections_option,
    tuning_option,
    click.option("--names/--no-names", default=True, help="Read DNS, TLS and HTTP names."),
    shared.threshold,
    click.option(
        "--finding-threshold",
        type=parse_share,
        default="0.5",
        metavar="PROBABILITY",
        help="The least probability at which a behaviour finding opens an incident.",
    ),
)
