"""`flowgauge score`."""

from contextlib import ExitStack
from pathlib import Path
from typing import get_args

import click

from flowgauge.cli import options
from flowgauge.cli.detecting import detections_option, tuned, tuning_option
from flowgauge.cli.evaluation import shared
from flowgauge.service.state.budget import Budget, parse_share
from flowgauge.service.state.names import ExportFormat, IncidentFormat


@click.command(short_help="Find incidents, score connections and measure error rates.")
@options.inputs
@shared.model_file
@click.option(
    "--classifier",
    metavar="IMPORT_PATH",
    help="Score with this River classifier, as package.module:name.",
)
@options.home
@click.option("--assets", type=options.PATH, help="The names and roles of home hosts.")
@click.option(
    "--indicators",
    type=options.PATH,
    multiple=True,
    help="A list of bad addresses, networks and domains.",
)
@detections_option
@tuning_option
@click.option("--names/--no-names", default=True, help="Read DNS, TLS and HTTP names.")
@options.labels
@shared.threshold
@click.option(
    "--finding-threshold",
    type=parse_share,
    default="0.5",
    metavar="PROBABILITY",
    help="The least probability at which a behaviour finding opens an incident.",
)
@options.learning
@click.option("--scores", type=options.PATH, help="Write every record: .csv, .jsonl or .parquet.")
@click.option("--alerts", type=options.PATH, help="Write alerts as EVE JSON lines.")
@click.option("--every-alert", is_flag=True, help="Give each alert a line, with no back-off.")
@click.option("--incidents", type=options.PATH, help="Write incidents as JSON lines, worst first.")
@click.option(
    "--incidents-format",
    type=click.Choice(get_args(IncidentFormat)),
    default="flowgauge",
    help="Our own fields, or OCSF detection findings.",
)
@click.option("--intrusions", type=options.PATH, help="Write intrusions, worst first.")
@click.option(
    "--intrusions-format",
    type=click.Choice(get_args(ExportFormat)),
    help="By default markdown for .md, list for .txt, stix for .stix.json, and else json lines.",
)
@click.option(
    "--candidates",
    type=options.PATH,
    help="Write all that the behaviour detector judged, improbable or not, as JSON lines.",
)
@click.option("--save-model", type=options.PATH, help="Write the model with all it has learned.")
@shared.report
@shared.costs
@shared.attack_rate
@click.option(
    "--trained-on",
    type=options.PATH,
    multiple=True,
    metavar="INPUT",
    help="The model's training data, so that the report can compare the input with it.",
)
@options.as_json
def score(
    inputs: tuple[Path, ...],
    model: Path | None,
    classifier: str | None,
    home: list[str] | None,
    assets: Path | None,
    indicators: tuple[Path, ...],
    detections: tuple[Path, ...],
    tuning: Path | None,
    names: bool,
    labels: Path | None,
    label: str | None,
    label_offset: float | None,
    threshold: float,
    finding_threshold: float,
    label_budget: Budget,
    label_delay: int,
    seed: int,
    scores: Path | None,
    alerts: Path | None,
    every_alert: bool,
    incidents: Path | None,
    incidents_format: IncidentFormat,
    intrusions: Path | None,
    intrusions_format: ExportFormat | None,
    candidates: Path | None,
    save_model: Path | None,
    report: Path | None,
    costs: Path | None,
    attack_rate: float,
    trained_on: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Find the incidents in captures or logs, and give every connection a probability.

    A connection is scored before the learner can see its label. Error rates use all the labels.
    """
    from flowgauge.cli.precompile import compiling_beside, detector
    from flowgauge.cli.progress import progress_bar
    from flowgauge.feature_extractor.base.allocator import reuse_freed_memory
    from flowgauge.feature_extractor.base.compiler import load_without_scipy
    from flowgauge.feature_extractor.base.writers import STANDARD_OUTPUT, replacing
    from flowgauge.feature_extractor.reading import Reading

    outputs = scores, alerts, incidents, save_model, intrusions, candidates
    read = [*inputs, *trained_on, *indicators, *detections, tuning, assets, labels, costs]
    options.check_outputs([*outputs, report], [*read, None if model == save_model else model])
    if not report and any(map(shared.was_given, ("costs", "attack_rate", "trained_on"))):
        raise click.UsageError("--costs, --attack-rate and --trained-on need --report.")
    if classifier and (save_model or report):
        raise click.UsageError("--save-model and --report cannot be used with --classifier.")
    reuse_freed_memory()
    with progress_bar("Scoring") as on_progress, compiling_beside(detector), ExitStack() as stack:
        labeller = options.open_labeller(labels, label, label_offset)
        reading = Reading(inputs, labeller, on_progress, names=names)
        load_without_scipy()
        reading.start()  # while the detector is imported
        from flowgauge.cli.summary import show
        from flowgauge.file_run import FileRun, Formats, Paths, scored_files
        from flowgauge.service.context.detections import RuleFiles
        from flowgauge.service.detector.pipeline import Pipeline, Settings
        from flowgauge.service.files.classifiers import load_classifier
        from flowgauge.service.files.models import load_model
        from flowgauge.service.outputs.exports import format_of

        first_model, page = load_model(model), None
        given, threshold, finding_threshold = tuned(
            tuning, first_model, threshold, finding_threshold
        )
        settings = Settings(threshold, label_budget, label_delay, seed, explains=bool(alerts))
        if report:
            from flowgauge.score_report import ScoreReport

            file = stack.enter_context(replacing(report))
            page = ScoreReport(file, first_model, threshold, costs, attack_rate, trained_on)
        pipeline = Pipeline(first_model, settings, load_classifier(classifier))
        run = (given.run if given else FileRun)(
            pipeline, home or (), finding_threshold, every_alert
        )
        if assets or indicators:
            from flowgauge.service.context.files import ContextFiles

            known = ContextFiles().read(assets, indicators, strict=True)
            run.set_context(known.context_for(), known.assets_at(None))
        run.set_rules(RuleFiles().read(detections, strict=True))
        keep = page.scored.append if page else None
        formats = Formats(incidents_format, intrusions_format or format_of(intrusions))
        with scored_files(reading, run, Paths(*outputs), keep, formats) as result:
            summary = result.summary
            if page:
                model_name = model.name if model else "starter"
                page.write(result, shared.name_of(inputs), model_name)
    show(summary, as_json, to_stderr=STANDARD_OUTPUT in (*outputs, report))
