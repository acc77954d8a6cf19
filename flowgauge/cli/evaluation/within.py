"""Training and testing within one data set."""

from collections.abc import Sequence

import click

from flowgauge.cli.evaluation import shared
from flowgauge.cli.evaluation.output import Output, output
from flowgauge.cli.evaluation.shared import Input, Judging
from flowgauge.eval.models.spec import BUILT_IN, OURS, Choices, Spec, parse_choices

_METRICS = [
    "f1", "accuracy", "weighted_f1", "macro_f1", "auc", "tp_rate", "fp_rate", "precision",
    "informational_loss", "mean_cost",
]  # fmt: skip

models = click.option(
    "--model",
    "models",
    type=Spec.parse,
    multiple=True,
    default=[OURS],
    metavar="NAME",
    help=f"{shared.MODEL_NAMES} Repeat it for several, or give `all`.",
)
folds = click.option("--folds", type=click.IntRange(2, 1000), default=10, help="Parts of the data.")
repeats = click.option(
    "--repeats", type=click.IntRange(1, 1000), default=1, help="Repetitions, each with new folds."
)


def _distinct(specs: Sequence[Spec]) -> list[Spec]:
    every = [Spec(name, {}) for name in BUILT_IN]
    listed = (each for spec in specs for each in (every if str(spec) == "all" else [spec]))
    return list({str(spec): spec for spec in listed}.values())


@click.command(short_help="Train on one part of the input and test on the rest.")
@shared.source
@models
@shared.share_option("--test", "0.2", "The part to test on.")
@click.option(
    "--split",
    type=click.Choice(["random", "time"]),
    default="random",
    help="Stratified at random, or the latest connections. Without times, the last rows.",
)
@shared.share_option("--validation", None, "A part on which to choose the threshold and --tune.")
@click.option(
    "--tune",
    type=parse_choices,
    multiple=True,
    metavar="SETTING=A,B",
    help="Values of a model's setting to choose among.",
)
@shared.judging
@output
def holdout(
    source: Input,
    models: Sequence[Spec],
    test: float,
    split: str,
    validation: float | None,
    tune: Sequence[Choices],
    judging: Judging,
    output: Output,
) -> None:
    """Train on one part of the labelled connections, and test on the rest.

    A validation part chooses by F1, or by cost when given --costs.
    """
    if tune and not validation:
        raise click.UsageError("--tune needs --validation, such as --validation 0.2.")
    if test + (validation or 0) >= 1:
        raise click.UsageError("--test and --validation leave nothing to train on.")
    from flowgauge.eval.models.catalogue import method_for
    from flowgauge.eval.studies.holdout import Split, Tuning, hold_out

    parts = Split(test, validation or 0, split == "time", judging.seed)
    tuning = Tuning("mean_cost" if judging.costs else "f1", not shared.was_given("threshold"))
    with output.of("holdout", [source], [judging.costs]) as result:
        candidates = [
            [method_for(s, judging.seed) for s in m.varied(tune)] for m in _distinct(models)
        ]
        data = judging.prepared(source.dataset())
        first, *others = (
            hold_out(data, each, parts, judging.criteria, tuning) for each in candidates
        )
        result |= first | {"data": data.figures(), "seed": judging.seed, "others": others}


@click.command(short_help="Stratified cross-validation.")
@shared.source
@shared.model_name
@folds
@repeats
@shared.judging
@output
def cv(
    source: Input, model: Spec, folds: int, repeats: int, judging: Judging, output: Output
) -> None:
    """Test on each part of the labelled connections in turn, having trained on the others."""
    from flowgauge.eval.models.catalogue import method_for
    from flowgauge.eval.studies.folds import Folds, cross_validate

    with output.of("cv", [source], [judging.costs]) as result:
        method, data = method_for(model, judging.seed), judging.prepared(source.dataset())
        result |= cross_validate(
            data, method, Folds(folds, repeats, judging.seed), judging.criteria
        )
        result |= {"data": data.figures(), "seed": judging.seed}


@click.command(short_help="Test whether one model beats another.")
@shared.source
@models
@click.option("--metric", type=click.Choice(_METRICS), default="f1", help="What to compare.")
@folds
@repeats
@shared.judging
@output
def compare(
    source: Input,
    models: Sequence[Spec],
    metric: str,
    folds: int,
    repeats: int,
    judging: Judging,
    output: Output,
) -> None:
    """Cross-validate models on the same folds, and make a corrected paired t-test of each two.

    A single --model is compared with ours, and ours alone with a random forest.
    """
    from flowgauge.eval.models.catalogue import method_for
    from flowgauge.eval.studies.folds import Folds, cross_validate, paired_tests

    if len(specs := _distinct(models)) == 1:
        specs = _distinct([Spec(OURS, {}), *specs, Spec("forest", {})])[:2]
    plan = Folds(folds, repeats, judging.seed)
    with output.of("compare", [source], [judging.costs]) as result:
        methods = [method_for(spec, judging.seed) for spec in specs]
        data = judging.prepared(source.dataset())
        each = [cross_validate(data, method, plan, judging.criteria) for method in methods]
        result |= each[0] | {"data": data.figures(), "seed": judging.seed, "others": each[1:]}
        result |= {"metric": metric, "tests": paired_tests(each, metric)}
