from pathlib import Path

import click

from service.budget import Budget, parse_share
from service.cli import options


@click.command(short_help="Score connections, raise alerts and measure error rates.")
@options.inputs
@click.option("--model", type=options.PATH, help="A model file.  [default: the starter model]")
@options.labels
@click.option(
    "--threshold",
    type=parse_share,
    default="0.5",
    metavar="PROBABILITY",
    help="Alert at this probability or above.",
)
@options.learning
@click.option("--scores", type=options.PATH, help="Write every record: .csv, .jsonl or .parquet.")
@click.option("--alerts", type=options.PATH, help="Write alerts as EVE JSON lines.")
@click.option("--save-model", type=options.PATH, help="Write the model with all it has learned.")
@options.as_json
def score(
    inputs: tuple[Path, ...],
    model: Path | None,
    labels: Path | None,
    label: str | None,
    label_offset: float | None,
    threshold: float,
    label_budget: Budget,
    label_delay: int,
    seed: int,
    scores: Path | None,
    alerts: Path | None,
    save_model: Path | None,
    as_json: bool,
) -> None:
    """Give every connection a probability of being an attack.

    Each is scored before the learner can see its label. Error rates use all the labels.
    """
    from feature_extractor.reading import Reading
    from feature_extractor.writers import STANDARD_OUTPUT
    from service.cli.progress import progress_bar
    from service.cli.summary import show
    from service.file_run import score_files, score_summary
    from service.learner.model import STARTER, Model
    from service.pipeline import Pipeline, Settings

    outputs = (scores, alerts, save_model)
    options.check_outputs(outputs, [*inputs, labels, None if model == save_model else model])
    settings = Settings(threshold, label_budget, label_delay, seed, explains=bool(alerts))
    with progress_bar("Scoring") as on_progress:
        reading = Reading(inputs, options.open_labeller(labels, label, label_offset), on_progress)
        pipeline = Pipeline(Model.load(model or STARTER), settings)
        score_files(reading, pipeline, *outputs)
        summary = score_summary(reading, pipeline)
    show(summary, as_json, to_stderr=STANDARD_OUTPUT in outputs)
