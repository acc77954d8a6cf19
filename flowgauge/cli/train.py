"""`flowgauge train`."""

from dataclasses import asdict
from pathlib import Path

import click

from flowgauge.cli import options


@click.command(short_help="Train a model on labelled input.")
@options.inputs
@click.option("-o", "--output", type=options.PATH, required=True, help="The model file to write.")
@options.labels
@click.option("--seed", type=options.SEED, default=0, help="The same seed gives the same model.")
@options.as_json
def train(
    inputs: tuple[Path, ...],
    output: Path,
    labels: Path | None,
    label: str | None,
    label_offset: float | None,
    seed: int,
    as_json: bool,
) -> None:
    """Train a model on the labelled connections of the input. The rest are left out."""
    from flowgauge.cli.progress import progress_bar
    from flowgauge.cli.summary import show
    from flowgauge.feature_extractor.base.threads import ahead
    from flowgauge.feature_extractor.base.writers import STANDARD_OUTPUT, replacing
    from flowgauge.feature_extractor.reading import Reading
    from flowgauge.service.detector.classifier import training
    from flowgauge.service.detector.classifier.archive import FORMAT_VERSION
    from flowgauge.service.files.provenance import Provenance

    options.check_outputs([output], [*inputs, labels])
    with replacing(output) as file, progress_bar("Training") as on_progress:
        reading = Reading(inputs, options.open_labeller(labels, label, label_offset), on_progress)
        files, provenance = ", ".join(path.name for path in inputs), Provenance()
        lesson = training.Lesson.of(files, ahead(provenance.watching(reading)))
        lesson.source.name = provenance.source_name(files)
        on_progress(0, None)
        model = training.train([lesson], seed)
        model.save(file)
    summary = asdict(reading.summary) | {"format_version": FORMAT_VERSION} | asdict(model.info)
    del summary["learned_from"]
    summary["model"] = str(output)
    show(summary, as_json, to_stderr=output == STANDARD_OUTPUT)
