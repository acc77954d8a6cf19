"""Looking closely at one connection."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import click

from flowgauge.cli.evaluation import shared
from flowgauge.cli.evaluation.output import Output, output
from flowgauge.cli.evaluation.shared import Input
from flowgauge.eval.models.spec import OURS, Choices, Spec, parse_choices


def _connection(default: str) -> shared.Decorator:
    return click.option(
        "--id",
        "wanted",
        type=click.IntRange(0, 2**62),
        help=f"The connection's id from `extract`, or its alert's flow_id.  [default: {default}]",
    )


@click.command(short_help="Sweep a feature or a parameter and watch the probability.")
@shared.source
@_connection("the nearest to the threshold")
@click.option("--feature", "features", multiple=True, help="A feature to sweep.  [default: all]")
@click.option(
    "--parameter",
    type=parse_choices,
    metavar="SETTING=A,B",
    help="Instead, train a model for each of these values.",
)
@shared.model_file
@click.option(
    "--train",
    type=Spec.parse,
    metavar="NAME",
    help=f"Instead of a model file, train this on the other connections: {shared.MODEL_NAMES}",
)
@shared.threshold
@shared.seed
@output
def sensitivity(
    source: Input,
    wanted: int | None,
    features: Sequence[str],
    parameter: Choices | None,
    model: Path | None,
    train: Spec | None,
    threshold: float,
    seed: int,
    output: Output,
) -> None:
    """Change one feature of a connection, or one setting of a model, and keep all else."""
    if parameter and features:
        raise click.UsageError("Give --feature or --parameter, not both.")
    if model and (train or parameter):
        raise click.UsageError("A model file is trained already: drop --train and --parameter.")
    from flowgauge.eval.metrics.dataset import Detector
    from flowgauge.eval.models.catalogue import method_for
    from flowgauge.eval.models.datasets import as_dataset, labelled_dataset
    from flowgauge.eval.models.ours import Ours
    from flowgauge.eval.studies import sensitivity as sweep
    from flowgauge.eval.studies.connection import choose_id, identity_of
    from flowgauge.feature_extractor.base.schema import FEATURES
    from flowgauge.service.files.models import load_model

    with output.of("sensitivity", [source], [model]) as result:
        ours, records = Ours(load_model(model)), source.records().finished()
        is_chosen = records.keys["id"] == choose_id(records, wanted, ours, near=threshold)
        row, spec = int(is_chosen.argmax()), train or (parameter and Spec(OURS, {}))
        record = as_dataset(source.name, records[row : row + 1], FEATURES)
        detector: Detector = ours
        if spec:
            training = labelled_dataset(source.name, records[~is_chosen])
            detector = method_for(spec, seed).train(training)
        result |= {
            "model": str(spec or (model.name if model else "starter")),
            "connection": identity_of(records[row : row + 1]),
            "probability": sweep.probability_of(record, detector),
            "threshold": threshold,
            "sweeps": [sweep.sweep_parameter(training, record, spec, parameter, seed)]
            if spec and parameter
            else sweep.sweep_features(records, row, detector, features),
        }


@click.command(short_help="Follow one connection from its packets to its verdict.")
@shared.source
@_connection("the likeliest attack")
@shared.model_file
@shared.threshold
@output
def trace(
    source: Input, wanted: int | None, model: Path | None, threshold: float, output: Output
) -> None:
    """Show a connection's packets, its features, what each adds to the score, and the verdict."""
    from flowgauge.eval.models.ours import Ours
    from flowgauge.eval.report.validations import MOST_PACKETS
    from flowgauge.eval.studies import trace as tracing
    from flowgauge.eval.studies.connection import choose_id
    from flowgauge.eval.studies.dissection import dissect
    from flowgauge.feature_extractor.reading import Reading
    from flowgauge.service.files.models import load_model

    with output.of("trace", [source], [model]) as result:
        loaded, records = load_model(model), source.records()
        chosen = records[records.keys["id"] == choose_id(records, wanted, Ours(loaded), near=1)]
        result |= tracing.trace(chosen, loaded, threshold)
        result["model"] = model.name if model else "starter"
        if source.packets and all(path.is_file() or path.is_dir() for path in source.inputs):
            frames = (frames for frames, _ in Reading(source.inputs).frames())
            result["packets"] = list(islice(dissect(frames, chosen.finished()), MOST_PACKETS))
        elif source.packets:
            source.warnings.append("a pipe cannot be read twice; give a file to see the packets")
